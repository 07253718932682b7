// The page that tries a message as a dry run, or in the demo as a real chat through the sandbox.

import { call, get, isAdmin, session, unlessMissing } from "../api.js";
import { fill, h, refresh } from "../dom.js";
import { t, word } from "../language.js";
import { findGroups, findPeople, picker } from "../picker.js";
import { decisionSteps, summary } from "../trail.js";
import { explain } from "../view.js";
import { button, card, choices, empty, heading, notice } from "../widgets.js";
import { lookUpCustomer } from "./messages.js";

const POLL_MS = 400;
const SUGGESTIONS = 5;

/** @import { Decided } from "../verdict.js" */
/** @typedef {Schemas["SayRequest"] & { chat_id: string | null }} Request */

/** @param {Request} request @param {Schemas["CustomerView"] | null} customer @returns {Promise<Decided>} */
async function dryRun(request, customer) {
  const { sends, ...trail } = await call("post", "/v1/say", { body: request });
  const group = await lookUpGroup(request.chat_id ?? "");
  const names = new Map(
    customer?.relations.flatMap(({ tags, tag_names }) => tags.map((tag, at) => [tag, tag_names[at]])),
  );
  return {
    ...request,
    sends: sends.map((send) => ({
      ...send,
      name: (send.to ? send.to === request.sender && customer?.name : group?.name) || null,
    })),
    trail: {
      ...trail,
      owner_name: group?.owner_name ?? null,
      tag_names: trail.tags.map((tag) => names.get(tag) ?? tag),
    },
  };
}

/** @param {string} chat_id */
const lookUpGroup = (chat_id) => (chat_id ? unlessMissing(get("/v1/groups/{chat_id}", { path: { chat_id } })) : null);

/** @param {import("../view.js").View} view @param {Schemas["Rules"]} ruleSet */
function conversation(view, ruleSet) {
  const transcript = h(
    "div",
    { class: "transcript", role: "log", tabindex: 0, "aria-label": t.try.chat },
    empty(t.try.none, t.try.noneHint),
  );
  const decision = h("div", "sections", card(t.try.decision, empty(t.try.noDecision)));
  let follow = async () => {};
  view.every(POLL_MS, () => follow());

  /** @param {string} look @param {string} caption @param {string} text */
  const bubble = (look, caption, text) => {
    transcript.querySelector(".empty")?.remove();
    transcript.append(h("div", `bubble ${look}`, h("small", "", caption), h("p", { dir: "auto" }, text)));
    transcript.scrollTop = transcript.scrollHeight;
  };
  /** @param {Decided} decided @param {Schemas["CustomerView"] | null} customer */
  const show = (decided, customer) =>
    refresh(
      decision,
      summary(decided, ruleSet, customer),
      card(null, h("ol", "trail", decisionSteps(decided, ruleSet, customer))),
    );

  /** @param {Request} request */
  const rehearse = async (request) => {
    follow = async () => {};
    const customer = await lookUpCustomer(request.sender);
    const decided = await dryRun(request, customer);
    bubble("own", customer?.name ?? request.sender, request.text);
    for (const send of decided.sends)
      bubble("imagined", send.to ? t.try.wouldPrivately : t.try.wouldInGroup, send.text);
    show(decided, customer);
  };

  /** @param {Request} request */
  const speak = async (request) => {
    const newest = async () => (await get("/v1/inbox", { query: { q: request.sender, limit: 1 } })).items.at(0);
    const [before, customer] = await Promise.all([newest(), lookUpCustomer(request.sender)]);
    let { cursor } = await call("post", "/v1/sandbox/chat", { body: request });
    bubble("own", customer?.name ?? request.sender, request.text);
    follow = async () => {
      const [heard, message] = await Promise.all([
        get("/v1/sandbox/chat", { query: { person: request.sender, cursor } }),
        newest(),
      ]);
      for (const { place, chat_id, text } of heard) {
        cursor = place + 1;
        bubble("", chat_id ? t.try.inGroup : t.try.privately, text);
      }
      if (message && message.seq !== before?.seq) show(message, customer);
    };
  };
  return { transcript, decision, rehearse, speak };
}

/** @type {Page} */
export async function tryIt(view) {
  const hasSandbox = Boolean(session.current?.demo) && isAdmin();
  if (session.current?.demo && !view.query.sender) {
    const [[someone], groups] = await Promise.all([findPeople(""), findGroups("")]);
    view.remember({ sender: someone?.id ?? "", chat: view.query.chat ?? groups[0]?.id ?? "" });
  }
  const { sender = "", chat = "" } = view.query;
  const [ruleSet, customer, group] = await Promise.all([get("/v1/rules"), lookUpCustomer(sender), lookUpGroup(chat)]);
  const talk = conversation(view, ruleSet);
  const channel = h(
    "select",
    "",
    ruleSet.inbound.map((name) =>
      h("option", { value: name, selected: name === view.query.channel }, word(t.channels, name)),
    ),
  );
  const text = h("input", {
    placeholder: t.try.type,
    "aria-label": t.try.type,
    value: view.query.text,
    required: true,
    autocomplete: "off",
  });
  const problem = h("div", { role: "alert" });

  const say = async (/** @type {string} */ words) => {
    if (!view.query.sender) return fill(problem, notice("warn", t.try.pickSender));
    const hasGroups = !["kf", "app"].includes(channel.value);
    const request = {
      sender: view.query.sender,
      chat_id: (hasGroups && view.query.chat) || null,
      channel: channel.value,
      text: words,
    };
    try {
      await (hasSandbox && view.query.mode !== "dry" ? talk.speak(request) : talk.rehearse(request));
      if (text.value === words) text.value = "";
      fill(problem);
    } catch (error) {
      fill(problem, notice("bad", explain(error)));
    }
  };
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    say(text.value);
  };
  const keywords = [...new Set(ruleSet.rules.flatMap((rule) => rule.keywords.slice(0, 1)))].slice(0, SUGGESTIONS);
  /** @type {(id: string, name: string | undefined) => import("../picker.js").Option | null} */
  const initial = (id, name) => (id ? { id, name: name ?? "" } : null);
  const modes =
    hasSandbox &&
    choices(
      t.try.mode,
      [
        ["", t.try.sandbox],
        ["dry", t.try.dryRun],
      ],
      view.query.mode ?? "",
      (mode) => view.remember({ mode }),
    );
  return [
    heading(t.nav.try, { about: hasSandbox ? t.try.aboutSandbox : t.try.about, actions: modes }),
    h(
      "div",
      "halves",
      card(
        null,
        h(
          "div",
          "toolbar fields",
          h(
            "div",
            "field",
            h("label", { for: "sender" }, t.messages.sender),
            picker(
              {
                id: "sender",
                label: t.messages.sender,
                hint: t.try.senderHint,
                initial: initial(sender, customer?.name),
              },
              findPeople,
              (sender) => view.remember({ sender }),
            ),
          ),
          h(
            "div",
            "field",
            h("label", { for: "group" }, t.try.group),
            picker(
              { id: "group", label: t.try.group, hint: t.oneToOne, initial: initial(chat, group?.name) },
              findGroups,
              (chat) => view.remember({ chat }),
            ),
          ),
          h("label", "field", t.try.channel, channel),
        ),
        talk.transcript,
        h(
          "div",
          "body",
          problem,
          h(
            "div",
            "row",
            keywords.map((keyword) => button(keyword, () => say(keyword), "small")),
          ),
          h(
            "form",
            { class: "composer", onsubmit },
            text,
            h("button", { class: "button primary", type: "submit" }, t.try.send),
          ),
        ),
      ),
      talk.decision,
    ),
  ];
}

// The list of incoming messages, and each message's trail.

import { get, isAdmin, unlessMissing } from "../api.js";
import { h, refresh } from "../dom.js";
import { time } from "../format.js";
import { t, word } from "../language.js";
import { listing, table } from "../lists.js";
import { findPeople, picker } from "../picker.js";
import { arrivalStep, decisionSteps, said, senderLink, summary } from "../trail.js";
import { verdict } from "../verdict.js";
import { href, toast } from "../view.js";
import { badge, button, card, choices, empty, heading, link, linkButton } from "../widgets.js";
import { sendActions } from "./outbox.js";

const LIVE_MS = 2000;

/** @param {string} id */
export const lookUpCustomer = (id) =>
  id ? unlessMissing(get("/v1/customers/{external_userid}", { path: { external_userid: id } })) : null;

/** @param {Schemas["MessageView"][]} items @param {Schemas["Rules"]} ruleSet */
function messageTable(items, ruleSet) {
  const outcome = (/** @type {Schemas["MessageView"]} */ message) => {
    const { tone, title, why } = verdict(message, ruleSet);
    return [badge(title, tone), tone !== "plain" && why && h("p", "muted fine", why)];
  };
  return table(
    [
      [
        t.messages.text,
        (message) =>
          h("a", { class: "main clamp", dir: "auto", href: href("messages", message.seq) }, said(message) || "—"),
        "wide",
      ],
      [t.messages.sender, senderLink],
      [
        t.messages.place,
        ({ chat_id, chat_name, channel }) =>
          chat_id
            ? link(href("groups", chat_id), chat_name ?? chat_id)
            : [t.oneToOne, h("p", "muted fine", word(t.channels, channel))],
      ],
      [t.messages.outcome, outcome, "wide broad"],
      [t.time, (message) => time(message.received_ms), "muted tight"],
    ],
    items,
  );
}

/** @type {Page} */
export async function messages(view) {
  const [ruleSet, sender] = await Promise.all([get("/v1/rules"), lookUpCustomer(view.query.q)]);
  const list = listing(
    (cursor) => get("/v1/inbox", { query: { q: view.query.q, matched: view.query.show === "matched", cursor } }),
    (items) => messageTable(items, ruleSet),
    () =>
      view.query.q ? empty(t.messages.noneFrom, t.messages.noneFromHint) : empty(t.messages.none, t.messages.noneHint),
  );
  const filter = (/** @type {Record<string, string>} */ change) => {
    view.remember(change);
    list.redraw();
  };
  await list.redraw();
  const initial = view.query.q ? { id: view.query.q, name: sender?.name ?? "" } : null;
  return [
    heading(t.nav.messages, { about: t.messages.about, actions: button(t.refresh, () => list.redraw()) }),
    card(
      null,
      h(
        "div",
        "toolbar",
        picker({ id: "sender", label: t.messages.sender, hint: t.messages.senderHint, initial }, findPeople, (q) =>
          filter({ q }),
        ),
        choices(
          t.show,
          [
            ["", t.all],
            ["matched", t.messages.matched],
          ],
          view.query.show ?? "",
          (show) => filter({ show }),
        ),
      ),
      list.element,
    ),
  ];
}

/** @type {Page} */
export async function message(view) {
  const load = (phones = false) => get("/v1/inbox/{seq}", { path: { seq: Number(view.id) }, query: { phones } });
  const [first, ruleSet] = await Promise.all([load(), get("/v1/rules")]);
  const customer = await lookUpCustomer(first.sender);
  const top = h("div");
  const steps = h("ol", "trail");
  const draw = (/** @type {Schemas["MessageView"]} */ found) => {
    refresh(top, summary(found, ruleSet, customer));
    refresh(
      steps,
      arrivalStep(found),
      decisionSteps(found, ruleSet, customer, (send) => sendActions(send, update)),
    );
  };
  const update = async () => draw(await load());
  // Each request for whole phone numbers is audited, so the page stops refreshing once it shows them.
  const reveal = button(t.customers.showPhones, async () => {
    reveal.hidden = true;
    draw(await load(true));
    toast(t.customers.phonesNoted, "info");
  });
  draw(first);
  view.every(LIVE_MS, async () => {
    if (reveal.hidden) return;
    const found = await load();
    if (!reveal.hidden) draw(found);
  });
  const again = href("try", null, {
    sender: first.sender,
    chat: first.chat_id,
    channel: first.channel,
    text: first.text,
    mode: "dry",
  });
  const isServicers = first.kind === "servicer_reply";
  const title = isServicers ? t.messages.fromServicer : t.messages.from;
  return [
    heading(title(first.sender_name ?? first.sender), {
      back: "messages",
      actions: [
        isAdmin() && JSON.stringify(first).includes("****") && reveal,
        !isServicers && linkButton(again, t.messages.tryAgain),
      ],
    }),
    top,
    card(t.trail.title, steps, first.trail.rule && h("p", "footnote", t.trail.asToday)),
  ];
}

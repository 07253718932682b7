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
import { remedies } from "./outbox.js";

const LIVE_MS = 2000;

/** @param {string} id */
export const lookUpCustomer = (id) =>
  id ? unlessMissing(get("/v1/customers/{external_userid}", { path: { external_userid: id } })) : null;

/** @param {Schemas["MessageView"][]} items @param {Schemas["Rules"]} book */
function messageTable(items, book) {
  const outcome = (/** @type {Schemas["MessageView"]} */ message) => {
    const { tone, title, why } = verdict(message, book);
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
            : `${t.oneToOne} · ${word(t.channels, channel)}`,
      ],
      [t.messages.outcome, outcome, "wide broad"],
      [t.time, (message) => time(message.received_ms), "muted tight"],
    ],
    items,
  );
}

/** @type {Page} */
export async function messages(view) {
  const [book, sender] = await Promise.all([get("/v1/rules"), lookUpCustomer(view.query.q)]);
  const list = listing(
    (cursor) => get("/v1/inbox", { query: { q: view.query.q, matched: view.query.show === "matched", cursor } }),
    (items) => messageTable(items, book),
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
  const [first, book] = await Promise.all([load(), get("/v1/rules")]);
  const customer = await lookUpCustomer(first.sender);
  const [top, steps] = [h("div"), h("ol", "trail")];
  const draw = (/** @type {Schemas["MessageView"]} */ found) => {
    refresh(top, summary(found, book, customer));
    refresh(
      steps,
      arrivalStep(found),
      decisionSteps(found, book, customer, (send) => remedies(send, update)),
    );
  };
  const update = async () => draw(await load());
  // Each look at whole numbers is audited, so the page stops refreshing once it shows them.
  const reveal = button(t.customers.showPhones, async () => {
    reveal.hidden = true;
    draw(await load(true));
    toast(t.customers.phonesNoted, "info");
  });
  draw(first);
  view.every(LIVE_MS, async () => {
    const found = reveal.hidden || (await load());
    if (found !== true && !reveal.hidden) draw(found);
  });
  const again = href("try", null, {
    sender: first.sender,
    chat: first.chat_id,
    channel: first.channel,
    text: first.text,
    mode: "dry",
  });
  return [
    heading(t.messages.from(first.sender_name ?? first.sender), {
      back: "messages",
      actions: [isAdmin() && JSON.stringify(first).includes("****") && reveal, linkButton(again, t.messages.tryAgain)],
    }),
    top,
    card(t.trail.title, steps, first.trail.rule && h("p", "footnote", t.trail.asToday)),
  ];
}

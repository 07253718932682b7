// The list of sends, with the buttons that resend or drop one.

import { call, get, isAdmin } from "../api.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { t, word } from "../language.js";
import { listing, table } from "../lists.js";
import { stateBadge } from "../trail.js";
import { sendDetail } from "../verdict.js";
import { confirmed, href, toast } from "../view.js";
import { button, card, choices, empty, heading, link } from "../widgets.js";

/** @type {Schemas["SendState"][]} */
const FILTERS = ["queued", "held", "failed", "unknown", "expired", "sent"];

/** @param {import("../verdict.js").Send} send @param {() => unknown} changed */
export function sendActions({ id, state, hold }, changed) {
  if (!isAdmin() || !id || !state) return null;
  const input = { path: { id }, query: { only_this: true } };
  const mayHaveArrived = state === "unknown" || hold === "restore";
  const resend = async () => {
    if (mayHaveArrived && !(await confirmed(t.outbox.askResend, t.outbox.twice, t.outbox.resend))) return;
    await call("post", "/v1/messages/{id}/resend", input);
    toast(t.outbox.resent);
    await changed();
  };
  const drop = async () => {
    if (!(await confirmed(t.outbox.askDrop, t.outbox.dropMeans, t.outbox.drop))) return;
    await call("delete", "/v1/messages/{id}", input);
    toast(t.outbox.dropped);
    await changed();
  };
  const canResend = mayHaveArrived || state === "failed" || state === "expired";
  return (
    (canResend || state === "queued" || state === "held") &&
    h(
      "div",
      "actions",
      canResend && button(t.outbox.resend, resend, "small"),
      button(t.outbox.drop, drop, "small quiet"),
    )
  );
}

/** @param {Schemas["SendView"]} send */
function recipient({ to, chat_id, name, channel }) {
  const page = chat_id ? "groups" : channel === "app" ? "people" : "customers";
  const id = chat_id ?? to ?? "";
  return [name ? link(href(page, id), name) : id, h("p", "muted fine", word(t.channels, channel))];
}

/** @type {Page} */
export async function outbox(view) {
  const state = () => FILTERS.find((one) => one === view.query.state);
  const list = listing(
    (cursor) => get("/v1/messages", { query: { state: state(), cursor } }),
    /** @returns {Child} */
    (items) =>
      table(
        [
          [
            t.messages.text,
            ({ text, id, inbox_seq, rule }) => [
              h("span", { class: "clamp", dir: "auto", title: id }, text || "—"),
              h("p", "muted fine", inbox_seq ? link(href("messages", inbox_seq), t.outbox.because(rule)) : id),
            ],
            "wide broad",
          ],
          [t.outbox.to, recipient],
          [
            t.outbox.state,
            (send) => [
              stateBadge(send.state),
              h(
                "p",
                "muted fine",
                [sendDetail(send), send.attempts > 1 && t.outbox.attempts(send.attempts)].filter(Boolean).join(" · "),
              ),
            ],
          ],
          [t.time, (send) => time(send.created_ms), "muted tight"],
          [t.actions, (send) => sendActions(send, list.redraw), "tight bare"],
        ],
        items,
      ),
    () => (state() ? empty(t.outbox.noneSuch) : empty(t.outbox.none, t.outbox.noneHint)),
  );
  await list.redraw();
  /** @type {[string, string][]} */
  const filters = FILTERS.map((one) => [one, t.states[one]]);
  const filter = choices(t.outbox.state, [["", t.all], ...filters], state() ?? "", (chosen) => {
    view.remember({ state: chosen });
    list.redraw();
  });
  return [
    heading(t.nav.outbox, { about: t.outbox.about, actions: button(t.refresh, () => list.redraw()) }),
    card(null, h("div", "toolbar", filter), list.element),
  ];
}

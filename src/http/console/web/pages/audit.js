// The audit log.

import { get } from "../api.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { t, word } from "../language.js";
import { listing, searchBox, table } from "../lists.js";
import { badge, card, code, empty, heading } from "../widgets.js";

/** @param {Schemas["AuditEntry"]} entry */
function result({ status }) {
  if (status === null) return badge(t.audit.unseen, "warn");
  return status < 300 ? badge(t.audit.done, "good") : badge(t.audit.refused(status), "bad");
}

/** @type {Page} */
export async function audit(view) {
  // An action is searched for by the words that the page shows for it.
  const q = () => Object.entries(t.audit.actions).find(([, label]) => label === view.query.q)?.[0] ?? view.query.q;
  const list = listing(
    (cursor) => get("/v1/audit", { query: { q: q(), cursor } }),
    (items) =>
      table(
        [
          [
            t.audit.action,
            ({ action, phones }) =>
              h("div", "row", h("strong", "", word(t.audit.actions, action)), phones && badge(t.audit.phones, "warn")),
            "wide",
          ],
          [t.audit.subject, ({ subject }) => subject && code(subject)],
          [t.audit.who, ({ actor, address }) => [actor || "—", " ", h("span", "muted fine", address)]],
          [t.audit.result, result],
          [t.time, ({ at_ms }) => time(at_ms), "muted tight"],
        ],
        items,
      ),
    () => empty(t.noMatch),
  );
  await list.redraw();
  return [
    heading(t.nav.audit, { about: t.audit.about }),
    card(null, h("div", "toolbar", searchBox(view, t.audit.search, list.redraw)), list.element),
  ];
}

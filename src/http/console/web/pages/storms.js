// The list of recent directory storms.

import { get } from "../api.js";
import { duration, number, time } from "../format.js";
import { t } from "../language.js";
import { listing, table } from "../lists.js";
import { badge, button, card, empty, heading } from "../widgets.js";

/** @type {Page} */
export async function storms() {
  const list = listing(
    (cursor) => get("/v1/org/storms", { query: { cursor } }),
    (items) =>
      table(
        [
          [t.storms.began, (storm) => time(storm.first_signal_ms), "wide"],
          [t.storms.callbacks, (storm) => number(storm.callbacks), "number"],
          [t.storms.signals, (storm) => number(storm.signals), "number"],
          [t.storms.calls, (storm) => number(storm.calls), "number"],
          [t.storms.changed, (storm) => number(storm.people_changed), "number"],
          [
            t.storms.took,
            ({ first_signal_ms, settled_ms }) =>
              settled_ms ? duration(settled_ms - first_signal_ms) : badge(t.storms.settling, "info"),
            "number",
          ],
        ],
        items,
      ),
    () => empty(t.storms.none, t.storms.noneHint),
  );
  await list.redraw();
  return [
    heading(t.nav.storms, { about: t.storms.about, actions: button(t.refresh, () => list.redraw()) }),
    card(null, list.element),
  ];
}

// Each offer's stock, claims and redemptions.

import { get } from "../api.js";
import { h, refresh } from "../dom.js";
import { number, time } from "../format.js";
import { t } from "../language.js";
import { badge, card, empty, facts, figures, heading, meter, notice, pauseSwitch } from "../widgets.js";

const LIVE_MS = 3000;

/** @param {Schemas["OfferView"]} offer */
function offerCard({ name, stock, claimed, redeemed, open, starts_ms, ends_ms }) {
  const left = stock === null ? null : Math.max(0, stock - claimed);
  const isEarly = starts_ms !== null && starts_ms > Date.now();
  const state = !open
    ? badge(isEarly ? t.offers.early : t.offers.ended)
    : left === 0
      ? badge(t.offers.soldOut, "warn")
      : badge(t.offers.open, "good");
  const whole = stock ?? claimed;
  /** @type {(tone: string, count: number) => Child} */
  const keyed = (tone, count) => [h("i", `dot ${tone}`), number(count)];
  return card(
    { title: name, aside: state },
    h(
      "div",
      "body offer",
      figures([
        [t.offers.stock, stock === null ? t.offers.unlimited : number(stock)],
        [t.offers.claimed, keyed("faint", claimed)],
        [t.offers.redeemed, keyed("info", redeemed)],
        [t.offers.left, left === null ? "—" : number(left)],
      ]),
      meter([claimed / whole, "faint"], [redeemed / whole, "info"]),
      facts([
        [t.offers.rate, claimed ? `${number((100 * redeemed) / claimed)}%` : "—"],
        starts_ms !== null && [t.offers.starts, time(starts_ms)],
        ends_ms !== null && [t.offers.ends, time(ends_ms)],
      ]),
    ),
  );
}

/** @type {Page} */
export async function offers(view) {
  const [toggle, content] = [h("div"), h("div", "sections")];
  const update = async () => {
    const [all, { pauses }] = await Promise.all([get("/v1/offers"), get("/v1/status")]);
    refresh(toggle, pauseSwitch({ scope: "offers", name: "" }, t.pause.scopes.offers(), pauses, update));
    refresh(
      content,
      pauses.some((pause) => pause.scope === "offers") && notice("warn", t.offers.paused),
      all.length ? h("div", "halves", all.map(offerCard)) : card(null, empty(t.offers.none, t.offers.noneHint)),
    );
  };
  await update();
  view.every(LIVE_MS, update);
  return [heading(t.nav.offers, { about: t.offers.about, actions: toggle }), content];
}

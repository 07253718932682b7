// "How long until the queue is empty?"

import { h } from "../dom.js";
import { number, roughly } from "../format.js";
import { t, word } from "../language.js";
import { card, notice } from "../widgets.js";

/** Before this age a queue that does not shrink is only busy. */
const STUCK_MS = 30_000;

/** @param {Schemas["QueueView"]} queue @returns {{ tone: Tone, text: string }} */
function outlook({ depth, drain_ms, at_full_pace_ms, trend, oldest_age_ms }) {
  if (depth === 0) return { tone: "good", text: t.queues.empty };
  if (drain_ms !== null) return { tone: "info", text: t.queues.about(roughly(drain_ms)) };
  if (trend !== null && oldest_age_ms > STUCK_MS)
    return { tone: "bad", text: trend > 0 ? t.queues.growing : t.queues.stuck };
  return { tone: "info", text: at_full_pace_ms ? t.queues.atLeast(roughly(at_full_pace_ms)) : t.queues.working };
}

/** @param {Schemas["QueueView"]} queue */
function details({ depth, trend, oldest_age_ms, drain_ms, at_full_pace_ms }) {
  if (depth === 0) return t.queues.nothingWaits;
  return [
    t.queues.waiting(number(depth)),
    trend && (trend < 0 ? t.queues.shrinks : t.queues.grows)(number(Math.abs(Math.round(trend * 60)))),
    t.queues.oldest(roughly(oldest_age_ms)),
    drain_ms === null && oldest_age_ms > STUCK_MS && at_full_pace_ms && t.queues.atFullPace(roughly(at_full_pace_ms)),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** @param {Schemas["Overview"]} overview */
export function queues({ queues: all, ttl_ms }) {
  const outbox = all.find((queue) => queue.name === "outbox") ?? all[0];
  const { tone, text } = outlook(outbox);
  const mayExpire = (outbox.drain_ms ?? outbox.at_full_pace_ms ?? 0) > ttl_ms;
  const other = (/** @type {Schemas["QueueView"]} */ queue) => {
    const { tone, text } = outlook(queue);
    return h(
      "li",
      { title: details(queue) },
      h("i", `dot ${tone}`),
      h("span", "", word(t.queues.names, queue.name)),
      h("span", "muted", queue.depth > 0 && number(queue.depth)),
      h("span", "", text),
    );
  };
  return card(
    null,
    h(
      "div",
      "queues",
      h(
        "div",
        "",
        h("h2", "", outbox.depth ? t.queues.title : t.nav.outbox),
        h("p", `hero ${tone}`, text),
        h("p", "muted", details(outbox)),
        mayExpire && notice("warn", t.queues.mayExpire(roughly(ttl_ms))),
      ),
      h("ul", "", all.filter((queue) => queue !== outbox).map(other)),
    ),
  );
}

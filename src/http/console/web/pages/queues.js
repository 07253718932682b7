// The overview's card that estimates when each queue will be empty.

import { h } from "../dom.js";
import { number, roughly } from "../format.js";
import { t, word } from "../language.js";
import { card, notice } from "../widgets.js";
import { hasProblem, problemBadge } from "./problems.js";

/** A queue that does not shrink counts as merely busy until its oldest entry is this old. */
const STUCK_MS = 30_000;

/** The problems that concern each queue, besides `queue_stuck`. @type {Record<string, Schemas["ProblemCode"][]>} */
const QUEUE_PROBLEMS = {
  outbox: ["sends_failing", "sends_expiring"],
  refetch: ["refetch_failing"],
  sync: ["reconcile_failing"],
  org: ["directory_failing"],
};

/** @param {Schemas["QueueView"]} queue @returns {{ tone: Tone, text: string }} */
function outlook({ depth, drain_ms, at_full_pace_ms, trend, oldest_age_ms }) {
  if (depth === 0) return { tone: "good", text: t.queues.empty };
  if (drain_ms !== null) return { tone: "info", text: t.queues.about(roughly(drain_ms)) };
  if (trend !== null && oldest_age_ms > STUCK_MS)
    return { tone: "warn", text: trend > 0 ? t.queues.growing : t.queues.stuck };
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
export function queues({ queues: all, ttl_ms, status: { problems } }) {
  // A queue whose work fails can be empty, and must not look well then.
  const isFailing = (/** @type {Schemas["QueueView"]} */ { name }) =>
    hasProblem(problems, QUEUE_PROBLEMS[name] ?? []) || hasProblem(problems, ["queue_stuck"], name);
  const outbox = all.find((queue) => queue.name === "outbox") ?? all[0];
  const { tone, text } = outlook(outbox);
  const mayExpire = (outbox.drain_ms ?? outbox.at_full_pace_ms ?? 0) > ttl_ms;
  const other = (/** @type {Schemas["QueueView"]} */ queue) => {
    const { tone, text } = outlook(queue);
    return h(
      "li",
      { title: details(queue) },
      h("i", `dot ${isFailing(queue) ? "bad" : tone}`),
      h("span", "", word(t.queues.names, queue.name)),
      h("span", "muted", queue.depth > 0 && number(queue.depth)),
      isFailing(queue) ? problemBadge() : h("span", "", text),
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
        h("div", "row", h("h2", "", outbox.depth ? t.queues.title : t.nav.outbox), isFailing(outbox) && problemBadge()),
        h("p", `hero ${isFailing(outbox) ? "bad" : tone}`, text),
        h("p", "muted", details(outbox)),
        mayExpire && notice("warn", t.queues.mayExpire(roughly(ttl_ms))),
      ),
      h("ul", "", all.filter((queue) => queue !== outbox).map(other)),
    ),
  );
}

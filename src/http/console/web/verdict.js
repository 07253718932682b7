// Says in a title and a sentence what became of a message.

import { number, scalar } from "./format.js";
import { t, word } from "./language.js";

/** @typedef {Schemas["TrailView"]} Trail */
/** @typedef {Pick<Schemas["SendView"], "channel" | "to" | "chat_id" | "text"> & Partial<Schemas["SendView"]>} Send */
/** What a real message and a dry run have in common. @typedef {{ trail: Trail, sends: Send[], sender: string, chat_id: string | null, kind?: Schemas["Kind"] }} Decided */
/** @typedef {{ tone: Tone, title: string, why: string }} Verdict */

/** @type {Record<Schemas["SendState"], Tone>} */
export const SEND_TONES = {
  sent: "good",
  merged: "good",
  queued: "info",
  sending: "info",
  held: "warn",
  unknown: "warn",
  failed: "bad",
  expired: "bad",
  dropped: "plain",
  dry_run: "plain",
};

/** @type {Record<Exclude<Schemas["Outcome"], "answered">, Tone>} */
const OUTCOME_TONES = {
  no_rule: "plain",
  staff: "plain",
  repeat: "plain",
  recalled: "plain",
  waiting: "info",
  handed_over: "info",
  no_route: "info",
  no_case: "warn",
  cooldown: "warn",
  group_closed: "warn",
  paused: "warn",
  throttled: "warn",
  stale: "warn",
  expired: "bad",
  error: "bad",
};

/** @type {Schemas["SendState"][]} */
const UNDELIVERED_WORST_FIRST = ["failed", "expired", "unknown", "dropped", "held", "dry_run", "sending", "queued"];

/** @param {string} name @param {Schemas["AttributeTest"]} test */
function attributeNeed(name, test) {
  if (Array.isArray(test)) return `${name} = ${test.map(scalar).join(" / ")}`;
  if (typeof test !== "object") return `${name} = ${scalar(test)}`;
  const [min, max] = [test.min, test.max].map((bound) => (typeof bound === "number" ? number(bound) : ""));
  if (min && max) return `${min} ≤ ${name} ≤ ${max}`;
  return min ? `${name} ≥ ${min}` : `${name} ≤ ${max}`;
}

/** A case's conditions in words, under the keys that `trail.passed_over` uses. @param {Schemas["CaseView"]} wanted @returns {Record<string, string>} */
export function needs({ relation, tags, vip, attributes }) {
  const all = {
    relation: relation && word(t.needs.relation, relation),
    tags: tags.length > 0 && t.needs.tags(tags.join(" / ")),
    vip: vip !== null && t.needs.vip(vip),
    attributes: Object.entries(attributes)
      .map(([name, test]) => attributeNeed(name, test))
      .join(t.comma),
  };
  return Object.fromEntries(Object.entries(all).flatMap(([key, text]) => (text ? [[key, text]] : [])));
}

/** @param {Schemas["CaseView"]} given */
export const gives = ({ offer, does }) =>
  [...(offer ? [t.needs.offer(offer)] : []), ...does.map((key) => word(t.does, key))].join(t.comma);

/** @param {Trail} trail @param {Schemas["Rules"]} ruleSet */
export const casesOf = (trail, ruleSet) => ruleSet.rules.find((rule) => rule.name === trail.rule)?.cases ?? [];

/** Why a case was passed over. `key` names the part of it that did not hold. @param {Trail} trail @param {string} key */
export function whyPassedOver(trail, key) {
  const owner = trail.owner_name ?? trail.owner;
  if (key === "offer") return t.passedOver.offer;
  if (key === "remove_tags") return t.passedOver.removeTags;
  if (trail.relation === "stranger") return owner ? t.passedOver.notOwners(owner) : t.passedOver.nobodys;
  if (key === "vip") return t.passedOver.vip(trail.vip_level, owner);
  if (key === "tags") return t.passedOver.tags(owner);
  return key === "relation" ? t.passedOver.isContact : t.passedOver.attributes;
}

/** Explains why the first case was passed over, since that is usually the reward. @param {Trail} trail @param {Schemas["Rules"]} ruleSet */
function missedCase(trail, ruleSet) {
  const [key] = trail.passed_over;
  if (!key) return "";
  const wanted = casesOf(trail, ruleSet)[0];
  const need = wanted && needs(wanted)[key];
  return (need ? t.verdict.needed(gives(wanted), need) : "") + whyPassedOver(trail, key);
}

/** Why a send is held, or why it failed. @param {Send} send */
export const sendDetail = ({ state, hold, detail }) => (state === "held" && hold ? t.holds[hold] : (detail ?? ""));

/** Whether the send does something, such as changing a tag, and shows nothing. @param {Send} send */
export const isEffect = ({ channel }) => channel === "tag" || channel === "call";

/** @param {Decided} message @param {Schemas["Rules"]} ruleSet @returns {Verdict} */
export function verdict(message, ruleSet) {
  const { trail, sends, kind } = message;
  if (kind === "servicer_reply") return { tone: "info", title: t.kinds.servicer_reply, why: t.verdict.servicerWrote };
  if (trail.outcome !== "answered") {
    const [title, usualWhy] = t.outcomes[trail.outcome];
    const why = trail.error ?? ((trail.outcome === "no_case" && missedCase(trail, ruleSet)) || usualWhy);
    if (trail.left_waiting) return { tone: "bad", title, why: `${why} ${t.verdict.leftWaiting}` };
    return { tone: OUTCOME_TONES[trail.outcome], title, why };
  }
  for (const state of UNDELIVERED_WORST_FIRST) {
    const send = sends.find((send) => send.state === state);
    if (send) {
      const why = sendDetail(send) || missedCase(trail, ruleSet);
      return { tone: SEND_TONES[state], title: word(t.verdict.undelivered, state), why };
    }
  }
  if (trail.sold_out) return { tone: "warn", title: t.verdict.soldOut, why: t.verdict.soldOutWhy };
  const notes = [missedCase(trail, ruleSet), trail.no_route && t.verdict.replyNotSent, trail.error].filter(Boolean);
  return { tone: notes.length ? "info" : "good", title: answerTitle(message, ruleSet), why: notes.join(" ") };
}

/** Whether this message passed the conversation to a person. @param {Trail} trail @param {Schemas["Rules"]} ruleSet */
export function isHandover(trail, ruleSet) {
  if (trail.matched === "handover") return true;
  return trail.case !== null && Boolean(casesOf(trail, ruleSet)[trail.case - 1]?.does.includes("handover"));
}

/** Where the answer went. @param {Decided} message @param {Schemas["Rules"]} ruleSet */
function answerTitle({ trail, sends, sender }, ruleSet) {
  const shown = sends.filter((send) => !isEffect(send));
  const wentTo = (/** @type {string} */ id) => shown.some((send) => send.to?.toLowerCase() === id.toLowerCase());
  if (isHandover(trail, ruleSet)) return t.verdict.handover;
  if (wentTo(sender)) return t.verdict.privately;
  if (shown.some((send) => send.chat_id)) {
    const missedPrivate = trail.passed_over.length > 0 && casesOf(trail, ruleSet)[0]?.does.includes("private");
    return missedPrivate ? t.verdict.onlyInGroup : t.verdict.inGroup;
  }
  return trail.owner && wentTo(trail.owner) ? t.verdict.toOwner : t.verdict.acted;
}

// Puts what became of a message into words.

import { number, scalar } from "./format.js";
import { t, word } from "./language.js";

/** @typedef {Schemas["TrailView"]} Trail */
/** @typedef {Pick<Schemas["SendView"], "channel" | "to" | "chat_id" | "text"> & Partial<Schemas["SendView"]>} Send */
/** What a real message and a dry run have in common. @typedef {{ trail: Trail, sends: Send[], sender: string, chat_id: string | null }} Decided */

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

/** @param {string} name @param {Schemas["AttributeTest"]} test */
function attributeNeed(name, test) {
  if (Array.isArray(test)) return `${name} = ${test.map(scalar).join(" / ")}`;
  if (typeof test !== "object") return `${name} = ${scalar(test)}`;
  const [min, max] = [test.min, test.max].map((bound) => (typeof bound === "number" ? number(bound) : ""));
  if (min && max) return `${min} ≤ ${name} ≤ ${max}`;
  return min ? `${name} ≥ ${min}` : `${name} ≤ ${max}`;
}

/** What a case asks for, by the key that a trail names. @param {Schemas["CaseView"]} wanted @returns {Record<string, string>} */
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

/** @param {Trail} trail @param {Schemas["Rules"]} book */
export const casesOf = (trail, book) => book.rules.find((rule) => rule.name === trail.rule)?.cases ?? [];

/** Why the key of a case did not hold for this sender. @param {Trail} trail @param {string} key */
export function lack(trail, key) {
  const owner = trail.owner_name ?? trail.owner;
  if (key === "offer") return t.lack.offer;
  if (trail.relation === "stranger") return owner ? t.lack.notOwners(owner) : t.lack.nobodys;
  if (key === "vip") return t.lack.vip(trail.vip_level, owner);
  if (key === "tags") return t.lack.tags(owner);
  return key === "relation" ? t.lack.isContact : t.lack.attributes;
}

/** The first case is the one that people hope for, so it is the one to explain. @param {Trail} trail @param {Schemas["Rules"]} book */
function missedCase(trail, book) {
  const [key] = trail.passed_over;
  if (!key) return "";
  const wanted = casesOf(trail, book)[0];
  const need = wanted && needs(wanted)[key];
  return (need ? t.verdict.needed(gives(wanted), need) : "") + lack(trail, key);
}

/** @param {Send} send */
export const trouble = ({ state, hold, detail }) => (state === "held" && hold ? t.holds[hold] : (detail ?? ""));

/** @param {Decided} message @param {Schemas["Rules"]} book @returns {{ tone: Tone, title: string, why: string }} */
export function verdict({ trail, sends, sender }, book) {
  const { outcome } = trail;
  if (outcome !== "answered") {
    const [title, why] = t.outcomes[outcome];
    /** @type {Partial<Record<Schemas["Outcome"], Tone>>} */
    const tones = { no_rule: "plain", staff: "plain", repeat: "plain", waiting: "info", error: "bad", expired: "bad" };
    return {
      tone: tones[outcome] ?? "warn",
      title,
      why: trail.error ?? ((outcome === "no_case" && missedCase(trail, book)) || why),
    };
  }
  /** @type {Schemas["SendState"][]} */
  const worstFirst = ["failed", "expired", "unknown", "dropped", "held", "dry_run", "sending", "queued"];
  for (const state of worstFirst) {
    const send = sends.find((send) => send.state === state);
    if (send)
      return {
        tone: SEND_TONES[state],
        title: word(t.verdict.undelivered, state),
        why: trouble(send) || missedCase(trail, book),
      };
  }
  const isPrivate = sends.some((send) => send.to?.toLowerCase() === sender.toLowerCase());
  const inGroup = sends.some((send) => send.chat_id);
  if (trail.sold_out) return { tone: "warn", title: t.verdict.soldOut, why: t.verdict.soldOutWhy };
  const missedPrivate = trail.passed_over.length > 0 && casesOf(trail, book)[0]?.does.includes("private");
  const inGroupTitle = missedPrivate ? t.verdict.onlyInGroup : t.verdict.inGroup;
  const title = isPrivate ? t.verdict.privately : inGroup ? inGroupTitle : t.verdict.acted;
  return { tone: trail.passed_over.length ? "info" : "good", title, why: missedCase(trail, book) };
}

// Draws a message's trail: its arrival, join, rule, cases and delivery.

import { h } from "./dom.js";
import { duration, scalar, time } from "./format.js";
import { t, word } from "./language.js";
import {
  SEND_TONES,
  casesOf,
  gives,
  isEffect,
  isHandover,
  needs,
  sendDetail,
  verdict,
  whyPassedOver,
} from "./verdict.js";
import { href } from "./view.js";
import { badge, chips, code, link, mark, standing } from "./widgets.js";

/** @import { Decided, Send, Trail } from "./verdict.js" */

/** @param {Tone} tone @param {string} title @param {Child[]} children */
const step = (tone, title, ...children) => h("li", "", mark(tone), h("h3", "", title), h("div", "step", children));

/** @param {Child} text */
export const quote = (text) => h("blockquote", { dir: "auto" }, text);

/** A message's words. Any other kind than text is named, before a card's title for example. @param {Schemas["MessageView"]} message */
export function said({ kind, text }) {
  if (kind === "text" || (kind === "servicer_reply" && text)) return text;
  return [h("span", "muted", `[${t.kinds[kind]}]`), text && ` ${text}`];
}

/** A servicer's reply is stored with the visitor as its sender, so it shows both. @param {Schemas["MessageView"]} message */
export function senderLink({ sender, sender_name, channel, trail }) {
  const isStaff = ["app", "smartbot"].includes(channel) || trail.relation === "staff";
  const person = sender ? link(href(isStaff ? "people" : "customers", sender), sender_name ?? sender) : "—";
  return trail.servicer ? [link(href("people", trail.servicer), trail.servicer), " → ", person] : person;
}

/** @param {Schemas["SendState"]} state */
export const stateBadge = (state) => badge(t.states[state], SEND_TONES[state]);

/**
 * What became of the message, in a sentence or two above its trail.
 * @param {Decided} message @param {Schemas["Rules"]} ruleSet @param {Schemas["CustomerView"] | null} customer
 */
export function summary(message, ruleSet, customer) {
  const { tone, title, why } = verdict(message, ruleSet);
  const { owner } = message.trail;
  const [key] = message.trail.passed_over;
  // Often the customer does have the tag, but from another salesperson than the group's owner.
  const elsewhere = customer?.relations.find(
    (relation) =>
      owner &&
      ["tags", "vip"].includes(key) &&
      relation.tags.length &&
      relation.sales_userid.toLowerCase() !== owner.toLowerCase(),
  );
  return h(
    "div",
    `verdict ${tone}`,
    mark(tone),
    h(
      "div",
      "",
      h("h2", "", title),
      why && h("p", "", why),
      elsewhere &&
        h(
          "p",
          "",
          t.verdict.elsewhere(elsewhere.sales_name ?? elsewhere.sales_userid, elsewhere.tag_names.join(t.comma)),
        ),
    ),
  );
}

/** @param {Trail} trail */
function joinStep({ relation, vip_level, tag_names, owner, owner_name }) {
  if (!relation) return null;
  return step(
    relation === "pending" ? "warn" : "good",
    t.trail.join,
    h("div", "row", standing({ relation, vip_level }), chips(tag_names)),
    h("p", "muted", owner ? t.trail.byOwner(owner_name ?? owner) : t.trail.byAnyone),
  );
}

/** @param {Trail} trail */
function matchSteps({ rule, matched, ocr_text, outcome, dialogue }) {
  const [, how = "", what = ""] = /^(\S+) (.*)$/s.exec(matched ?? "") ?? [];
  const [, intent, score] = (how === "intent" && /^(.*) (\S+)$/s.exec(what)) || [];
  return [
    ocr_text !== null && step("good", t.trail.ocr, quote(ocr_text)),
    intent && step("good", t.trail.intent, h("p", "", code(intent), " ", h("span", "muted", t.trail.score(score)))),
    rule &&
      step(
        "good",
        t.trail.rule,
        h(
          "p",
          "",
          link(href("rules", null, { q: rule }), rule),
          " ",
          how && h("span", "muted", word(t.trail.how, how), !intent && [" ", code(what)]),
        ),
      ),
    !rule && !dialogue && outcome === "no_rule" && step("plain", t.trail.rule, h("p", "muted", t.outcomes.no_rule[0])),
  ];
}

/** @param {Trail} trail @param {Schemas["Rules"]} ruleSet @param {Schemas["CustomerView"] | null} customer */
function caseStep(trail, ruleSet, customer) {
  const cases = casesOf(trail, ruleSet);
  /** @param {number} at @param {string} [key] The part of the case that did not hold. */
  const line = (at, key) => {
    const wanted = cases[at];
    const values = Object.keys(key === "attributes" && customer ? (wanted?.attributes ?? {}) : {}).map(
      (name) => `${name} = ${scalar(customer?.attributes[name] ?? "—")}`,
    );
    return h(
      "li",
      "",
      mark(key ? "bad" : "good"),
      h(
        "div",
        "",
        h("strong", "", t.trail.caseNumber(at + 1)),
        " ",
        wanted && `${Object.values(needs(wanted)).join(t.comma) || t.needs.anyone} → ${gives(wanted)}`,
        key && h("p", "muted", whyPassedOver(trail, key), values.length > 0 && t.trail.nowHas(values.join(t.comma))),
      ),
    );
  };
  const lines = [...trail.passed_over.map((key, at) => line(at, key)), ...(trail.case ? [line(trail.case - 1)] : [])];
  return lines.length > 0 && step(trail.case ? "good" : "bad", t.trail.cases, h("ul", "cases", lines));
}

/** @param {Send} send @param {boolean} isHandedOver @param {(send: Send) => Child} sendActions */
function sendStep(send, isHandedOver, sendActions) {
  const { state, to, chat_id, name, channel, created_ms, finished_ms, attempts = 0 } = send;
  const recipient = to ? t.trail.toPerson(name ?? to) : t.trail.toGroup(name ?? chat_id ?? "");
  const isTransfer = isHandedOver && channel === "kf" && !send.text;
  const notes = [
    word(t.channels, channel),
    finished_ms && created_ms && duration(finished_ms - created_ms),
    attempts > 1 && t.outbox.attempts(attempts),
  ];
  return step(
    state ? SEND_TONES[state] : "plain",
    state ? t.trail.delivery : t.trail.wouldSend,
    h(
      "div",
      "row",
      state && stateBadge(state),
      !isEffect(send) && h("span", "", isTransfer ? t.trail.transfer : recipient),
      h("span", "muted", notes.filter(Boolean).join(" · ")),
    ),
    send.text && quote(send.text),
    sendDetail(send) && h("p", "muted", sendDetail(send)),
    sendActions(send),
  );
}

/** @param {Schemas["MessageView"]} message */
export const arrivalStep = (message) =>
  step(
    "good",
    t.trail.arrival,
    h(
      "p",
      "",
      senderLink(message),
      " · ",
      message.chat_id ? link(href("groups", message.chat_id), message.chat_name ?? message.chat_id) : t.oneToOne,
      h("span", "muted", ` · ${word(t.channels, message.channel)} · `, time(message.received_ms)),
    ),
    quote(said(message)),
  );

/**
 * @param {Decided} message @param {Schemas["Rules"]} ruleSet @param {Schemas["CustomerView"] | null} customer
 * @param {(send: Send) => Child} [sendActions]
 */
export function decisionSteps(message, ruleSet, customer, sendActions = () => null) {
  const { trail, sends, kind } = message;
  if (kind === "servicer_reply") return [];
  const { tone } = verdict(message, ruleSet);
  return [
    joinStep(trail),
    matchSteps(trail),
    caseStep(trail, ruleSet, customer),
    trail.dialogue &&
      step(
        "good",
        t.trail.dialogue,
        h(
          "div",
          "row",
          word(t.phases, trail.dialogue),
          chips(Object.entries(trail.slots).map(([slot, value]) => `${slot} = ${value}`)),
        ),
      ),
    sends.map((send) => sendStep(send, isHandover(trail, ruleSet), sendActions)),
    !sends.length && step(tone, t.trail.delivery, h("p", "muted", t.trail.nothingSent)),
  ];
}

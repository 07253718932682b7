// The small parts that pages are made of.

import { call, isAdmin } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { confirmed, explain, href, toast } from "./view.js";

/** @param {string} title @param {{ about?: Child, marks?: Child, actions?: Child, back?: keyof typeof t.nav }} [parts] */
export const heading = (title, { about, marks, actions, back } = {}) =>
  h(
    "header",
    "heading",
    h(
      "div",
      "",
      back && h("a", { class: "back", href: href(back) }, icon("back"), t.nav[back]),
      h("div", "row", h("h1", { tabindex: -1, dir: "auto" }, title), marks),
      about && h("p", "muted", about),
    ),
    actions && h("div", "actions", actions),
  );

/** @param {string | { title: string, aside?: Child } | null} top @param {Child[]} children */
export function card(top, ...children) {
  const head = typeof top === "string" ? { title: top, aside: null } : top;
  return h("section", "card", head && h("header", "", h("h2", "", head.title), head.aside), children);
}

/** @param {Child} text @param {Tone} [tone] */
export const badge = (text, tone = "plain") => h("span", `badge ${tone}`, text);

/** @param {Tone} tone */
export const mark = (tone) => h("span", `mark ${tone}`, icon(tone === "vip" ? "good" : tone));

/** @param {Tone} tone @param {Child} text @param {Child} [action] */
export const notice = (tone, text, action) => h("div", `notice ${tone}`, mark(tone), h("div", "", text), action);

/** @param {string} title @param {Child} [hint] */
export const empty = (title, hint) => h("div", "empty", h("strong", "", title), hint && h("p", "", hint));

/** @param {string} to @param {Child[]} children */
export const link = (to, ...children) => h("a", { href: to, dir: "auto" }, children);

/** @param {string} to @param {string} label */
export const linkButton = (to, label) => h("a", { class: "button", href: to }, label);

/** @param {Child} text */
export const code = (text) => h("code", "", text);

/** A name with its id below. @param {string} to @param {string | null} name @param {string} id */
export const named = (to, name, id) => h("div", "named", link(to, name || id), name && code(id));

/** @param {string[]} texts */
export const chips = (texts) =>
  h(
    "span",
    "chips",
    texts.map((text) => h("span", "chip", text)),
  );

/** @param {([string, Child] | false | null)[]} pairs */
export const facts = (pairs) =>
  h(
    "dl",
    "facts",
    pairs.map((pair) => pair && h("div", "", h("dt", "", pair[0]), h("dd", "", pair[1]))),
  );

/** @param {[string, Child][]} pairs */
export const figures = (pairs) =>
  h(
    "dl",
    "figures",
    pairs.map(([label, value]) => h("div", "", h("dt", "", label), h("dd", "", value))),
  );

/** Bars drawn over each other. Each layer is a length from 0 to 1, and a class. @param {[number, string][]} layers */
export const meter = (...layers) =>
  h(
    "div",
    { class: "meter", "aria-hidden": "true" },
    layers.map(([share, tone]) => h("i", { class: tone, "--share": Math.min(1, Math.max(0, share || 0)) })),
  );

/** A click handler that ignores clicks while `work` runs, and shows its error as a toast. @param {() => unknown} work */
function guarded(work) {
  return async (/** @type {Event} */ event) => {
    const control = /** @type {HTMLButtonElement} */ (event.currentTarget);
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      toast(explain(error), "bad");
    } finally {
      control.ariaBusy = null;
    }
  };
}

/** @param {string} label @param {() => unknown} work @param {string} [look] @param {string} [id] */
export const button = (label, work, look = "", id = undefined) =>
  h("button", { type: "button", class: `button ${look}`, id, onclick: guarded(work) }, label);

/**
 * @param {string} label @param {[string, string][]} options Values with their labels.
 * @param {string} current @param {(value: string) => void} choose
 */
export function choices(label, options, current, choose) {
  const buttons = options.map(([value, text], at) => {
    const onclick = () => {
      buttons.forEach((other, place) => (other.ariaPressed = String(place === at)));
      choose(value);
    };
    return h("button", { type: "button", "aria-pressed": String(value === current), onclick }, text);
  });
  return h("div", { class: "choices", role: "group", "aria-label": label }, buttons);
}

/**
 * A switch that is on while its subject runs, and off while it is paused.
 * @param {Schemas["Pause"]} which @param {string} label @param {Schemas["Pause"][]} pauses @param {() => unknown} changed
 */
export function pauseSwitch({ scope, name }, label, pauses, changed) {
  const isPaused = pauses.some((pause) => pause.scope === scope && pause.name === name);
  const flip = async () => {
    const method = isPaused ? "delete" : "put";
    if (scope === "all" && !isPaused && !(await confirmed(t.pause.askAll, t.pause.meaning, t.pause.verb))) return;
    if (name) await call(method, "/v1/pauses/{scope}/{name}", { path: { scope, name } });
    else await call(method, "/v1/pauses/{scope}", { path: { scope } });
    toast(isPaused ? t.pause.didResume(label) : t.pause.didPause(label));
    await changed();
  };
  const attributes = { type: "button", class: "switch", role: "switch", id: `switch-${scope}-${name}` };
  return h(
    "button",
    {
      ...attributes,
      "aria-label": label,
      "aria-checked": String(!isPaused),
      disabled: !isAdmin(),
      onclick: guarded(flip),
    },
    isPaused ? t.pause.paused : t.pause.running,
    h("i"),
  );
}

/** @param {{ relation: string, vip_level: number }} join */
export function standing({ relation, vip_level }) {
  if (vip_level > 0) return badge(t.vip(vip_level), "vip");
  if (relation === "friend") return badge(t.relations.friend, "good");
  if (relation === "staff") return badge(t.relations.staff, "info");
  return relation === "pending" ? badge(t.relations.pending, "warn") : badge(t.relations.stranger);
}

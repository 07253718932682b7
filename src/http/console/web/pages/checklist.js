// The overview's set-up checklist, with the assumptions that the official route makes about WeCom.

import { h } from "../dom.js";
import { t } from "../language.js";
import { badge, card, code, mark } from "../widgets.js";
import { hasProblem } from "./problems.js";

/** What to type for each step. It is the same in both languages. @type {Record<string, string>} */
const HINTS = {
  import: "wecom-edge check",
  callback: "https://HOST/callback/app",
  rules: "[[rule]]",
  backup: "wecom-edge backup --to DIR --keep 7",
  channel: "[kf]  [archive]",
  permissions: "[[org.grant]]",
  alerts: "[alerts]",
};

/** @param {Tone} tone @param {string} title @param {Child} state @param {Child[]} details */
const item = (tone, title, state, ...details) =>
  h("li", "", mark(tone), h("div", "", h("div", "row", h("strong", "", title), state), details));

/** @param {Schemas["SetupStep"]} step @param {Schemas["Status"]} status */
function stepItem({ name, done, optional }, status) {
  const [title, how] = t.setup.steps[/** @type {keyof typeof t.setup.steps} */ (name)];
  if (done) return item("good", title, badge(t.setup.done, "good"));
  const error = name === "import" && status.sync.current?.last_error;
  return item(
    error ? "bad" : "plain",
    title,
    optional && badge(t.setup.optional),
    h("p", "muted", how, " ", HINTS[name] && code(HINTS[name])),
    error && h("p", "problem", error),
  );
}

/** @param {Schemas["Overview"]["assumptions"][number]} assumption @param {Schemas["Status"]} status */
function assumptionItem({ name, state }, { problems }) {
  const { claim, trial, consequence } = t.assumptions.names[name];
  const label = t.assumptions.states[state];
  if (state === "confirmed") return item("good", claim, badge(label, "good"));
  if (state === "not_yet_seen") return item("plain", claim, badge(label), h("p", "muted", trial));
  // Visitors may all be strangers, so that contradiction is a problem only while a text is held.
  const tone = hasProblem(problems, ["assumption_contradicted"], name) ? "bad" : "warn";
  return item(tone, claim, badge(label, tone), h("p", "muted", consequence), h("p", "muted", trial));
}

/** For each required step and each assumption, whether it is done. @param {Schemas["Overview"]} overview */
const progress = ({ setup, assumptions }) => [
  ...setup.filter((step) => !step.optional).map((step) => step.done),
  ...assumptions.map(({ state }) => state === "confirmed"),
];

/** @param {Schemas["Overview"]} overview */
export const isSetUp = (overview) => progress(overview).every(Boolean);

/** @param {Schemas["Overview"]} overview */
export function checklist(overview) {
  const { setup, assumptions, status } = overview;
  const all = progress(overview);
  return card(
    {
      title: isSetUp(overview) ? t.setup.finished : t.setup.title,
      aside: h("span", "muted", t.setup.progress(all.filter(Boolean).length, all.length)),
    },
    h(
      "ol",
      "checklist",
      setup.map((step) => stepItem(step, status)),
    ),
    assumptions.length > 0 &&
      h(
        "div",
        "assumptions",
        h("h3", "", t.assumptions.title),
        h("p", "muted fine", t.assumptions.about),
        h(
          "ul",
          "checklist",
          assumptions.map((assumption) => assumptionItem(assumption, status)),
        ),
      ),
  );
}

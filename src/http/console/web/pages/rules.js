// The rules with their cases and pause switches.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { duration } from "../format.js";
import { t, word } from "../language.js";
import { searchBox } from "../lists.js";
import { gives, needs } from "../verdict.js";
import { badge, card, chips, code, empty, facts, heading, pauseSwitch } from "../widgets.js";

/** @param {Schemas["RuleView"]} rule @param {Schemas["Pause"][]} pauses @param {() => unknown} changed */
function ruleCard(rule, pauses, changed) {
  const toggle = pauseSwitch({ scope: "rule", name: rule.name }, t.pause.scopes.rule(rule.name), pauses, changed);
  return card(
    { title: rule.name, aside: h("div", "row", !rule.open && badge(t.rules.closed, "warn"), toggle) },
    h(
      "div",
      "body rule",
      facts([
        rule.keywords.length > 0 && [t.rules.keywords, chips(rule.keywords)],
        rule.pattern !== null && [t.rules.pattern, code(rule.pattern)],
        rule.intent !== null && [t.trail.intent, code(rule.intent)],
        rule.on && [t.rules.on, t.kinds[rule.on]],
        rule.groups.length > 0 && [t.rules.onlyIn, chips(rule.groups)],
        rule.channels.length > 0 && [t.try.channel, chips(rule.channels.map((name) => word(t.channels, name)))],
        rule.cooldown_s > 0 && [t.rules.cooldown, duration(rule.cooldown_s * 1000)],
      ]),
      h(
        "ol",
        "numbered",
        rule.cases.map((one) =>
          h(
            "li",
            "",
            Object.values(needs(one)).join(t.comma) || t.needs.anyone,
            h("span", "muted", ` → ${gives(one)}`),
          ),
        ),
      ),
    ),
  );
}

/** @type {Page} */
export async function rules(view) {
  const [ruleSet, { pauses }] = await Promise.all([get("/v1/rules"), get("/v1/status")]);
  const list = h("div", "sections");
  const draw = () => {
    const q = (view.query.q ?? "").toLowerCase();
    const shown = ruleSet.rules.filter((rule) =>
      [rule.name, ...rule.keywords].some((text) => text.toLowerCase().includes(q)),
    );
    fill(
      list,
      shown.map((rule) => ruleCard(rule, pauses, view.reload)),
      !shown.length && card(null, q ? empty(t.noMatch) : empty(t.rules.none, t.rules.noneHint)),
    );
  };
  draw();
  return [heading(t.nav.rules, { about: t.rules.about, actions: searchBox(view, t.rules.search, draw) }), list];
}

// The list of problems at the top of the overview, and the lookups that keep its badges in step.

import { isAdmin } from "../api.js";
import { h } from "../dom.js";
import { time } from "../format.js";
import { t } from "../language.js";
import { href } from "../view.js";
import { badge, card, chips, code, linkButton, mark, notice } from "../widgets.js";

/** @typedef {Schemas["Problem"]} Problem */
/** @typedef {Schemas["ProblemCode"]} Code */

/** Further subjects of one code are only named. */
const DETAILED_SUBJECTS = 5;

/** These come first, because each causes other problems that end with it. @type {Code[]} */
const ROOT_CAUSES = ["disk_low", "stage_failing", "calls_failing", "secret_refused", "app_suspended"];

/** The page that helps with a problem, and its filter. @type {Partial<Record<Code, [keyof typeof t.nav, object?]>>} */
const HELPFUL_PAGES = {
  sends_failing: ["outbox", { state: "failed" }],
  sends_expiring: ["outbox", { state: "expired" }],
  message_errors: ["outbox", { state: "failed" }],
  visitors_unanswered: ["messages"],
  handover_unheard: ["messages"],
  text_failing: ["try"],
  group_unknown: ["groups"],
  attribute_unknown: ["data"],
};

/**
 * Whether one of these codes is listed.
 * @param {Problem[]} problems @param {Code[]} codes @param {string} [subject] Leave it out for any subject.
 */
export const hasProblem = (problems, codes, subject) =>
  problems.some((problem) => codes.includes(problem.code) && (subject === undefined || problem.subject === subject));

export const problemBadge = () => badge(t.problems.badge, "bad");

/** The server's own words are in English, and name the exact error. @param {Problem} problem */
const subjectLine = ({ subject, since_ms, message, remedy }) =>
  h(
    "li",
    "",
    h("p", "", code(subject), " ", h("span", "muted fine", t.problems.since, " ", time(since_ms))),
    h("p", { class: "muted fine", lang: "en" }, `${message} → ${remedy}`),
  );

/** @param {Code} problemCode @param {Problem[]} problems Those with this code. */
function problemEntry(problemCode, problems) {
  const [title, remedy] = t.problems.codes[problemCode];
  const [page, filter] = HELPFUL_PAGES[problemCode] ?? [];
  const others = problems.slice(DETAILED_SUBJECTS).map((problem) => problem.subject);
  return h(
    "li",
    "",
    mark("bad"),
    h(
      "div",
      "",
      h("div", "row", h("h3", "", title), h("span", "muted fine", problemCode)),
      h("p", "", remedy),
      h("ul", "", problems.slice(0, DETAILED_SUBJECTS).map(subjectLine)),
      others.length > 0 && h("p", "muted fine", t.problems.also, " ", chips(others)),
      page && (page !== "data" || isAdmin()) && linkButton(href(page, null, filter), t.nav[page]),
    ),
  );
}

/** @param {Problem[]} problems */
export function problemList(problems) {
  if (!problems.length) return notice("good", t.problems.none);
  const listed = problems.map((problem) => problem.code);
  const codes = [...new Set([...ROOT_CAUSES.filter((cause) => listed.includes(cause)), ...listed])];
  const withCode = (/** @type {Code} */ wanted) => problems.filter((problem) => problem.code === wanted);
  return card(
    { title: t.problems.title, aside: badge(problems.length, "bad") },
    h(
      "ul",
      "divided problems",
      codes.map((one) => problemEntry(one, withCode(one))),
    ),
  );
}

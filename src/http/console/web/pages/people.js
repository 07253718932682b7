// The list of employees, and each employee's permissions with the paths that grant or deny them.

import { get } from "../api.js";
import { departmentName } from "../graph.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { t } from "../language.js";
import { listing, searchBox, table } from "../lists.js";
import { href } from "../view.js";
import { badge, card, code, empty, heading, link, mark, named, notice } from "../widgets.js";

/** @param {Schemas["Person"]} person */
function account({ status, deleted }) {
  if (deleted) return badge(t.people.deleted, "bad");
  return badge(
    t.people.accounts[status],
    status === "active" ? "good" : ["disabled", "quit"].includes(status) ? "bad" : "plain",
  );
}

/** @param {Schemas["Person"][]} items */
export const peopleTable = (items) =>
  table(
    [
      [t.name, ({ userid, name }) => named(href("people", userid), name, userid), "wide"],
      [t.status, account],
      [t.nav.departments, ({ departments }) => number(departments.length), "number"],
    ],
    items,
  );

/** @type {Page} */
export async function people(view) {
  const { permissions } = await get("/v1/org/policy");
  const { holds } = view.query;
  const list = listing(
    (cursor) =>
      holds
        ? get("/v1/permissions/{name}/holders", { path: { name: holds }, query: { cursor } })
        : get("/v1/staff", { query: { q: view.query.q, cursor } }),
    peopleTable,
    () => (view.query.q || holds ? empty(t.noMatch) : empty(t.people.none, t.afterImport)),
  );
  await list.redraw();
  const onchange = () => {
    view.remember({ holds: select.value, q: "" });
    view.reload();
  };
  const select = h(
    "select",
    { id: "holds", "aria-label": t.people.holding, onchange },
    h("option", { value: "" }, t.people.anyPermission),
    permissions.map((name) => h("option", { value: name, selected: name === holds }, t.people.holdersOf(name))),
  );
  return [
    heading(t.nav.people, { about: t.people.about }),
    card(
      null,
      h("div", "toolbar", !holds && searchBox(view, t.people.search, list.redraw), permissions.length > 0 && select),
      list.element,
    ),
  ];
}

/** @param {Schemas["Step"]} step */
function hop(step) {
  /** @type {(look: string, via: string, to: Child) => Child} */
  const joined = (look, via, to) => h("li", "", h("span", `via ${look}`, via), to);
  if ("department" in step) {
    const to = h(
      "a",
      { class: "stop", href: href("departments", step.department) },
      step.name || t.departments.unnamed(step.department),
    );
    return joined(step.via, t.people.links[step.via], to);
  }
  return "tag" in step
    ? joined("", t.people.tagged, h("span", "stop", step.name))
    : joined("", t.people.byName, h("span", "stop", step.user));
}

/** @param {string} who @param {Schemas["Reason"]} reason */
function reasonBlock(who, { effect, rule, name, paths, tag_unread }) {
  return h(
    "div",
    "reason",
    h(
      "p",
      "muted",
      effect === "grant" ? t.people.grantedBy : t.people.deniedBy,
      name && [h("strong", "", name), " "],
      code(rule),
      paths.length > 1 && ` · ${t.people.needsAll}`,
    ),
    tag_unread && notice("warn", t.people.tagUnread),
    paths.map((path) => h("ol", `path ${effect}`, h("li", "", h("span", "stop origin", who)), path.map(hop))),
  );
}

/** @type {Page} */
export async function person(view) {
  const found = await get("/v1/staff/{userid}", { path: { userid: view.id } });
  const who = found.name || found.userid;
  const line = (/** @type {Schemas["Verdict"]} */ { permission, allowed, because }) =>
    h(
      "li",
      "permission",
      h(
        "div",
        "spread",
        h(
          "div",
          "row",
          mark(allowed ? "good" : "bad"),
          h("h3", "", permission),
          badge(allowed ? t.people.allowed : t.people.denied, allowed ? "good" : "bad"),
        ),
        link(href("people", null, { holds: permission }), t.people.whoElse),
      ),
      because.map((reason) => reasonBlock(who, reason)),
      !because.length && h("p", "reason muted", found.dirty ? t.people.settling : t.people.withheld),
    );
  const seat = (/** @type {Schemas["Department"]} */ department) =>
    h(
      "a",
      { class: "chip", href: href("departments", department.id) },
      departmentName(department),
      found.leads.includes(department.id) && ` · ${t.people.leader}`,
    );
  const verdicts = found.permissions.toSorted((a, b) => Number(b.allowed) - Number(a.allowed));
  return [
    heading(who, {
      back: "people",
      marks: account(found),
      about: [code(found.userid), found.former_userid && ` · ${t.people.formerly(found.former_userid)}`],
    }),
    found.dirty && notice("warn", t.people.settling),
    card(
      t.people.permissions,
      verdicts.length
        ? h("ul", "divided", verdicts.map(line))
        : empty(t.people.noPermissions, t.people.noPermissionsHint),
    ),
    card(
      t.nav.departments,
      h("div", "body", found.seats.length ? h("div", "chips", found.seats.map(seat)) : h("p", "muted", "—")),
    ),
  ];
}

// The page that shows a department's graph and its members.

import { get, unlessMissing } from "../api.js";
import { fill, h } from "../dom.js";
import { number } from "../format.js";
import { departmentName, graph } from "../graph.js";
import { t } from "../language.js";
import { listing, pageOf, table } from "../lists.js";
import { picker } from "../picker.js";
import { href } from "../view.js";
import { badge, button, card, empty, heading, link, named } from "../widgets.js";
import { peopleTable } from "./people.js";

const ROOT = 1;
const CHILDREN_SHOWN = 12;
const ROWS_SHOWN = 10;

/** @import { Neighbour } from "../graph.js" */

/** @param {Schemas["Department"]} department */
const toDepartment = (department) => link(href("departments", department.id), departmentName(department));

/** @param {Schemas["Department"][]} items */
export const departmentTable = (items) =>
  table([[t.name, ({ id, name }) => named(href("departments", id), name, `#${id}`), "wide"]], items);

/** @param {Schemas["DepartmentView"]} first @param {Schemas["LineView"][]} allLines */
function drawing(first, allLines) {
  const element = h("div");
  const dotted = new Set(allLines.flatMap((line) => [line.department.id, line.also_under.id]));
  /** @type {(near: "department" | "also_under", far: "department" | "also_under") => Neighbour[]} */
  const byDottedLine = (near, far) =>
    first.dotted_lines
      .filter((line) => line[near].id === first.id)
      .map((line) => ({ department: line[far], line: line.is_loop ? "loop" : "dotted" }));
  /** @type {Neighbour[]} */
  const parent = first.ancestors.slice(-1).map((department) => ({ department, line: "solid" }));

  /** @param {Schemas["ChildPage"]} page @param {string[]} cursors Those that led to this page. */
  const draw = ({ items, next_cursor }, cursors) => {
    const turn = (/** @type {string[]} */ to) => async () => {
      const query = { limit: CHILDREN_SHOWN, cursor: to.at(-1) };
      draw((await get("/v1/departments/{id}", { path: { id: first.id }, query })).children, to);
    };
    /** @type {Neighbour[]} */
    const children = items.map((child) => ({
      department: child,
      line: "solid",
      below: child.child_count,
      hasDotted: dotted.has(child.id),
    }));
    const skipped = cursors.length * CHILDREN_SHOWN;
    fill(
      element,
      graph([...parent, ...byDottedLine("department", "also_under")], first, [
        ...children,
        ...byDottedLine("also_under", "department"),
      ]),
      h(
        "div",
        "footnote spread",
        h(
          "div",
          "row",
          h("span", "key solid", t.departments.lines.solid),
          h("span", "key dotted", t.departments.lines.dotted),
        ),
        first.child_count > CHILDREN_SHOWN &&
          h(
            "div",
            "row",
            t.departments.range(number(skipped + 1), number(skipped + items.length), number(first.child_count)),
            cursors.length > 0 && button(t.previous, turn(cursors.slice(0, -1)), "small"),
            next_cursor &&
              skipped + items.length < first.child_count &&
              button(t.next, turn([...cursors, next_cursor]), "small"),
          ),
      ),
    );
  };
  draw(first.children, []);
  return element;
}

/** @param {string} q */
async function findDepartments(q) {
  const { items } = await get("/v1/departments", { query: { q, limit: 10 } });
  return items.map((department) => ({ id: String(department.id), name: departmentName(department) }));
}

/** The root department. If the app cannot see it, the first department that it can see. */
async function top() {
  const { items } = await get("/v1/departments", { query: { limit: 1 } });
  return items.at(0)?.id ?? ROOT;
}

/** @type {Page} */
export async function departments(view) {
  const id = view.id ? Number(view.id) : await top();
  const pending = get("/v1/departments/{id}", { path: { id }, query: { limit: CHILDREN_SHOWN } });
  const members = listing(
    (cursor) => get("/v1/staff", { query: { department: id, cursor, limit: ROWS_SHOWN } }),
    peopleTable,
    () => empty(t.departments.nobody),
  );
  const [found, policy] = await Promise.all([
    view.id ? pending : unlessMissing(pending),
    get("/v1/org/policy"),
    members.redraw(),
  ]);
  if (!found) return [heading(t.nav.departments), card(null, empty(t.departments.none, t.afterImport))];
  const jump = picker(
    { id: "department", label: t.departments.search, hint: t.departments.search, initial: null },
    findDepartments,
    (picked) => {
      if (/^\d+$/.test(picked)) location.hash = href("departments", picked);
    },
  );
  const line = (/** @type {Schemas["LineView"]} */ { department, also_under, is_loop }) =>
    h(
      "li",
      "row",
      toDepartment(department),
      h("span", "via dotted_line", t.people.links.dotted_line),
      toDepartment(also_under),
      is_loop && badge(t.departments.lines.loop, "bad"),
    );
  const lines = listing(
    async (cursor) => pageOf(policy.dotted_lines, cursor, ROWS_SHOWN),
    (items) => h("ul", "divided", items.map(line)),
    () => empty(t.departments.noDotted, t.departments.noDottedHint),
  );
  await lines.redraw();
  return [
    heading(departmentName(found), {
      marks: found.hidden && badge(t.departments.hidden, "warn"),
      about: found.ancestors.length
        ? found.ancestors.map((above) => [toDepartment(above), " / "])
        : t.departments.about,
      actions: jump,
    }),
    card(null, drawing(found, policy.dotted_lines)),
    h("div", "split", card(t.departments.members, members.element), card(t.departments.allDotted, lines.element)),
  ];
}

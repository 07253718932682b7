// Draws one department between its parents and its children. It draws a page of neighbours at a
// time, so the size of the company does not matter.

import { h, svg } from "./dom.js";
import { number } from "./format.js";
import { t } from "./language.js";
import { href } from "./view.js";

/** @typedef {{ department: Schemas["Department"], line: "solid" | "dotted" | "loop", below?: number, hasDotted?: boolean }} Neighbour */

/** @param {Schemas["Department"]} department */
export const departmentName = ({ id, name }) => name || t.departments.unnamed(id);

/** @param {Neighbour} neighbour */
function node({ department, line, below, hasDotted }) {
  const notes = [
    line !== "solid" && t.departments.lines[line],
    department.hidden && t.departments.hidden,
    hasDotted && t.departments.hasDotted,
  ];
  return h(
    "div",
    "slot",
    h(
      "a",
      { class: `node ${line}`, href: href("departments", department.id), title: departmentName(department) },
      h("span", "label", h("bdi", "", departmentName(department)), h("small", "", notes.filter(Boolean).join(" · "))),
      Boolean(below) && h("span", { class: "count", title: t.departments.below }, number(below ?? 0)),
    ),
  );
}

/** Rows have one height, so the curves need no measuring. @param {Neighbour[]} neighbours @param {number} rows @param {boolean} onLeft */
function edges(neighbours, rows, onLeft) {
  const [near, far] = onLeft ? [1, 0] : [0, 1];
  const curves = neighbours.map(({ line }, at) => {
    const y = (rows - neighbours.length) / 2 + at + 0.5;
    return svg("path", { class: line, d: `M${near} ${rows / 2}C.5 ${rows / 2} .5 ${y} ${far} ${y}` });
  });
  return svg("svg", { viewBox: `0 0 1 ${rows}`, preserveAspectRatio: "none", "aria-hidden": "true" }, curves);
}

/** @param {Neighbour[]} above @param {Schemas["Department"]} focus @param {Neighbour[]} below */
export function graph(above, focus, below) {
  const rows = Math.max(above.length, below.length, 3);
  return h(
    "div",
    { class: `graph ${!above.length ? "top" : below.length ? "" : "leaf"}`, "--rows": rows },
    above.length > 0 && [
      h("div", { role: "group", "aria-label": t.departments.above }, above.map(node)),
      edges(above, rows, true),
    ],
    h(
      "div",
      "",
      h(
        "div",
        "slot",
        h("div", "node focus", h("span", "label", h("bdi", "", departmentName(focus)), h("small", "", `#${focus.id}`))),
      ),
    ),
    below.length > 0 && [
      edges(below, rows, false),
      h("div", { role: "group", "aria-label": t.departments.below }, below.map(node)),
    ],
  );
}

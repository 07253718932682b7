// Line icons on a grid of 20.

import { svg } from "./dom.js";

const PATHS = {
  overview: "M2.5 10.5h3.5l2.5-6.5 3.5 12 2.2-5.5h3.3",
  messages: "M3 4h14v10H9l-3.5 3v-3H3z",
  outbox: "M17.5 2.5l-15 6 6 3 3 6zM8.5 11.5l4-4",
  try: "M6 3.5l10 6.5-10 6.5z",
  rules: "M3 5h3M9 5h8M3 10h3M9 10h8M3 15h3M9 15h8",
  offers: "M3 3h7l7.5 7.5-7 7L3 10zM7 7h.01",
  groups:
    "M10 6.5a2.75 2.75 0 1 1-5.5 0 2.75 2.75 0 0 1 5.5 0M2 16.5c0-5.5 10.5-5.5 10.5 0M13 4c3 .5 3 4.5 0 5M15 12.5c2 .5 3 2 3 4",
  customers: "M13 6.5a3 3 0 1 1-6 0 3 3 0 0 1 6 0M4 17c0-6 12-6 12 0",
  data: "M6.5 16V4M3 7.5L6.5 4 10 7.5M13.5 4v12M10 12.5l3.5 3.5 3.5-3.5",
  people: "M9 13a3 3 0 1 1-6 0 3 3 0 0 1 6 0M8.2 10.8L16 3M13.5 5.5L16 8",
  departments: "M7.5 2.5h5v4h-5zM2.5 13.5h5v4h-5zM12.5 13.5h5v4h-5zM10 6.5V10M5 13.5V10h10v3.5",
  storms: "M11.5 2L4 11.5h5.5l-1 6.5L16 8.5h-5.5z",
  audit: "M5 2.5h7l3.5 3.5v11.5H5zM8 10h4.5M8 13.5h4.5",
  search: "M14 8.5a5.5 5.5 0 1 1-11 0 5.5 5.5 0 0 1 11 0M12.5 12.5L17 17",
  menu: "M3 5h14M3 10h14M3 15h14",
  good: "M4.5 10.5l3.5 3.5 7.5-8",
  bad: "M5.5 5.5l9 9M14.5 5.5l-9 9",
  warn: "M10 4.5v7M10 15.5h.01",
  info: "M10 9v6.5M10 5h.01",
  plain: "M5.5 10h9",
  back: "M12 4.5L6.5 10l5.5 5.5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

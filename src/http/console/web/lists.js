// Tables, and listings that search and page.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { t } from "./language.js";
import { explain } from "./view.js";
import { button, notice } from "./widgets.js";

const TYPING_MS = 200;
/** A search may give empty pages before its last; this many are read without being asked. */
const MAX_EMPTY_PAGES = 10;

/**
 * A heading, a function that draws the cell, and a class: `wide` fills a line on a phone, and `number` aligns right.
 * @template T @typedef {[string, (item: T) => Child, string?]} Column
 */

/** @template T @param {Column<T>[]} columns @param {T} item */
const row = (columns, item) =>
  h(
    "tr",
    "",
    columns.map(([label, cell, look]) => h("td", { class: look, "data-label": label }, cell(item))),
  );

/** @template T @param {Column<T>[]} columns @param {T[]} items */
export const table = (columns, items) =>
  h(
    "table",
    "",
    h(
      "thead",
      "",
      h(
        "tr",
        "",
        columns.map(([label, , look]) => h("th", { class: look, scope: "col" }, label)),
      ),
    ),
    h(
      "tbody",
      "",
      items.map((item) => row(columns, item)),
    ),
  );

/**
 * @template T
 * @param {(cursor: string) => Promise<{ items: T[], next_cursor: string | null }>} load
 * @param {(items: T[]) => Child} draw @param {() => Child} nothing
 */
export function listing(load, draw, nothing) {
  const element = h("div", "listing");
  /** Counts the requests, so that a slow reply cannot replace a newer one. */
  let latest = 0;
  /** @type {T[]} */
  let items = [];
  const redraw = async (cursor = "") => {
    const mine = ++latest;
    element.ariaBusy = "true";
    try {
      let page = await load(cursor);
      for (let read = 1; !page.items.length && page.next_cursor && read < MAX_EMPTY_PAGES && mine === latest; read++) {
        page = await load(page.next_cursor);
      }
      if (mine !== latest) return;
      const next = page.next_cursor;
      items = cursor ? [...items, ...page.items] : page.items;
      fill(
        element,
        items.length ? draw(items) : !next && nothing(),
        next &&
          h(
            "div",
            "more",
            button(page.items.length ? t.more : t.lookFurther, () => redraw(next)),
          ),
      );
    } catch (error) {
      if (mine === latest)
        fill(
          element,
          notice(
            "bad",
            explain(error),
            button(t.retry, () => redraw(cursor)),
          ),
        );
    }
    if (mine === latest) element.ariaBusy = null;
  };
  return { element, redraw };
}

/** One page of a list that is already in memory. @template T @param {T[]} all @param {string} cursor @param {number} size */
export function pageOf(all, cursor, size) {
  const end = Number(cursor) + size;
  return { items: all.slice(Number(cursor), end), next_cursor: end < all.length ? String(end) : null };
}

/** Waits for a pause in typing, and for an input method to finish its word. @param {HTMLInputElement} input @param {() => void} typed */
export function onTyped(input, typed) {
  let timer = 0;
  const soon = (/** @type {Event} */ event) => {
    clearTimeout(timer);
    if (!(event instanceof InputEvent && event.isComposing)) timer = window.setTimeout(typed, TYPING_MS);
  };
  input.addEventListener("input", soon);
  input.addEventListener("compositionend", soon);
}

/** A search field that keeps its text in the address as `q`. @param {import("./view.js").View} view @param {string} hint @param {() => void} changed */
export function searchBox(view, hint, changed) {
  const input = h("input", {
    type: "search",
    placeholder: hint,
    "aria-label": hint,
    value: view.query.q,
    maxlength: 200,
  });
  onTyped(input, () => {
    view.remember({ q: input.value.trim() });
    changed();
  });
  return h("div", "search", icon("search"), input);
}

// A field that finds a person or a group by name, and also takes a bare id.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { onTyped } from "./lists.js";
import { code } from "./widgets.js";

const SHOWN = 6;

/** @typedef {{ id: string, name: string }} Option */

/** @param {string} q @returns {Promise<Option[]>} */
export async function findPeople(q) {
  const query = { q, limit: SHOWN };
  const [customers, staff] = await Promise.all([
    get("/v1/customers", { query }),
    q ? get("/v1/staff", { query }) : null,
  ]);
  return [
    ...customers.items.map(({ external_userid, name }) => ({ id: external_userid, name })),
    ...(staff?.items ?? []).map(({ userid, name }) => ({ id: userid, name })),
  ];
}

/** @param {string} q @returns {Promise<Option[]>} */
export async function findGroups(q) {
  const { items } = await get("/v1/groups", { query: { q, limit: SHOWN } });
  return items.map(({ chat_id, name }) => ({ id: chat_id, name }));
}

/**
 * @param {{ id: string, label: string, hint: string, initial: Option | null }} field
 * @param {(q: string) => Promise<Option[]>} find @param {(id: string) => void} picked
 */
export function picker({ id, label, hint, initial }, find, picked) {
  const list = h("div", { id: `${id}-options`, role: "listbox", "aria-label": label, hidden: true });
  const input = h("input", {
    id,
    value: initial && (initial.name || initial.id),
    placeholder: hint,
    autocomplete: "off",
    role: "combobox",
    "aria-label": label,
    "aria-controls": list.id,
    "aria-expanded": "false",
  });
  /** @type {Option[]} */
  let options = [];
  /** The index of the highlighted option, or -1. */
  let active = -1;
  /** The field's text when something was last picked. */
  let settled = input.value;

  /** @param {Option[]} found @param {number} [at] */
  const show = (found, at = -1) => {
    options = found;
    active = at;
    list.hidden = found.length === 0;
    input.ariaExpanded = String(found.length > 0);
    input.setAttribute("aria-activedescendant", at < 0 ? "" : `${id}-${at}`);
    fill(
      list,
      found.map((option, place) => {
        const onmousedown = (/** @type {Event} */ event) => {
          event.preventDefault();
          pick(option);
        };
        const attributes = { id: `${id}-${place}`, role: "option", "aria-selected": String(place === at), onmousedown };
        return h("div", attributes, h("bdi", "", option.name), code(option.id));
      }),
    );
  };
  const pick = (/** @type {Option} */ option) => {
    settled = input.value = option.name || option.id;
    show([]);
    picked(option.id);
  };
  /** What was typed counts as an id, unless it turns out to fit exactly one option. */
  const settle = async () => {
    const text = input.value.trim();
    if (input.value === settled) return show([]);
    pick({ id: text, name: "" });
    const found = text ? await find(text).catch(() => []) : [];
    const exact = found.filter((option) => option.id === text || option.name === text);
    const fitting = exact.length ? exact : found;
    if (input.value !== text) return;
    if (fitting.length === 1) pick(fitting[0]);
    else if (document.activeElement === input) show(found);
  };
  const suggest = async (/** @type {string} */ q) => {
    const asked = input.value;
    const found = await find(q).catch(() => []);
    if (document.activeElement === input && input.value === asked) show(found);
  };

  onTyped(input, () => input.value !== settled && suggest(input.value.trim()));
  input.addEventListener("focus", () => {
    input.select();
    suggest("");
  });
  input.addEventListener("blur", settle);
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") show(options, Math.min(active + 1, options.length - 1));
    else if (event.key === "ArrowUp") show(options, Math.max(active - 1, -1));
    else if (event.key === "Escape") show([]);
    else if (event.key !== "Enter") return;
    else if (active < 0) settle();
    else pick(options[active]);
    event.preventDefault();
  });
  return h("div", "picker", input, list);
}

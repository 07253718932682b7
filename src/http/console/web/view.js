// The open page's address and timers, and the toasts and dialogs that all pages use.

import { ApiError, queryString } from "./api.js";
import { h } from "./dom.js";
import { t, word } from "./language.js";

const TOAST_MS = 5000;

/** @param {string} page @param {string | number | null} [id] @param {object} [query] */
export const href = (page, id = null, query = {}) =>
  `#/${page}${id === null ? "" : `/${encodeURIComponent(id)}`}${queryString(query)}`;

export class View {
  isOpen = true;

  /** @param {() => void} reload */
  constructor(reload) {
    const [, page = "", id = "", query = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
    this.page = page || "overview";
    // Unlike decodeURIComponent, this does not throw on a malformed link.
    this.id = new URLSearchParams(`id=${id}`).get("id") ?? "";
    this.query = Object.fromEntries(new URLSearchParams(query));
    this.reload = reload;
  }

  /** Keeps a filter in the address, so that a link or the back button finds it again. @param {Record<string, string>} changes */
  remember(changes) {
    Object.assign(this.query, changes);
    if (this.isOpen) history.replaceState(null, "", href(this.page, this.id || null, this.query));
  }

  /** Repeats `work` while the page is open and visible. @param {number} ms @param {() => Promise<unknown>} work */
  async every(ms, work) {
    while (await this.pause(ms)) {
      if (document.hidden) continue;
      const failed = await work().then(
        () => false,
        () => true,
      );
      document.body.classList.toggle("stale", failed && this.isOpen);
    }
  }

  /** Returns whether the page is still open. @param {number} ms */
  async pause(ms) {
    await new Promise((wake) => setTimeout(wake, ms));
    return this.isOpen;
  }
}

/** @param {unknown} error */
export function explain(error) {
  if (!(error instanceof ApiError)) return String(error);
  const hasDetail = ["invalid", "bad_file", "too_large", "wrong_state"].includes(error.code);
  if (!Object.hasOwn(t.errors, error.code)) return error.message;
  return word(t.errors, error.code) + (hasDetail ? ` ${error.message}` : "");
}

/** @param {string} text @param {Tone} [tone] */
export function toast(text, tone = "good") {
  const note = h("div", `toast ${tone}`, text);
  document.getElementById("toasts")?.append(note);
  setTimeout(() => note.remove(), TOAST_MS);
}

/** @param {string} question @param {string} consequence @param {string} verb @returns {Promise<boolean>} */
export function confirmed(question, consequence, verb) {
  const dialog = h(
    "dialog",
    { "aria-labelledby": "question" },
    h("h2", { id: "question" }, question),
    h("p", "", consequence),
    h(
      "div",
      "actions",
      h("button", { class: "button", onclick: () => dialog.close() }, t.cancel),
      h("button", { class: "button danger", onclick: () => dialog.close("yes") }, verb),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((answer) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      answer(dialog.returnValue === "yes");
    });
  });
}

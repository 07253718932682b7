// The sign-in form.

import { ApiError, call } from "../api.js";
import { fill, h } from "../dom.js";
import { t } from "../language.js";
import { brand, languageButton } from "../shell.js";
import { explain } from "../view.js";
import { notice } from "../widgets.js";

/** @param {(who: Schemas["SignedIn"]) => void} enter */
export function signIn(enter) {
  const input = h("input", {
    id: "token",
    name: "token",
    type: "password",
    autocomplete: "current-password",
    required: true,
  });
  const problem = h("div", { role: "alert" });
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    // A header cannot carry other characters, so a token that has any is wrong.
    const token = input.value.trim().replace(/[^ -~]/g, "\t") || "-";
    try {
      enter(await call("post", "/session", undefined, { Authorization: `Bearer ${token}` }));
    } catch (error) {
      const isNarrow = error instanceof ApiError && error.code === "forbidden";
      fill(problem, notice("bad", isNarrow ? t.signIn.forProgram : explain(error)));
      input.select();
    }
  };
  return h(
    "main",
    "sign-in",
    h(
      "form",
      { class: "card", onsubmit },
      brand(),
      h("h1", "", t.signIn.title),
      h("label", "field", t.signIn.token, input),
      problem,
      h("button", { class: "button primary", type: "submit" }, t.signIn.verb),
      h("p", "muted", t.signIn.where),
    ),
    languageButton(),
  );
}

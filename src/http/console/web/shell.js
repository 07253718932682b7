// What surrounds every page: navigation, the search field, and who is signed in.

import { call, isAdmin, session } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { switchLanguage, t, word } from "./language.js";
import { href } from "./view.js";
import { badge, button } from "./widgets.js";

/** @type {[string, (keyof typeof t.nav)[]][]} */
const SECTIONS = [
  ["", ["overview"]],
  [t.sections.conversations, ["messages", "outbox", "try", "rules", "offers"]],
  [t.sections.customers, ["groups", "customers", "data"]],
  [t.sections.organisation, ["people", "departments", "storms"]],
  [t.sections.system, ["audit"]],
];
const FOR_ADMINS = ["data", "audit"];

export const brand = () =>
  h("span", "brand", h("img", { src: "console/icon.svg", alt: "", width: 24, height: 24 }), "wecom-edge");

export const languageButton = () => button(t.otherLanguage, switchLanguage, "quiet");

function navigation() {
  const sections = SECTIONS.map(([title, pages]) => {
    const allowed = pages.filter((page) => isAdmin() || !FOR_ADMINS.includes(page));
    return (
      allowed.length > 0 &&
      h(
        "div",
        "",
        title && h("p", "", title),
        allowed.map((page) => h("a", { href: href(page), "data-page": page }, icon(page), t.nav[page])),
      )
    );
  });
  return h("nav", { "aria-label": t.menu }, sections);
}

function finder() {
  const input = h("input", {
    type: "search",
    placeholder: t.find.hint,
    "aria-label": t.find.hint,
    required: true,
    maxlength: 200,
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = href("find", null, { q: input.value.trim() });
    input.value = "";
  };
  return h("form", { class: "search", role: "search", onsubmit }, icon("search"), input);
}

/** @param {Schemas["SignedIn"]} who */
export function shell(who) {
  const signOut = async () => {
    await call("delete", "/session");
    session.onEnd();
  };
  const main = h("main");
  /** @type {(isOpen: boolean) => void} */
  const setMenu = (isOpen) => {
    toggle.ariaExpanded = String(side.classList.toggle("open", isOpen));
  };
  const toggle = h(
    "button",
    { class: "button quiet menu", "aria-label": t.menu, onclick: () => setMenu(!side.classList.contains("open")) },
    icon("menu"),
  );
  const side = h(
    "aside",
    "",
    h("div", "masthead", brand(), who.demo && badge(t.demo, "warn"), toggle),
    h(
      "div",
      { class: "drawer", onclick: (event) => event.target instanceof HTMLAnchorElement && setMenu(false) },
      finder(),
      navigation(),
      h(
        "footer",
        "",
        h("p", "", h("strong", "", who.name), " ", h("span", "muted", word(t.roles, who.role))),
        h("div", "row", languageButton(), button(t.signOut, signOut, "quiet")),
      ),
    ),
  );
  /** @param {string} page */
  const select = (page) => {
    setMenu(false);
    for (const entry of side.querySelectorAll("nav a"))
      entry.ariaCurrent = entry.getAttribute("data-page") === page ? "page" : null;
  };
  const parts = [
    side,
    main,
    h("div", { id: "stale", role: "alert" }, t.stale),
    h("div", { id: "toasts", role: "status" }),
  ];
  return { parts, main, select };
}

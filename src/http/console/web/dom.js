// Builds elements. Strings only ever become text nodes or attribute values, never markup.

/** @param {Child[]} children @returns {(Node | string)[]} */
function nodes(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodes(child);
    if (child === false || child === null || child === undefined || child === "") return [];
    return [child instanceof Node ? child : String(child)];
  });
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function populate(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes | string} [attributes] A string is the class.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const named = typeof attributes === "string" ? { class: attributes || null } : attributes;
  return populate(document.createElement(tag), named, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return populate(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Like `fill`, for content that is redrawn on a timer. It keeps unchanged children and the focus.
 * @param {Element} parent @param {Child[]} children
 */
export function refresh(parent, ...children) {
  const fresh = nodes(children);
  const old = [...parent.childNodes];
  const focused = document.activeElement?.id;
  if (fresh.length !== old.length) parent.replaceChildren(...fresh);
  else {
    fresh.forEach((node, at) => {
      if (typeof node === "string" || !node.isEqualNode(old[at])) old[at].replaceWith(node);
    });
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

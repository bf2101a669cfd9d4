// DOM helpers. User data is only ever set as text, never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const renderKeys = new WeakMap();

export const $ = (selector, root = document) => root.querySelector(selector);

/** `color` sets the CSS variable `--color`. Falsy children are skipped. */
export function createElement(tag, { color, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  if (color) node.style.setProperty("--color", color);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

export function createSvgElement(tag, attributes = {}, ...children) {
  const node = setAttributes(document.createElementNS(SVG_NAMESPACE, tag), attributes);
  node.append(...children);
  return node;
}

export function createIcon(name) {
  const reference = createSvgElement("use", { href: `#icon-${name}` });
  return createSvgElement("svg", { class: `icon icon-${name}`, "aria-hidden": true }, reference);
}

export const createMutedText = (text) => createElement("span", { className: "muted" }, text);

/** Sets the text of `node`, and hides the node if `text` is empty. */
export function setOptionalText(node, text) {
  if (node.textContent !== text) node.textContent = text;
  node.hidden = !text;
}

/** Calls `createChildren` only if `dependencies` changed, so polling preserves focus and scroll. */
export function renderIfChanged(parent, dependencies, createChildren) {
  const key = JSON.stringify(dependencies);
  if (renderKeys.get(parent) !== key) parent.replaceChildren(...createChildren().filter(Boolean));
  renderKeys.set(parent, key);
}

/** Like `replaceChildren`, but leaves retained children attached, so they keep their focus. */
export function reconcileChildren(parent, children) {
  const retained = new Set(children);
  for (const child of [...parent.children]) if (!retained.has(child)) child.remove();
  children.forEach((child, index) => {
    const current = parent.children[index] ?? null;
    if (current !== child) parent.insertBefore(child, current);
  });
}

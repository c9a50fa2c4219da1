// Builds elements. Strings only ever become text nodes or attribute values, so no document can inject markup.

export const byId = (id) => document.getElementById(id);

function filled(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const html = (tag, properties = {}, ...children) => filled(document.createElement(tag), properties, children);

export const svg = (tag, properties = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

/** Replaces a panel's content unless it is the same. Focus stays on the link or control that had it. */
export function show(panel, ...children) {
  const next = html("div", {}, ...children).childNodes;
  panel.classList.remove("loading");
  if (next.length === panel.childNodes.length && [...next].every((node, i) => node.isEqualNode(panel.childNodes[i]))) {
    return;
  }
  const keyOf = (node) => node.dataset.key ?? node.getAttribute("href");
  const key = panel.contains(document.activeElement) && keyOf(document.activeElement);
  panel.replaceChildren(...next);
  if (key) [...panel.querySelectorAll("[data-key], a")].find((node) => keyOf(node) === key)?.focus({ preventScroll: true });
}

/** Writes only on a change, because a write drops the selection and makes screen readers speak. */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Users' words within a line. They keep their own direction, and cannot reorder what stands beside them. */
export const isolated = (text, properties = {}) => html("bdi", properties, text);

export const card = (title, aside, ...children) =>
  html("section", { class: "card" }, html("header", {}, html("h2", {}, title), aside), children);

export const hint = (...children) => html("p", { class: "hint" }, children);

export const empty = (...children) => html("p", { class: "empty" }, children);

export function meter(share) {
  const fill = html("span");
  fill.style.width = `${100 * share}%`;
  return html("span", { class: "meter" }, fill);
}

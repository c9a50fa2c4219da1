// Builds elements. Strings only ever become text nodes or attribute values, so no document can inject markup.

export const byId = (id) => document.getElementById(id);

function filled(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const html = (tag, properties = {}, ...children) => filled(document.createElement(tag), properties, children);

export const svg = (tag, properties = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

/** Replaces a panel's content unless it is the same. Focus stays on the element with the same `data-key`. */
export function show(panel, ...children) {
  const next = html("div", {}, ...children).childNodes;
  panel.classList.remove("loading");
  if (next.length === panel.childNodes.length && [...next].every((node, i) => node.isEqualNode(panel.childNodes[i]))) {
    return;
  }
  const key = panel.contains(document.activeElement) && document.activeElement.dataset.key;
  panel.replaceChildren(...next);
  if (key) [...panel.querySelectorAll("[data-key]")].find((n) => n.dataset.key === key)?.focus({ preventScroll: true });
}

export const empty = (message) => html("p", { class: "empty" }, message);

export const failure = (error) => html("p", { class: "error" }, error.message);

export function meter(share) {
  const fill = html("span");
  fill.style.width = `${100 * share}%`;
  return html("span", { class: "meter" }, fill);
}

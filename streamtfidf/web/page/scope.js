// Chooses a scope from those that exist.

import { addressOf, changed, here } from "./address.js";
import { debounced, get } from "./api.js";
import { byId, card, hint, html, isolated, show } from "./dom.js";
import { counted, whole } from "./format.js";
import { panel } from "./panel.js";

const OFFERED = 50;
const input = byId("scope");

/** An id means nothing in another scope, so a view of one leads to the overview. */
const inScope = (scope) => (here().id ? addressOf("", { scope }) : changed({ scope }));

export function scopeChoices(message) {
  const link = ({ scope, documents }) => html("a", { class: "chip", href: inScope(scope) }, isolated(scope), html("small", {}, whole(documents)));
  const render = ({ scopes, total }) => [
    html("div", { class: "chips keywords" }, scopes.map(link)),
    total > scopes.length && hint(`These are the largest of ${whole(total)}. Type in the scope box to find another.`),
  ];
  return card(message, null, panel(() => get("scopes", { k: OFFERED }), render));
}

export function showScope(stats) {
  byId("scope-bar").hidden = !stats.scope_field;
  input.readOnly = stats.scoped_token;
  input.value = stats.scope ?? "";
}

async function offer() {
  const { scopes } = await get("scopes", { q: input.value, k: OFFERED }).catch(() => ({ scopes: [] }));
  show(byId("scopes"), scopes.map(({ scope, documents }) => html("option", { value: scope }, counted(documents, "document"))));
}

input.addEventListener("focus", offer);
input.addEventListener("input", debounced(offer));
input.addEventListener("change", () => location.assign(inScope(input.value)));

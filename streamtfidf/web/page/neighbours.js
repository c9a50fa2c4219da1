// The keywords and nearest documents of a text, as it is typed.

import { debounced, newestOnly, post } from "./api.js";
import { byId, empty, failure, html, show } from "./dom.js";
import { matchRow } from "./matches.js";
import { lookUp } from "./terms.js";

/** Returns what asks again. */
export function neighbours(view) {
  const subject = () => ({ text: byId("text").value, scope: view.scope() });

  function load() {
    const asked = subject();
    if (!asked.text.trim()) return [];
    const answerable = asked.scope || !view.stats?.scope_field;
    return Promise.all([post("keywords", { ...asked, k: 6 }), answerable && post("similar", { ...asked, k: 4 })]);
  }

  function render([found, near]) {
    // An object lists keys such as "2026" first, whatever order they came in.
    const keywords = Object.entries(found?.keywords ?? {}).sort((a, b) => b[1] - a[1]);
    const chip = ([term, weight]) =>
      html("button", { class: "chip", type: "button", "data-key": term, onclick: () => lookUp(term) }, term, html("small", {}, weight.toFixed(2)));
    show(byId("keywords"), keywords.map(chip));
    const panel = byId("neighbours");
    if (!found) show(panel);
    else if (!near) show(panel, empty(`This corpus is divided by ${view.stats.scope_field}. Give a scope above to see neighbours.`));
    else if (!near.matches.length) show(panel, empty("No live document shares a term with this."));
    else show(panel, html("ol", {}, near.matches.map((match) => matchRow(match, subject, view.stats?.threshold))));
  }

  const refresh = newestOnly(load, render, (error) => {
    show(byId("keywords"));
    show(byId("neighbours"), failure(error));
  });
  byId("text").addEventListener("input", debounced(refresh));
  return refresh;
}

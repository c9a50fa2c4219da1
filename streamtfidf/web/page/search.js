// The documents most like what has been typed, and the one that has it as its id.

import { PAGE_SIZE, here } from "./address.js";
import { get, optional, post } from "./api.js";
import { heaviestFirst } from "./document.js";
import { card, empty, hint, html } from "./dom.js";
import { whole } from "./format.js";
import { panel } from "./panel.js";
import { badge, choice, chosenOf, documentAddress, list, pager, row, sharedTerms, termChip } from "./rows.js";
import { scopeChoices } from "./scope.js";
import { storyLink } from "./stories.js";

const ORDERS = { related: "Likely the same", search: "Closest words" };
const MAX_RESULTS = 1000;
const MAX_ID_LENGTH = 1000;

export function searchView(stats) {
  const searchable = !stats.scope_field || stats.scope;

  async function load() {
    const { q = "", scope, page } = here();
    const [text, route] = [q.trim(), chosenOf("rank", ORDERS)];
    if (!text) return {};
    const k = Math.min(page * PAGE_SIZE + 1, MAX_RESULTS);
    const [named, found, heaviest] = await Promise.all([
      text.length <= MAX_ID_LENGTH && optional(get("document", { id: text, scope })),
      searchable && post(route, { [route === "search" ? "q" : "text"]: q, scope, k, prefix: true }),
      post("keywords", { text, scope, k: 6 }),
    ]);
    return { named, matches: found?.matches, keywords: heaviest.keywords };
  }

  function results(matches, named) {
    const { q, page } = here();
    const shown = matches.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
    const result = (match) => row(match, { href: documentAddress(match, { q }), notes: [storyLink(match)], chips: sharedTerms(match) });
    return [
      matches.length ? list(shown.map(result)) : !named && empty("No live document shares a term with this."),
      pager(shown.length, matches.length > page * PAGE_SIZE ? null : matches.length),
      page * PAGE_SIZE >= MAX_RESULTS && matches.length === MAX_RESULTS && hint(`A search gives ${whole(MAX_RESULTS)} documents at most.`),
    ];
  }

  function render({ named, matches, keywords }) {
    if (!keywords) return empty("Type or paste a text above. Nothing is added to the corpus.");
    return [
      html("div", { class: "toolbar" }, html("div", { class: "chips keywords" }, heaviestFirst(keywords).map((term) => termChip(term))), choice("rank", ORDERS)),
      named && list(row(named, { notes: [storyLink(named)], chips: badge("has this id", "good") })),
      matches && results(matches, named),
    ];
  }

  return [
    card("Has this been seen before?", null, panel(load, render)),
    !searchable && scopeChoices(`This corpus is divided by ${stats.scope_field}. Choose a scope to search its texts.`),
  ];
}

// Shows the view that the address names, and keeps it current.

import { addressOf, changed, here } from "./address.js";
import { debounced, get, token } from "./api.js";
import { compareView, documentView } from "./document.js";
import { byId, empty, html, show } from "./dom.js";
import { duplicatesView, groupView, latestDuplicates } from "./duplicates.js";
import { dropPanels, refreshPanels } from "./panel.js";
import { scopeChoices, showScope } from "./scope.js";
import { searchView } from "./search.js";
import { showProblem, showStats } from "./status.js";
import { growingStories, storiesView, storyView } from "./stories.js";
import { documentsView, risingTerms } from "./terms.js";
import { trends } from "./trends.js";
import "./theme.js";

const PERIOD = 1000;

function overview(stats) {
  const stack = (...cards) => html("div", { class: "stack" }, cards);
  const columns = stats.stories ? [stack(growingStories(6)), stack(risingTerms(6), latestDuplicates(3))] : [stack(latestDuplicates(6)), stack(risingTerms(10))];
  return [trends(stats), html("div", { class: "columns" }, columns)];
}

const VIEWS = new Map([
  ["", { title: "Overview", build: overview, tab: true }],
  ["stories", { title: "Stories", build: storiesView, tab: true }],
  ["duplicates", { title: "Duplicates", build: duplicatesView, tab: true }],
  ["documents", { title: "Documents", build: documentsView, tab: true }],
  ["search", { title: "Search", build: searchView }],
  ["story", { title: "Story", build: storyView }],
  ["group", { title: "Duplicates", build: groupView }],
  ["document", { title: "Document", build: documentView }],
  ["compare", { title: "Comparison", build: compareView }],
]);
const UNKNOWN = { title: "Not found", build: () => empty("There is no such view.") };

let built = null; // What the present view was built from, as text.
let turns = 0;
let timer;

function showTabs(stats) {
  const tab = ([name, { title }]) => html("a", { href: addressOf(name), "aria-current": name === here().view ? "page" : undefined }, title);
  const offered = [...VIEWS].filter(([name, view]) => view.tab && (name !== "stories" || stats.stories));
  show(byId("nav"), offered.map(tab), html("a", { href: "openapi.json" }, "API"));
}

/** Builds the view, unless it stands already. Returns whether it was built. */
function build(stats) {
  const noSuchScope = Boolean(stats.scope) && !stats.scoped_token && !stats.scope_documents;
  const basis = JSON.stringify([noSuchScope, stats.scope, stats.scope_field, stats.stories, stats.threshold]);
  if (basis === built) return false;
  built = basis;
  const view = VIEWS.get(here().view) ?? UNKNOWN;
  dropPanels();
  byId("view").replaceChildren();
  show(byId("view"), noSuchScope ? scopeChoices("No live document has this scope. These scopes exist:") : view.build(stats));
  document.title = `${view.title} · streamtfidf`;
  showTabs(stats);
  showScope(stats);
  return true;
}

async function poll() {
  const turn = ++turns;
  clearTimeout(timer);
  try {
    if (!document.hidden || !built) {
      const stats = await get("stats", { scope: here().scope });
      if (turn !== turns) return;
      showStats(stats);
      const isNew = build(stats);
      await refreshPanels();
      if (isNew && turn === turns && history.state?.scroll) scrollTo(0, history.state.scroll);
    }
  } catch (error) {
    if (turn !== turns) return;
    showProblem(error, built !== null);
    if (error.code === "unauthorized") return leave();
  }
  if (turn === turns) timer = setTimeout(poll, PERIOD);
}

/** Clears the view at once, so that nothing of one scope stays while another loads. */
function leave() {
  built = null;
  dropPanels();
  byId("view").replaceChildren(html("div", { class: "loading" }));
}

function arrive() {
  leave();
  if (document.activeElement !== byId("text") || here().view !== "search") byId("text").value = here().q ?? "";
  scrollTo(0, 0);
  poll();
}

function search() {
  const q = byId("text").value;
  if (here().view !== "search") return q.trim() && location.assign(addressOf("search", { q }));
  history.replaceState(null, "", changed({ q }));
  refreshPanels(true);
}

addEventListener("hashchange", arrive);
addEventListener("click", (event) => {
  if (!event.target.closest("a[href^='#']")) return;
  // The second click of a double click would land on the next view.
  if (event.detail > 1) return event.preventDefault();
  history.replaceState({ scroll: scrollY }, "");
  byId("view").focus({ preventScroll: true });
});
byId("text").addEventListener("input", debounced(search));
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  byId("token").value = "";
  poll();
});
history.scrollRestoration = "manual";
arrive();

// Parts of a view that load their own data and keep it current, without moving what someone is reading.

import { isRefusal } from "./api.js";
import { byId, html, show } from "./dom.js";
import { sentence } from "./format.js";

let refreshers = [];
const held = new Map(); // For each panel with a change that waits for the reader, what shows that change.

const isReading = () =>
  scrollY > 0 || !getSelection().isCollapsed || document.querySelector(".panel :is(ol:hover, :focus-visible)") !== null;

function offerChanges() {
  byId("changes").hidden = !held.size;
}

/**
 * Calls `load` at each refresh, and gives its reply to `done`, unless a later call has overtaken it.
 * A failure goes to `failed` only if it is a refusal or nothing has loaded yet, so a cut request wipes nothing.
 * Both also learn whether the reader has asked for this refresh. Returns a function with which to ask.
 */
export function watch(load, done, failed = () => {}) {
  let [calls, loaded, asked] = [0, false, false];
  const refresh = async (byReader) => {
    const call = ++calls;
    asked ||= byReader;
    const outcome = await load().then((reply) => ({ reply }), (error) => ({ error }));
    if (call !== calls || !refreshers.includes(refresh)) return;
    if (!outcome.error) done(outcome.reply, asked);
    else if (asked || !loaded || isRefusal(outcome.error)) failed(outcome.error);
    else return;
    [loaded, asked] = [!outcome.error, false];
  };
  refreshers.push(refresh);
  return () => refresh(true);
}

export const failure = (error) => html("p", { class: "error" }, sentence(error.message));

/** An element that shows `render(reply)` for each new reply of `load`. */
export function panel(load, render) {
  const node = html("div", { class: "panel loading" });
  let shown;
  const present = (content, json) => {
    shown = json;
    held.delete(node);
    show(node, content);
    offerChanges();
  };
  const done = (reply, asked) => {
    const json = JSON.stringify(reply);
    if (json === shown && !asked) held.delete(node);
    else if (shown && !asked && isReading()) held.set(node, () => present(render(reply), json));
    else present(render(reply), json);
    offerChanges();
  };
  watch(load, done, (error) => present(failure(error)));
  return node;
}

export const refreshPanels = (byReader = false) => Promise.all(refreshers.map((refresh) => refresh(byReader)));

/** Ends the panels of a view that is being left. Replies that are still on their way are ignored. */
export function dropPanels() {
  refreshers = [];
  held.clear();
  offerChanges();
}

byId("changes").addEventListener("click", () => [...held.values()].forEach((present) => present()));

// Rising terms, and one term's df and IDF.

import { debounced, get, newestOnly, post } from "./api.js";
import { byId, empty, failure, html, meter, show } from "./dom.js";
import { counted, percent, whole } from "./format.js";

const input = byId("term");

function showWeight(reply) {
  if (!reply) return show(byId("weight"));
  const [{ df, idf }] = Object.values(reply.weights);
  const fact = (name, value) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
  const facts = [
    fact("df", whole(df)),
    fact("Of all documents", percent(df && df / reply.documents)),
    fact("IDF", idf === null ? "undefined" : idf.toFixed(3)),
  ];
  show(byId("weight"), html("dl", { class: "facts" }, facts));
}

const weight = newestOnly(
  () => input.value.trim() && post("weights", { term: [input.value.trim()] }),
  showWeight,
  (error) => show(byId("weight"), failure(error)),
);

export function lookUp(term) {
  input.value = term;
  input.closest("section").scrollIntoView({ block: "nearest" });
  weight();
}

function showRising({ recent_documents: now, earlier_documents: before, terms }) {
  const most = Math.max(...terms.map((term) => term.recent));
  const row = ({ term, recent, earlier }) => {
    const was = earlier ? `was ${percent(earlier / before)}` : "new";
    const button = html(
      "button",
      { class: "rise", type: "button", "data-key": term, onclick: () => lookUp(term) },
      html("span", { class: "term" }, term),
      meter(recent / most),
      html("span", { class: "about" }, `in ${percent(recent / now)}, ${was}`),
    );
    return html("li", {}, button);
  };
  byId("rising-hint").textContent = now ? `The latest ${counted(now, "document")} against the rest` : "";
  show(byId("rising"), terms.length ? html("ol", {}, terms.map(row)) : empty("No term stands out in the latest documents."));
}

/** Returns what refreshes both. */
export function terms() {
  const rising = newestOnly(() => get("rising", { k: 6 }), showRising, (error) => show(byId("rising"), failure(error)));
  input.addEventListener("input", debounced(weight));
  return () => Promise.all([rising(), weight()]);
}

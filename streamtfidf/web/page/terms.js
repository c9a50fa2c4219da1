// Rising terms, and the latest documents: all of them, or those that have one term.

import { addressOf, here, paging } from "./address.js";
import { get, post } from "./api.js";
import { card, empty, hint, html, isolated, meter } from "./dom.js";
import { counted, whole } from "./format.js";
import { panel } from "./panel.js";
import { list, pager, row } from "./rows.js";
import { storyLink } from "./stories.js";

export function risingTerms(k) {
  function render({ recent_documents: now, earlier_documents: before, terms }) {
    const most = Math.max(...terms.map((term) => term.recent));
    const rise = ({ term, recent, earlier }) => {
      const counts = html("span", { class: "about" }, `${whole(recent)} now, ${whole(earlier)} before`);
      const href = addressOf("documents", { term });
      return html("li", {}, html("a", { class: "rise", href }, isolated(term, { class: "term" }), meter(recent / most), counts));
    };
    if (!terms.length) return empty("No term stands out in the latest documents.");
    return [hint(`In the latest ${counted(now, "document")}, against the ${whole(before)} before them.`), list(terms.map(rise))];
  }
  return card("Rising now", null, panel(() => get("rising", { scope: here().scope, k }), render));
}

export function documentsView() {
  const { term, scope } = here();
  const documents = ({ documents, total }) => [
    documents.length ? list(documents.map((one) => row(one, { notes: [storyLink(one)] }))) : empty("No live documents here."),
    pager(documents.length, total),
  ];
  const weight = (reply) =>
    Object.values(reply.weights).map(({ df, idf }) => hint(`df ${whole(df)} of ${whole(reply.documents)} · IDF ${idf?.toFixed(3) ?? "undefined"}`));
  return card(
    term ? ["Latest documents with “", isolated(term), "”"] : "Latest documents",
    term && panel(() => post("weights", { term: [term] }), weight),
    panel(() => get("documents", { term, scope, ...paging() }), documents),
  );
}

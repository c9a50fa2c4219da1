// Why a document is like another one, or like a text, term by term.

import { card, empty, hint, html, isolated, meter } from "./dom.js";
import { counted, score } from "./format.js";

export const TERMS_SHOWN = 12;

/** `names` are the headings of the two columns of weights. */
export function explanation({ similarity, term_count: count, terms }, names) {
  const row = ({ term, contribution, weight, other_weight: otherWeight }) =>
    html(
      "tr",
      {},
      html("th", { scope: "row", class: "term" }, isolated(term)),
      html("td", {}, meter(contribution / terms[0].contribution)),
      [contribution, weight, otherWeight].map((value) => html("td", {}, value.toFixed(3))),
    );
  const head = ["Term", "Share", "Adds", ...names].map((name) => html("th", { scope: "col" }, name));
  return card(
    "Why they match",
    null,
    html("p", { class: "figure" }, html("strong", {}, score(similarity)), ` from ${counted(count, "shared term")}`),
    hint("Each term adds the product of its two weights. They use the present IDF, so the total can differ from an alert’s."),
    count ? html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, terms.map(row))) : empty("No shared term has any weight."),
    count > terms.length && hint(`${counted(count - terms.length, "lighter term")} not shown.`),
  );
}

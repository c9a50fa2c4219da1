// A matching document as a row, and the dialog that explains the match term by term.

import { newestOnly, post } from "./api.js";
import { byId, empty, failure, html, meter, show } from "./dom.js";
import { counted, dated, score } from "./format.js";

const TERMS_SHOWN = 25;
const dialog = byId("explanation");
let pair;

export const titleOf = ({ title, id }) => title || id;

export const about = ({ id, timestamp }, ...more) =>
  html("span", { class: "about" }, [id, timestamp && dated(timestamp), ...more].filter(Boolean).join(" · "));

/** `other` gives what the match is compared with: a document, or an object with a `text` and a `scope`. */
export function matchRow(match, other, threshold, note) {
  const open = () => {
    pair = [match, other()];
    byId("explained").replaceChildren(html("div", { class: "loading" }));
    dialog.showModal();
    explain();
  };
  const terms = match.shared_terms.map((term) => html("span", { class: "chip" }, term));
  const button = html(
    "button",
    { class: "match", type: "button", "aria-haspopup": "dialog", "data-key": `match ${match.id}`, onclick: open },
    html("span", { class: match.similarity >= threshold ? "score hot" : "score" }, score(match.similarity)),
    html(
      "span",
      {},
      html("span", { class: "title", dir: "auto" }, titleOf(match)),
      html("span", { class: "chips" }, about(match, note), terms),
    ),
  );
  return html("li", {}, button);
}

function side(letter, subject) {
  const title = subject.text === undefined ? titleOf(subject) : subject.text.slice(0, 140);
  const label = html("span", { class: "about" }, `${letter} · ${subject.id ?? "your text"}`);
  return html("div", {}, label, html("span", { class: "title", dir: "auto" }, title));
}

function showExplanation({ similarity, term_count: count, terms }) {
  const row = ({ term, contribution, weight, other_weight: otherWeight }) =>
    html(
      "tr",
      {},
      html("th", { scope: "row", class: "term" }, term),
      html("td", {}, meter(contribution / terms[0].contribution)),
      [contribution, weight, otherWeight].map((value) => html("td", {}, value.toFixed(3))),
    );
  const head = ["Term", "Share", "Adds", "In A", "In B"].map((name) => html("th", { scope: "col" }, name));
  const rest = count > terms.length ? ` ${counted(count - terms.length, "lighter term")} not shown.` : "";
  show(
    byId("explained"),
    html("div", { class: "pair" }, side("A", pair[0]), side("B", pair[1])),
    html("p", { class: "figure" }, html("strong", {}, score(similarity)), ` from ${counted(count, "shared term")}`),
    html("p", { class: "hint" }, "Each term adds the product of its two weights. They use the present IDF, so the total can differ from an alert’s."),
    count ? html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, terms.map(row))) : empty("No shared term has any weight."),
    rest && html("p", { class: "hint" }, rest),
  );
}

const explain = newestOnly(
  () => post("explain", { id: pair[0].id, other_id: pair[1].id, text: pair[1].text, scope: pair[1].scope, k: TERMS_SHOWN }),
  showExplanation,
  (error) => show(byId("explained"), failure(error)),
);

byId("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => byId("explained").replaceChildren());
dialog.addEventListener("click", ({ target, clientX: x, clientY: y }) => {
  const box = dialog.getBoundingClientRect();
  if (target === dialog && (x < box.left || x > box.right || y < box.top || y > box.bottom)) dialog.close();
});

// What the lists have in common: a document as a row, the choice of an order, and paging.

import { PAGE_SIZE, addressOf, changed, here } from "./address.js";
import { html, isolated } from "./dom.js";
import { dated, score, whole } from "./format.js";

const RELATIONS = { identical: "identical", contains: "contains it", contained: "part of it", changed: "changed" };

/** Lists give an `excerpt` of a document without a title, and a whole document has its `text`. */
export const titleOf = ({ title, excerpt, text }) => title || excerpt || text?.match(/\S.{0,119}/u)?.[0] || "No title";

export const documentAddress = ({ id, scope }, more) => addressOf("document", { id, scope, ...more });

export const titleLink = (subject, href) => html("a", { class: "title", dir: "auto", href }, titleOf(subject));

export const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);

export const relationBadge = (relation) => badge(RELATIONS[relation], relation === "changed" ? "hot" : "");

export const termChip = (term, ...more) =>
  html("a", { class: "chip", href: addressOf("documents", { term }) }, isolated(term), more);

/** A line of small facts. Those without a value are left out. */
export const facts = (...parts) =>
  html("p", { class: "about" }, parts.flat().filter(Boolean).map((part) => html("span", {}, part)));

/** A list of every scope says which one each entry is in. */
export const scopeFact = ({ scope }) => scope && !here().scope && isolated(scope, { class: "scope-name" });

export const about = (subject, ...more) =>
  facts(isolated(subject.id, { class: "id" }), subject.timestamp && dated(subject.timestamp), scopeFact(subject), more);

export function webLink(value) {
  const url = typeof value === "string" && /^https?:\/\//i.test(value) && URL.parse(value);
  return url && html("a", { href: url.href, target: "_blank", rel: "noopener noreferrer" }, value);
}

export const keptText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** The terms that a match has and the other document lacks, and the reverse; at most `k` of each. */
export const differingTerms = ({ added_terms: added, removed_terms: removed }, k) => [
  added.slice(0, k).map((term) => html("ins", { class: "chip" }, "+ ", isolated(term))),
  removed.slice(0, k).map((term) => html("del", { class: "chip" }, "− ", isolated(term))),
];

export const sharedTerms = (match) => match.shared_terms.map((term) => isolated(term, { class: "chip" }));

/** A document, led by its `similarity` if it has one. `notes` join its id and time, and `chips` follow them. */
export function row(subject, { href = documentAddress(subject), notes = [], chips = [] } = {}) {
  const kept = Object.values(subject.kept ?? {}).filter((value) => value !== null && !webLink(value));
  const brief = kept.map(keptText).filter((text) => text && text.length <= 40).slice(0, 3);
  return html(
    "li",
    { class: "row" },
    subject.similarity !== undefined && html("span", { class: "score" }, score(subject.similarity)),
    html(
      "div",
      {},
      titleLink(subject, href),
      html("div", { class: "chips" }, about(subject, ...brief.map((text) => isolated(text)), ...notes), chips),
    ),
  );
}

export const list = (rows) => html("ol", {}, rows);

/** Links that set one parameter of the address. `options` maps values to labels, and its first is the default. */
export function choice(name, options) {
  const chosen = chosenOf(name, options);
  const option = ([value, label]) =>
    html("a", { href: changed({ [name]: value }), "aria-current": value === chosen ? "true" : undefined }, label);
  return html("nav", { class: "choice", "aria-label": "Order" }, Object.entries(options).map(option));
}

export const chosenOf = (name, options) => (Object.hasOwn(options, here()[name]) ? here()[name] : Object.keys(options)[0]);

/** Says which part of a list is shown. `total` is the length of the list, or null if it is only known to go on. */
export function pager(shown, total) {
  const { page } = here();
  const before = (page - 1) * PAGE_SIZE;
  const more = total === null || before + shown < total;
  if (page === 1 && !more) return null;
  const range = shown ? `${whole(before + 1)} to ${whole(before + shown)}` : "None";
  return html(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    html("span", { class: "hint" }, total === null ? range : `${range} of ${whole(total)}`),
    page > 1 && html("a", { class: "button", href: changed({ page: page - 1 }) }, "Previous"),
    more && html("a", { class: "button", href: changed({ page: page + 1 }) }, "Next"),
  );
}

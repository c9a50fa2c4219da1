// One document, and two side by side.

import { addressOf, here } from "./address.js";
import { get, optional, post } from "./api.js";
import { WORDS_COMPARED, differences } from "./differences.js";
import { card, empty, hint, html, isolated } from "./dom.js";
import { duplicateRow, groupAddress } from "./duplicates.js";
import { TERMS_SHOWN, explanation } from "./explanation.js";
import { counted, datedInFull, score, whole } from "./format.js";
import { panel } from "./panel.js";
import { badge, differingTerms, documentAddress, facts, keptText, list, row, scopeFact, sharedTerms, termChip, titleOf, webLink } from "./rows.js";
import { storyLink } from "./stories.js";

const RELATED_SHOWN = 8;
const DUPLICATES_SHOWN = 5;
const VERDICTS = {
  identical: "They have the same terms.",
  contains: "The later one contains the original.",
  contained: "The later one is a part of the original.",
  changed: "The later one has changes.",
};

function keptFields(kept) {
  const field = ([name, value]) => [html("dt", {}, isolated(name)), html("dd", {}, webLink(value) || isolated(keptText(value)))];
  const fields = Object.entries(kept ?? {}).filter(([, value]) => value !== null);
  return fields.length > 0 && html("dl", { class: "kept" }, fields.map(field));
}

/** `heading` is an element, and `text` the nodes of the document's text. */
function sheet(subject, heading, text, ...more) {
  const time = subject.timestamp ? datedInFull(subject.timestamp) : "No timestamp";
  const missing = subject.stale ? "Texts cannot be read while Redis is away." : "The text of this document is not stored.";
  return html(
    "article",
    { class: "card sheet" },
    heading,
    facts(isolated(subject.id, { class: "id" }), time, scopeFact(subject), more),
    keptFields(subject.kept),
    subject.text === null ? empty(missing) : html("p", { class: "text", dir: "auto" }, text),
  );
}

function duplicatesCard(group, id) {
  if (!group?.duplicate_count) return null;
  const all = html("a", { href: groupAddress(group) }, `All ${whole(group.duplicate_count + 1)}`);
  const compare = addressOf("compare", { id: group.id, other: id, scope: group.scope });
  const original = group.id !== id && row(group, { href: compare, chips: badge("original") });
  const others = group.duplicates.filter((duplicate) => duplicate.id !== id).map((duplicate) => duplicateRow(duplicate, group));
  return card(original ? "Its original and other duplicates" : counted(group.duplicate_count, "duplicate"), all, list([original, others]));
}

export function documentView() {
  const { id, scope, q: text } = here();
  const load = () => Promise.all([get("document", { id, scope }), get("keywords", { id, scope, k: 8 })]);
  const render = ([subject, { keywords }]) => {
    const page = sheet(subject, html("h1", { dir: "auto" }, titleOf(subject)), subject.text, storyLink(subject));
    page.append(html("div", { class: "chips" }, heaviestFirst(keywords).map((term) => termChip(term))));
    return page;
  };
  const relatedRow = (match) => {
    const compare = html("a", { href: addressOf("compare", { id: match.id, other: id, scope: match.scope }) }, "Compare");
    return row(match, { notes: [compare], chips: sharedTerms(match) });
  };
  const related = (reply) =>
    reply && card("Related", null, reply.matches.length ? list(reply.matches.map(relatedRow)) : empty("No other document shares a term with it."));
  const why = (reply) => reply?.term_count > 0 && explanation(reply, ["In it", "In yours"]);
  return html(
    "div",
    { class: "columns" },
    panel(load, render),
    html(
      "div",
      { class: "stack" },
      panel(() => optional(get("group", { id, scope, k: DUPLICATES_SHOWN })), (reply) => duplicatesCard(reply?.group, id)),
      text && panel(() => optional(post("explain", { id, text, scope, k: TERMS_SHOWN })), why),
      panel(() => optional(get("related", { id, scope, k: RELATED_SHOWN })), related),
    ),
  );
}

/** An object lists keys such as "2026" first, whatever order they came in. */
export const heaviestFirst = (keywords) => Object.keys(keywords).sort((a, b) => keywords[b] - keywords[a]);

export function compareView() {
  const { id, other, scope } = here();
  async function load() {
    const explain = (later, original) => get("explain", { id: later, other_id: original, scope, k: TERMS_SHOWN });
    const read = (id) => get("document", { id, scope });
    const [found, ...pair] = await Promise.all([explain(other, id), read(id), read(other)]);
    return found.first_id === id ? [found, ...pair] : [await explain(id, other), ...pair.reverse()];
  }
  function render([found, original, later]) {
    const titles = differences(original.title, later.title);
    const texts = differences(original.text ?? "", later.text ?? "");
    const comparable = original.text !== null && later.text !== null;
    const side = (subject, which, label) => {
      const title = html("a", { class: "title", dir: "auto", href: documentAddress(subject) }, subject.title ? titles[which] : "No title");
      return sheet(subject, html("h2", {}, label, title), comparable ? texts[which] : subject.text);
    };
    return [
      html(
        "header",
        { class: "heading" },
        html("h1", {}, `Similarity ${score(found.similarity)}. ${VERDICTS[found.relation]}`),
        html("div", { class: "chips" }, differingTerms(found)),
        comparable && texts.cut && hint(`Differences are marked in the first ${whole(WORDS_COMPARED)} words only.`),
      ),
      html("div", { class: "pair" }, side(original, "earlier", badge("Original", "good")), side(later, "later", badge("Arrived later"))),
      explanation(found, ["Later", "Original"]),
    ];
  }
  return html("div", { class: "stack" }, panel(load, render));
}

// Groups of duplicates: each is an original and the documents that lead back to it.

import { addressOf, here, paging } from "./address.js";
import { get } from "./api.js";
import { card, empty, hint, html, isolated } from "./dom.js";
import { counted, whole } from "./format.js";
import { panel } from "./panel.js";
import { about, badge, choice, chosenOf, differingTerms, documentAddress, list, pager, relationBadge, row, titleLink } from "./rows.js";

const ORDERS = { time: "Latest", size: "Largest", growth: "Growing" };
const FOLDED = 3;
const TERMS_LISTED = 3;

export const groupAddress = ({ id, scope }) => addressOf("group", { id, scope });

export function duplicateRow(duplicate, group) {
  const { id, duplicate_of: original } = duplicate;
  return row(duplicate, {
    href: addressOf("compare", { id: original, other: id, scope: group.scope }),
    notes: [original !== group.id && html("span", {}, "copy of ", isolated(original))],
    chips: [relationBadge(duplicate.relation), differingTerms(duplicate, TERMS_LISTED)],
  });
}

function groupBlock(group) {
  const count = html("a", { class: "badge", href: groupAddress(group) }, counted(group.duplicate_count, "duplicate"));
  const rest = group.duplicate_count - group.duplicates.length;
  return html(
    "li",
    { class: "entry group" },
    html("header", {}, html("div", {}, html("h3", {}, titleLink(group, documentAddress(group))), about(group)), count),
    list(group.duplicates.map((duplicate) => duplicateRow(duplicate, group))),
    rest > 0 && html("a", { class: "more", href: groupAddress(group) }, `and ${whole(rest)} more`),
  );
}

const progress = ({ unchecked }) => unchecked > 0 && ` ${counted(unchecked, "document")} still to check.`;

/** `footer(reply)` gives what follows the list. */
function groups(parameters, footer) {
  const render = (reply) => [
    hint(`${counted(reply.duplicate_count, "duplicate")} of ${counted(reply.total, "original")}.`, progress(reply)),
    reply.stories.length ? list(reply.stories.map(groupBlock)) : !reply.total && !reply.unchecked && empty("No duplicates among the live documents."),
    footer(reply),
  ];
  return panel(() => get("duplicates", { scope: here().scope, members: FOLDED, ...parameters }), render);
}

export const latestDuplicates = (k) =>
  card("Latest duplicates", html("a", { href: addressOf("duplicates") }, "All duplicates"), groups({ k }, () => null));

export const duplicatesView = () =>
  card("Duplicates", choice("sort", ORDERS), groups({ sort: chosenOf("sort", ORDERS), ...paging() }, (reply) => pager(reply.stories.length, reply.total)));

export function groupView() {
  const render = ({ group, ...reply }) => [
    html("header", { class: "heading" }, html("h1", {}, titleLink(group, documentAddress(group))), about(group, badge("Original", "good"))),
    card(
      counted(group.duplicate_count, "duplicate"),
      hint("Latest first. Choose one to see how it differs.", progress(reply)),
      list(group.duplicates.map((duplicate) => duplicateRow(duplicate, group))),
      pager(group.duplicates.length, group.duplicate_count),
    ),
  ];
  return panel(() => get("group", { id: here().id, scope: here().scope, ...paging() }), render);
}

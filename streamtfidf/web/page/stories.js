// Stories: a list of them, and one with its documents.

import { addressOf, here, paging } from "./address.js";
import { get, optional } from "./api.js";
import { arrivalsChart, chartArea } from "./chart.js";
import { card, empty, html } from "./dom.js";
import { counted, dated, whole } from "./format.js";
import { panel } from "./panel.js";
import { badge, choice, chosenOf, facts, list, pager, row, scopeFact, termChip, titleLink, titleOf } from "./rows.js";

const ORDERS = { size: "Largest", growth: "Growing", time: "Latest" };
const SURGES_CHARTED = 2;

const storyAddress = (id, scope) => addressOf("story", { id, scope });

/** For a document that is not alone in its story. */
export const storyLink = ({ story, story_size: size, scope }) =>
  size > 1 && html("a", { href: storyAddress(story, scope) }, `Story of ${whole(size)}`);

function storyFacts(story) {
  const times = [...new Set([story.started, story.updated].filter(Boolean).map((time) => dated(time)))];
  const growth = story.recent > 0 && `${whole(story.recent)} recent`;
  return html("div", { class: "chips" }, facts(times.join(" to "), growth, scopeFact(story)), story.keywords.map((term) => termChip(term)));
}

const surgeBadge = (story) => story.surging && badge("Surging", "hot");

function storyBlock(story) {
  const title = html("h3", {}, surgeBadge(story), titleLink(story, storyAddress(story.id, story.scope)));
  return html(
    "li",
    { class: "entry story" },
    html("header", {}, html("div", {}, title, storyFacts(story)), badge(counted(story.size, "document"))),
    story.arrivals && chartArea(arrivalsChart(story.arrivals)),
  );
}

const storyList = (stories) => (stories.length ? list(stories.map(storyBlock)) : empty("No stories here."));

/** The stories that grow fastest. The first that surge come with their charts. */
export function growingStories(k) {
  async function load() {
    const { stories } = await get("stories", { scope: here().scope, sort: "growth", k });
    stories.sort((a, b) => b.surging - a.surging);
    const charted = (story, i) => story.surging && i < SURGES_CHARTED && optional(get("story", { id: story.id, scope: story.scope, k: 1 }));
    return Promise.all(stories.map(async (story, i) => (await charted(story, i)) || story));
  }
  return card("Growing stories", html("a", { href: addressOf("stories") }, "All stories"), panel(load, storyList));
}

export function storiesView() {
  const load = () => get("stories", { scope: here().scope, sort: chosenOf("sort", ORDERS), ...paging() });
  const render = ({ stories, total }) => [storyList(stories), pager(stories.length, total)];
  return card("Stories", choice("sort", ORDERS), panel(load, render));
}

export function storyView() {
  const render = (story) => [
    html("header", { class: "heading" }, html("h1", { dir: "auto" }, surgeBadge(story), titleOf(story)), storyFacts(story)),
    html(
      "div",
      { class: "columns" },
      card(counted(story.size, "document"), null, list(story.documents.map((one) => row(one))), pager(story.documents.length, story.size)),
      html("div", { class: "stack" }, card("Arrivals", null, chartArea(arrivalsChart(story.arrivals))), card("First reported", null, list(row(story.earliest)))),
    ),
  ];
  return panel(() => get("story", { id: here().id, scope: here().scope, ...paging() }), render);
}

// Stories: a list of them, and one with its documents.

import { addressOf, here, paging } from "./address.js";
import { get, optional } from "./api.js";
import { arrivalsChart, chartArea } from "./chart.js";
import { card, empty, html } from "./dom.js";
import { MINUTE, counted, dated, whole } from "./format.js";
import { panel } from "./panel.js";
import { badge, choice, chosenOf, facts, list, pager, row, scopeFact, termChip, titleLink, titleOf } from "./rows.js";

const ORDERS = { size: "Largest", growth: "Growing", time: "Latest" };
const SURGES_CHARTED = 2;
const FEWEST_STEPS = 30;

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

/** Empty steps before a young story show how suddenly it began. */
function storyChart({ arrivals }) {
  const given = arrivals.map(({ start, count }) => ({ start_ms: Date.parse(start), added: count }));
  const step = given.length > 1 ? given[1].start_ms - given[0].start_ms : MINUTE;
  const missing = Math.max(FEWEST_STEPS - given.length, 0);
  const before = Array.from({ length: missing }, (_, i) => ({ start_ms: given[0].start_ms - (missing - i) * step, added: 0 }));
  return chartArea(arrivalsChart({ step_ms: step, points: [...before, ...given] }));
}

function storyBlock(story) {
  const title = html("h3", {}, surgeBadge(story), titleLink(story, storyAddress(story.id, story.scope)));
  return html(
    "li",
    { class: "entry story" },
    html("header", {}, html("div", {}, title, storyFacts(story)), badge(counted(story.size, "document"))),
    story.arrivals && storyChart(story),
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
  const render = ({ stories, more }) => [storyList(stories), pager(stories.length, more ? null : paging().offset + stories.length)];
  return card("Stories", choice("sort", ORDERS), panel(load, render));
}

export function storyView() {
  const members = ({ documents, size }) => [list(documents.map((one) => row(one))), pager(documents.length, size)];
  const render = (story) => [
    html("header", { class: "heading" }, html("h1", { dir: "auto" }, surgeBadge(story), titleOf(story)), storyFacts(story)),
    html(
      "div",
      { class: "columns" },
      html("div", { class: "members" }, card(counted(story.size, "document"), null, members(story))),
      html("div", { class: "stack" }, card("Arrivals", null, storyChart(story)), card("First reported", null, list(row(story.earliest)))),
    ),
  ];
  return panel(() => get("story", { id: here().id, scope: here().scope, ...paging() }), render);
}

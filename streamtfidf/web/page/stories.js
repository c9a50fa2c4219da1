// The latest duplicates, by story.

import { get, newestOnly } from "./api.js";
import { byId, empty, failure, html, show } from "./dom.js";
import { counted, whole } from "./format.js";
import { about, matchRow, titleOf } from "./matches.js";

const FOLDED = 3;

/** Returns what refreshes the list. */
export function stories(view) {
  const panel = byId("stories");
  const unfolded = new Set();
  let latest = [];

  function duplicateRow(story, duplicate) {
    const original = { id: duplicate.duplicate_of, title: duplicate.duplicate_of_title };
    return matchRow(duplicate, () => original, view.stats.threshold, original.id !== story.id && `copy of ${original.id}`);
  }

  function storyBlock(story) {
    const open = unfolded.has(story.id);
    const toggle = () => {
      if (!unfolded.delete(story.id)) unfolded.add(story.id);
      render();
    };
    const folded = story.duplicates.length - FOLDED;
    const more = { class: "more", type: "button", "aria-expanded": open, "data-key": `more ${story.id}`, onclick: toggle };
    return html(
      "article",
      { class: "story" },
      html(
        "header",
        {},
        html("div", {}, html("h3", { dir: "auto" }, titleOf(story)), about(story, story.scope)),
        html("span", { class: "count" }, counted(story.duplicate_count, "duplicate")),
      ),
      html("ol", {}, story.duplicates.slice(0, open ? undefined : FOLDED).map((one) => duplicateRow(story, one))),
      folded > 0 && html("button", more, open ? "Show fewer" : `Show ${whole(folded)} more`),
    );
  }

  function render() {
    const none = `No duplicates among the latest documents. One appears here when it scores ${view.stats.threshold} or more with an earlier one.`;
    show(panel, latest.length ? latest.map(storyBlock) : empty(none));
  }

  return newestOnly(
    () => get("duplicates", { scope: view.scope() }),
    (reply) => {
      latest = reply.stories;
      render();
    },
    (error) => show(panel, failure(error)),
  );
}

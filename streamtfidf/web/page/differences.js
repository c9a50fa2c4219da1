// Marks the words in which two texts differ.

import { html } from "./dom.js";

export const WORDS_COMPARED = 4000;
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** The first words and punctuation marks of a text, each with its `segment` and `index`. */
function wordsOf(text) {
  const words = [];
  for (const { segment, index } of segmenter.segment(text)) {
    if (segment.trim() && words.push({ segment, index }) === WORDS_COMPARED) break;
  }
  return words;
}

/** Sets `common` on the words of a longest subsequence that both lists have. */
function align(ours, theirs) {
  const width = theirs.length + 1;
  const lengths = new Uint16Array((ours.length + 1) * width);
  const at = (i, j) => lengths[i * width + j];
  const same = (i, j) => ours[i].segment === theirs[j].segment;
  for (let i = ours.length - 1; i >= 0; i--) {
    for (let j = theirs.length - 1; j >= 0; j--) {
      lengths[i * width + j] = same(i, j) ? at(i + 1, j + 1) + 1 : Math.max(at(i + 1, j), at(i, j + 1));
    }
  }
  for (let i = 0, j = 0; i < ours.length && j < theirs.length; ) {
    if (same(i, j)) ours[i++].common = theirs[j++].common = true;
    else if (at(i + 1, j) >= at(i, j + 1)) i++;
    else j++;
  }
}

/** The text as nodes, with each run of words that are not common inside an element named `tag`. */
function marked(text, words, tag) {
  const nodes = [];
  let written = 0;
  words.forEach((word, i) => {
    if (word.common) return;
    const end = word.index + word.segment.length;
    if (i && !words[i - 1].common) nodes.at(-1).textContent += text.slice(written, end);
    else nodes.push(text.slice(written, word.index), html(tag, {}, word.segment));
    written = end;
  });
  return [...nodes, text.slice(written)];
}

/** Returns the nodes of both texts, and whether either is too long to be compared to its end. */
export function differences(earlier, later) {
  if (earlier === later) return { earlier: [earlier], later: [later], cut: false };
  const [ours, theirs] = [wordsOf(earlier), wordsOf(later)];
  align(ours, theirs);
  const cut = Math.max(ours.length, theirs.length) === WORDS_COMPARED;
  return { earlier: marked(earlier, ours, "del"), later: marked(later, theirs, "ins"), cut };
}

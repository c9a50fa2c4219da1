"""Finds the earlier documents whose sketches are most like a new one's, at a cost that does not grow with the corpus.

Each scope has a list for each term, of the documents whose sketches have it. A search reads only each list's end.
"""

import math
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, layout, prefetch
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.arena import LIST, Arena, make_room, new_arena
from streamtfidf.corpus.live.store import Store, term_of
from streamtfidf.corpus.stories.keyed import Keyed, add_key, new_keyed
from streamtfidf.corpus.stories.roster import Roster
from streamtfidf.corpus.stories.sketches import SKETCH_TERMS, UNIT, WEIGHT_BITS, sketch_of

DEPTH = 128  # how many live documents a search reads from each list
NEIGHBOURS = 20
LEAST_SCORE = math.ceil(0.05 * UNIT**2)  # A score is a similarity times UNIT². One below this counts for nothing.
COPY, COPY_BOOST = 0.65, 10.0  # From this similarity up, a document counts this many times.
FADED, HALF_FADED_HOURS = 0.2, 7 * 24  # what is left of a similarity at any distance in time, and where it is halfway
HOUR = 3_600_000
ITEMS_PER_CACHE_LINE, LOOK_AHEAD = 16, 12
MAX_SLOTS = 1 << 32 - WEIGHT_BITS
# In place of a score: a document that a plan removes but the store still has, and one that no search will see again.
HIDDEN, GONE = -1, -2
FULL = -1
TERM_LIST = layout(key="i8", **LIST)
SKETCH_TERM = layout(list="i4", weight="i4")
NEIGHBOUR = layout(closeness="f8", similarity="f8", slot="i4", story="i4")


class Postings(NamedTuple):
    lists: Keyed  # by scope and term
    arena: Arena  # of slot << WEIGHT_BITS | weight
    scores: Array  # by slot; 0 between searches for a live document
    touched: Array


def new_postings() -> Postings:
    touched = np.zeros(SKETCH_TERMS * DEPTH + 1, np.uint32)
    return Postings(new_keyed(TERM_LIST), new_arena(np.uint32), np.zeros(0, np.int16), touched)


@step
def open_sketch(postings: Postings, store: Store, slot: int, terms: Array) -> int:
    """Lists a document's sketch in `terms`, and makes room for it in each list. Returns its length, or `FULL`."""
    (entries, sketch), count = sketch_of(store, slot), 0
    for i, weight in enumerate(sketch):
        terms[count].list, terms[count].weight = term_of(entries[np.uint64(i)]), weight & UNIT
        count += terms[count].weight > 0
        if count == SKETCH_TERMS:
            break
    scope = int(np.int64(store.documents[slot].scope)) << 32
    for term in terms[:count]:
        term.list = add_key(postings.lists, scope | term.list)
    for term in terms[:count]:
        found = postings.lists.records[term.list]
        if found.size == found.room and not make_room(postings.arena, found):
            return FULL
    return count


@step
def post(postings: Postings, slot: int, terms: Array) -> None:
    """Adds an opened sketch to its lists."""
    for term in terms:
        found = postings.lists.records[term.list]
        postings.arena.items[found.start + found.size] = slot << WEIGHT_BITS | term.weight
        found.size += 1


@step
def cut_from(postings: Postings, slot: int, terms: Array) -> None:
    """Takes the documents from this slot on out of the lists of some terms."""
    for term in terms:
        found = postings.lists.records[term.list]
        while found.size and postings.arena.items[found.start + found.size - 1] >> WEIGHT_BITS >= slot:
            found.size -= 1


@step
def find_neighbours(postings: Postings, roster: Roster, terms: Array, time: int, neighbours: Array) -> int:
    """Fills `neighbours`, closest first and ties to the later slot, and returns how many there are.

    Closeness is the similarity of two sketches, raised for a copy, and faded by the time between the documents.
    """
    touched = 0
    for term in terms:
        found = postings.lists.records[term.list]
        for back in range(0, min(found.size, DEPTH), ITEMS_PER_CACHE_LINE):
            prefetch(postings.arena.items, found.start + found.size - 1 - back)
    for term in terms:
        touched = _add_scores(postings, postings.lists.records[term.list], term.weight, touched)
    scores, count, least = postings.scores, 0, LEAST_SCORE
    strong = postings.touched[: _without_faint(postings.touched[:touched], scores)]
    for i, slot in enumerate(strong):
        prefetch(roster.members, np.int64(strong[min(i + LOOK_AHEAD, len(strong) - 1)]))
        score, scores[slot] = scores[slot], 0
        if score >= least:
            member, similarity = roster.members[slot], score / UNIT**2
            fading = FADED + (1 - FADED) / (1 + abs(time - member.joined) // HOUR / HALF_FADED_HOURS)
            closeness = similarity * (COPY_BOOST if similarity >= COPY else 1.0) * fading
            count = _keep_closest(neighbours, count, closeness, similarity, slot, member.story)
            if count == NEIGHBOURS:  # Rounding must not shut out a tie, so this bound is a little low.
                least = max(least, int(min(neighbours[count - 1].closeness, COPY) * UNIT**2) - 1)
    return count


@inlined
def _without_faint(slots: Array, scores: Array) -> int:
    """Most scores are faint, in no order that a processor could foresee, so they are cleared without a branch."""
    kept = 0
    for slot in slots:
        strong = scores[slot] >= LEAST_SCORE
        slots[np.uint64(kept)], scores[slot] = slot, scores[slot] * strong
        kept += strong
    return kept


@step
def _add_scores(postings: Postings, found: Fields, weight: int, touched: int) -> int:
    items, scores = postings.arena.items[found.start : found.start + found.size], postings.scores
    slots, at, stop, dead = postings.touched, len(items), max(len(items) - DEPTH, 0), 0
    while at > stop:
        at -= 1
        item = items[np.uint64(at)]
        slot = np.uint32(item >> WEIGHT_BITS)
        score = scores[slot]
        if score < 0:
            stop, dead = max(stop - 1, 0), dead + (score == GONE)
            continue
        slots[np.uint64(touched)] = slot
        touched += score == 0
        scores[slot] = score + weight * (item & UNIT)
    if 4 * dead > len(items) - at:
        found.size = at + _without_gone(items[at:], scores)
    return touched


@step
def _without_gone(items: Array, scores: Array) -> int:
    kept = 0
    for item in items:
        items[kept] = item
        kept += scores[item >> WEIGHT_BITS] != GONE
    return kept


@inlined
def _keep_closest(neighbours: Array, count: int, closeness: float, similarity: float, slot: int, story: int) -> int:
    """`neighbours` has one spare place at its end."""
    place = count
    while place:
        above = neighbours[np.uint64(place - 1)]
        if above.closeness > closeness or (above.closeness == closeness and above.slot > slot):
            break
        neighbours[np.uint64(place)] = above
        place -= 1
    kept = neighbours[place]
    kept.closeness, kept.similarity, kept.slot, kept.story = closeness, similarity, slot, story
    return min(count + 1, NEIGHBOURS)

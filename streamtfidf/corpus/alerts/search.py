"""Finds the documents whose cosine with a live document reaches a threshold, by prefix filtering.

A match must share one of the query's leading terms, and have it in its own prefix. So the search walks only those
terms' lists. It drops each posting that uses up more than the query's margin (see `bounds.py`), tests the remaining
candidates against their signatures, and scores the few that pass exactly.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamtfidf.compiled.arrays import Array, Fields, fields, layout, prefetch
from streamtfidf.compiled.jit import inlined
from streamtfidf.corpus.alerts.bounds import (
    Bounds,
    cost_of_ratio,
    fill_tables,
    long_signature_passes,
    new_bounds,
    signature_passes,
    sketches_passing,
    weigh,
)
from streamtfidf.corpus.alerts.index import Index, take_in_hand
from streamtfidf.corpus.alerts.lanes import GROUP
from streamtfidf.corpus.alerts.order import octave_of
from streamtfidf.corpus.alerts.postings import (
    BLOCK,
    least_ratio_of_block,
    posting_of,
    seek,
    slot_in,
)
from streamtfidf.corpus.alerts.summaries import SIGNATURE_WORDS, is_met, meet, next_useful, start_search
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.scoring import HIT, Query, cosine, may_match
from streamtfidf.records.document import MAX_DISTINCT_TERMS

MATCH_LIMIT = 100
FIRST_STRIDE = 3000  # about how many postings are walked before the first chance to stop
LONGEST_STRIDE = 16  # times the first
CANDIDATES = 384  # are gathered at a time, so that they can be fetched from memory together
FEW_MATCHES = 4  # after so many, most candidates match, and testing their long signatures would only cost time
LINE = 8  # postings in a line of the cache
WORK_PER_CANDIDATE = 15  # where walking one posting is 1
WORK_PER_WASTE = 100  # more for each candidate that a fresh index would probably have ruled out

STATE = layout(
    threshold="f8",
    candidates="i8",  # how many are gathered
    found="i8",
)
CURSOR = layout(
    at="i8",  # places in the arena
    end="i8",
    stride="i4",  # its share of the first stride's postings
    place="i4",  # of its term among the query's
    margin="i4",  # the query's, at that term
    octave="i4",
)
CANDIDATE = layout(posting="i8", place="i8")  # the place is its cursor's


class Search(NamedTuple):
    state: Fields
    found: Array  # the matches with the lowest slots, in order; one more than the limit
    bounds: Bounds
    cursors: Array
    candidates: Array


def new_search(threshold: float) -> Search:
    found, cursors = np.zeros(MATCH_LIMIT + 1, HIT), np.empty(MAX_DISTINCT_TERMS, CURSOR)
    return Search(fields(STATE, threshold=threshold), found, new_bounds(), cursors, np.empty(CANDIDATES, CANDIDATE))


@inlined
def find_matches(search: Search, index: Index, store: Store, query: Query) -> int:
    """Fills `search.found`, and returns its length. The query must be a live document, and the index caught up."""
    state, bounds, slots = search.state, search.bounds, store.state.slots
    state.found = 0
    if index.state.in_hand != query.state.slot:
        take_in_hand(index, store, query.state.slot)
    leading = weigh(bounds, index, store, query.state.size, query.state.norm, state.threshold)
    # With this much margin the query could match a document beyond its prefix, so every slot is a candidate.
    takes_all = leading > 0 and bounds.terms[0].margin >= bounds.state.full_cost
    cursors = search.cursors[: _open_cursors(search, index, query.state.slot, 0 if takes_all else leading)]
    if not takes_all and not len(cursors):
        return 0
    fill_tables(bounds, index)
    start_search(index.summaries)
    meet(index.summaries, query.state.slot)
    # Slots are taken in ever longer strides, from the lowest, so that the search can stop at the limit.
    start, scale = next_useful(index.summaries, store, query.state, 0), 1
    while start < slots and state.found <= MATCH_LIMIT:
        end = _end_of_stride(index, cursors, start, scale, min(start + CANDIDATES, slots) if takes_all else slots)
        if takes_all:
            _take_all(search, index, start, end)
        done = 0
        while done < len(cursors) or state.candidates:
            while done < len(cursors):
                _fetch_start(index, cursors[min(done + 1, len(cursors) - 1)])
                if not _walk(search, index, cursors[done], end):
                    break
                done += 1
            _verify(search, index, store, query)
        start, scale = next_useful(index.summaries, store, query.state, end), min(4 * scale, LONGEST_STRIDE)
    return int(state.found)


@inlined
def _open_cursors(search: Search, index: Index, own: int, leading: int) -> int:
    """Opens a cursor on each leading term's list that may hold a match, and returns their number."""
    count, total, full_cost = 0, 0, search.bounds.state.full_cost
    for i, term in enumerate(index.sorter.terms[:leading]):
        postings, weighed = index.lists[term.number], search.bounds.terms[np.uint64(i)]
        cursor = search.cursors[np.uint64(count)]
        size = np.int64(postings.size)
        size -= size > 0 and slot_in(index.arena.items[np.uint64(postings.start + size - 1)]) == own
        cursor.at, cursor.end = postings.start, postings.start + size
        cursor.place, cursor.margin, cursor.octave = i, weighed.margin, octave_of(term.rank)
        for ahead in range(0, GROUP, LINE):
            prefetch(index.arena.items, postings.start + min(ahead, size))
        prefetch(index.block_ratios, postings.start // BLOCK * (size >= BLOCK))
        is_useful = (size > 0) & (weighed.mass > 0) & (weighed.margin >= cost_of_ratio(full_cost, postings.least_ratio))
        count, total = count + is_useful, total + is_useful * size
    for cursor in search.cursors[:count]:
        cursor.stride = max(int((cursor.end - cursor.at) * (FIRST_STRIDE / (total + 1))), MATCH_LIMIT + 10)
    return count


@inlined
def _end_of_stride(index: Index, cursors: Array, start: int, scale: int, end: int) -> int:
    """Moves the cursors up to slot `start`. Returns the slot at which one has had its share of postings, or `end`."""
    items = index.arena.items
    for cursor in cursors:
        if start and cursor.at < cursor.end and slot_in(items[cursor.at]) < start:
            cursor.at = seek(items, cursor.at, cursor.end, start)
        if cursor.at + scale * cursor.stride < cursor.end:
            end = min(end, slot_in(items[cursor.at + scale * cursor.stride]))
    return end


@inlined
def _take_all(search: Search, index: Index, start: int, end: int) -> None:
    """Makes a candidate of every slot in a range."""
    for slot in range(start, end):
        candidate = search.candidates[slot - start]
        candidate.posting, candidate.place = posting_of(slot, 0, 0, 0), 0
    search.state.candidates = end - start
    index.state.work += WORK_PER_WASTE * (end - start)


@inlined
def _fetch_start(index: Index, cursor: Fields) -> None:
    """Starts to load the postings that a walk reads before its own fetching takes effect."""
    for at in range(cursor.at, min(cursor.at + BLOCK, cursor.end), LINE):
        prefetch(index.arena.items, at)


@inlined
def _walk(search: Search, index: Index, cursor: Fields, end: int) -> bool:
    """Gathers the postings before slot `end` that the margin covers. Returns False if it ran out of room for them."""
    items, bounds, at, count = index.arena.items, search.bounds, cursor.at, search.state.candidates
    ratios, margin, is_storm = index.block_ratios, cursor.margin, search.state.found > MATCH_LIMIT // 2
    while at < cursor.end and slot_in(items[np.uint64(at)]) < end and count <= CANDIDATES - GROUP:
        is_block = at % BLOCK == 0 and at + BLOCK <= cursor.end
        if is_block and cost_of_ratio(bounds.state.full_cost, least_ratio_of_block(items, ratios, at)) > margin:
            at += BLOCK
            continue
        # Groups start at multiples of their size, so the first and the last may reach beyond the list.
        first = at & -GROUP
        stop = min(first + GROUP, cursor.end)
        if slot_in(items[np.uint64(stop - 1)]) >= end:
            stop = seek(items, at, stop, end)
        for ahead in range(BLOCK, BLOCK + GROUP, LINE):
            prefetch(items, min(first + ahead, cursor.end))
        wanted = (1 << stop - first) - (1 << at - first)
        passing = wanted & sketches_passing(bounds, items, first, cursor.octave, margin)
        while passing:
            candidate, posting = search.candidates[np.uint64(count)], items[np.uint64(first + trailing_zeros(passing))]
            candidate.posting, candidate.place = posting, cursor.place
            prefetch(index.summaries.signatures, SIGNATURE_WORDS * slot_in(posting))
            count += not (is_storm and is_met(index.summaries, slot_in(posting)))  # there, all lists are alike
            passing &= passing - 1
        index.state.work += stop - at
        at = stop
    cursor.at, search.state.candidates = at, count
    return bool(count <= CANDIDATES - GROUP)


@inlined
def _verify(search: Search, index: Index, store: Store, query: Query) -> None:
    """Tests the candidates against their signatures, and scores those that pass."""
    state, summaries, candidates, bounds, count = search.state, index.summaries, search.candidates, search.bounds, 0
    for candidate in candidates[: state.candidates]:
        if signature_passes(bounds, index, candidate.posting, candidate.place):
            prefetch(summaries.documents, slot_in(candidate.posting))
            candidates[np.uint64(count)], count = candidate, count + 1
    index.state.work += WORK_PER_CANDIDATE * state.candidates
    state.candidates = 0
    for candidate in candidates[:count]:
        slot = slot_in(candidate.posting)
        prefetch(summaries.long_signatures, summaries.documents[np.uint64(slot)].start)
        prefetch(store.documents, slot)
    # Lists are walked rarest first, so a match is first met at its first shared term. Later meetings add nothing.
    for candidate in candidates[:count]:
        slot = slot_in(candidate.posting)
        if is_met(summaries, slot) or (state.found > MATCH_LIMIT and slot > search.found[MATCH_LIMIT].slot):
            continue
        meet(summaries, slot)
        posting, place = candidate.posting, candidate.place
        is_likely = state.found >= FEW_MATCHES or long_signature_passes(bounds, index, posting, place)
        if is_likely and may_match(store, query.state, slot):
            similarity = cosine(store, query, slot)
            if similarity >= state.threshold:
                _keep(search, slot, store.documents[slot].born, similarity)
            else:
                index.state.work += WORK_PER_WASTE + 2 * store.documents[slot].size


@inlined
def _keep(search: Search, slot: int, born: int, similarity: float) -> None:
    """Puts a match in its place in `found`. If that is full, the match with the highest slot drops out."""
    found, place = search.found, min(search.state.found, MATCH_LIMIT)
    search.state.found = place + 1
    while place and found[place - 1].slot > slot:
        found[place] = found[place - 1]
        place -= 1
    found[place].slot, found[place].born, found[place].similarity = slot, born, similarity

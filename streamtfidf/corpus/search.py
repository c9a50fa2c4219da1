"""Finds every document whose cosine with the query reaches a threshold, under an IDF that keeps moving.

The cosine of a unit query q and any document is at most the length of q over the terms that they share. So a document
cannot match if the terms that it lacks hold more than 1 - threshold² of q's squared mass. That uses nothing stored
about weights, so drift cannot break it. The search walks the lists of q's cheapest terms, adds up the mass that each
document shares, and scores exactly the few that share enough.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.index import BLOCK, BLOCK_BITS, CHUNK_BITS, END, Index
from streamtfidf.corpus.query import HIT, SLACK, Query, cosine, may_match
from streamtfidf.corpus.store import Store
from streamtfidf.records.document import MAX_DISTINCT_TERMS

MATCH_LIMIT = 100
# Walking more than the bound needs is cheaper than scoring the documents that it would let through.
EXTRA_MASS = 0.25
EXTRA_COST = 16.0
FIRST_STRIDE = 8000  # postings before the first chance to stop
GRADES = 128

STATE = layout(floor="i8", searches="i8", found="i8", threshold="f8", cost="f8", need="i8", total="i8")
CURSOR = layout(at="i8", end="i8", list_end="i8", block="i4", mass="i4", term="u4")
GRADE = layout(mass="f8", cost="f8")


class Search(NamedTuple):
    state: Fields
    found: Array  # the matches with the lowest slots, in order; one more than the limit
    cursors: Array
    grades: Array  # the query's terms, summed by postings per unit of mass
    term_grades: Array
    shared: Array  # by slot in a block, the mass shared so far; values below `floor` are left from earlier and mean 0
    candidates: Array


def new_search(threshold: float) -> Search:
    return Search(
        fields(STATE, threshold=threshold),
        np.zeros(MATCH_LIMIT + 1, HIT),
        np.empty(MAX_DISTINCT_TERMS, CURSOR),
        np.zeros(GRADES, GRADE),
        np.empty(MAX_DISTINCT_TERMS, np.float32),
        np.zeros(BLOCK, np.uint32),
        np.empty(BLOCK + 1, np.uint16),
    )


@step
def find_matches(search: Search, index: Index, store: Store, query: Query) -> int:
    """The query must be the newest document, and the index caught up. Fills `found`, and returns its length."""
    state, slots = search.state, index.state.slots
    state.found = 0
    state.searches += 1
    cursors = search.cursors[: _choose_terms(search, index, store, query)]
    for cursor in cursors:
        if index.lists[cursor.term].owner:
            _consider(search, index, store, query.facts, index.lists[cursor.term].owner)

    start, stride = 0, int(min(FIRST_STRIDE * slots / (state.cost + 1), BLOCK)) + 64
    while len(cursors):
        start = _next_useful(index, store, query.facts, start)
        if start >= slots or _is_past_limit(search, start):
            break
        block = start >> BLOCK_BITS
        end = min(start + stride, (block + 1) << BLOCK_BITS)
        for low in search.candidates[: _walk(search, index.arena.items, cursors, start, end)]:
            _consider_family(search, index, store, query.facts, block * BLOCK + low)
        start, stride = end, min(2 * stride, BLOCK)
    return int(state.found)


@inlined
def _mass(store: Store, facts: Fields, term: int) -> float:
    """A term's share of the query. With no weights at all, only equal counts match, so every term is needed."""
    return float(store.terms[term].query ** 2 * (1 / facts.norm**2) if facts.norm else 1 / facts.size)


@step
def _choose_terms(search: Search, index: Index, store: Store, query: Query) -> int:
    """Opens cursors on the terms worth walking, and sets the mass that a candidate needs among them.

    Returns their number, which is 0 when the words that no other document has already rule out a match.
    """
    state, facts, terms = search.state, query.facts, query.terms[: query.facts.size]
    spare = 1 - max(state.threshold - SLACK, 0.0) ** 2 if facts.norm else SLACK
    covered = 0.0
    for i, term in enumerate(terms):
        mass, others = _mass(store, facts, term), store.terms[term].df - 1
        covered += 0.0 if others else mass
        search.term_grades[np.uint64(i)] = others / mass if mass else 0.0
    if covered > spare:
        return 0

    # A float's leading bits are a logarithm, which sorts the terms well enough and without comparing them.
    bits = search.term_grades.view(np.int32)
    for grade in search.grades:
        grade.mass = grade.cost = 0.0
    for i, term in enumerate(terms):
        if bits[i]:
            bits[i] = min(max((bits[i] >> 21) - 4 * 126, 1), GRADES - 1)
            search.grades[np.uint32(bits[i])].mass += _mass(store, facts, term)
            search.grades[np.uint32(bits[i])].cost += index.lists[term].size
    last, reach, cost, budget = 0, covered, 0.0, 0.0
    while last < GRADES - 1 and reach <= spare + EXTRA_MASS and (reach <= spare or cost <= budget):
        last += 1
        cost += search.grades[last].cost
        budget = EXTRA_COST * cost if reach <= spare else budget
        reach += search.grades[last].mass

    # Masses become integers, rounded up, so that a sum errs only towards keeping a candidate.
    unit, count = max(1 << 14, 64 * len(terms)), 0
    left = spare + EXTRA_MASS - (reach - search.grades[last].mass)
    state.cost, state.total = cost, unit + len(terms) + 1
    for i, term in enumerate(terms):
        if 0 < bits[i] < last or (bits[i] == last and left >= 0):
            mass, cursor, postings = _mass(store, facts, term), search.cursors[count], index.lists[term]
            covered, left = covered + mass, left - mass * (bits[i] == last)
            cursor.term, cursor.mass, cursor.block = term, int(mass * unit) + 1, -1 if postings.size else BLOCK
            cursor.end, cursor.list_end = postings.start, postings.start + postings.size
            count += 1
    state.need = max(int((covered - spare) * unit), 1)
    return count


@step
def _walk(search: Search, items: Array, cursors: Array, start: int, end: int) -> int:
    """Lists the slots from `start` to `end`, which are in one block, that share enough. Returns their number."""
    state, shared, candidates = search.state, search.shared, search.candidates
    if not state.total < state.floor < (1 << 32) - state.total:
        state.floor = state.total
        for i in range(len(shared)):
            shared[i] = 0
    block, floor, goal = start >> BLOCK_BITS, np.uint32(state.floor), np.uint32(state.floor + state.need)
    low, high, count = start & (BLOCK - 1), end - (block << BLOCK_BITS), 0
    for cursor in cursors:
        if not _seek(items, cursor, block, low):
            continue
        at, mass = np.uint64(cursor.at), np.uint32(cursor.mass)
        nearly = np.uint32(goal - mass)
        while items[at] < high:
            slot = items[at]
            before = max(shared[slot], floor)
            shared[slot] = before + mass
            if np.uint32(before - nearly) < mass:  # this term takes it to the goal
                candidates[count] = slot
                count += 1
            at += np.uint64(1)
        cursor.at = at
    state.floor += state.total
    return count


@inlined
def _seek(items: Array, cursor: Fields, block: int, low: int) -> bool:
    """Moves to the first slot from `low` in the block. False if the list has nothing in that block."""
    while cursor.block < block:
        header = cursor.end
        if items[header] == END:
            cursor.block = BLOCK
            return False
        cursor.block, cursor.at = items[header] & (BLOCK - 1), header + 2
        cursor.end = header + 2 + items[header + 1] if items[header + 1] else cursor.list_end
    if cursor.block != block:
        return False
    high = cursor.end
    while items[cursor.at] < low:
        middle = (cursor.at + high) // 2
        cursor.at, high = (middle + 1, high) if items[middle] < low else (cursor.at + 1, middle)
    return True


@step
def _next_useful(index: Index, store: Store, facts: Fields, slot: int) -> int:
    """Skips slots that are dead, and chunks that are too early or too late."""
    while slot < index.state.slots:
        chunk, end = index.chunks[slot >> CHUNK_BITS], min((slot >> CHUNK_BITS) + 1 << CHUNK_BITS, index.state.slots)
        if chunk.latest >= facts.earliest and chunk.earliest <= facts.latest:
            while chunk.first < end and not _stands_for_any(index, store, chunk.first):
                chunk.first += 1
            if chunk.first < end:
                return int(max(slot, chunk.first))
        slot = end
    return slot


@inlined
def _stands_for_any(index: Index, store: Store, slot: int) -> bool:
    """Whether a slot is a head that is live or has live members. Unlinks dead members from the front of its family."""
    family = index.kin[slot]
    if family.head != slot or store.documents[slot].live:
        return bool(family.head == slot)
    while family.next and not store.documents[family.next].live:
        family.next = index.kin[family.next].next
    return bool(family.next)


@inlined
def _is_past_limit(search: Search, slot: int) -> bool:
    return bool(search.state.found > MATCH_LIMIT and slot > search.found[MATCH_LIMIT].slot)


@inlined
def _consider_family(search: Search, index: Index, store: Store, facts: Fields, head: int) -> None:
    _consider(search, index, store, facts, head)
    member = index.kin[head].next
    if not member:
        return
    alike = -1.0  # the cosine of every member that is not a stray, but for rounding
    while member and not _is_past_limit(search, member):
        if store.documents[member].live and not index.kin[member].stray:
            alike = cosine(store, facts, member) if alike < 0 else alike
            if alike < search.state.threshold - SLACK:
                break
            _consider(search, index, store, facts, member)
        member = index.kin[member].next
    member = index.kin[head].next_stray
    while member:
        _consider(search, index, store, facts, member)
        member = index.kin[member].next_stray


@inlined
def _consider(search: Search, index: Index, store: Store, facts: Fields, slot: int) -> None:
    state, found = search.state, search.found
    if index.kin[slot].scored == state.searches or _is_past_limit(search, slot) or not may_match(store, facts, slot):
        return
    index.kin[slot].scored = state.searches
    similarity = cosine(store, facts, slot)
    if similarity >= state.threshold:
        place = min(state.found, MATCH_LIMIT)
        state.found = place + 1
        while place and found[place - 1].slot > slot:
            found[place] = found[place - 1]
            place -= 1
        found[place].slot, found[place].born, found[place].similarity = slot, store.documents[slot].born, similarity

"""Finds every document whose cosine with the query reaches a threshold, under an IDF that keeps moving.

The cosine of a unit query q and any document is at most the length of q over the terms that they share. So a document
cannot match if the terms that it lacks hold more than 1 - threshold² of q's squared mass. That uses nothing stored
about weights, so drift cannot break it. The search walks the lists of q's cheapest terms, adds up the mass that each
document shares, tests those that share enough against a signature of their other terms, and scores the rest exactly.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout, prefetch
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.alerts.index import BLOCK, BLOCK_BITS, CHUNK_BITS, END, SIGNATURE_BYTES, Index, signature_bit
from streamtfidf.corpus.live.store import Store, term_of
from streamtfidf.corpus.scoring import HIT, SLACK, Query, cosine, may_match
from streamtfidf.records.document import MAX_DISTINCT_TERMS

MATCH_LIMIT = 100
# Walking more than the bound needs is cheaper than scoring the documents that it would let through.
EXTRA_MASS = 0.29
EXTRA_COST = 3.0  # at most this many times the postings that it needs
EXTRA_PER_SLOT = 6  # and this many for each document: with more, they are the same documents over and over
FIRST_STRIDE = 2000  # postings before the first chance to stop
MAX_PROBES = 24
GRADES = 128
LINE = 32  # postings in a line of the cache

STATE = layout(floor="i8", searches="i8", found="i8", threshold="f8", cost="f8", need="i8", total="i8", probes="i8")
CURSOR = layout(at="i8", end="i8", list_end="i8", block="i4", mass="i4", owner="i4")
TERM = layout(mass="f8", number="u4", grade="u4")
PROBE = layout(mass="u4", byte="u1", bit="u1")
GRADE = layout(mass="f8", cost="f8")


class Search(NamedTuple):
    state: Fields
    found: Array  # the matches with the lowest slots, in order; one more than the limit
    terms: Array  # the query's
    cursors: Array  # those that are walked
    probes: Array  # and those that are not
    grades: Array  # the query's terms, summed by postings per unit of mass
    shared: Array  # by slot in a block, the mass shared so far; values below `floor` are left from earlier and mean 0
    candidates: Array


def new_search(threshold: float) -> Search:
    return Search(
        fields(STATE, threshold=threshold),
        np.zeros(MATCH_LIMIT + 1, HIT),
        np.empty(MAX_DISTINCT_TERMS, TERM),
        np.empty(MAX_DISTINCT_TERMS, CURSOR),
        np.empty(MAX_PROBES + 1, PROBE),
        np.zeros(GRADES, GRADE),
        np.zeros(BLOCK, np.uint32),
        np.empty(BLOCK + 1, np.uint16),
    )


@inlined
def find_matches(search: Search, index: Index, store: Store, query: Query) -> int:
    """The query must be the newest document, and the index caught up. Fills `found`, and returns its length."""
    state, slots = search.state, index.state.slots
    state.found = 0
    state.searches += 1
    cursors = search.cursors[: _choose_terms(search, index, store, query)]
    for cursor in cursors:
        if cursor.owner:
            _consider(search, index, store, query, cursor.owner)

    start, covered, families, stride = 0, 0, 0, int(min(FIRST_STRIDE * slots / (state.cost + 1), BLOCK)) + 64
    while len(cursors):
        start = _next_useful(index, store, query.facts, start)
        if start >= slots or _is_past_limit(search, start):
            break
        block = start >> BLOCK_BITS
        end = min(start + stride, (block + 1) << BLOCK_BITS)
        signatures = index.signatures[block * BLOCK * SIGNATURE_BYTES :]
        candidates = search.candidates[: _walk(search, index.arena.items, signatures, cursors, start, end)]
        for low in candidates[: _sift(search, signatures, candidates)]:
            head = block * BLOCK + low
            _consider(search, index, store, query, head)
            if index.kin[head].next:
                index.families[families] = index.kin[head].next
                families += 1
        families = families and _consider_families(search, index, store, query, families, end)
        state.floor += state.total
        # Where matches are dense, go only about as far as the limit is likely to be.
        covered += end - start
        start, stride = (
            end,
            min(4 * stride, BLOCK, (MATCH_LIMIT + 5 - state.found) * covered // max(state.found, 1) + 8),
        )
    if families:
        _consider_families(search, index, store, query, families, slots)
    return int(state.found)


@step
def _choose_terms(search: Search, index: Index, store: Store, query: Query) -> int:
    """Opens cursors on the terms worth walking, and sets the mass that a candidate needs among them.

    Returns their number, which is 0 when the words that no other document has already rule out a match.
    """
    state, norm, terms, grades = search.state, query.facts.norm, search.terms[: query.facts.size], search.grades
    # Masses become whole numbers of units. With no weights at all only equal counts match, so every term is needed.
    unit = max(1 << 16, 256 * len(terms))
    scale, even = (unit / norm**2, 0.0) if norm else (0.0, unit / len(terms))
    spare = unit * (1 - max(state.threshold - SLACK, 0.0) ** 2 if norm else SLACK)
    for grade in grades:
        grade.mass = grade.cost = 0
    for i, term in enumerate(terms):
        term.number = term_of(query.entries[np.uint64(i)])
        known, cost = store.terms[term.number], index.lists[term.number].size  # df would count every family member
        term.mass = known.query**2 * scale + even
        term.grade = _grade(cost, term.mass) if known.df > 1 else 0
        grades[term.grade].mass += term.mass
        grades[term.grade].cost += cost
    covered = grades[0].mass
    if covered > spare:
        return 0

    last, left, state.cost = _how_far(grades, spare, spare + EXTRA_MASS * unit, index.state.slots)
    count, probes = 0, 0
    for term in terms:
        if term.grade > last or (term.grade == last and left < 0):
            probe = search.probes[np.uint64(probes)]
            probe.mass, (probe.byte, probe.bit) = term.mass, signature_bit(term.number)  # rounded down
            probes = min(probes + (2 * term.mass * len(terms) > unit), MAX_PROBES)  # light ones would rule out little
        elif term.grade:
            cursor, postings = search.cursors[np.uint64(count)], index.lists[term.number]
            cursor.mass, cursor.owner = term.mass + 1, postings.owner  # rounded up
            cursor.block = -1 if postings.size else BLOCK
            cursor.end, cursor.list_end = postings.start, postings.start + postings.size
            prefetch(index.arena.items, postings.start)
            prefetch(index.arena.items, postings.start + LINE)
            covered, left = covered + term.mass, left - term.mass * (term.grade == last)
            count += 1
    state.probes, state.need, state.total = probes, max(covered - spare, 1), unit + len(terms) + 1
    return count


@inlined
def _how_far(grades: Array, least: float, most: float, slots: int) -> tuple[int, float, float]:
    """For a mass between `least` and `most`: the last grade to walk, how much of its mass, and the postings in all."""
    last, mass, cost, budget = 0, grades[0].mass, 0.0, np.inf
    while last < GRADES - 1:
        last += 1
        grade = grades[last]
        if not grade.mass:
            continue
        price = (grade.cost + 1) / grade.mass
        if mass <= least < mass + grade.mass:
            needed = cost + price * (least - mass)
            budget = needed + min(EXTRA_COST * needed, EXTRA_PER_SLOT * slots)
        part = max(min(most - mass, (budget - cost) / price), least - mass)
        if part < grade.mass:
            return last, part, cost + price * part
        mass, cost = mass + grade.mass, cost + grade.cost
    return last, np.inf, cost


@inlined
def _grade(cost: int, mass: float) -> int:
    """A logarithm of what a term costs to walk for its mass. Grade 0 is for terms that no other document has."""
    bits = int(np.float32(np.float32(cost) / np.float32(mass + 1e-3)).view(np.int32))
    return min(max((bits >> 21) - 4 * 110, 1), GRADES - 1)


@step
def _walk(search: Search, items: Array, signatures: Array, cursors: Array, start: int, end: int) -> int:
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
                prefetch(signatures, SIGNATURE_BYTES * np.int64(slot))
            at += np.uint64(1)
        cursor.at = at
        prefetch(items, cursor.at + LINE)
    return count


@inlined
def _sift(search: Search, signatures: Array, candidates: Array) -> int:
    """Keeps the candidates whose mass to spare covers the terms that their signatures lack. Returns their number."""
    probes, goal, kept = search.probes[: search.state.probes], search.state.floor + search.state.need, 0
    for slot in candidates:
        spare, at = np.int64(search.shared[slot]) - goal, SIGNATURE_BYTES * np.int64(slot)
        for probe in probes:
            spare -= (~np.int64(signatures[at + probe.byte]) >> probe.bit & 1) * np.int64(probe.mass)
        candidates[kept] = slot
        kept += int(spare >= 0)
    return kept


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


@step
def _consider_families(search: Search, index: Index, store: Store, query: Query, count: int, end: int) -> int:
    """Takes each member in `index.families` and those after it, up to `end`. Returns how many families go on."""
    left = 0
    for member in index.families[:count]:
        index.families[left] = _consider_members(search, index, store, query, member, end)
        left += index.families[left] > 0
    return left


@inlined
def _consider_members(search: Search, index: Index, store: Store, query: Query, member: int, end: int) -> int:
    """Returns the member to go on from, or 0."""
    alike = -1.0  # the cosine of every member that is not a stray, but for rounding
    while 0 < member < end and not _is_past_limit(search, member):
        if store.documents[member].live and not index.kin[member].stray:
            alike = cosine(store, query, member) if alike < 0 else alike
            if alike < search.state.threshold - SLACK:
                member = index.kin[index.kin[member].head].next_stray
                while member:
                    _consider(search, index, store, query, member)
                    member = index.kin[member].next_stray
                return 0
        _consider(search, index, store, query, member)
        member = index.kin[member].next
    return member


@inlined
def _consider(search: Search, index: Index, store: Store, query: Query, slot: int) -> None:
    state, found = search.state, search.found
    if (
        index.kin[slot].scored == state.searches
        or _is_past_limit(search, slot)
        or not may_match(store, query.facts, slot)
    ):
        return
    index.kin[slot].scored = state.searches
    similarity = cosine(store, query, slot)
    if similarity >= state.threshold:
        place = min(state.found, MATCH_LIMIT)
        state.found = place + 1
        while place and found[place - 1].slot > slot:
            found[place] = found[place - 1]
            place -= 1
        found[place].slot, found[place].born, found[place].similarity = slot, store.documents[slot].born, similarity

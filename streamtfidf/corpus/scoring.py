"""One document held against the corpus: its current weights, and its exact cosine with any other."""

import math
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout, load_word
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.compiled.strings import Strings
from streamtfidf.corpus.live.store import LARGE, Store, count_of, entries_of, entry_of, idf, log_documents, term_of, tf
from streamtfidf.records.document import MAX_DISTINCT_TERMS
from streamtfidf.text.batch import NO_STRINGS, NO_TIME

SLACK = 1e-8  # more than rounding can move a cosine; every bound allows for it
MAX_K = 1000
STRETCH = 16
STATE = layout(
    size="i8",  # its terms that the vocabulary has
    unknown="i8",  # and those that it has not
    norm="f8",
    born="i8",  # only documents born before this can match
    slot="i8",  # and not this one
    scope="i8",
    earliest="i8",  # the times that can match
    latest="i8",
)
HIT = layout(slot="i8", born="i8", similarity="f8")


class Query(NamedTuple):
    """While a query is open, its weights and counts also stand in the store's `terms`."""

    state: Fields
    entries: Array  # as a document's are stored
    masses: Array  # the squared weights of each stretch of them; negative if it has a large count
    where: Strings  # conditions on kept fields, for `lookup.meets`


def new_query() -> Query:
    arrays = np.empty(MAX_DISTINCT_TERMS, np.uint32), np.empty(MAX_DISTINCT_TERMS // STRETCH + 1)
    return Query(fields(STATE), *arrays, NO_STRINGS)


@inlined
def open_query(store: Store, query: Query, postings: Array, numbers: Array, weights: Array) -> None:
    """Weighs a text with the IDF of this moment, and writes the weights to publish. A negative number is a new term."""
    state, log_n = store.state, log_documents(store)
    mass, stretch, words, size = 0.0, 0.0, 0, 0
    for i, posting in enumerate(postings):
        number = numbers[posting.term]
        if number >= 0 and store.terms[np.uint32(number)].df:
            term = store.terms[np.uint32(number)]
            weight = tf(store, posting.count) * idf(state, log_n, term.log_df)
            term.query, term.query_count = weight, posting.count
            query.entries[np.uint64(size)] = entry_of(number, posting.count)
            stretch = (stretch if size % STRETCH else 0.0) + (weight * weight if posting.count < LARGE else -math.inf)
            query.masses[np.uint64(size // STRETCH)] = stretch
            size += 1
        else:
            weight = tf(store, posting.count) * idf(state, log_n, 0.0) if state.b else 0.0
        weights[np.uint64(i)] = weight
        mass, words = mass + weight * weight, words + posting.count
    query.state.size, query.state.unknown, query.state.norm = size, len(postings) - size, math.sqrt(mass)
    scale_for_publishing(store, weights[: len(postings)], mass, words)


@inlined
def scale_for_publishing(store: Store, weights: Array, mass: float, words: int) -> None:
    """`mass` is the sum of the squared weights, and `words` that of the counts."""
    if mass and (store.state.unit_length or store.state.per_word):
        scale = 1 / (math.sqrt(mass) if store.state.unit_length else words)
        for i in range(len(weights)):
            weights[i] *= scale


@inlined
def close_query(store: Store, query: Query) -> None:
    for entry in query.entries[: query.state.size]:
        term = store.terms[term_of(entry)]
        term.query, term.query_count = 0.0, 0


@inlined
def limit_time(state: Fields, time: int, within: int) -> None:
    limited = within > 0 and time != NO_TIME
    state.earliest, state.latest = (time - within, time + within) if limited else (NO_TIME, -(NO_TIME + 1))


@inlined
def may_match(store: Store, state: Fields, slot: int) -> bool:
    """Whether a query may be compared with this document at all, apart from its conditions on kept fields."""
    document = store.documents[slot]
    return bool(
        document.live
        and document.born < state.born
        and slot != state.slot
        and document.scope == state.scope
        and (document.time == NO_TIME or state.earliest <= document.time <= state.latest)
    )


@inlined
def cosine(store: Store, query: Query, slot: int) -> float:
    """Rounded to nine decimals. Equal term counts give 1, also where every weight is zero."""
    entries, spill = entries_of(store, slot)
    state, log_n = store.state, log_documents(store)
    if not query.state.norm:
        equal = len(entries) == query.state.size and not query.state.unknown
        for entry in entries[: len(entries) * equal]:
            count, spill = count_of(store.entries, entry, spill)
            equal &= store.terms[term_of(entry)].query_count == count
        return 1.0 if equal else 0.0
    # Copies of a long form have most of their terms in the same places, and those stretches are weighed already.
    dot, mass, common = 0.0, 0.0, min(len(entries), query.state.size)
    stride = STRETCH if abs(len(entries) - query.state.size) < STRETCH // 2 else len(entries) + 1
    for start in range(0, len(entries), stride):
        if stride == STRETCH and start + STRETCH <= common and _is_weighed(query, entries, start):
            dot, mass = dot + query.masses[start // STRETCH], mass + query.masses[start // STRETCH]
            continue
        for entry in entries[start : start + stride]:
            count, spill = count_of(store.entries, entry, spill)
            term = store.terms[term_of(entry)]
            weight = tf(store, count) * idf(state, log_n, term.log_df)
            dot += weight * term.query
            mass += weight * weight
    return float(np.rint(dot / (query.state.norm * math.sqrt(mass)) * 1e9) / 1e9) if dot else 0.0


@inlined
def _is_weighed(query: Query, entries: Array, start: int) -> bool:
    difference = np.uint64(0)
    for at in range(start, start + STRETCH, 2):
        difference |= load_word(entries, at) ^ load_word(query.entries, at)
    return bool(difference == 0 and query.masses[start // STRETCH] >= 0)


@step
def contributions(store: Store, slot: int, out: Array) -> int:
    """What each of a document's terms adds to the cosine, up to a factor. Returns their number."""
    entries, spill = entries_of(store, slot)
    state, log_n = store.state, log_documents(store)
    for i, entry in enumerate(entries):
        count, spill = count_of(store.entries, entry, spill)
        term = store.terms[term_of(entry)]
        out[np.uint64(i)] = tf(store, count) * idf(state, log_n, term.log_df) * term.query
    return len(entries)


@step
def keep_best(hits: Array, count: int, slot: int, born: int, similarity: float) -> int:
    """Inserts into a full or partly full list of the most similar, ties to the first arrived. Returns its length."""
    place = count
    while place and (similarity, -born) > (hits[place - 1].similarity, -hits[place - 1].born):
        if place < len(hits):
            hits[place] = hits[place - 1]
        place -= 1
    if place < len(hits):
        hits[place].slot, hits[place].born, hits[place].similarity = slot, born, similarity
    return min(count + 1, len(hits))


@step
def heaviest(values: Array, top: Array) -> int:
    """Puts the positions of the largest values above zero in `top`, ties to the earlier. Returns how many."""
    count, least = 0, 0.0
    for i, value in enumerate(values):
        if value > least:
            place = min(count, len(top) - 1)
            while place and values[top[place - 1]] < value:
                top[place] = top[place - 1]
                place -= 1
            top[place] = i
            count = min(count + 1, len(top))
            least = values[top[count - 1]] if count == len(top) else 0.0
    return count

"""The k most similar documents, exactly, with no threshold to prune by.

Dot products come from an inverted index with counts. Lengths move with every change of IDF, so each document keeps only
a floor under its length: the length it would have if N were a little lower and each df as high as its term's ceiling.
That bounds the cosine closely, and only documents whose bound beats the k-th best so far are scored.

This index costs time and memory, so it is built on first use. It trails the store, and catches up.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, grown, layout
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.corpus.arena import LIST, Arena, enlarged, make_room, new_arena
from streamtfidf.corpus.live.lookup import meets
from streamtfidf.corpus.live.store import Store, count_of, entries_of, idf, log_documents, term_of, tf
from streamtfidf.corpus.scoring import SLACK, Query, cosine, keep_best, may_match

CODE_BITS, CODES = 6, 64  # a posting is slot << 6 | the code of its count
LEAST_COUNTS = np.array([*range(32), *(32 * 1.5 ** np.arange(32)), 2**32], np.int64)  # by code
HEADROOM = 1.2  # how far N or a df can rise before floors are worked out again

STATE = layout(slots="i8", least_documents="i8")
POSTINGS = layout(**LIST, ceiling="i4")


class Ranking(NamedTuple):
    state: Fields
    lists: Array  # by term
    arena: Arena
    floors: Array  # by slot, at most the squared length
    dots: Array
    by_code: Array


def new_ranking() -> Ranking:
    arrays = np.zeros(0), np.zeros(0, np.float32), np.zeros(CODES, np.float32)
    return Ranking(fields(STATE), np.zeros(0, POSTINGS), new_arena(np.uint32), *arrays)


def caught_up(ranking: Ranking, store: Store) -> Ranking:
    if len(ranking.lists) < len(store.terms) or len(ranking.floors) < len(store.documents):
        ranking = ranking._replace(
            lists=grown(ranking.lists, min(len(ranking.lists), store.vocabulary.state.size), len(store.terms)),
            floors=grown(ranking.floors, ranking.state.slots, len(store.documents)),
            dots=grown(ranking.dots, 0, len(store.documents)),
        )
    while not _catch_up(ranking, store):
        ranking = ranking._replace(arena=enlarged(ranking.arena))
    return ranking


@kernel
def _catch_up(ranking: Ranking, store: Store) -> bool:
    return catch_up_ranking(ranking, store)


@step
def catch_up_ranking(ranking: Ranking, store: Store) -> bool:
    """Takes in the store's new documents. False if the arena is full."""
    state, live = ranking.state, store.state.live
    if not state.least_documents <= live <= HEADROOM * state.least_documents:
        state.least_documents = live - live // 32
        for term in range(store.vocabulary.state.size):
            ranking.lists[term].ceiling = _ceiling(store, term)
        for slot in range(state.slots):
            ranking.floors[slot] = _floor(ranking, store, slot)
    for slot in range(state.slots, store.state.slots):
        if store.documents[slot].live and not _insert(ranking, store, slot):
            return False
        state.slots = slot + 1
    return True


@inlined
def _ceiling(store: Store, term: int) -> int:
    return int(min(HEADROOM * store.terms[term].df + 1, len(store.logs) - 2))


@inlined
def _least_idf(ranking: Ranking, store: Store, term: int) -> float:
    state = store.state
    log_n = store.logs[ranking.state.least_documents + state.a]
    return idf(state, log_n, store.logs[np.uint64(ranking.lists[term].ceiling + state.b)])


@inlined
def _code(count: int) -> int:
    code = min(count, 32)
    while LEAST_COUNTS[code + 1] <= count:
        code += 1
    return code


@step
def _floor(ranking: Ranking, store: Store, slot: int) -> float:
    (entries, spill), mass = entries_of(store, slot), 0.0
    for entry in entries:
        count, spill = count_of(store.entries, entry, spill)
        mass += (tf(store, LEAST_COUNTS[_code(count)]) * _least_idf(ranking, store, term_of(entry))) ** 2
    return mass


@inlined
def span(postings: Fields) -> slice:
    return slice(postings.start, postings.start + postings.size)


@inlined
def _insert(ranking: Ranking, store: Store, slot: int) -> bool:
    entries, spill = entries_of(store, slot)
    for entry in entries:
        term = term_of(entry)
        postings = ranking.lists[term]
        if postings.size == postings.room and not make_room(ranking.arena, postings):
            return False
        if store.terms[term].df > postings.ceiling:
            before = _least_idf(ranking, store, term)
            postings.ceiling = _ceiling(store, term)
            drop = (before**2 - _least_idf(ranking, store, term) ** 2) * (1 + SLACK)
            for posting in ranking.arena.items[span(postings)]:
                ranking.floors[posting >> CODE_BITS] -= tf(store, LEAST_COUNTS[posting & (CODES - 1)]) ** 2 * drop
    for entry in entries:
        count, spill = count_of(store.entries, entry, spill)
        postings = ranking.lists[term_of(entry)]
        ranking.arena.items[postings.start + postings.size] = slot << CODE_BITS | _code(count)
        postings.size += 1
    ranking.floors[slot] = _floor(ranking, store, slot)
    return True


@step
def find_best(ranking: Ranking, store: Store, query: Query, hits: Array) -> int:
    """Fills `hits` with the most similar documents above 0, best first. Returns how many."""
    state, dots, by_code = query.state, ranking.dots[: ranking.state.slots], ranking.by_code
    for entry in query.entries[: state.size]:
        number = term_of(entry)
        term, postings = store.terms[number], ranking.arena.items[span(ranking.lists[number])]
        # With no weights at all only equal counts score, and any document with a shared term may have those.
        factor = term.query * idf(store.state, log_documents(store), term.log_df) / state.norm if state.norm else 1e9
        if len(postings) < CODES:
            for posting in postings:
                dots[posting >> CODE_BITS] += factor * _most_tf(store, posting & (CODES - 1))
        elif factor:
            for code in range(1, CODES):
                by_code[code] = factor * _most_tf(store, code)
            for posting in postings:
                dots[posting >> CODE_BITS] += by_code[posting & (CODES - 1)]

    count, needed = 0, 0.0
    margin = 1 + 2e-7 * (state.size + 8)  # for sums in float32
    for slot in range(len(dots)):
        dot, dots[slot] = np.float64(dots[slot]), 0
        promising = dot * dot > needed * max(ranking.floors[slot], 0.0)
        if promising and may_match(store, state, slot) and meets(store, slot, query.where):
            similarity = cosine(store, query, slot)
            if similarity > 0:
                count = keep_best(hits, count, slot, store.documents[slot].born, similarity)
                if count == len(hits) and state.norm:
                    needed = (max(hits[count - 1].similarity - SLACK, 0.0) / margin) ** 2
    return count


@inlined
def _most_tf(store: Store, code: int) -> float:
    return tf(store, LEAST_COUNTS[code + 1] - 1)

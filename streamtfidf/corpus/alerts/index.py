"""The inverted index behind alerts, which holds only each document's prefix. It trails the store, and catches up.

Take a document's terms in the order of `order.py`, and call a term's squared weight its mass. At any term, the
document's ratio is the mass before that term divided by the mass from it on, so its squared suffix norm there is
1 / (1 + ratio). A query that shares none of the earlier terms has a cosine of at most that suffix norm. The prefix is
the terms at which the ratio is still low enough for a match, and each of them gets a posting that states the ratio.

Weights move with every arrival, so a posting's ratio is a bound, made from two IDFs that the index keeps for each term:

- The mass from the term on is counted with each term's reference, which never rises. The search makes up for any
  excess of the true IDF, which it can do because only the terms of its own query matter.
- The mass before is counted with each term's floor, less a reserve. A floor is lowered whenever the true IDF would
  fall through it, and the documents in the term's list pay for that from their reserves. A document whose reserve runs
  out is indexed again.

Stale ranks and bounds make searches slower, never wrong. So the index counts the work done with it, and is rebuilt once
that would have paid for a few rebuilds.
"""

import math
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, grown, layout
from streamtfidf.compiled.jit import inlined, kernel
from streamtfidf.corpus.alerts.order import OCTAVES, Sorter, new_sorter, octave_of, put_term, rank_of, sort_terms
from streamtfidf.corpus.alerts.postings import (
    BLOCK,
    FRAGILE,
    POSTING_LIST,
    RATIO_STEPS,
    SKETCH_OCTAVES,
    exposure_in,
    posting_of,
    put_posting,
    sketch_bit,
    slot_in,
)
from streamtfidf.corpus.alerts.summaries import Summaries, fitted_summaries, new_summaries, summarise
from streamtfidf.corpus.arena import Arena, clear, new_arena, repacked
from streamtfidf.corpus.live.store import Store, count_of, entries_of, idf, log_documents, term_of, tf

FLOOR = 0.985  # as a share of the IDF when the floor is set
SHRINKAGE = 0.1  # floors hold until N has fallen by this share
RESERVE = 0.04  # as a share of the document's mass
SMALL_CORPUS = 50_000  # beyond it, a document's first reserve is smaller
RISE = 1.33  # prefixes are long enough for a query whose masses are this many times those of its references
FIELDS, FIELD_DF, FORM_SHARE = 8, 8, 1 / 32  # see `_count_fields`
WORK_PER_TERM, WORK_PER_DOCUMENT = 20, 200  # to index a document, where walking one posting is 1
REBUILDS = 4
SMALL_ARENA = 1 << 22  # words

STATE = layout(
    slots="i8",  # how many of the store's it has
    most_ratio="f8",  # where prefixes end
    least_documents="i8",  # the N down to which floors hold
    queued="i8",  # the length of the queue
    work="i8",  # since the last rebuild
    in_hand="i8",  # the slot of the document whose terms are in the sorter
    mass="f8",  # and its mass, by the references
)


class Index(NamedTuple):
    state: Fields
    lists: Array  # by term
    arena: Arena
    block_ratios: Array  # one more than the least ratio in each block of the arena, or 0 if it is not known
    summaries: Summaries
    queue: Array  # the slots to index again
    sorter: Sorter
    sketches: Array  # by octave, for the document in hand


def new_index(threshold: float) -> Index:
    """Returns an empty index, whose prefixes suit searches at this threshold."""
    state = fields(STATE, most_ratio=RISE * (1 / max(threshold, 1e-6) ** 2 - 1) + 0.02, in_hand=-1)
    lists, queue, sketches = np.zeros(0, POSTING_LIST), np.zeros(0, np.int32), np.zeros(OCTAVES + SKETCH_OCTAVES, int)
    arena = new_arena(np.int64)
    return Index(state, lists, arena, _block_ratios(arena), new_summaries(), queue, new_sorter(), sketches)


def fitted(index: Index, store: Store) -> Index:
    """Returns the index with room for all that the store has room for, except in the arena."""
    summaries = fitted_summaries(index.summaries, store)
    if summaries is index.summaries and len(index.lists) >= len(store.terms):
        return index
    return index._replace(
        lists=grown(index.lists, min(len(index.lists), store.vocabulary.state.size), len(store.terms)),
        summaries=summaries,
        queue=grown(index.queue, index.state.queued, len(summaries.documents)),
    )


def with_more_room(index: Index, store: Store) -> Index:
    """Returns the index with room in its arena, for when `catch_up` has found it full."""
    # A prefix is about a quarter of a document, so a rebuild rarely has to come here twice. A small arena grows in
    # long steps, as the space that it wastes matters less than the time to copy it.
    least_words = max(store.state.entries // 3, min(16 * len(index.arena.words), SMALL_ARENA))
    arena = repacked(index.arena, index.lists[: store.vocabulary.state.size], least_words)
    return index._replace(arena=arena, block_ratios=_block_ratios(arena))


def _block_ratios(arena: Arena) -> Array:
    return np.zeros(len(arena.items) // BLOCK + 1, np.uint8)


def caught_up(index: Index, store: Store) -> Index:
    """Returns the index, or a larger copy, with every document of the store in it."""
    index = fitted(index, store)
    while not _catch_up(index, store):
        index = with_more_room(index, store)
    return index


@kernel
def _catch_up(index: Index, store: Store) -> bool:
    return catch_up(index, store)


@inlined
def catch_up(index: Index, store: Store) -> bool:
    """Indexes the store's new documents, and then the queued ones. Returns False if the arena is full."""
    state, live = index.state, store.state.live
    summarise(index.summaries, store)
    rebuild_work = WORK_PER_TERM * (store.state.entries - store.state.dead_entries) + WORK_PER_DOCUMENT * live
    if live < state.least_documents or state.work > REBUILDS * rebuild_work + store.vocabulary.state.size:
        _forget_postings(index, store)
    state.least_documents = max(state.least_documents, live - int(SHRINKAGE * live))
    while state.slots < store.state.slots or state.queued:
        if state.slots < store.state.slots:
            slot, is_newest = state.slots, True
            state.slots += 1
        else:
            state.queued -= 1
            slot, is_newest = index.queue[state.queued], False
            index.summaries.documents[slot].queued = False
            state.work += WORK_PER_TERM * store.documents[slot].size + WORK_PER_DOCUMENT
        if store.documents[slot].live and not _index_document(index, store, slot, is_newest):
            _enqueue(index, slot)
            return False
    return True


@inlined
def _forget_postings(index: Index, store: Store) -> None:
    """Empties the lists and drops all ranks, so that catching up starts afresh from today's dfs."""
    for postings in index.lists[: store.vocabulary.state.size]:
        postings.start = postings.size = postings.room = postings.size_class = postings.rank = 0
    clear(index.arena)
    index.state.slots = index.state.least_documents = index.state.work = 0


@inlined
def take_in_hand(index: Index, store: Store, slot: int) -> None:
    """Sorts and sketches a live document's terms, and sees that each has a rank, a reference and a floor that holds."""
    (entries, spill), sketches, mass = entries_of(store, slot), index.sketches, 0.0
    least_log_n = store.logs[index.state.least_documents + store.state.a]
    for octave in range(len(sketches)):
        sketches[octave] = 0
    for i, entry in enumerate(entries):
        count, spill = count_of(store.entries, entry, spill)
        number, frequency = term_of(entry), tf(store, count)
        postings, known = index.lists[number], store.terms[number]
        least_idf = idf(store.state, least_log_n, known.log_df)
        if not postings.rank:
            postings.rank, postings.floor = rank_of(number, known.df / store.state.live), FLOOR * least_idf
            postings.reference = idf(store.state, log_documents(store), known.log_df)
        elif least_idf < postings.floor:
            _lower_floor(index, postings, FLOOR * least_idf)
            postings.reference = min(postings.reference, idf(store.state, log_documents(store), known.log_df))
        put_term(index.sorter, i, number, postings.rank, frequency)
        sketches[np.uint64(octave_of(postings.rank))] |= 1 << sketch_bit(number)
        mass += (frequency * postings.reference) ** 2
    sort_terms(index.sorter)
    index.state.in_hand, index.state.mass = slot, mass


@inlined
def _index_document(index: Index, store: Store, slot: int, is_newest: bool) -> bool:
    """Writes the postings of a document's prefix, over any that it has. Returns False if the arena is full."""
    take_in_hand(index, store, slot)
    state, summary = index.state, index.summaries.documents[slot]
    terms = index.sorter.terms[: store.documents[slot].size]
    # A reserve makes searches slower, and these cost more in a large corpus. Most documents never need much of one.
    share = RESERVE * math.sqrt(min(SMALL_CORPUS / store.state.live, 1.0)) if is_newest else RESERVE
    summary.reserve = share * state.mass
    field_count, reserve = _count_fields(store, terms), summary.reserve * 1.01  # a little more, for rounding
    before, spare, suffix, rank, steps = 0.0, 0.0, state.mass * (1 + 1e-9) + 1e-30, 0, 0
    for i, term in enumerate(terms):
        if term.rank != rank:  # terms of one rank have no order among themselves, so they share the first one's ratio
            if before - spare >= state.most_ratio * suffix:
                break
            rank, steps = term.rank, min(int(RATIO_STEPS * before / (state.most_ratio * suffix)), RATIO_STEPS - 1)
        postings, sketch = index.lists[term.number], 0
        for ahead in range(1, SKETCH_OCTAVES + 1):
            sketch |= index.sketches[np.uint64(octave_of(rank) + ahead)]
        squared_tf = min(term.tf**2, 2.0 ** (FRAGILE - 1))  # no more may be counted than an exposure can state
        exposure = FRAGILE if i < field_count else _log2_above(squared_tf)
        posting = posting_of(slot, steps, exposure, sketch)
        moved = put_posting(index.arena, index.block_ratios, postings, posting, is_newest)
        if moved < 0:
            return False
        state.work += moved
        mass = squared_tf * np.float64(postings.floor) ** 2
        held_back = 0.0 if i < field_count else min(mass, reserve)
        before, reserve = before + mass - held_back, reserve - held_back
        suffix -= (term.tf * postings.reference) ** 2
        if i < field_count and is_newest:  # a longer prefix now saves inserting into the form's long lists later
            spare = before / 3
    return True


@inlined
def _log2_above(value: float) -> int:
    """Returns the base 2 logarithm of a value, rounded up."""
    return (int(np.float64(value).view(np.int64)) - 1 >> 52) - 1022


@inlined
def _count_fields(store: Store, terms: Array) -> int:
    """Returns how many of a document's first terms are the fields of a form: a few rare terms before only common ones.

    All copies of a form can score just under the threshold, where only a tight bound tells them from matches. So no
    reserve is held back from fields, and any fall of their floors has the document indexed again.
    """
    most, count = min(FIELDS, len(terms) // 8), 0
    if most and store.terms[terms[most].number].df > FORM_SHARE * store.state.live:
        while count < most and store.terms[terms[count].number].df <= FIELD_DF:
            count += 1
    return count


@inlined
def _lower_floor(index: Index, postings: Fields, floor: float) -> None:
    """Lowers a term's floor, and takes the mass that this costs each document in its list from that one's reserve."""
    loss = np.float64(postings.floor) ** 2
    postings.floor = floor
    loss -= np.float64(postings.floor) ** 2
    for posting in index.arena.items[postings.start : postings.start + postings.size][::-1]:  # the queue is a stack
        summary, exposure = index.summaries.documents[np.uint64(slot_in(posting))], exposure_in(posting)
        summary.reserve -= math.inf if exposure == FRAGILE else loss * (1 << exposure)
        if summary.reserve < 0:
            _enqueue(index, slot_in(posting))
    index.state.work += 3 * postings.size


@inlined
def _enqueue(index: Index, slot: int) -> None:
    summary = index.summaries.documents[slot]
    if not summary.queued:
        summary.queued, index.queue[index.state.queued] = True, slot
        index.state.queued += 1

"""Decides what each record does to the corpus, without changing the corpus.

A plan states its effects outright, so applying it needs no settings and no clock. Any prefix of one is a plan too.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import inlined, kernel
from streamtfidf.compiled.strings import pack
from streamtfidf.corpus.live.store import NONE, Store, describe, entries_of, first_from, name_of, slot_of, term_of
from streamtfidf.records.document import DELETE, KEEP_TEXT
from streamtfidf.text.batch import ADDED, DELETED, EXPIRED, ID, NO_TIME, NOTHING, POSTING, ROW, TEXT_UNAVAILABLE, Batch

EXPIRY_ROWS = 5000


class Tally(NamedTuple):
    """How a plan would move df."""

    deltas: Array  # by term; 0 for one that is not in `touched`, and otherwise twice the change plus one
    touched: Array


def plan_expiry(store: Store, window: int, cutoff: int) -> Batch | None:
    """Removes the oldest documents, if they were ingested at or before `cutoff` or no longer fit the window."""
    seq, live, slots, oldest = store.state.seq, store.state.live, store.state.slots, store.state.oldest
    excess = max(live - window, 0) if window else 0
    if not excess and not (live and cutoff != NO_TIME and store.documents["ingested"][oldest] <= cutoff):
        return None
    documents = store.documents[oldest : min(oldest + EXPIRY_ROWS, slots)]
    documents = documents[documents["live"]]
    rows = np.zeros(min(max(excess, np.count_nonzero(documents["ingested"] <= cutoff)), len(documents)), ROW)
    rows["effect"], rows["removes"] = EXPIRED, documents["seq"][: len(rows)]
    rows["seq"] = np.arange(seq + 1, seq + 1 + len(rows))
    return Batch(rows, np.zeros(0, POSTING), pack([]), pack([]))


@kernel
def plan_rows(store: Store, batch: Batch, window: int, now: int) -> None:
    """Judges each row against the corpus as the earlier rows leave it.

    Planned documents are written past the last slot, and marks carry this plan's number, so nothing needs undoing.
    """
    state, documents = store.state, store.documents
    state.plans += 1
    seq, live, slots, oldest = state.seq, state.live, state.slots, state.oldest
    for row in batch.rows:
        row.effect, row.seq, row.removes = NOTHING, 0, 0
        if row.fault and row.fault != TEXT_UNAVAILABLE:
            continue
        number = name_of(store, batch, row.label + ID)
        name = store.by_name[number]
        slot = (name.planned if name.plan == state.plans else name.slot) - 1
        if slot != NONE and documents[slot].doomed == state.plans:
            slot = NONE
        same_heading = slot != NONE and documents[slot].heading == row.heading
        if row.action == KEEP_TEXT:
            row.fault = 0 if same_heading else TEXT_UNAVAILABLE
            continue
        if slot == NONE if row.action == DELETE else same_heading and documents[slot].body == row.body:
            continue

        seq += 1
        row.seq, row.born = seq, seq if slot == NONE else documents[slot].born
        if slot == NONE and live >= window > 0:
            while not documents[oldest].live or documents[oldest].doomed == state.plans:
                oldest += 1
            slot = oldest
        if slot != NONE:
            row.removes, documents[slot].doomed = documents[slot].seq, state.plans
            live -= 1
        if row.action == DELETE:
            row.effect = DELETED
            continue
        row.effect, row.ingested = ADDED, max(now, state.ingested)  # never backwards, so the oldest expire first
        describe(documents[slots], row, number)
        documents[slots].start, documents[slots].size = row.start, row.end - row.start
        slots, live = slots + 1, live + 1
        name.plan, name.planned = state.plans, slots


@kernel
def tally_rows(store: Store, batch: Batch, numbers: Array, budget: int, tally: Tally) -> tuple[int, int]:
    """Tallies the rows just planned until `budget` terms are touched. Returns how many rows, and how many terms."""
    touched, planned = 0, store.state.slots
    for i, row in enumerate(batch.rows):
        if touched >= budget:
            return i, touched
        if row.effect == NOTHING:
            continue
        if row.removes > store.state.seq:
            earlier = store.documents[first_from(store.documents, store.state.slots, planned, row.removes)]
            for posting in batch.postings[earlier.start : earlier.start + earlier.size]:
                touched = _move(tally, touched, numbers[posting.term], -1)
        elif row.removes:
            for entry in entries_of(store, slot_of(store, row.removes))[0]:
                touched = _move(tally, touched, term_of(entry), -1)
        if row.effect == ADDED:
            planned += 1
            for posting in batch.postings[row.start : row.end]:
                touched = _move(tally, touched, numbers[posting.term], 1)
    return len(batch.rows), touched


@inlined
def _move(tally: Tally, touched: int, term: int, change: int) -> int:
    delta = tally.deltas[term]
    tally.touched[touched] = term
    tally.deltas[term] = (delta | 1) + 2 * change
    return touched + int(delta == 0)

"""Decides what each record does to the corpus, and leaves the corpus as it was.

A plan states its effects outright, so applying it needs no settings and no clock. Any prefix of one is a plan too.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, layout
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.compiled.strings import AHEAD, Strings, fetch_slot, number_each, take
from streamtfidf.corpus.live.names import NONE, SEVERAL, enter, leave, name_document, only_slot
from streamtfidf.corpus.live.reclaim import is_wasteful
from streamtfidf.corpus.live.store import Store, copy_row, entries_of, first_from, has_room, term_of
from streamtfidf.records.document import BACKFILL, DELETE, KEEP_TEXT, MAX_DISTINCT_TERMS, MOVE, TOMBSTONE
from streamtfidf.text.batch import (
    ADDED,
    AMBIGUOUS_DELETE,
    DELETED,
    EXPIRED,
    ID,
    NO_STRINGS,
    NO_TIME,
    NOTHING,
    OTHER_KEY,
    POSTING,
    ROW,
    TEXT_UNAVAILABLE,
    Batch,
)

EXPIRY_ROWS = 5000
NUMBERED, WASTEFUL, FULL = range(3)  # what `number_terms` returns
POLICY = layout(window="i8", global_ids="?")
_only_slot = inlined(only_slot)


class Counts(NamedTuple):
    """The counts that a plan leads to."""

    changed: Strings  # the terms whose df it changes
    dfs: Array
    documents: int
    terms_before: int
    terms: int
    seq: int


def plan_expiry(store: Store, window: int, cutoff: int) -> Batch | None:
    """Removes the oldest documents, if they were ingested at or before `cutoff` or no longer fit the window."""
    state = store.state
    excess = state.live - window if 0 < window < state.live else 0
    if not excess and not (cutoff != NO_TIME and state.live and store.documents["ingested"][state.oldest] <= cutoff):
        return None
    seq, slots, oldest = state.seq, state.slots, state.oldest
    documents = store.documents[oldest : min(oldest + EXPIRY_ROWS, slots)]
    documents = documents[documents["live"]]
    rows = np.zeros(min(max(excess, np.count_nonzero(documents["ingested"] <= cutoff)), len(documents)), ROW)
    rows["effect"], rows["removes"] = EXPIRED, documents["seq"][: len(rows)]
    rows["seq"] = np.arange(seq + 1, seq + 1 + len(rows))
    return Batch(rows, np.zeros(0, POSTING), NO_STRINGS, NO_STRINGS)


@kernel
def number_terms(store: Store, batch: Batch, numbers: Array) -> int:
    """Gives each of a batch's terms its number in the vocabulary, unless the store must first be packed or grown."""
    if is_wasteful(store):
        return WASTEFUL
    if not has_room(store, batch):
        return FULL
    number_each(store.vocabulary, batch.terms, numbers)
    return NUMBERED


@kernel
def plan_rows(store: Store, batch: Batch, policy: Fields, now: int) -> None:
    """Judges each row against the corpus as the earlier rows leave it.

    To do so it enters planned documents past the last slot and lets removed ones leave, and undoes both at the end.
    Until the corpus next changes, a planned document stays described there, with `start` in the batch's postings.
    """
    state, documents, names = store.state, store.documents, store.names
    seq, live, slots, oldest = state.seq, state.live, state.slots, state.oldest
    for i, row in enumerate(batch.rows):
        fetch_slot(names.table, batch.labels, batch.rows[min(i + AHEAD, len(batch.rows) - 1)].label + ID)
        row.effect, row.seq, row.removes, row.removed_slot = NOTHING, 0, 0, NONE
        if 0 < row.fault < TEXT_UNAVAILABLE:
            continue
        new, deletes = documents[slots], row.action == DELETE or row.action == TOMBSTONE
        name_document(names, batch.labels, row.label, new)
        row.fault = 0
        slot = _deleted_slot(store, policy, row, new) if deletes else _named_slot(store, policy, new)
        if row.fault or not (deletes or _is_change(store, row, slot)):
            continue
        if row.action == MOVE and slot == NONE:
            slot = _former_slot(store, policy, new)

        seq += 1
        row.seq, row.born = seq, seq if slot == NONE else documents[slot].born
        if slot == NONE and not deletes and live >= policy.window > 0:
            while not documents[oldest].live:
                oldest += 1
            slot = oldest
        if slot != NONE:
            row.removes, row.removed_slot = documents[slot].seq, slot
            leave(names, documents[slot], slot)
            live -= 1
        if deletes:
            row.effect = DELETED
            continue
        row.effect, row.ingested = ADDED, max(now, state.ingested)  # never backwards, so the oldest expire first
        copy_row(new, row)
        new.start, new.size = row.start, row.end - row.start
        enter(names, new, slots)
        slots, live = slots + 1, live + 1

    for i in range(len(batch.rows) - 1, -1, -1):
        row = batch.rows[i]
        if row.effect == ADDED:
            slots -= 1
            leave(names, documents[slots], slots)
        if row.removes:
            enter(names, documents[row.removed_slot], row.removed_slot)


@step
def _named_slot(store: Store, policy: Fields, new: Fields) -> int:
    """The live document of which this is a version, or `NONE`."""
    by_id = store.names.holders[new.id]
    if policy.global_ids and by_id.id_count == 1:
        return int(by_id.id_slots)
    return int(store.names.holders[new.identity].identified - 1)


@step
def _former_slot(store: Store, policy: Fields, new: Fields) -> int:
    """The live document that a moved one was before its id changed, or `NONE`."""
    holders = store.names.holders[new.key]
    if holders.id_count == 1 and (policy.global_ids or store.documents[holders.id_slots].scope == new.scope):
        return int(holders.id_slots)
    return NONE


@step
def _deleted_slot(store: Store, policy: Fields, row: Fields, named: Fields) -> int:
    """The live document that a delete means, or `NONE`. Sets the row's fault if that is in doubt."""
    holders = store.names.holders[named.id]
    if named.identity != named.id:  # it has a scope
        slot = _named_slot(store, policy, named)
    elif row.action == TOMBSTONE and holders.key_count:
        slot = _only_slot(holders.key_count, holders.key_slots)
    else:
        slot = _only_slot(holders.id_count, holders.id_slots)
    if slot == SEVERAL:
        row.fault = AMBIGUOUS_DELETE
    elif slot != NONE and row.action == TOMBSTONE and store.documents[slot].key != named.id:
        row.fault = OTHER_KEY
    return slot


@inlined
def _is_change(store: Store, row: Fields, slot: int) -> bool:
    """Whether a put changes the document in this slot. Sets the row's fault if it needs a text that it lacks."""
    same_heading = slot != NONE and store.documents[slot].heading == row.heading
    same_body = slot != NONE and store.documents[slot].body == row.body
    if row.action == KEEP_TEXT and not same_body:  # so the stored text could not be filled in
        row.fault = 0 if same_heading else TEXT_UNAVAILABLE
        return False
    if row.action == BACKFILL and slot != NONE:  # it may only supply the text of the very same document
        return bool(same_heading and same_body and row.has_text and not store.documents[slot].has_text)
    return not (same_heading and same_body)


def tally(store: Store, batch: Batch, numbers: Array, budget: int, deltas: Array) -> tuple[Batch, Counts]:
    """The first rows of a plan, at least one, up to where they have changed the df of `budget` terms, and the result.

    `deltas` is work space: a zero for each term.
    """
    state, touched = store.state, np.empty(budget + 2 * MAX_DISTINCT_TERMS + 1, np.int64)
    taken, count = _tally_rows(store, batch, numbers, budget, deltas, touched)
    touched, rows = touched[:count], batch.rows[:taken]
    changes = deltas[touched] >> 1
    deltas[touched] = 0
    touched, changes = touched[changes != 0], changes[changes != 0]
    before = store.terms["df"][touched]
    after = before + changes
    return batch.with_rows(rows), Counts(
        take(store.vocabulary, touched),
        after,
        state.live + int(np.count_nonzero(rows["effect"] == ADDED) - np.count_nonzero(rows["removes"])),
        state.terms,
        state.terms + int(np.count_nonzero(after) - np.count_nonzero(before)),
        int(rows["seq"].max(initial=state.seq + 1)),
    )


@kernel
def _tally_rows(
    store: Store, batch: Batch, numbers: Array, budget: int, deltas: Array, touched: Array
) -> tuple[int, int]:
    """Returns how many rows it took, and how many terms it has listed in `touched`."""
    count, planned = 0, store.state.slots
    for i, row in enumerate(batch.rows):
        if count >= budget:
            return i, count
        if row.removes:
            slot = first_from(store.documents, store.state.oldest, planned, row.removes)
            if slot < store.state.slots:
                for entry in entries_of(store, slot)[0]:
                    count = _move(deltas, touched, count, term_of(entry), -1)
            else:
                earlier = store.documents[slot]
                for posting in batch.postings[earlier.start : earlier.start + earlier.size]:
                    count = _move(deltas, touched, count, numbers[posting.term], -1)
        if row.effect == ADDED:
            planned += 1
            for posting in batch.postings[row.start : row.end]:
                count = _move(deltas, touched, count, numbers[posting.term], 1)
    return len(batch.rows), count


@inlined
def _move(deltas: Array, touched: Array, count: int, term: int, change: int) -> int:
    """A touched term's delta is twice its change plus one, so that only an untouched term's is 0."""
    delta = deltas[term]
    touched[count] = term
    deltas[term] = (delta | 1) + 2 * change
    return count + int(delta == 0)

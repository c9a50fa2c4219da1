"""The live documents, as term counts and never weights, and each term's document frequency.

A document has a slot, and slots are in order of `seq`. A removed document keeps its slot until space is reclaimed.
"""

import math
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import PADDING, Array, Fields, copy_bytes, fields, grown, layout
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.compiled.strings import Strings, Table, intern, new_table, with_room
from streamtfidf.text.batch import ADDED, ID, NOTHING, SCOPE, TITLE, Batch
from streamtfidf.text.weighting import Weighting

NONE = -1
COUNT_BITS, LARGE = 4, 15
STATE = layout(
    seq="i8",
    live="i8",  # N
    slots="i8",
    oldest="i8",  # the first live slot
    entries="i8",
    dead_entries="i8",
    terms="i8",  # those with df above 0
    ingested="i8",  # the latest time of ingest
    plans="i8",
    **dict(zip(Weighting._fields, ("f8", "i8", "i8", "f8", "?", "?", "?"), strict=True)),
)
DOCUMENT = layout(
    seq="i8",
    born="i8",
    ingested="i8",
    time="i8",
    heading="u8",
    body="u8",
    start="i8",  # its entries
    size="i4",
    id="i4",  # numbers in `names`
    scope="i4",
    live="?",
    doomed="i8",  # the plan that would remove it
)
TERM = layout(
    log_df="f8",  # ln(df + b)
    query="f8",  # its weight in the query of the moment, and otherwise 0
    df="i4",
    query_count="u4",
)
NAME = layout(slot="i4", planned="i4", plan="i8")  # slots are stored plus one, so that zeros mean none


class Store(NamedTuple):
    state: Fields
    documents: Array
    # A document's terms, as term << 4 | count. A count from LARGE up is stored as LARGE, and in full after the terms.
    entries: Array
    terms: Array
    logs: Array  # ln(i). Every logarithm comes from here, or an IDF of zero would come out as 1e-16.
    vocabulary: Table
    names: Table  # ids and scopes
    by_name: Array
    titles: Strings


def new_store(weighting: Weighting) -> Store:
    titles = Strings(np.zeros(PADDING, np.uint8), np.zeros(1, np.int64))
    return Store(
        fields(STATE, **weighting._asdict()),
        np.zeros(0, DOCUMENT),
        np.zeros(0, np.uint32),
        np.zeros(0, TERM),
        _logs(1024),
        new_table(),
        new_table(),
        np.zeros(0, NAME),
        titles,
    )


def _logs(count: int) -> Array:
    return np.asarray(np.log(np.arange(count, dtype=np.float64).clip(min=1)))


@kernel
def has_room(store: Store, batch: Batch) -> bool:
    slots, label_bytes = store.state.slots + len(batch.rows), len(batch.labels.data)
    return bool(
        slots <= len(store.documents)
        and slots + 2 < len(store.logs)
        and store.state.entries + 2 * len(batch.postings) <= len(store.entries)
        and store.titles.offsets[store.state.slots] + label_bytes <= len(store.titles.data)
        and _fits(store.vocabulary, len(batch.terms.offsets), len(batch.terms.data))
        and _fits(store.names, 2 * len(batch.rows), label_bytes)
        and len(store.terms) >= len(store.vocabulary.offsets)
        and len(store.by_name) >= len(store.names.offsets)
    )


@inlined
def _fits(table: Table, count: int, size: int) -> bool:
    held = table.state.size
    return bool(held + count < len(table.offsets) and table.offsets[held] + size + PADDING <= len(table.data))


def with_room_for(store: Store, batch: Batch) -> Store:
    """The store, or a copy in larger arrays, with room for the whole batch."""
    if has_room(store, batch):
        return store
    slots, entries, rows = store.state.slots, store.state.entries, len(batch.rows)
    documents = grown(store.documents, slots, slots + rows)
    vocabulary = with_room(store.vocabulary, len(batch.terms.offsets), len(batch.terms.data))
    names = with_room(store.names, 2 * rows, len(batch.labels.data))
    title_bytes = int(store.titles.offsets[slots])
    return Store(
        store.state,
        documents,
        grown(store.entries, entries, entries + 2 * len(batch.postings)),
        grown(store.terms, vocabulary.state.size, len(vocabulary.offsets)),
        store.logs if len(store.logs) > slots + rows + 2 else _logs((slots + rows) * 5 // 4 + 3),
        vocabulary,
        names,
        grown(store.by_name, names.state.size, len(names.offsets)),
        Strings(
            grown(store.titles.data, title_bytes, title_bytes + len(batch.labels.data)),
            grown(store.titles.offsets, slots + 1, len(documents) + 1),
        ),
    )


@inlined
def entry_of(term: int, count: int) -> int:
    return term << COUNT_BITS | min(count, LARGE)


@inlined
def term_of(entry: int) -> int:
    return int(np.int64(entry) >> COUNT_BITS)


@inlined
def count_of(entries: Array, entry: int, spill: int) -> tuple[int, int]:
    """An entry's count. `spill` starts at the end of the document's terms; returns it for the next entry."""
    count = np.int64(entry) & LARGE
    return (int(count), spill) if count < LARGE else (int(np.int64(entries[spill])), spill + 1)


@inlined
def entries_of(store: Store, slot: int) -> tuple[Array, int]:
    """A document's entries, and the first `spill` for `count_of`."""
    document = store.documents[slot]
    return store.entries[document.start : document.start + document.size], document.start + document.size


@inlined
def tf(store: Store, count: int) -> float:
    if not store.state.sublinear:
        return float(count)
    return 1.0 + (store.logs[np.uint64(count)] if count < 1024 else math.log(count))


@inlined
def log_documents(store: Store) -> float:
    return float(store.logs[store.state.live + store.state.a])


@inlined
def idf(state: Fields, log_n: float, log_df: float) -> float:
    return float(max(0.0, state.scale * (log_n - log_df) + state.c))


@inlined
def name_of(store: Store, batch: Batch, label: int) -> int:
    return intern(store.names, batch.labels.data, batch.labels.offsets[label], batch.labels.offsets[label + 1])


@step
def first_from(documents: Array, low: int, high: int, seq: int) -> int:
    """The first slot in a range whose `seq` is at least this one."""
    if low < high and documents[low].seq >= seq:  # a window removes the oldest, which needs no search
        return low
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if documents[middle].seq < seq else (low, middle)
    return low


@inlined
def slot_of(store: Store, seq: int) -> int:
    """The slot of the live document with this `seq`, or `NONE`."""
    slot = first_from(store.documents, store.state.oldest, store.state.slots, seq)
    return (
        slot if slot < store.state.slots and store.documents[slot].seq == seq and store.documents[slot].live else NONE
    )


@kernel
def apply_rows(store: Store, batch: Batch, numbers: Array) -> None:
    """`numbers` gives each of the batch's terms its number in the vocabulary."""
    for row in batch.rows:
        apply_row(store, batch, numbers, row)


@inlined
def apply_row(store: Store, batch: Batch, numbers: Array, row: Fields) -> None:
    """Makes a planned change, unless it is made already. Removing a document that compaction dropped does nothing."""
    if row.effect == NOTHING or row.seq <= store.state.seq:
        return
    store.state.seq = row.seq
    slot = slot_of(store, row.removes) if row.removes else NONE
    if slot != NONE:
        _remove(store, slot)
    if row.effect == ADDED:
        _add(store, batch, numbers, row)


@inlined
def _remove(store: Store, slot: int) -> None:
    state, document, logs = store.state, store.documents[slot], store.logs[store.state.b :]
    document.live = False
    store.by_name[document.id].slot = 0
    gone = 0
    for entry in entries_of(store, slot)[0]:
        term = store.terms[term_of(entry)]
        term.df -= 1
        term.log_df = logs[np.uint32(term.df)]
        gone += term.df == 0
    state.terms -= gone
    state.live -= 1
    state.dead_entries += document.size
    while state.oldest < state.slots and not store.documents[state.oldest].live:
        state.oldest += 1


@inlined
def _add(store: Store, batch: Batch, numbers: Array, row: Fields) -> None:
    state, slot, logs = store.state, store.state.slots, store.logs[store.state.b :]
    document = store.documents[slot]
    describe(document, row, name_of(store, batch, row.label + ID))
    document.scope = name_of(store, batch, row.label + SCOPE)
    document.start, document.size = state.entries, row.end - row.start
    store.by_name[document.id].slot = slot + 1
    titles, offsets = store.titles, batch.labels.offsets[row.label + TITLE :]
    titles.offsets[slot + 1] = copy_bytes(titles.data, titles.offsets[slot], batch.labels.data, offsets[0], offsets[1])

    entries, spill, new = store.entries[document.start :], np.int64(document.size), 0
    for i, posting in enumerate(batch.postings[row.start : row.end]):
        number = np.uint32(numbers[posting.term])
        entries[np.uint64(i)] = entry_of(numbers[posting.term], posting.count)
        if posting.count >= LARGE:
            entries[spill] = posting.count
            spill += 1
        term = store.terms[number]
        new += term.df == 0
        term.df += 1
        term.log_df = logs[np.uint32(term.df)]
    state.entries += spill
    state.terms += new
    state.slots += 1
    state.live += 1
    state.ingested = max(state.ingested, row.ingested)


@inlined
def describe(document: Fields, row: Fields, name: int) -> None:
    document.seq, document.born, document.ingested, document.time = row.seq, row.born, row.ingested, row.time
    document.heading, document.body, document.id = row.heading, row.body, name
    document.live, document.doomed = True, 0

"""The live documents, as term counts and never weights, and each term's document frequency.

A document has a slot, and slots are in order of `seq`. A removed document keeps its slot until space is reclaimed.
The store is the whole state of a corpus: every index can be built again from it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import PADDING, Array, Fields, fields, grown, layout
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.compiled.strings import Strings, Table, append, new_table, with_more_strings, with_room
from streamtfidf.corpus.live.names import NAME, NAMES_PER_ROW, NONE, SCRATCH_BYTES, Names, enter, leave, name_document
from streamtfidf.errors import SettingError
from streamtfidf.text.batch import ADDED, KEPT, LABELS, NOTHING, TITLE, Batch
from streamtfidf.text.weighting import Weighting, idf_of_logs

COUNT_BITS, LARGE = 4, 15
MAX_SLOTS = 1 << 26  # as many as a posting of the alert index has bits for
STATE = layout(
    seq="i8",
    live="i8",  # N
    slots="i8",
    oldest="i8",  # the first live slot
    entries="i8",
    dead_entries="i8",
    dead_bytes="i8",  # of labels and texts
    terms="i8",  # those with df above 0
    ingested="i8",  # the latest time of ingest
    holds_texts="?",
    sketched="?",  # whether any document has had a sketch
    packing="?",  # see `reclaim.py`
    **dict(zip(Weighting._fields, ("f8", "i8", "i8", "f8", "?", "?", "?"), strict=True)),
)
# A document has these fields of the row that added it. Entries of the journal store the same ones.
STORY_FIELDS = ("story", "joined", "surge_role")
COPIED = ("seq", "born", "ingested", "time", "heading", "body", "opening", "title_terms", "has_text", *STORY_FIELDS)
DOCUMENT = layout(
    seq="i8",
    born="i8",
    ingested="i8",
    time="i8",
    heading="u8",
    body="u8",
    opening="u8",
    story="i8",
    joined="i8",
    start="i8",  # its entries
    size="i4",
    title_terms="i4",  # how many of its first entries are terms of the title
    id="i4",  # these four are numbers in `names`; see `names.py`
    scope="i4",
    identity="i4",
    key="i4",
    live="?",
    has_text="?",
    surge_role="u1",
)
TERM = layout(
    log_df="f8",  # ln(df + b)
    query="f8",  # its weight in the query of the moment, and otherwise 0
    df="i4",
    query_count="u4",
)


class Store(NamedTuple):
    state: Fields
    documents: Array
    removed: Array  # slots in order of removal, from which an index can catch up; `slots - live` are in use
    # A document's terms, as term << 4 | count. A count from LARGE up is stored as LARGE, and in full after the terms.
    entries: Array
    sketch: Array  # a byte for each entry, as in a batch
    terms: Array
    logs: Array  # ln(i). Every logarithm comes from here, or an IDF of zero would come out as 1e-16.
    vocabulary: Table
    names: Names
    labels: Strings  # two for each slot: the start of the title, and the kept fields
    texts: Strings  # two for each slot if the store holds texts: the whole title, and the text


def new_store(weighting: Weighting, holds_texts: bool = False) -> Store:
    return Store(
        fields(STATE, holds_texts=holds_texts, **weighting._asdict()),
        np.zeros(0, DOCUMENT),
        np.zeros(0, np.int32),
        np.zeros(0, np.uint32),
        np.zeros(0, np.uint8),
        np.zeros(0, TERM),
        _logs(1024),
        new_table(),
        Names(new_table(), np.zeros(0, NAME), np.zeros(SCRATCH_BYTES, np.uint8)),
        *(Strings(np.zeros(PADDING, np.uint8), np.zeros(1, np.int64)) for _ in range(2)),
    )


def _logs(count: int) -> Array:
    return np.asarray(np.log(np.arange(count, dtype=np.float64).clip(min=1)))


@step
def has_room(store: Store, batch: Batch) -> bool:
    held, label_bytes = store.state.slots, len(batch.labels.data)
    slots, text_bytes = held + len(batch.rows), len(batch.texts.data)
    return bool(
        slots <= min(len(store.documents), MAX_SLOTS)
        and slots + 2 < len(store.logs)
        and store.state.entries + 2 * len(batch.postings) <= len(store.entries)
        and store.labels.offsets[2 * held] + label_bytes <= len(store.labels.data)
        and (not store.state.holds_texts or store.texts.offsets[2 * held] + text_bytes <= len(store.texts.data))
        and _fits(store.vocabulary, len(batch.terms.offsets), len(batch.terms.data))
        and _fits(store.names.table, NAMES_PER_ROW * len(batch.rows), 2 * label_bytes + len(batch.rows))
        and len(store.terms) >= len(store.vocabulary.offsets)
        and len(store.names.holders) >= len(store.names.table.offsets)
    )


@inlined
def _fits(table: Table, count: int, size: int) -> bool:
    held = table.state.size
    return bool(held + count < len(table.offsets) and table.offsets[held] + size + PADDING <= len(table.data))


def with_room_for(store: Store, batches: Sequence[Batch]) -> Store:
    """A copy in larger arrays, with room for all these batches apart from the terms of any but the first.

    The store itself stays usable.
    """
    state, slots, terms = store.state, store.state.slots, batches[0].terms
    sizes = ((len(b.rows), len(b.postings), len(b.labels.data), len(b.texts.data)) for b in batches)
    rows, postings, label_bytes, text_bytes = map(sum, zip(*sizes, strict=True))
    if slots + len(batches[0].rows) > MAX_SLOTS:
        raise SettingError(f"a corpus cannot grow beyond {slots:,} documents, so set a window")
    documents = grown(store.documents, slots, slots + rows)
    entries = grown(store.entries, state.entries, state.entries + 2 * postings)
    vocabulary = with_room(store.vocabulary, len(terms.offsets), len(terms.data))
    table = with_room(store.names.table, NAMES_PER_ROW * len(batches[0].rows) + rows, 2 * label_bytes + rows)
    more = 2 * (len(documents) - slots)
    return Store(
        state,
        documents,
        grown(store.removed, slots - state.live, len(documents)),
        entries,
        grown(store.sketch, state.entries * state.sketched, len(entries)),
        grown(store.terms, vocabulary.state.size, len(vocabulary.offsets)),
        store.logs if len(store.logs) > slots + rows + 2 else _logs((slots + rows) * 5 // 4 + 3),
        vocabulary,
        Names(table, grown(store.names.holders, table.state.size, len(table.offsets)), store.names.scratch),
        with_more_strings(store.labels, 2 * slots, more, label_bytes),
        with_more_strings(store.texts, 2 * slots, more, text_bytes) if state.holds_texts else store.texts,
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


idf = inlined(idf_of_logs)  # takes the store's state as the weighting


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
    row.removed_slot = slot_of(store, row.removes) if row.removes else NONE
    if row.removed_slot != NONE:
        _remove(store, row.removed_slot)
    if row.effect == ADDED:
        _add(store, batch, numbers, row)


@inlined
def _remove(store: Store, slot: int) -> None:
    state, document, logs = store.state, store.documents[slot], store.logs[store.state.b :]
    leave(store.names, document, slot)
    gone = 0
    for entry in entries_of(store, slot)[0]:
        term = store.terms[term_of(entry)]
        term.df -= 1
        term.log_df = logs[np.uint32(term.df)]
        gone += term.df == 0
    store.removed[state.slots - state.live] = slot
    state.terms -= gone
    state.live -= 1
    state.dead_entries += document.size
    state.dead_bytes += store.labels.offsets[2 * slot + 2] - store.labels.offsets[2 * slot]
    if state.holds_texts:
        state.dead_bytes += store.texts.offsets[2 * slot + 2] - store.texts.offsets[2 * slot]
    while state.oldest < state.slots and not store.documents[state.oldest].live:
        state.oldest += 1


@inlined
def _add(store: Store, batch: Batch, numbers: Array, row: Fields) -> None:
    state, slot, logs = store.state, store.state.slots, store.logs[store.state.b :]
    document = store.documents[slot]
    name_document(store.names, batch.labels, row.label, document)
    copy_row(document, row)
    enter(store.names, document, slot)
    document.start, document.size = state.entries, row.end - row.start
    _keep_strings(store, batch, row, slot)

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
    state.sketched |= len(batch.sketch) > 0
    for i in range(document.size if state.sketched else 0):
        store.sketch[document.start + i] = batch.sketch[row.start + i] if len(batch.sketch) else 0
    state.entries += spill
    state.terms += new
    state.slots += 1
    state.live += 1
    state.ingested = max(state.ingested, row.ingested)


@step
def _keep_strings(store: Store, batch: Batch, row: Fields, slot: int) -> None:
    append(store.labels, 2 * slot, batch.labels, row.label + TITLE)
    append(store.labels, 2 * slot + 1, batch.labels, row.label + KEPT)
    for part in range(2 if store.state.holds_texts else 0):
        has_text = row.has_text and len(batch.texts.offsets) > 1
        append(store.texts, 2 * slot + part, batch.texts, row.label // LABELS * 2 + part if has_text else NONE)


@inlined
def copy_row(document: Fields, row: Fields) -> None:
    """Copies the fields that `COPIED` lists."""
    document.seq, document.born, document.ingested, document.time = row.seq, row.born, row.ingested, row.time
    document.heading, document.body, document.opening = row.heading, row.body, row.opening
    document.title_terms, document.has_text = row.title_terms, row.has_text
    document.story, document.joined, document.surge_role = row.story, row.joined, row.surge_role

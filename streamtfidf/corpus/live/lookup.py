"""Reads live documents out of the store: by name, by scope and kept fields, and as whole batches."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel, step
from streamtfidf.compiled.strings import ABSENT, Strings, Table, find_all, joined, pack, take, unpack
from streamtfidf.corpus.live.names import NONE, SEPARATOR, only_slot
from streamtfidf.corpus.live.store import COPIED, Store, count_of, entries_of, first_from, slot_of, term_of
from streamtfidf.records.kept import kept_fields
from streamtfidf.records.match import StoredDocument
from streamtfidf.records.story import story_id
from streamtfidf.text.batch import ADDED, LABELS, NO_STRINGS, NO_TIME, POSTING, ROW, Batch

ANY_SCOPE = -2  # in place of a scope's number; `ABSENT` is a scope that no document has
BATCH_BYTES = 8 << 20
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
Text = tuple[str, str]  # a whole title and text


def numbers_of(table: Table, strings: Sequence[str]) -> Array:
    """Each string's number, or `ABSENT`."""
    return find_all(table, pack([string.encode("utf-8", "surrogatepass") for string in strings]))


def scope_number(store: Store, scope: str | None) -> int:
    return ANY_SCOPE if scope is None else int(numbers_of(store.names.table, [scope])[0])


def find_slot(store: Store, id: str, scope: str | None) -> int:
    """The slot of a live document, or `NONE`. Without a scope, it is `SEVERAL` if more than one has the id."""
    parts = [part.encode("utf-8", "surrogatepass") for part in ((scope, id) if scope else (id,))]
    [name] = find_all(store.names.table, pack([bytes([SEPARATOR]).join(parts)]))
    if name == ABSENT:
        return NONE
    holders = store.names.holders[name]
    return int(only_slot(holders["id_count"], holders["id_slots"]) if scope is None else holders["identified"] - 1)


def scope_sizes(store: Store) -> dict[str, int]:
    documents = store.documents[: store.state.slots]
    sizes = np.bincount(documents["scope"][documents["live"]])
    scopes = np.flatnonzero(sizes)
    return dict(zip(map(bytes.decode, unpack(take(store.names.table, scopes))), sizes[scopes].tolist(), strict=True))


def slots_after(store: Store, seq: int, limit: int, scope: int = ANY_SCOPE, where: Strings = NO_STRINGS) -> Array:
    """The first live slots after a seq that are in the scope and meet the conditions."""
    slots = np.empty(limit, np.int64)
    return slots[: _slots_after(store, seq, scope, where, slots)]


@kernel
def _slots_after(store: Store, seq: int, scope: int, where: Strings, slots: Array) -> int:
    count = 0
    for slot in range(first_from(store.documents, store.state.oldest, store.state.slots, seq + 1), store.state.slots):
        document = store.documents[slot]
        if document.live and (scope == ANY_SCOPE or document.scope == scope) and meets(store, slot, where):
            slots[count] = slot
            count += 1
            if count == len(slots):
                break
    return count


@step
def meets(store: Store, slot: int, where: Strings) -> bool:
    """Whether a document's kept fields meet conditions that `records.kept.conditions` wrote."""
    kept = store.labels.data[store.labels.offsets[2 * slot + 1] : store.labels.offsets[2 * slot + 2]]
    found = False
    for number in range(len(where.offsets) - 1):
        field = where.data[where.offsets[number] : where.offsets[number + 1]]
        found = (found and number % 2 == 1) or _has_field(kept, field)
        if number % 2 and not found:
            return False
    return True


@step
def _has_field(kept: Array, field: Array) -> bool:
    for start in range(len(kept) - len(field) + 1):
        same, end = 0, start + len(field)
        while same < len(field) and kept[start + same] == field[same]:
            same += 1
        if same == len(field) and (end == len(kept) or kept[end] == field[0]):  # or 1 would equal 12
            return True
    return False


def datetime_of(time: int) -> datetime | None:
    return None if time == NO_TIME else EPOCH + timedelta(milliseconds=time)


def _pairs(strings: Strings, slots: Array) -> Strings:
    return take(strings, (2 * slots[:, None] + (0, 1)).ravel())


def described(store: Store, slots: Array) -> list[StoredDocument]:
    """Documents without their texts."""
    documents, labels = store.documents[slots], unpack(_pairs(store.labels, slots))
    ids, scopes = (map(bytes.decode, unpack(take(store.names.table, documents[name]))) for name in ("id", "scope"))
    stories = map(story_id, documents["story"].tolist())
    columns = ids, labels[::2], documents["time"].tolist(), scopes, labels[1::2], documents["seq"].tolist()
    return [
        StoredDocument(id, title.decode(), None, datetime_of(time), scope or None, kept_fields(kept), seq, story)
        for id, title, time, scope, kept, seq, story in zip(*columns, stories, strict=True)
    ]


def slots_with_texts(store: Store, seqs: Array) -> Array:
    """For each seq, the slot of the live document that has it and a stored text, or `NONE`."""
    slots = np.empty(len(seqs), np.int64)
    _slots_with_texts(store, seqs, slots)
    return slots


@kernel
def _slots_with_texts(store: Store, seqs: Array, slots: Array) -> None:
    for i, seq in enumerate(seqs):
        slot = slot_of(store, seq)
        slots[i] = slot if slot != NONE and store.documents[slot].has_text else NONE


def held_texts(store: Store, slots: Array) -> list[Text]:
    """For a store that holds texts."""
    parts = list(map(bytes.decode, unpack(_pairs(store.texts, slots))))
    return list(zip(parts[::2], parts[1::2], strict=True))


def fitting(store: Store, slots: Array) -> Array:
    """The first slots, at least one, whose terms, labels and texts make a batch of a few megabytes."""
    sizes = 8 * store.documents["size"][slots].astype(np.int64)
    for strings in (store.labels, store.texts) if store.state.holds_texts else (store.labels,):
        sizes += strings.offsets[2 * slots + 2] - strings.offsets[2 * slots]
    return slots[: np.searchsorted(np.cumsum(sizes), BATCH_BYTES) + 1]


def as_batch(store: Store, slots: Array) -> tuple[Batch, Array]:
    """The planned rows that would add these documents again, and their terms' numbers in the vocabulary."""
    documents, rows = store.documents[slots], np.zeros(len(slots), ROW)
    rows[list(COPIED)] = documents[list(COPIED)]
    rows["effect"], rows["label"] = ADDED, LABELS * np.arange(len(rows))
    size = int(documents["size"].sum())
    postings, sketch = np.empty(size, POSTING), np.empty(size * store.state.sketched, np.uint8)
    _read_postings(store, slots, rows, postings, sketch)
    numbers, postings["term"] = np.unique(postings["term"].astype(np.int32), return_inverse=True)
    keys = np.where(documents["key"] == documents["id"], ABSENT, documents["key"])
    names, pairs = store.names.table, store.labels
    columns = (names, documents["id"]), (names, documents["scope"]), (pairs, 2 * slots), (names, keys)
    by_label = joined([take(*column) for column in (*columns, (pairs, 2 * slots + 1))])
    labels = take(by_label, np.arange(LABELS * len(rows)).reshape(LABELS, len(rows)).T.ravel())
    texts = _pairs(store.texts, slots) if store.state.holds_texts else NO_STRINGS
    return Batch(rows, postings, take(store.vocabulary, numbers), labels, texts, sketch), numbers


@kernel
def _read_postings(store: Store, slots: Array, rows: Array, postings: Array, sketch: Array) -> None:
    """The postings get their terms' numbers in the vocabulary."""
    size, offsets = 0, store.vocabulary.offsets
    for i, row in enumerate(rows):
        entries, spill = entries_of(store, slots[i])
        row.start = size
        for place, entry in enumerate(entries):
            postings[size].term = term_of(entry)
            postings[size].count, spill = count_of(store.entries, entry, spill)
            row.term_bytes += offsets[term_of(entry) + 1] - offsets[term_of(entry)]
            if len(sketch):
                sketch[size] = store.sketch[store.documents[slots[i]].start + place]
            size += 1
        row.end = size

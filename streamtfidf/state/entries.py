"""Format 2 of a journal entry: planned rows as bytes, with a dictionary of their own.

An entry is a checksum (8 bytes: XXH3 of the rest, with the seed 2) and a Zstandard frame that holds an `Entry` as
MessagePack. Every column has a name. A reader skips a name that it does not know and takes zeros for one that is
missing, so a field can be added without a new format.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
import zstandard
from numpy.lib.recfunctions import repack_fields
from xxhash import xxh3_64_intdigest as checksum

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.strings import bytes_of, contents, from_sizes, intern_all, joined, new_table, take
from streamtfidf.corpus.engine import COPIED
from streamtfidf.errors import SetupError
from streamtfidf.settings import Settings
from streamtfidf.state.format_1 import decode_format_1, is_format_1
from streamtfidf.text.batch import ADDED, LABELS, NO_SKETCH, NOTHING, POSTING, ROW, Batch, selected

SEED = 2
LEVEL = 1
ALWAYS = ("effect", "seq", "removes", "time")  # what any row stores; its other fields count only if it adds a document
STORED = list(dict.fromkeys([*ALWAYS, *COPIED, "term_bytes", "story_size", "surge_count"]))
STORED_ROW = repack_fields(ROW[STORED]).newbyteorder("<")
LABEL_NAMES = ("id", "scope", "title", "key", "kept")  # in the order of a batch's labels


class Column(msgspec.Struct, array_like=True):
    """Whole numbers of `width` bytes. All their lowest bytes come first, and so on, which compresses far better."""

    width: int
    data: bytes


class Entry(msgspec.Struct):
    fields: tuple[tuple[str, str], ...]  # the name and numpy type of each field of a row
    rows: bytes  # arranged by byte, like a column
    sizes: Column  # how many postings each row has
    posting_terms: Column
    posting_counts: Column
    terms: bytes
    term_sizes: Column
    label_names: tuple[str, ...]
    labels: bytes  # the first label of every row, then the second, and so on
    label_sizes: Column
    sketch: bytes = b""


def encode_entry(batch: Batch) -> bytes:
    """Of the rows that have an effect, and no word or label of any other."""
    batch = selected(batch, batch.rows[batch.rows["effect"] != NOTHING])
    rows, adding = np.zeros(len(batch.rows), STORED_ROW), batch.rows["effect"] == ADDED
    rows[list(ALWAYS)] = batch.rows[list(ALWAYS)]
    rows[adding] = batch.rows[STORED][adding]
    labels = take(batch.labels, np.arange(LABELS * len(rows)).reshape(len(rows), LABELS).T.ravel())
    entry = Entry(
        tuple((name, STORED_ROW[name].str) for name in STORED),
        _by_byte(rows),
        _column(batch.rows["end"] - batch.rows["start"]),
        _column(batch.postings["term"]),
        _column(batch.postings["count"]),
        bytes_of(batch.terms),
        _column(np.diff(batch.terms.offsets)),
        LABEL_NAMES,
        bytes_of(labels),
        _column(np.diff(labels.offsets)),
        batch.sketch.tobytes(),
    )
    body = zstandard.compress(msgspec.msgpack.encode(entry), LEVEL)
    return checksum(body, SEED).to_bytes(8, "little") + body


def decode_entries(entries: Sequence[bytes | None], settings: Settings) -> Batch:
    """Entries of any format as one batch, in which a term may have more than one number. It has no texts."""
    parts: list[Batch] = []
    for version, group in groupby((entry or b"" for entry in entries), format_of):
        run = list(group)
        if not version:
            raise SetupError(
                "a journal entry in Redis is missing or damaged; restore a backup, or run `streamtfidf reset`"
            )
        parts += map(_decode, run) if version == 2 else [decode_format_1(run, settings)]
    return parts[0] if len(parts) == 1 else _concatenated(parts)


def format_of(entry: bytes) -> int:
    """0 for an entry that is damaged."""
    return 2 if checksum(entry[8:], SEED) == int.from_bytes(entry[:8], "little") else int(is_format_1(entry))


def with_distinct_terms(batch: Batch) -> Batch:
    table, numbers = intern_all(new_table(), batch.terms)
    batch.postings["term"] = numbers[batch.postings["term"]]
    return batch._replace(terms=contents(table))


_parse = msgspec.msgpack.Decoder(Entry).decode


def _decode(data: bytes) -> Batch:
    entry = _parse(zstandard.decompress(data[8:]))
    kind, known = _row_type(entry.fields)
    stored, sizes = _from_bytes(entry.rows, kind), _numbers(entry.sizes)
    rows, terms = np.zeros(len(stored), ROW), _numbers(entry.posting_terms)
    rows[known], rows["end"], rows["label"] = stored[known], np.cumsum(sizes), LABELS * np.arange(len(rows))
    rows["start"] = rows["end"] - sizes
    postings = np.empty(len(terms), POSTING)
    postings["term"], postings["count"] = terms, _numbers(entry.posting_counts)
    columns = np.array([entry.label_names.index(name) if name in entry.label_names else -1 for name in LABEL_NAMES])
    places = np.where(columns < 0, -1, columns * len(rows) + np.arange(len(rows))[:, None])
    labels = take(from_sizes(entry.labels, _numbers(entry.label_sizes)), places.ravel())
    sketch = np.frombuffer(bytearray(entry.sketch), np.uint8)
    return Batch(rows, postings, from_sizes(entry.terms, _numbers(entry.term_sizes)), labels, sketch=sketch)


@lru_cache(16)
def _row_type(fields: tuple[tuple[str, str], ...]) -> tuple[np.dtype[Any], list[str]]:
    """The type of stored rows, and those of its fields that this version knows."""
    return np.dtype(list(fields)), [name for name, _ in fields if name in STORED]


def _concatenated(parts: Sequence[Batch]) -> Batch:
    rows = np.empty(sum(len(part.rows) for part in parts), ROW)
    postings = np.empty(sum(len(part.postings) for part in parts), POSTING)
    sketch = np.zeros(len(postings), np.uint8) if any(len(part.sketch) for part in parts) else NO_SKETCH
    row = posting = term = 0
    for part in parts:
        our_rows, our_postings = rows[row : row + len(part.rows)], postings[posting : posting + len(part.postings)]
        our_rows.view(np.uint8)[:], our_postings.view(np.uint8)[:] = part.rows.view("u1"), part.postings.view("u1")
        our_rows["start"] += posting
        our_rows["end"] += posting
        our_postings["term"] += term
        sketch[posting : posting + len(part.sketch)] = part.sketch
        row, posting, term = row + len(our_rows), posting + len(our_postings), term + len(part.terms.offsets) - 1
    rows["label"] = LABELS * np.arange(len(rows))
    terms, labels = joined([part.terms for part in parts]), joined([part.labels for part in parts])
    return Batch(rows, postings, terms, labels, sketch=sketch)


def _column(numbers: Array) -> Column:
    narrow = numbers.astype(np.min_scalar_type(int(numbers.max(initial=0))).newbyteorder("<"))
    return Column(narrow.itemsize, _by_byte(narrow))


def _numbers(column: Column) -> Array:
    return _from_bytes(column.data, np.dtype(f"<u{column.width}"))


def _by_byte(array: Array) -> bytes:
    return array.view(np.uint8).reshape(len(array), array.itemsize).T.tobytes()


def _from_bytes(data: bytes, kind: np.dtype[Any]) -> Array:
    planes = np.frombuffer(data, np.uint8).reshape(kind.itemsize, len(data) // kind.itemsize)
    # numpy copies along the last axis, which is quick only if that axis is the long one.
    interleaved = np.stack(list(planes), axis=1) if kind.itemsize <= 8 else planes.T.copy()
    return interleaved.view(kind).ravel()

"""Format 1 of a journal entry: planned rows as bytes, with a dictionary of their own.

    entry    checksum (8 bytes, XXH3 of the rest), the numbers of terms, rows and postings (4 bytes each), terms, rows
    row      effect, seq - the previous row's, seq - removes (0 for none); unless expired: id, scope, time;
             if added: title, seq - born, ingested - the previous row's, heading and body (8 bytes each), postings
    posting  term * 2 + (count > 1), and then the count if it is

Fixed sizes are little-endian. Other numbers are LEB128, zigzagged where they may be negative. Strings and a row's
postings follow their length. A time is stored plus one, and 0 is none.
"""

import struct
from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_intdigest as checksum

from streamtfidf.compiled.arrays import PADDING, Array, copy_bytes, load_word, store_word
from streamtfidf.compiled.jit import inlined, kernel
from streamtfidf.compiled.strings import Strings, contents, intern_all, new_table, pack
from streamtfidf.errors import SetupError
from streamtfidf.text.batch import ADDED, EXPIRED, ID, LABELS, NO_TIME, NOTHING, POSTING, ROW, SCOPE, TITLE, Batch

SIZES = struct.Struct("<III")
START = 8 + SIZES.size


def encode_entry(batch: Batch) -> bytes:
    """Of the rows that have an effect, and no word or label of any other."""
    rows = batch.rows[batch.rows["effect"] != NOTHING]
    postings = int((rows["end"] - rows["start"])[rows["effect"] == ADDED].sum())
    terms = len(batch.terms.offsets)
    room = len(batch.terms.data) + 3 * terms + len(batch.labels.data) + 100 * len(rows) + 10 * postings
    out = np.empty(room, np.uint8)
    used, size = _write(batch.with_rows(rows), np.zeros(terms, np.uint32), out)
    body = SIZES.pack(used, len(rows), postings) + out[:size].tobytes()
    return checksum(body).to_bytes(8, "little") + body


def decode_entries(entries: Sequence[bytes | None]) -> Batch:
    """Several entries as one batch, in which a term may have more than one number."""
    whole = [entry for entry in entries if entry and checksum(entry[8:]) == int.from_bytes(entry[:8], "little")]
    if len(whole) < len(entries):
        raise SetupError("a journal entry in Redis is missing or damaged; restore a backup, or run `streamtfidf reset`")
    packed = pack(whole)
    sizes = np.array([SIZES.unpack_from(entry, 8) for entry in whole], np.int64)
    terms, rows, postings = sizes.sum(axis=0)
    strings = (Strings(np.empty_like(packed.data), np.zeros(n + 1, np.int64)) for n in (terms, LABELS * rows))
    batch = Batch(np.zeros(rows, ROW), np.empty(postings, POSTING), *strings)
    _read(packed, sizes, batch)
    return Batch(batch.rows, batch.postings, *(Strings(d[: o[-1] + PADDING], o) for d, o in batch[2:]))


def with_distinct_terms(batch: Batch) -> Batch:
    table, numbers = intern_all(new_table(), batch.terms)
    batch.postings["term"] = numbers[batch.postings["term"]]
    return batch._replace(terms=contents(table))


@inlined
def _put(out: Array, at: int, number: int) -> int:
    while number >= 128:
        out[np.uint64(at)] = number | 128
        at, number = at + 1, number >> 7
    out[np.uint64(at)] = number
    return at + 1


@inlined
def _get(data: Array, at: int) -> tuple[int, int]:
    first, second = np.int64(data[np.uint64(at)]), np.int64(data[np.uint64(at + 1)])
    more = first >> 7  # one byte or two, without a branch
    number, at, shift = first & 127 | (second & 127) * more << 7, at + 1 + int(more), 14
    while data[np.uint64(at - 1)] >= 128:
        number |= (np.int64(data[at]) & 127) << shift
        at, shift = at + 1, shift + 7
    return int(number), at


@inlined
def _zigzag(number: int) -> int:
    return number << 1 ^ number >> 63


@inlined
def _unzigzag(number: int) -> int:
    return number >> 1 ^ -(number & 1)


@inlined
def _put_string(out: Array, at: int, strings: Strings, number: int) -> int:
    start, end = strings.offsets[number], strings.offsets[number + 1]
    return copy_bytes(out, _put(out, at, end - start), strings.data, start, end)


@inlined
def _get_string(data: Array, at: int, strings: Strings, number: int) -> int:
    length, at = _get(data, at)
    strings.offsets[number + 1] = copy_bytes(strings.data, strings.offsets[number], data, at, at + length)
    return at + length


@kernel
def _write(batch: Batch, renumbered: Array, out: Array) -> tuple[int, int]:
    """Returns the number of terms, and of bytes. Terms are numbered as they appear, so common ones are short."""
    used, at, seq, ingested = 0, 0, 0, 0
    for row in batch.rows:
        for posting in batch.postings[row.start : row.end if row.effect == ADDED else row.start]:
            if not renumbered[posting.term]:
                used += 1
                renumbered[posting.term] = used
                at = _put_string(out, at, batch.terms, posting.term)
    for row in batch.rows:
        at = _put(out, _put(out, _put(out, at, row.effect), row.seq - seq), row.seq - row.removes if row.removes else 0)
        seq = row.seq
        if row.effect == EXPIRED:
            continue
        at = _put_string(out, _put_string(out, at, batch.labels, row.label + ID), batch.labels, row.label + SCOPE)
        at = _put(out, at, 0 if row.time == NO_TIME else _zigzag(row.time) + 1)
        if row.effect != ADDED:
            continue
        at = _put(out, _put_string(out, at, batch.labels, row.label + TITLE), row.seq - row.born)
        at, ingested = _put(out, at, _zigzag(row.ingested - ingested)), row.ingested
        store_word(out, at, row.heading)
        store_word(out, at + 8, row.body)
        at = _put(out, at + 16, row.end - row.start)
        for posting in batch.postings[row.start : row.end]:
            at = _put(out, at, 2 * (renumbered[posting.term] - 1) + (posting.count > 1))
            if posting.count > 1:
                at = _put(out, at, posting.count)
    return used, at


@kernel
def _read(entries: Strings, sizes: Array, batch: Batch) -> None:
    data, labels, terms, rows, postings = entries.data, batch.labels, 0, 0, 0
    for entry in range(len(sizes)):
        at, seq, ingested = entries.offsets[entry] + START, 0, 0
        for term in range(terms, terms + sizes[entry, 0]):
            at = _get_string(data, at, batch.terms, term)
        for row in batch.rows[rows : rows + sizes[entry, 1]]:
            row.effect, at = _get(data, at)
            gap, at = _get(data, at)
            back, at = _get(data, at)
            seq += gap
            row.seq, row.removes, row.label = seq, seq - back if back else 0, LABELS * rows
            row.start = row.end = postings
            rows += 1
            if row.effect != EXPIRED:
                at = _get_string(data, _get_string(data, at, labels, row.label + ID), labels, row.label + SCOPE)
                time, at = _get(data, at)
                row.time = _unzigzag(time - 1) if time else NO_TIME
            for label in range(row.label + (ID if row.effect == EXPIRED else TITLE), row.label + LABELS):
                labels.offsets[label + 1] = labels.offsets[label]
            if row.effect != ADDED:
                continue
            back, at = _get(data, _get_string(data, at, labels, row.label + TITLE))
            gap, at = _get(data, at)
            ingested += _unzigzag(gap)
            row.born, row.ingested, row.heading, row.body = (
                seq - back,
                ingested,
                load_word(data, at),
                load_word(data, at + 8),
            )
            size, at = _get(data, at + 16)
            term_bytes = 0
            for posting in batch.postings[postings : postings + size]:
                code, at = _get(data, at)
                count, after = _get(data, at)
                number = np.uint64(terms + (code >> 1))
                posting.term, posting.count, at = number, count if code & 1 else 1, after if code & 1 else at
                term_bytes += batch.terms.offsets[number + np.uint64(1)] - batch.terms.offsets[number]
            row.end = postings = postings + size
            row.term_bytes = term_bytes
        terms += sizes[entry, 0]

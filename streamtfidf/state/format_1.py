"""Reads journal entries of format 1, which version 0.1 wrote. Compaction rewrites them in the current format.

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

from streamtfidf.compiled.arrays import PADDING, Array, copy_bytes, load_word
from streamtfidf.compiled.jit import inlined, kernel
from streamtfidf.compiled.strings import Strings, pack, unpack
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import ADDED, EXPIRED, ID, LABELS, NO_TIME, POSTING, ROW, SCOPE, TITLE, Batch

SIZES = struct.Struct("<III")
START = 8 + SIZES.size


def is_format_1(entry: bytes) -> bool:
    return checksum(entry[8:]) == int.from_bytes(entry[:8], "little")


def decode_format_1(entries: Sequence[bytes], settings: Settings) -> Batch:
    """`settings` must have the corpus's text settings, as the title's terms are found again from the title."""
    packed = pack(entries)
    sizes = np.array([SIZES.unpack_from(entry, 8) for entry in entries], np.int64)
    terms, rows, postings = sizes.sum(axis=0)
    strings = (Strings(np.empty_like(packed.data), np.zeros(n + 1, np.int64)) for n in (terms, LABELS * rows))
    batch = Batch(np.zeros(rows, ROW), np.empty(postings, POSTING), next(strings), next(strings))
    _read(packed, sizes, batch)
    titles = Analyzer(settings).analyze([Document("", title.decode()) for title in unpack(batch.labels_of(TITLE))])
    batch.rows["title_terms"] = np.minimum(titles.rows["title_terms"], batch.rows["end"] - batch.rows["start"])
    return batch._replace(terms=_trimmed(batch.terms), labels=_trimmed(batch.labels))


def _trimmed(strings: Strings) -> Strings:
    return Strings(strings.data[: strings.offsets[-1] + PADDING], strings.offsets)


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
def _unzigzag(number: int) -> int:
    return number >> 1 ^ -(number & 1)


@inlined
def _get_string(data: Array, at: int, strings: Strings, number: int) -> int:
    length, at = _get(data, at)
    strings.offsets[number + 1] = copy_bytes(strings.data, strings.offsets[number], data, at, at + length)
    return at + length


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
            if row.effect == ADDED:
                at = _get_string(data, at, labels, row.label + TITLE)
            stored = ID if row.effect == EXPIRED else TITLE + 1 if row.effect == ADDED else TITLE
            for label in range(row.label + stored, row.label + LABELS):
                labels.offsets[label + 1] = labels.offsets[label]
            if row.effect != ADDED:
                continue
            back, at = _get(data, at)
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

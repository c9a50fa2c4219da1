"""The one encoder of events."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, copy_bytes, fields, layout
from streamtfidf.compiled.jit import allocating_kernel, inlined, kernel, step
from streamtfidf.compiled.json_text import (
    ESCAPED_BYTES,
    WEIGHT_BYTES,
    close,
    put,
    put_integer,
    put_string,
    put_term,
    put_weight,
)
from streamtfidf.compiled.strings import Strings, pack, unpack
from streamtfidf.corpus.answers import TOP_TERMS, Answers, put_context
from streamtfidf.corpus.scoring import heaviest
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED, DELETED, ID, LABELS, SCOPE, TITLE, Batch

TYPES = ("vector", "duplicate", "deleted")
VECTOR, DUPLICATE, DELETION = range(3)
FORMS = ("terms", "hashed", "none")
TERMS, HASHED, NO_VECTOR = range(3)
DIMENSIONS = 999_999_999  # hashed indices run from 1 to this
FIXED_BYTES = 300  # more than an event's keys and numbers take
EVENT = layout(type="u1", row="i8", start="i8", end="i8")
STYLE = layout(form="i8", max_terms="i8")


class Events(NamedTuple):
    """`data` is JSON Lines. An event's `start` and `end` leave out its newline."""

    data: bytes
    places: Array


class Vectors(NamedTuple):
    """What is published of each row: for its postings' places, a term or hashed index and a weight, 0 if left out."""

    style: Fields
    keys: Array
    weights: Array
    top: Array


def kept_json(document: Document) -> bytes:
    """The fields that a document's events copy, ready to go inside an object."""
    return b"," + msgspec.json.encode(document.kept)[1:-1] if document.kept else b""


def hashed_index(term: bytes) -> int:
    return zlib.crc32(term) % DIMENSIONS + 1


class Encoder:
    def __init__(self, settings: Settings) -> None:
        self._style = fields(STYLE, form=FORMS.index(settings.vectors), max_terms=settings.max_terms)

    def encode(self, answers: Answers, kept: Sequence[bytes] = ()) -> Events:
        """A vector and perhaps an alert for each added row, and a `deleted` for each delete. `kept` is by row."""
        batch = answers.batch
        vectors = Vectors(
            self._style, batch.postings["term"].astype(np.int64), answers.weights, np.empty(TOP_TERMS, int)
        )
        if self._style.max_terms or self._style.form == HASHED:
            vectors = vectors._replace(weights=answers.weights.copy())
            hashed = unpack(batch.terms) if self._style.form == HASHED else []
            _select(batch, np.fromiter(map(hashed_index, hashed), np.int32), vectors)
        copied = pack(kept or [b""] * len(batch.rows))
        labels = batch.labels.offsets[-1]
        room = 2 * (batch.rows["term_bytes"].sum() + ESCAPED_BYTES * labels + len(copied.data) + len(answers.text))
        room += (WEIGHT_BYTES + 11) * len(batch.postings) + 2 * FIXED_BYTES * len(batch.rows)
        out, index = np.empty(room, np.uint8), np.empty(2 * len(batch.rows), EVENT)
        index = index[: _encode(answers, vectors, copied, out, index)]
        return Events(out[: index["end"][-1] + 1].tobytes() if len(index) else b"", index)

    def too_large(self, batch: Batch, kept: Sequence[bytes], limit: int) -> Array:
        """The rows whose vector event might take more than `limit` bytes with its key, before matches are added."""
        rows, most_terms = batch.rows, int(self._style.max_terms) or None
        labels = np.diff(batch.labels.offsets[::LABELS]) + np.fromiter(map(len, kept), int, len(kept))
        rough = 2 * rows["term_bytes"] + (WEIGHT_BYTES + 11) * (rows["end"] - rows["start"]) + 8 * labels + FIXED_BYTES
        found = []
        for i in np.flatnonzero(rough > limit).tolist():
            lengths = sorted(map(len, map(str.encode, batch.counts(i))), reverse=True)
            listed = lengths[:most_terms]
            vector = (sum(listed) + (WEIGHT_BYTES + 4) * len(listed), (WEIGHT_BYTES + 11) * len(listed), 0)
            named = len(msgspec.json.encode([batch.label(i, which).decode() for which in (ID, ID, SCOPE)]))
            if vector[self._style.form] + sum(lengths[:TOP_TERMS]) + named + len(kept[i]) + FIXED_BYTES > limit:
                found.append(i)
        return np.array(found, int)


@allocating_kernel
def _select(batch: Batch, hashes: Array, vectors: Vectors) -> None:
    """Keeps the heaviest terms. Hashed indices are sorted, and the weights of terms that collide are added."""
    for row in batch.rows:
        if row.effect != ADDED:
            continue
        keys, weights = vectors.keys[row.start : row.end], vectors.weights[row.start : row.end]
        if 0 < vectors.style.max_terms < len(weights):
            for place in np.argsort(-weights, kind="mergesort")[vectors.style.max_terms :]:
                weights[place] = 0
        if vectors.style.form == HASHED:
            indices, unsorted = hashes[keys], weights.copy()
            for i, place in enumerate(np.argsort(indices.astype(np.float64), kind="mergesort")):
                keys[i], weights[i] = indices[place], unsorted[place]
                if i and keys[i] == keys[i - 1]:
                    weights[i], weights[i - 1] = weights[i] + weights[i - 1], 0


@kernel
def _encode(answers: Answers, vectors: Vectors, kept: Strings, out: Array, index: Array) -> int:
    """Returns the number of events."""
    labels, at, count = answers.batch.labels, 0, 0
    for i, row in enumerate(answers.batch.rows):
        if row.effect != ADDED and row.effect != DELETED:
            continue
        answer = answers.rows[i]
        for number in range(1 + (answer.match_count > 0)):
            event = index[count]
            event.type, event.row, event.start = DELETION if row.effect == DELETED else number, i, at
            name = b"vector" if event.type == VECTOR else b"duplicate" if event.type == DUPLICATE else b"deleted"
            at = put(out, put(out, put(out, at, b'{"type":"'), name), b'","id":')
            at = put_string(out, at, labels.data, labels.offsets, row.label + ID)
            at = put_integer(out, put(out, at, b',"seq":'), row.seq, 1)
            if event.type == VECTOR:
                at = _put_vector(answers, vectors, i, out, at)
            elif event.type == DUPLICATE:
                at = put_string(out, put(out, at, b',"title":'), labels.data, labels.offsets, row.label + TITLE)
                at = _put_piece(out, at, b',"duplicate_of":', answers.text, answer.duplicate_of, answer.matches)
                at = put_integer(out, put(out, at, b',"match_count":'), answer.match_count, 1)
                at = put(out, at, b',"truncated":true' if answer.truncated else b',"truncated":false')
                at = _put_piece(out, at, b',"matches":', answers.text, answer.matches, answer.related)
            at = put_context(out, at, row.time, labels.data, labels.offsets, row.label + SCOPE)
            at = put(out, copy_bytes(out, at, kept.data, kept.offsets[i], kept.offsets[i + 1]), b"}\n")
            event.end = at - 1
            count += 1
    return count


@inlined
def _put_piece(out: Array, at: int, key: bytes, text: Array, start: int, end: int) -> int:
    at = put(out, at, key)
    return copy_bytes(out, at, text, start, end) if end > start else put(out, at, b"null")


@step
def _put_vector(answers: Answers, vectors: Vectors, i: int, out: Array, at: int) -> int:
    batch, answer, row = answers.batch, answers.rows[i], answers.batch.rows[i]
    keys, weights = vectors.keys[row.start : row.end], vectors.weights[row.start : row.end]
    at = put_integer(out, put(out, at, b',"documents":'), answer.documents, 1)
    if vectors.style.form == TERMS:
        at = put(out, at, b',"vector":{')
        for place in range(len(weights)):
            if weights[place]:
                at = put(out, put_term(out, at, batch.terms, keys[place]), b":")
                at = put(out, put_weight(out, at, weights[place]), b",")
        at = close(out, at, b"}")
    elif vectors.style.form == HASHED:
        at = put(out, at, b',"vector":{"indices":[')
        for place in range(len(weights)):
            if weights[place]:
                at = put(out, put_integer(out, at, keys[place], 1), b",")
        at = close(out, at, b'],"values":[')
        for weight in weights:
            if weight:
                at = put(out, put_weight(out, at, weight), b",")
        at = close(out, at, b"]}")
    at = put(out, at, b',"keywords":[')
    for place in vectors.top[: heaviest(answers.weights[row.start : row.end], vectors.top)]:
        at = put(out, put_term(out, at, batch.terms, batch.postings[row.start + place].term), b",")
    at = _put_piece(out, close(out, at, b"]"), b',"duplicate_of":', answers.text, answer.duplicate_of, answer.matches)
    if answer.end > answer.related:
        at = _put_piece(out, at, b',"related":', answers.text, answer.related, answer.end)
    return at

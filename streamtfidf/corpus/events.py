"""The one encoder of events."""

from datetime import timedelta
from typing import NamedTuple

import msgspec
import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, copy_bytes, layout
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.compiled.json_text import (
    ESCAPED_BYTES,
    WEIGHT_BYTES,
    close,
    put,
    put_integer,
    put_string,
    put_term,
    put_time,
    put_weight,
)
from streamtfidf.compiled.strings import Strings, pack, unpack
from streamtfidf.corpus.answers import NO_ANSWERS, Answers
from streamtfidf.corpus.hits import TOP_TERMS
from streamtfidf.corpus.live.lookup import EPOCH
from streamtfidf.corpus.scoring import heaviest
from streamtfidf.corpus.vectors import Vectors, published
from streamtfidf.records.document import kafka_key
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED, DELETED, ID, KEPT, LABELS, NO_TIME, SCOPE, TITLE, Batch

TYPES = ("vector", "duplicate", "deleted", "surge")
VECTOR, DUPLICATE, DELETION, SURGE = range(4)
FORMS = ("terms", "hashed", "none")
TERMS, HASHED, NO_VECTOR = range(3)
# The parts of a row's events that are written before the kernel runs, and how many there are.
DUPLICATE_OF, MATCHES, RELATED, SURGE_FIELDS, PIECES = range(5)
EVENT = layout(type="u1", row="i8", start="i8", end="i8")


class Events(NamedTuple):
    """`data` is JSON Lines. An event's `start` and `end` leave out its newline."""

    data: bytes
    places: Array


class Encoder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._form = FORMS.index(settings.vectors)

    def warm_up(self) -> None:
        """Compiles or loads what `encode` needs."""
        self.encode(NO_ANSWERS)

    def encode(self, answers: Answers) -> Events:
        """A vector, perhaps an alert and perhaps a surge for each added row, and a `deleted` for each delete."""
        batch, pieces = answers.batch, self._pieces(answers)
        vectors = published(batch, answers.weights, self._form == HASHED, self._settings.max_terms)
        room = _most_bytes(batch).sum() + 2 * len(pieces.data)
        out, index = np.empty(room, np.uint8), np.empty(3 * len(batch.rows), EVENT)
        index = index[: _encode(answers, self._form, vectors, pieces, np.empty(TOP_TERMS, np.int64), out, index)]
        return Events(out[: index["end"][-1] + 1].tobytes() if len(index) else b"", index)

    def keys(self, batch: Batch) -> list[bytes]:
        """The Kafka key of each row's events."""
        ids, scopes = unpack(batch.labels_of(ID)), batch.labels_of(SCOPE)
        if self._settings.ids == "global" or not scopes.offsets[-1]:
            return ids
        return [kafka_key(id.decode(), scope.decode()) for id, scope in zip(ids, unpack(scopes), strict=True)]

    def too_large(self, batch: Batch, limit: int) -> Array:
        """The rows whose vector event might take more than `limit` bytes with its key, before matches are added."""
        found = []
        for i in np.flatnonzero(_most_bytes(batch) > limit).tolist():
            lengths = sorted(map(len, map(str.encode, batch.counts(i))), reverse=True)
            listed = lengths[: self._settings.max_terms or None]
            vector = (sum(listed) + (WEIGHT_BYTES + 4) * len(listed), POSTING_BYTES * len(listed), 0)[self._form]
            named = 2 * len(_json([batch.label(i, which).decode() for which in (ID, SCOPE)]))
            if vector + sum(lengths[:TOP_TERMS]) + named + len(batch.label(i, KEPT)) + FIXED_BYTES > limit:
                found.append(i)
        return np.array(found, int)

    def _pieces(self, answers: Answers) -> Strings:
        matches = answers.matches.built(0, len(answers.matches.records), _time_text)
        pieces = [b"null", b"", b"[]" if self._settings.related else b"", b""] * len(answers.rows)
        for row in np.flatnonzero(answers.batch.rows["surge_count"]).tolist():
            pieces[PIECES * row + SURGE_FIELDS] = _json(answers.surge(row))[1:-1]
        rows = np.flatnonzero(answers.rows["end"] > answers.rows["matches"])
        places = answers.rows[["matches", "related", "end", "original"]][rows].tolist()
        for first, (start, related, end, original) in zip((PIECES * rows).tolist(), places, strict=True):
            if related > start:
                pieces[first + DUPLICATE_OF] = _json(matches[original].id)
                pieces[first + MATCHES] = _json(matches[start:related])
            if end > related:
                pieces[first + RELATED] = _json(matches[related:end])
        return pack(pieces)


def _json(value: object) -> bytes:
    return msgspec.json.encode(value).replace(b"\x7f", b"\\u007f")  # the one control character that it leaves bare


def _time_text(time: int) -> str | None:
    """A match's time, spelled as `put_time` spells an event's."""
    if time == NO_TIME:
        return None
    return (EPOCH + timedelta(milliseconds=time)).isoformat("T", "milliseconds" if time % 1000 else "seconds")[
        :-6
    ] + "Z"


FIXED_BYTES = 350  # more than the keys and numbers of one event take
POSTING_BYTES = WEIGHT_BYTES + 11  # a weight, a hashed index of nine digits, and two commas


def _most_bytes(batch: Batch) -> Array:
    """For each row, more than `_encode` writes for it apart from the pieces.

    A row has three events at most, each with the labels. Its terms stand in the vector, and again as keywords.
    """
    rows, offsets = batch.rows, batch.labels.offsets
    labels = ESCAPED_BYTES * (offsets[rows["label"] + LABELS] - offsets[rows["label"]])
    return np.asarray(
        3 * (FIXED_BYTES + labels) + 2 * rows["term_bytes"] + POSTING_BYTES * (rows["end"] - rows["start"])
    )


@kernel
def _encode(
    answers: Answers, form: int, vectors: Vectors, pieces: Strings, top: Array, out: Array, index: Array
) -> int:
    """Returns the number of events."""
    labels, at, count = answers.batch.labels, 0, 0
    for i, row in enumerate(answers.batch.rows):
        if row.effect != ADDED and row.effect != DELETED:
            continue
        answer = answers.rows[i]
        sent = row.effect == ADDED, answer.match_count > 0, row.effect == DELETED, row.surge_count > 0
        for kind, name in enumerate((b"vector", b"duplicate", b"deleted", b"surge")):
            if not sent[kind]:
                continue
            event = index[count]
            event.type, event.row, event.start = kind, i, at
            at = put(out, put(out, put(out, at, b'{"type":"'), name), b'","id":')
            at = put_string(out, at, labels.data, labels.offsets, row.label + ID)
            at = put_integer(out, put(out, at, b',"seq":'), row.seq, 1)
            if event.type == VECTOR:
                at = put_integer(out, put(out, at, b',"documents":'), answer.documents, 1)
                at = _put_vector(answers.batch, form, vectors, i, out, at)
                at = _put_keywords(answers, top, i, out, at)
                at = _put_piece(out, at, b',"duplicate_of":', pieces, PIECES * i + DUPLICATE_OF)
                at = _put_piece(out, at, b',"related":', pieces, PIECES * i + RELATED)
            elif event.type == DUPLICATE:
                at = put_string(out, put(out, at, b',"title":'), labels.data, labels.offsets, row.label + TITLE)
                at = _put_piece(out, at, b',"duplicate_of":', pieces, PIECES * i + DUPLICATE_OF)
                at = put_integer(out, put(out, at, b',"match_count":'), answer.match_count, 1)
                at = put(out, at, b',"truncated":true' if answer.truncated else b',"truncated":false')
                at = _put_piece(out, at, b',"matches":', pieces, PIECES * i + MATCHES)
            elif event.type == SURGE:
                at = _put_piece(out, at, b",", pieces, PIECES * i + SURGE_FIELDS)
            elif not row.removes:
                at = put(out, at, b',"was_live":false')
            if row.story:
                at = _put_story(row, out, at)
            if row.time != NO_TIME:
                at = put_time(out, put(out, at, b',"timestamp":'), row.time)
            if labels.offsets[row.label + SCOPE + 1] > labels.offsets[row.label + SCOPE]:
                at = put_string(out, put(out, at, b',"scope":'), labels.data, labels.offsets, row.label + SCOPE)
            if event.type != SURGE:  # which is about a story, and has fields that a document may keep, such as `count`
                at = _put_piece(out, at, b"", labels, row.label + KEPT)
            at = put(out, at, b"}\n")
            event.end = at - 1
            count += 1
    return count


@inlined
def _put_piece(out: Array, at: int, key: bytes, pieces: Strings, number: int) -> int:
    """Writes JSON that is ready, after its key. An empty piece is left out."""
    start, end = pieces.offsets[number], pieces.offsets[number + 1]
    return copy_bytes(out, put(out, at, key), pieces.data, start, end) if end > start else at


@step
def _put_story(row: Fields, out: Array, at: int) -> int:
    at = put(out, at, b',"story":"')
    for place in range(16):
        out[at + place] = b"0123456789abcdef"[row.story >> (60 - 4 * place) & 15]
    return put_integer(out, put(out, at + 16, b'","story_size":'), row.story_size, 1)


@step
def _put_vector(batch: Batch, form: int, vectors: Vectors, i: int, out: Array, at: int) -> int:
    row = batch.rows[i]
    keys, weights = vectors.keys[row.start : row.end], vectors.weights[row.start : row.end]
    if form == TERMS:
        at = put(out, at, b',"vector":{')
        for place in range(len(weights)):
            if weights[place]:
                at = put(out, put_term(out, at, batch.terms, keys[place]), b":")
                at = put(out, put_weight(out, at, weights[place]), b",")
        at = close(out, at, b"}")
    elif form == HASHED:
        at = put(out, at, b',"vector":{"indices":[')
        for place in range(len(weights)):
            if weights[place]:
                at = put(out, put_integer(out, at, keys[place], 1), b",")
        at = close(out, at, b'],"values":[')
        for weight in weights:
            if weight:
                at = put(out, put_weight(out, at, weight), b",")
        at = close(out, at, b"]}")
    return at


@inlined
def _put_keywords(answers: Answers, top: Array, i: int, out: Array, at: int) -> int:
    batch, row = answers.batch, answers.batch.rows[i]
    at = put(out, at, b',"keywords":[')
    for place in top[: heaviest(answers.weights[row.start : row.end], top)]:
        at = put(out, put_term(out, at, batch.terms, batch.postings[row.start + place].term), b",")
    return close(out, at, b"]")

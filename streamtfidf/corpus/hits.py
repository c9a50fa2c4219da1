"""From the hits that a search returns to matches. A field on matches is worked out in `describe_with_differences`."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import PADDING, Array, Fields, copy_bytes, fields, grown, layout
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.compiled.strings import Strings, Table, string_at, unpack
from streamtfidf.corpus.differences import RELATIONS, compare
from streamtfidf.corpus.live.lookup import datetime_of
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.live.store import Store, entries_of, term_of
from streamtfidf.corpus.scoring import contributions, heaviest
from streamtfidf.records.document import MAX_DISTINCT_TERMS
from streamtfidf.records.kept import kept_fields
from streamtfidf.records.match import Match
from streamtfidf.text.batch import NO_STRINGS

TOP_TERMS = 5
MATCH = layout(similarity="f8", score="f8", time="i8", relation="i8")  # the score is NaN where there is none
# A match's strings, and how many there are. Each term of a list ends in a newline.
ID, SCOPE, TITLE, KEPT, SHARED_TERMS, ADDED_TERMS, REMOVED_TERMS, STRINGS = range(8)
NEWLINE = 10
STATE = layout(count="i8", full="?")


class MatchTable(NamedTuple):
    """Described hits. They are copies, so they outlive any change to the corpus."""

    records: Array
    strings: Strings

    def id(self, number: int) -> str:
        return string_at(self.strings, STRINGS * number + ID).decode()

    def built(self, start: int, end: int, timestamp: Callable[[int], Any] = datetime_of) -> list[Match]:
        """Some of them as objects. `timestamp` converts from milliseconds."""
        offsets = self.strings.offsets[STRINGS * start : STRINGS * end + 1]
        strings = unpack(Strings(self.strings.data[offsets[0] :], offsets - offsets[0]))
        return [
            _match(record, strings[STRINGS * i : STRINGS * (i + 1)], timestamp)
            for i, record in enumerate(self.records[start:end].tolist())
        ]


def _match(record: tuple[Any, ...], strings: Sequence[bytes], timestamp: Callable[[int], Any]) -> Match:
    similarity, score, time, relation = record
    compared = relation != NONE
    return Match(
        id=strings[ID].decode(),
        title=strings[TITLE].decode(),
        similarity=similarity,
        shared_terms=_terms(strings[SHARED_TERMS]),
        timestamp=timestamp(time),
        scope=strings[SCOPE].decode() or None,
        kept=kept_fields(strings[KEPT]),
        score=None if math.isnan(score) else score,
        relation=RELATIONS[relation] if compared else None,
        added_terms=_terms(strings[ADDED_TERMS]) if compared else None,
        removed_terms=_terms(strings[REMOVED_TERMS]) if compared else None,
    )


def _terms(lines: bytes) -> list[str]:
    return lines.decode().split("\n")[:-1]


NO_MATCHES = MatchTable(np.zeros(0, MATCH), NO_STRINGS)


class MatchBuffer(NamedTuple):
    """Where kernels write matches. Once something has not fitted, `state.full` is set and nothing more is written."""

    state: Fields
    records: Array
    strings: Strings
    weights: Array  # work space, by entry
    other_weights: Array
    top: Array

    def enlarged(self) -> "MatchBuffer":
        """A copy with more room, and the first `state.count` matches."""
        count, (data, offsets) = self.state.count, self.strings
        records = grown(self.records, count, 2 * count + 1001)  # a list of hits has at most a thousand
        data = grown(data, offsets[STRINGS * count], len(data) + 1)
        self.state.full = False
        return self._replace(
            records=records, strings=Strings(data, grown(offsets, STRINGS * count + 1, STRINGS * len(records) + 1))
        )

    def emptied(self) -> MatchTable:
        """Takes out what has been written."""
        count, self.state.count = self.state.count, 0
        if not count:
            return NO_MATCHES
        offsets = self.strings.offsets[: STRINGS * count + 1].copy()
        return MatchTable(
            self.records[:count].copy(), Strings(self.strings.data[: offsets[-1] + PADDING].copy(), offsets)
        )


def new_match_buffer() -> MatchBuffer:
    strings = Strings(np.zeros(1 << 16, np.uint8), np.zeros(STRINGS * 256 + 1, np.int64))
    work = np.empty(MAX_DISTINCT_TERMS), np.empty(MAX_DISTINCT_TERMS), np.empty(TOP_TERMS, np.int64)
    return MatchBuffer(fields(STATE), np.zeros(256, MATCH), strings, *work)


@inlined
def describe_hits(store: Store, hits: Array, out: MatchBuffer) -> None:
    """Adds a match for each hit of the open query, or none at all if they do not fit."""
    describe_with_differences(store, NONE, hits, out)


@step
def describe_with_differences(store: Store, slot: int, hits: Array, out: MatchBuffer) -> None:
    """Also says how the query differs from each, unless its `slot` is `NONE`."""
    count, names = out.state.count, store.names.table
    out.state.full |= count + len(hits) > len(out.records)
    for hit in hits:
        if out.state.full:
            return
        match, document, first = out.records[count], store.documents[hit.slot], STRINGS * count
        match.similarity, match.score, match.time = hit.similarity, math.nan, document.time
        _put(out, first + ID, names.data, names.offsets, document.id)
        _put(out, first + SCOPE, names.data, names.offsets, document.scope)
        _put(out, first + TITLE, store.labels.data, store.labels.offsets, 2 * hit.slot)
        _put(out, first + KEPT, store.labels.data, store.labels.offsets, 2 * hit.slot + 1)
        theirs = entries_of(store, hit.slot)[0]
        contributions(store, hit.slot, out.weights)
        _put_heaviest(out, first + SHARED_TERMS, store.vocabulary, theirs, out.weights)
        if slot == NONE:
            match.relation, ours, theirs = NONE, theirs[:0], theirs[:0]
        else:
            match.relation = compare(store, slot, hit.slot, out.weights, out.other_weights)
            ours = entries_of(store, slot)[0]
        _put_heaviest(out, first + ADDED_TERMS, store.vocabulary, ours, out.weights)
        _put_heaviest(out, first + REMOVED_TERMS, store.vocabulary, theirs, out.other_weights)
        count += 1
    if not out.state.full:
        out.state.count = count


@step
def _put(out: MatchBuffer, string: int, data: Array, offsets: Array, number: int) -> None:
    out.strings.offsets[string + 1] = _copy(out, out.strings.offsets[string], data, offsets, number)


@step
def _put_heaviest(out: MatchBuffer, string: int, vocabulary: Table, entries: Array, weights: Array) -> None:
    """Lists the terms of the entries with the largest weights above zero."""
    at = out.strings.offsets[string]
    for place in out.top[: heaviest(weights[: len(entries)], out.top)]:
        at = _copy(out, at, vocabulary.data, vocabulary.offsets, term_of(entries[place]))
        if not out.state.full:
            out.strings.data[at] = NEWLINE
            at += 1
    out.strings.offsets[string + 1] = at


@step
def _copy(out: MatchBuffer, at: int, data: Array, offsets: Array, number: int) -> int:
    start, end = offsets[number], offsets[number + 1]
    out.state.full |= at + end - start + PADDING >= len(out.strings.data)
    return at if out.state.full else copy_bytes(out.strings.data, at, data, start, end)

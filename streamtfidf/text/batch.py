"""Documents as term counts: what the engine takes and the journal stores."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, layout
from streamtfidf.compiled.jit import kernel
from streamtfidf.compiled.strings import Strings, joined, pack, string_at, take
from streamtfidf.errors import BadRecord
from streamtfidf.records.document import MAX_DISTINCT_TERMS, MAX_TERM_BYTES

NO_TIME = np.iinfo(np.int64).min
TITLE_CHARACTERS = 200
# A row's labels, and how many there are. TITLE is the title's first 200 characters. KEY is the id that the Kafka key
# gives, and is empty unless that differs from ID. KEPT is the kept fields, as `records.kept` writes them.
ID, SCOPE, TITLE, KEY, KEPT, LABELS = range(6)
# What a plan makes of a row. The journal stores the last three, so their values are part of its format.
NOTHING, ADDED, DELETED, EXPIRED = range(4)
# Why a row is refused. The first three are known before planning, and the rest depend on the corpus.
TERM_TOO_LONG, TOO_MANY_TERMS, EVENT_TOO_LARGE, TEXT_UNAVAILABLE, AMBIGUOUS_DELETE, OTHER_KEY = range(1, 7)

ROW = layout(
    start="i8",  # its postings
    end="i8",
    label="i8",  # its first label
    heading="u8",  # a digest of the title, the scope and the kept fields
    body="u8",  # a digest of the text
    opening="u8",  # a digest of the text's first terms; 0 if it has none, and in format 1
    time="i8",
    term_bytes="i8",  # the length of its distinct terms together
    title_terms="i4",  # how many of its first postings are terms of the title
    has_text="?",  # whether its whole title and text are stored
    action="u1",
    fault="u1",
    # The rest is set by the plan.
    effect="u1",
    seq="i8",
    born="i8",  # the seq at which its id first arrived
    removes="i8",  # the seq of the document that it replaces, deletes or pushes out, or 0
    removed_slot="i8",  # that document's slot, which holds only in the engine that made the plan
    ingested="i8",
    # These are 0 without stories.
    story="i8",  # its id
    joined="i8",  # the time of the version with which it joined that story
    story_size="i4",
    surge_count="i4",  # 0 unless it begins a surge
    surge_role="u1",  # see `corpus/stories/roster.py`
)
POSTING = layout(term="u4", count="u4")
NO_STRINGS = pack([])
NO_SKETCH = np.zeros(0, np.uint8)


class Batch(NamedTuple):
    """A row for each document, and all that the rows point into, so that a batch means the same anywhere.

    A posting is a term of a document with its count. A row's postings are in order of first appearance.
    """

    rows: Array
    postings: Array
    terms: Strings  # a posting's term is a number in these
    labels: Strings
    texts: Strings = NO_STRINGS  # each row's whole title and text, or none at all, as in a batch from the journal
    sketch: Array = NO_SKETCH  # a byte for each posting, which stories are found by, or none at all

    def with_rows(self, rows: Array) -> "Batch":
        return Batch(rows, self.postings, self.terms, self.labels, self.texts, self.sketch)

    def label(self, row: int, which: int) -> bytes:
        return string_at(self.labels, self.rows["label"][row] + which)

    def labels_of(self, which: int) -> Strings:
        """One label of every row."""
        return take(self.labels, self.rows["label"] + which)

    def counts(self, row: int) -> dict[str, int]:
        postings = self.postings[self.rows["start"][row] : self.rows["end"][row]].tolist()
        return {string_at(self.terms, term).decode(): count for term, count in postings}


NO_ROWS = Batch(np.zeros(0, ROW), np.zeros(0, POSTING), NO_STRINGS, NO_STRINGS)


def relabelled(batch: Batch, changes: Mapping[int, Mapping[int, bytes]]) -> Batch:
    """A copy without texts in which some labels differ. `changes` is by row, and then by label."""
    added = [new.get(which, batch.label(row, which)) for row, new in changes.items() for which in range(LABELS)]
    rows = batch.rows.copy()
    rows["label"][list(changes)] = len(batch.labels.offsets) - 1 + LABELS * np.arange(len(changes))
    return batch._replace(rows=rows, labels=joined([batch.labels, pack(added)]), texts=NO_STRINGS)


def selected(batch: Batch, rows: Array) -> Batch:
    """A copy without texts that holds some planned rows, and no term or label that only other rows have.

    Only a row that adds a document keeps its postings, and a row that expires one keeps no label either.
    """
    rows = rows.copy()
    size = int((rows["end"] - rows["start"])[rows["effect"] == ADDED].sum())
    postings, sketch = np.empty(size, POSTING), np.empty(size if len(batch.sketch) else 0, np.uint8)
    terms, labels = np.empty(size, np.int64), np.empty(LABELS * len(rows), np.int64)
    part = Batch(rows, postings, NO_STRINGS, NO_STRINGS, NO_STRINGS, sketch)
    count = _select(batch, np.zeros(len(batch.terms.offsets), np.uint32), part, terms, labels)
    return part._replace(terms=take(batch.terms, terms[:count]), labels=take(batch.labels, labels))


@kernel
def _select(batch: Batch, renumbered: Array, part: Batch, terms: Array, labels: Array) -> int:
    """Fills the part's postings, and lists the terms and labels that it needs. Returns the number of terms."""
    count, size = 0, 0
    for i, row in enumerate(part.rows):
        start = size
        for place in range(row.start, row.end if row.effect == ADDED else row.start):
            posting = batch.postings[place]
            if not renumbered[posting.term]:
                terms[count] = posting.term
                count += 1
                renumbered[posting.term] = count
            part.postings[size].term, part.postings[size].count = renumbered[posting.term] - 1, posting.count
            if len(part.sketch):
                part.sketch[size] = batch.sketch[place]
            size += 1
        for which in range(LABELS):
            labels[LABELS * i + which] = -1 if row.effect == EXPIRED else row.label + which
        row.start, row.end, row.label = start, size, LABELS * i
    return count


def refusal(fault: int, event_limit: int = 0) -> BadRecord:
    """The error for a row's fault."""
    if fault == TERM_TOO_LONG:
        return BadRecord("over_limit", f"a term is longer than the limit of {MAX_TERM_BYTES:,} bytes")
    if fault == TOO_MANY_TERMS:
        return BadRecord("over_limit", f"the document has more than the limit of {MAX_DISTINCT_TERMS:,} distinct terms")
    if fault == TEXT_UNAVAILABLE:
        return BadRecord("text_unavailable", "the source left out the text, and the corpus has none stored for this id")
    if fault == AMBIGUOUS_DELETE:
        return BadRecord("ambiguous_delete", "the delete could mean several live documents, so none was removed")
    if fault == OTHER_KEY:
        detail = "the live document with this tombstone's key as its id arrived under another key, so it was kept"
        return BadRecord("ambiguous_delete", detail)
    detail = f"its event would pass the output topic's size limit of {event_limit:,} bytes (max.message.bytes)"
    return BadRecord("event_too_large", detail)

"""Documents as term counts: what the corpus takes and the journal stores."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, layout
from streamtfidf.compiled.strings import Strings, string_at
from streamtfidf.errors import BadRecord
from streamtfidf.records.document import MAX_DISTINCT_TERMS, MAX_TERM_BYTES

NO_TIME = np.iinfo(np.int64).min
TITLE_CHARACTERS = 200
ID, SCOPE, TITLE, LABELS = range(4)  # a row's labels, and how many there are
# What a plan makes of a row. The journal stores the last three, so their values are part of its format.
NOTHING, ADDED, DELETED, EXPIRED = range(4)
# Why a row is refused.
TERM_TOO_LONG, TOO_MANY_TERMS, TEXT_UNAVAILABLE, EVENT_TOO_LARGE = range(1, 5)

ROW = layout(
    start="i8",  # its postings
    end="i8",
    label="i8",  # its first label
    heading="u8",  # a digest of title and scope
    body="u8",  # a digest of the text
    time="i8",
    term_bytes="i8",  # the length of its distinct terms together
    action="u1",
    fault="u1",
    # The rest is set by the plan.
    effect="u1",
    seq="i8",
    born="i8",  # the seq at which its id first arrived
    removes="i8",  # the seq of the document that it replaces, deletes or pushes out, or 0
    ingested="i8",
)
POSTING = layout(term="u4", count="u4")


class Batch(NamedTuple):
    """Self-contained: a posting's term is a number in `terms`. A row's postings are in order of first appearance."""

    rows: Array
    postings: Array
    terms: Strings
    labels: Strings

    def with_rows(self, rows: Array) -> "Batch":
        return Batch(rows, self.postings, self.terms, self.labels)

    def label(self, row: int, which: int) -> bytes:
        return string_at(self.labels, self.rows["label"][row] + which)

    def counts(self, row: int) -> dict[str, int]:
        postings = self.postings[self.rows["start"][row] : self.rows["end"][row]].tolist()
        return {string_at(self.terms, term).decode(): count for term, count in postings}


def refusal(fault: int, event_limit: int = 0) -> BadRecord:
    if fault == TERM_TOO_LONG:
        return BadRecord("over_limit", f"a term is longer than the limit of {MAX_TERM_BYTES:,} bytes")
    if fault == TOO_MANY_TERMS:
        return BadRecord("over_limit", f"the document has more than the limit of {MAX_DISTINCT_TERMS:,} distinct terms")
    if fault == TEXT_UNAVAILABLE:
        return BadRecord(
            "text_unavailable", "the source left out the text, and the title is not that of a live document"
        )
    detail = f"its event would pass the output topic's size limit of {event_limit:,} bytes (max.message.bytes)"
    return BadRecord("event_too_large", detail)

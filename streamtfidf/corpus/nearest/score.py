"""How likely a document is to report the same thing as a query. The score is the sum of four parts."""

import math
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.compiled.strings import Strings
from streamtfidf.corpus.live.store import COUNT_BITS, Store, entries_of
from streamtfidf.corpus.nearest.titles import Trigrams, add_term, clear_trigrams, title_size

PARTS = ("similarity", "title", "title_terms", "age")
# These were fitted to the older half of one issue tracker's labelled duplicates, and rounded; see docs/tuning.md.
SIMILARITY, TITLE, TITLE_TERMS, AGE = 2.7, 6.0, 1.8, -0.5


class Sought(NamedTuple):
    """The text or document whose related documents are sought. Its query is open."""

    postings: Array
    terms: Strings  # those that the postings number
    numbers: Array  # of the terms in the vocabulary
    weights: Array  # one for each posting, as `open_query` wrote them
    title_terms: int
    born: int  # the seq at which it first arrived; for a text, one past the latest
    min_similarity: float


@step
def hold_title(trigrams: Trigrams, sought: Sought) -> None:
    """Makes the query's title the set of trigrams."""
    terms = sought.terms
    clear_trigrams(trigrams)
    for posting in sought.postings[: title_size(sought.title_terms, len(sought.postings))]:
        add_term(trigrams, terms.data, terms.offsets[posting.term], terms.offsets[posting.term + 1])


@inlined
def title_share(store: Store, sought: Sought, slot: int) -> float:
    """The share of the query's title, by squared weight, that occurs anywhere in a document."""
    entries, found, whole = entries_of(store, slot)[0], 0.0, 0.0
    for i in range(title_size(sought.title_terms, len(sought.postings))):
        mass = sought.weights[i] ** 2
        found, whole = found + mass * _has_term(entries, sought.numbers[sought.postings[i].term]), whole + mass
    return found / whole if whole else 0.0


@inlined
def score_parts(similarity: float, title: float, share: float, between: int) -> tuple[float, float, float, float]:
    """In the order of `PARTS`. `between` is the number of the scope's live documents that lie between the two."""
    return SIMILARITY * math.log(1 + 50 * similarity), TITLE * title, TITLE_TERMS * share, _age(between)


@inlined
def full_score(similarity: float, title: float, share: float, between: int) -> float:
    parts = score_parts(similarity, title, share, between)
    return _rounded(parts[0] + parts[1] + parts[2] + parts[3])


@inlined
def rough_score(strength: float, title: float, between: int) -> float:
    """Predicts the order of scores without reading a candidate's terms. Votes already allow for half of the age."""
    return _rounded(2 * math.log(strength) + TITLE * title + _age(between) / 2)


@inlined
def _age(between: int) -> float:
    return AGE * math.log(1 + between / 10)


@inlined
def _rounded(score: float) -> float:
    return float(np.rint(score * 1e6) / 1e6)


@inlined
def _has_term(entries: Array, term: int) -> bool:
    """It never stops early, and keeps to 32 bits, so that the compiler can compare many entries at once."""
    found, wanted = False, np.uint32(term)
    for i in range(len(entries)):
        found |= np.uint32(entries[i] >> np.uint32(COUNT_BITS)) == wanted
    return bool(found)

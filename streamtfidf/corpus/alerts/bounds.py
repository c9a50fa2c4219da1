"""The query's side of the bounds: how much margin it has at each term, and how much of that a document uses up.

Take the first term, rarest first, that the query shares with a document. Their cosine is at most the product of their
suffix norms there. In the words of `index.py`, a match therefore needs

    the query's share of its mass from that term on >= threshold² * (1 + the document's ratio at that term)

The margin is the excess of the left side at a ratio of 0. The document's ratio uses some of it up, and so does every
later term of the query that the document lacks. All are in whole units here, rounded so that no match is lost.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, aligned_zeros, fields, layout
from streamtfidf.compiled.jit import inlined
from streamtfidf.corpus.alerts.index import Index
from streamtfidf.corpus.alerts.lanes import mass_missing, postings_within
from streamtfidf.corpus.alerts.order import OCTAVES, octave_of
from streamtfidf.corpus.alerts.postings import RATIO_STEPS, SKETCH_OCTAVES, ratio_in, sketch_bit, slot_in
from streamtfidf.corpus.alerts.summaries import SIGNATURE_BITS, SIGNATURE_WORDS, long_signature_bit, signature_bit
from streamtfidf.corpus.live.store import Store, idf, log_documents
from streamtfidf.corpus.scoring import SLACK
from streamtfidf.records.document import MAX_DISTINCT_TERMS

UNITS = 65_000  # in the query's whole mass, so that any sum of masses fits in 16 bits
MOST_COST = 1 << 23  # far beyond any margin, and small enough to multiply by a ratio in 32 bits
SKETCH_ROW = 32  # room for a mass for each bit of a sketch

STATE = layout(
    size="i8",  # the query's terms
    full_cost="i8",  # the margin used up by the ratio at which prefixes end
    passed="i8",  # how many of its first terms `by_signature_bit` leaves out
)
TERM = layout(mass="f8", margin="i4", units="u2", bit="u2")  # its bit in signatures


class Bounds(NamedTuple):
    state: Fields
    terms: Array  # in the order of the index's sorter
    by_sketch_bit: Array  # a row for each octave, with the masses of the sketch that ends in it
    by_signature_bit: Array


def new_bounds() -> Bounds:
    by_sketch_bit = aligned_zeros((OCTAVES + SKETCH_OCTAVES) * SKETCH_ROW, np.dtype(np.uint16))
    by_signature_bit = aligned_zeros(SIGNATURE_BITS, np.dtype(np.uint16))
    return Bounds(fields(STATE), np.zeros(MAX_DISTINCT_TERMS, TERM), by_sketch_bit, by_signature_bit)


@inlined
def weigh(bounds: Bounds, index: Index, store: Store, size: int, norm: float, threshold: float) -> int:
    """Takes the document that the index has in hand as the query. Returns how many of its terms have any margin.

    If a term's IDF is r times its reference, then by the Cauchy-Schwarz inequality it adds at most its share of the
    mass * r² / (r² + ratio) to the squared cosine. Its mass gets an allowance, so that mass / (1 + ratio) covers that
    for every ratio that a posting can state.
    """
    terms, log_n, most, total = bounds.terms[:size], log_documents(store), index.state.most_ratio, 0.0
    # With no weights at all only equal counts match. Then each term has a mass of 1, and a match needs all of them.
    needed = (threshold**2 - 4 * SLACK) * norm**2 if norm else size - 0.5
    for i, term in enumerate(index.sorter.terms[:size]):
        known, reference = store.terms[term.number], np.float64(index.lists[term.number].reference) ** 2
        now = idf(store.state, log_n, known.log_df) ** 2
        allowance = max(1.0, now * (1 + most) / (now + most * reference + 1e-300))
        mass = (term.tf**2 * now * allowance + (not norm)) * (known.df > 1)  # no other document has a term of df 1
        terms[np.uint64(i)].mass, total = mass, total + mass
    if not total or total < needed:
        return 0
    scale, count = UNITS / total, 0
    margin = (total - needed) * scale + 1
    for term in terms:
        term.margin, term.units = margin, term.mass * scale
        count += margin >= 0
        margin -= term.mass * scale
    bounds.state.size, bounds.state.full_cost = size, min(threshold**2 * norm**2 * most * scale, MOST_COST)
    return count


@inlined
def fill_tables(bounds: Bounds, index: Index) -> None:
    """Spreads the query's masses over the bits of sketches, and of signatures."""
    sketches, table = bounds.by_sketch_bit, bounds.by_signature_bit
    for i in range(SIGNATURE_BITS):
        table[i] = 0
    for i in range(len(sketches)):
        sketches[i] = 0
    for i, term in enumerate(index.sorter.terms[: bounds.state.size]):
        weighed, at = bounds.terms[np.uint64(i)], octave_of(term.rank) * SKETCH_ROW + sketch_bit(term.number)
        weighed.bit = signature_bit(term.number)
        table[weighed.bit] += weighed.units
        for ahead in range(SKETCH_OCTAVES):
            sketches[np.uint64(at + ahead * SKETCH_ROW)] += weighed.units
    bounds.state.passed = 0


@inlined
def cost_of_ratio(full_cost: int, steps: int) -> int:
    """Returns the margin that a ratio of so many steps uses up."""
    return int(np.uint64(full_cost * steps) // np.uint64(RATIO_STEPS))


@inlined
def sketches_passing(bounds: Bounds, items: Array, at: int, octave: int, margin: int) -> int:
    """Returns a bit for each of a group of postings, set if the margin covers its ratio and what its sketch lacks."""
    row = (octave + SKETCH_OCTAVES) * SKETCH_ROW
    return int(postings_within(items, at, bounds.by_sketch_bit, row, bounds.state.full_cost, margin))


@inlined
def signature_passes(bounds: Bounds, index: Index, posting: int, place: int) -> bool:
    """Returns whether the margin at the query's term in this place covers a posting's ratio, and what it then lacks."""
    state, table, terms = bounds.state, bounds.by_signature_bit, bounds.terms
    while state.passed != place:  # The margin has already paid for the earlier terms, so the table must not have them.
        onwards = state.passed < place
        term = terms[np.uint64(state.passed - (not onwards))]
        table[term.bit] += -np.int64(term.units) if onwards else np.int64(term.units)
        state.passed += 1 if onwards else -1
    lacked = mass_missing(table, index.summaries.signatures, SIGNATURE_WORDS * slot_in(posting))
    return bool(lacked + cost_of_ratio(state.full_cost, ratio_in(posting)) <= terms[np.uint64(place)].margin)


@inlined
def long_signature_passes(bounds: Bounds, index: Index, posting: int, place: int) -> bool:
    """The same for the document's long signature, if it has one."""
    summary, signatures = index.summaries.documents[np.uint64(slot_in(posting))], index.summaries.long_signatures
    margin = bounds.terms[np.uint64(place)].margin - cost_of_ratio(bounds.state.full_cost, ratio_in(posting))
    for i in range(place, bounds.state.size if summary.words else 0):
        bit = long_signature_bit(index.sorter.terms[np.uint64(i)].number, summary.words)
        bits_around = np.int64(signatures[np.uint64(summary.start + (bit >> 6))])
        margin -= bounds.terms[np.uint64(i)].units * (~bits_around >> (bit & 63) & 1)
        if margin < 0:
            return False
    return True

"""The query's side of the bounds: how much margin it has at each term, and how much of that a document uses up.

Take the first term, rarest first, that the query shares with a document. Their cosine is at most the product of their
suffix norms there. In the words of `index.py`, a match therefore needs

    the query's share of its mass from that term on >= threshold² * (1 + the document's ratio at that term)

The margin is the excess of the left side at a ratio of 0. The document's ratio uses some of it up, and so does every
later term of the query that the document lacks. All are in whole units here, rounded so that no match is lost.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout
from streamtfidf.compiled.jit import inlined
from streamtfidf.corpus.alerts.index import Index
from streamtfidf.corpus.alerts.lanes import mass_missing, postings_within
from streamtfidf.corpus.alerts.order import OCTAVES, octave_of
from streamtfidf.corpus.alerts.postings import RATIO_STEPS, SKETCH_OCTAVES, ratio_in, sketch_bit, slot_in
from streamtfidf.corpus.alerts.summaries import BLOCK_WORDS, TERMS_PER_WORD, hash_of, signature_words
from streamtfidf.corpus.live.store import Store, idf, log_documents
from streamtfidf.corpus.scoring import SLACK
from streamtfidf.records.document import MAX_DISTINCT_TERMS

UNITS = 65_000  # in the query's whole mass, so that any sum of masses fits in 16 bits
MOST_COST = 1 << 23  # far beyond any margin, and small enough to multiply by a ratio in 32 bits
TABLE_SCALE = 4  # the query has tables for signatures up to so many times as long as its own
SKETCH_ROW = 32  # room for a mass for each bit of a sketch

STATE = layout(
    size="i8",  # the query's terms
    full_cost="i8",  # the margin used up by the ratio at which prefixes end
    table_bits="i8",  # the longest signature that `by_signature_bit` has a table for
)
TERM = layout(mass="f8", margin="i4", units="i4")


class Bounds(NamedTuple):
    state: Fields
    terms: Array  # in the order of the index's sorter
    by_sketch_bit: Array  # a row for each octave, with the masses of the sketch that ends in it
    by_signature_bit: Array  # the masses for a signature of n bits are at n to 2n


def _table(length: int) -> Array:
    """Returns zeros that start on a line of the cache, so that no vector load has to straddle two."""
    table = np.zeros(length + 32, np.uint16)
    return table[-table.ctypes.data % 64 // 2 :][:length]


def new_bounds() -> Bounds:
    by_sketch_bit = _table((OCTAVES + SKETCH_OCTAVES) * SKETCH_ROW)
    by_signature_bit = _table(2 * TABLE_SCALE * 64 * 2 * MAX_DISTINCT_TERMS // TERMS_PER_WORD)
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
    size, sketches, tables = bounds.state.size, bounds.by_sketch_bit, bounds.by_signature_bit
    bits = bounds.state.table_bits = TABLE_SCALE * 64 * signature_words(size)
    table = tables[bits : 2 * bits]
    for i in range(len(table)):
        table[i] = 0
    for i in range(len(sketches)):
        sketches[i] = 0
    for i, term in enumerate(index.sorter.terms[:size]):
        units, at = bounds.terms[np.uint64(i)].units, octave_of(term.rank) * SKETCH_ROW + sketch_bit(term.number)
        table[np.uint64(hash_of(term.number) & bits - 1)] += units
        for ahead in range(SKETCH_OCTAVES):
            sketches[np.uint64(at + ahead * SKETCH_ROW)] += units
    while bits > 64 * BLOCK_WORDS:
        bits //= 2
        half, low, high = tables[bits:], tables[2 * bits :], tables[3 * bits :]
        for i in range(bits):
            half[i] = low[i] + high[i]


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
def signature_passes(bounds: Bounds, index: Index, posting: int) -> bool:
    """Returns whether the query's whole margin covers a posting's ratio and all terms that its signature lacks."""
    summary, signatures = index.summaries.documents[np.uint64(slot_in(posting))], index.summaries.signatures
    start, bits = np.int64(summary.start), 64 * np.int64(summary.words)
    margin = bounds.terms[0].margin - cost_of_ratio(bounds.state.full_cost, ratio_in(posting))
    if bits <= bounds.state.table_bits:
        for word in range(0, summary.words, BLOCK_WORDS):
            margin -= mass_missing(bounds.by_signature_bit, bits + 64 * word, signatures, start + word)
            if margin < 0:
                return False
        return True
    for i, term in enumerate(index.sorter.terms[: bounds.state.size]):  # the query is much the shorter
        bit = hash_of(term.number) & bits - 1
        bits_around = np.int64(signatures[np.uint64(start + (bit >> 6))])
        margin -= bounds.terms[np.uint64(i)].units * (~bits_around >> (bit & 63) & 1)
        if margin < 0:
            return False
    return True

"""The order of terms that prefix filtering needs: rarest first, and the same for every document.

A term's place in the order is its rank. It comes from the share of documents that have the term when the index first
meets it, and stays fixed until the index is rebuilt. Any fixed order gives exact results; a stale one is only slower.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamtfidf.compiled.arrays import Array, layout
from streamtfidf.compiled.jit import inlined
from streamtfidf.records.document import MAX_DISTINCT_TERMS

OCTAVE_BITS = 5  # an octave is the ranks of the shares from one power of two up to the next
OCTAVES = 32
RANKS = OCTAVES << OCTAVE_BITS

RANKED_TERM = layout(number="u4", rank="u4", tf="f8")


class Sorter(NamedTuple):
    """Room for a counting sort of one document's terms by rank."""

    unsorted: Array
    terms: Array  # the result
    counts: Array  # by rank
    places: Array  # by rank, where its next term goes
    present: Array  # a bit for each rank whose count is not 0


def new_sorter() -> Sorter:
    terms, counts = np.empty(MAX_DISTINCT_TERMS, RANKED_TERM), np.zeros(RANKS, np.uint32)
    return Sorter(terms, np.empty_like(terms), counts, counts.copy(), np.zeros(RANKS // 64, np.uint64))


@inlined
def rank_of(number: int, share: float) -> int:
    """Returns a rank above 0. Each half of an octave spreads its terms over 16 ranks, so that few of them tie."""
    exponent_and_half = int(np.float32(share).view(np.int32)) >> 22
    return (exponent_and_half - 2 * (128 - OCTAVES)) << 4 | number & 15


@inlined
def octave_of(rank: int) -> int:
    return rank >> OCTAVE_BITS


@inlined
def put_term(sorter: Sorter, place: int, number: int, rank: int, tf: float) -> None:
    """Hands the sorter one term. Places count up from 0."""
    term = sorter.unsorted[np.uint64(place)]
    term.number, term.rank, term.tf = number, rank, tf
    sorter.counts[np.uint64(rank)] += 1
    sorter.present[np.uint64(rank >> 6)] |= np.uint64(1) << np.uint64(rank & 63)


@inlined
def sort_terms(sorter: Sorter) -> None:
    """Fills `sorter.terms` with the terms that were put since the last sort."""
    counts, places, size = sorter.counts, sorter.places, 0
    for word, bits in enumerate(sorter.present):
        sorter.present[np.uint64(word)] = 0
        while bits:
            rank = np.uint64(64 * word) + trailing_zeros(bits)
            places[rank], size, counts[rank] = size, size + counts[rank], 0
            bits &= bits - np.uint64(1)
    for term in sorter.unsorted[:size]:
        place = places[term.rank]
        places[term.rank], sorter.terms[place] = place + 1, term

"""What the alert search knows of documents without reading them. None of it depends on weights.

A document's signature is a Bloom filter of all its terms, which takes one line of the cache. A document with too many
terms for that has a long signature as well. A chunk is a run of slots, with the range of their times, so that a search
can pass over all of them at once.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, grown, layout
from streamtfidf.compiled.jit import inlined
from streamtfidf.corpus.live.store import Store, entries_of, term_of
from streamtfidf.text.batch import NO_TIME

CHUNK_BITS = 8
SIGNATURE_WORDS = 8
SIGNATURE_BITS = 64 * SIGNATURE_WORDS
TERMS_PER_WORD = 16  # at most, so that about a fifth of a long signature's bits are set
LAST_TIME = -(NO_TIME + 1)

STATE = layout(slots="i8", words="i8", searches="u4")
SUMMARY = layout(
    start="u4",  # the first word of its long signature
    words="u2",  # a power of two, or 0 if it has none
    queued="?",  # whether it waits to be indexed again
    reserve="f4",  # the mass that its prefix can lose before it has to be
    seen="u4",  # the last search that met it
)
CHUNK = layout(first="i8", earliest="i8", latest="i8")  # the chunk's slots before `first` are dead


class Summaries(NamedTuple):
    state: Fields
    documents: Array  # by slot
    signatures: Array  # by slot
    long_signatures: Array
    chunks: Array


def new_summaries() -> Summaries:
    no_words = np.zeros(0, np.uint64)
    return Summaries(fields(STATE), np.zeros(0, SUMMARY), no_words, no_words, np.zeros(0, CHUNK))


def fitted_summaries(summaries: Summaries, store: Store) -> Summaries:
    """Returns the summaries with room for all that the store has room for."""
    state, slots = summaries.state, len(store.documents)
    words = 2 * len(store.entries) // TERMS_PER_WORD
    if len(summaries.documents) >= slots and len(summaries.long_signatures) >= words:
        return summaries
    documents = grown(summaries.documents, state.slots, slots)
    chunks = grown(summaries.chunks, len(summaries.chunks), (len(documents) >> CHUNK_BITS) + 1)
    signatures = grown(summaries.signatures, SIGNATURE_WORDS * state.slots, SIGNATURE_WORDS * len(documents))
    return Summaries(state, documents, signatures, grown(summaries.long_signatures, state.words, words), chunks)


@inlined
def hash_of(term: int) -> int:
    """Returns 32 well-mixed bits."""
    return int(np.uint64(term) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32))


@inlined
def signature_bit(term: int) -> int:
    return hash_of(term) & SIGNATURE_BITS - 1


@inlined
def long_signature_bit(term: int, words: int) -> int:
    """It comes from other bits of the hash, so that terms which collide in one signature part in the other."""
    return hash_of(term) // SIGNATURE_BITS & 64 * words - 1


@inlined
def _set(words: Array, start: int, bit: int) -> None:
    words[np.uint64(start + (bit >> 6))] |= np.uint64(1) << np.uint64(bit & 63)


@inlined
def start_search(summaries: Summaries) -> None:
    """Forgets which slots have been met."""
    summaries.state.searches += 1
    if not summaries.state.searches:  # the count has gone round
        summaries.state.searches = 1
        for summary in summaries.documents:
            summary.seen = 0


@inlined
def is_met(summaries: Summaries, slot: int) -> bool:
    """Returns whether `meet` has had this slot since the search started."""
    return bool(summaries.documents[np.uint64(slot)].seen == summaries.state.searches)


@inlined
def meet(summaries: Summaries, slot: int) -> None:
    summaries.documents[np.uint64(slot)].seen = summaries.state.searches


@inlined
def summarise(summaries: Summaries, store: Store) -> None:
    """Takes in the store's new slots."""
    state = summaries.state
    for slot in range(state.slots, store.state.slots):
        document, summary = store.documents[slot], summaries.documents[slot]
        chunk = summaries.chunks[slot >> CHUNK_BITS]
        if slot % (1 << CHUNK_BITS) == 0:
            chunk.first, chunk.earliest, chunk.latest = slot, LAST_TIME, NO_TIME
        chunk.earliest = min(chunk.earliest, document.time)
        chunk.latest = max(chunk.latest, LAST_TIME if document.time == NO_TIME else document.time)
        entries, words = entries_of(store, slot)[0], SIGNATURE_WORDS
        for entry in entries:
            _set(summaries.signatures, SIGNATURE_WORDS * slot, signature_bit(term_of(entry)))
        while words * TERMS_PER_WORD < len(entries):
            words *= 2
        words *= words > SIGNATURE_WORDS
        for entry in entries[: len(entries) * (words > 0)]:
            _set(summaries.long_signatures, state.words, long_signature_bit(term_of(entry), words))
        summary.start, summary.words = state.words, words
        state.words += words
    state.slots = store.state.slots


@inlined
def next_useful(summaries: Summaries, store: Store, limits: Fields, slot: int) -> int:
    """Returns the first slot from this one that is worth searching.

    It passes over the dead slots that a chunk starts with, and over chunks outside a query's `limits` on time.
    """
    while slot < store.state.slots:
        chunk = summaries.chunks[slot >> CHUNK_BITS]
        end = min((slot >> CHUNK_BITS) + 1 << CHUNK_BITS, store.state.slots)
        if chunk.latest >= limits.earliest and chunk.earliest <= limits.latest:
            while chunk.first < end and not store.documents[chunk.first].live:
                chunk.first += 1
            if chunk.first < end:
                return int(max(slot, chunk.first))
        slot = end
    return slot

"""What the alert search knows of documents without reading them. None of it depends on weights.

A document's signature is a Bloom filter of all its terms. A chunk is a run of slots, with the range of their times, so
that a search can pass over all of them at once.
"""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, grown, layout, prefetch
from streamtfidf.compiled.jit import inlined
from streamtfidf.corpus.live.store import Store, entries_of, term_of
from streamtfidf.text.batch import NO_TIME

CHUNK_BITS = 8
BLOCK_WORDS = 4  # a signature is tested in blocks of so many 64-bit words
TERMS_PER_WORD = 16  # at most, so that about a fifth of a signature's bits are set
LAST_TIME = -(NO_TIME + 1)

STATE = layout(slots="i8", words="i8", searches="u4")
SUMMARY = layout(
    start="u4",  # the first word of its signature
    words="u2",  # a power of two
    queued="?",  # whether it waits to be indexed again
    reserve="f4",  # the mass that its prefix can lose before it has to be
    seen="u4",  # the last search that met it
)
CHUNK = layout(first="i8", earliest="i8", latest="i8")  # the chunk's slots before `first` are dead


class Summaries(NamedTuple):
    state: Fields
    documents: Array  # by slot
    signatures: Array
    chunks: Array


def new_summaries() -> Summaries:
    return Summaries(fields(STATE), np.zeros(0, SUMMARY), np.zeros(0, np.uint64), np.zeros(0, CHUNK))


def fitted_summaries(summaries: Summaries, store: Store) -> Summaries:
    """Returns the summaries with room for all that the store has room for."""
    state, slots = summaries.state, len(store.documents)
    words = BLOCK_WORDS * slots + 2 * len(store.entries) // TERMS_PER_WORD
    if len(summaries.documents) >= slots and len(summaries.signatures) >= words:
        return summaries
    documents = grown(summaries.documents, state.slots, slots)
    chunks = grown(summaries.chunks, len(summaries.chunks), (len(documents) >> CHUNK_BITS) + 1)
    return Summaries(state, documents, grown(summaries.signatures, state.words, words), chunks)


@inlined
def hash_of(term: int) -> int:
    """Returns 32 well-mixed bits."""
    return int(np.uint64(term) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32))


@inlined
def signature_words(size: int) -> int:
    """Returns the length of the signature of a document with so many terms."""
    words = BLOCK_WORDS
    while words * TERMS_PER_WORD < size:
        words *= 2
    return words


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
def fetch_signature(summaries: Summaries, slot: int) -> None:
    """Starts to load a signature into the cache, as far as a search is likely to read."""
    summary = summaries.documents[np.uint64(slot)]
    for word in (0, 7, 15):
        prefetch(summaries.signatures, np.int64(summary.start) + min(word, summary.words - 1))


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
        words, signature = signature_words(document.size), summaries.signatures[state.words :]
        for entry in entries_of(store, slot)[0]:
            hashed = hash_of(term_of(entry))
            signature[np.uint64(hashed >> 6 & words - 1)] |= np.uint64(1) << np.uint64(hashed & 63)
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

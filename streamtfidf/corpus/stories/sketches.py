"""A document's sketch is its heaviest terms, weighted once on arrival, as small whole numbers of unit length.

The weighting is the stories' own, whatever `--weighting` says: an IDF that never falls to zero lets common words glue
unrelated documents together.
"""

import math

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.live.store import Store

SKETCH_TERMS = 32
WEIGHT_BITS = 6
UNIT = (1 << WEIGHT_BITS) - 1  # the length of a sketch
LIGHTEST = 5  # A lighter term adds next to nothing to a cosine, and is so common that it costs most to search by.
# In a young corpus, df cannot tell a word that all reports of one event share from a stop word, but length can. So the
# IDF counts some imagined documents that lack the term, and many more of them for a long term.
SHORT_BYTES, SHORT_PRIOR, LONG_PRIOR = 4, 2, 50
STEPS = 256  # Weights are rounded before they are ranked, so that equal ones tie however they were worked out.
MOST_BITS = 18  # enough for a rounded weight


@inlined
def rounded_weight(store: Store, count: int, df: int, log_documents: float) -> int:
    log_count = store.logs[np.uint64(count)] if count < 1024 else math.log(count)
    return 1 + int(STEPS * (1.0 + log_count) * (log_documents - store.logs[np.uint64(df + 1)]))


@step
def write_sketch(weights: Array, sketch: Array) -> None:
    """Keeps the heaviest of some rounded weights, ties to the earlier, and scales them. It overwrites `weights`."""
    if len(weights) > SKETCH_TERMS:
        least = 0  # This becomes the lightest weight that is kept, one bit at a time.
        for bit in range(MOST_BITS - 1, -1, -1):
            least += (_count_from(weights, least + (1 << bit)) >= SKETCH_TERMS) << bit
        ties = SKETCH_TERMS - _count_from(weights, least + 1)
        for i, weight in enumerate(weights):
            ties -= weight == least
            weights[i] = weight * ((weight > least) | ((weight == least) & (ties >= 0)))
    squares = 0
    for i in range(len(weights)):
        squares += int(np.int64(weights[i])) ** 2
    scale = UNIT / math.sqrt(squares)
    for i in range(len(weights)):
        scaled = int(weights[i] * scale + 0.5)
        sketch[i] = scaled * (scaled >= LIGHTEST)


@inlined
def _count_from(weights: Array, least: int) -> int:
    count, bound = np.int32(0), np.int32(least)
    for i in range(len(weights)):
        count = np.int32(count + (weights[i] >= bound))
    return int(count)


@inlined
def sketch_of(store: Store, slot: int) -> tuple[Array, Array]:
    """A document's entries, and a weight for each, which is 0 for a term outside its sketch."""
    start, end = store.documents[slot].start, store.documents[slot].start + store.documents[slot].size
    return store.entries[start:end], store.sketch[start:end]

"""Terms that the latest documents use far more than those just before them, which slow drift does not bring about."""

import msgspec
import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.strings import string_at
from streamtfidf.corpus.live.store import COUNT_BITS, Store

RECENT, EARLIER = 100, 2000  # the most documents on each side
MAX_ENTRIES = 300_000  # on each side, so that long documents cost no more than short ones
LEAST_LIFT = 2
LEAST_DOCUMENTS, LEAST_SHARE = 2, 0.03  # of the latest; rarer terms would rise by chance


class RisingTerm(msgspec.Struct):
    term: str
    recent: int  # how many of the latest documents have it
    earlier: int  # and how many of those before them


def rising_terms(store: Store, slots: Array, k: int) -> tuple[int, int, list[RisingTerm]]:
    """Compares the first of some slots, a quarter at most, with the rest.

    Returns the number of documents on each side, and the k terms with the highest G statistic.
    """
    now, recent_terms = _terms(store, slots[: min(RECENT, len(slots) // 4)])
    before, earlier_terms = _terms(store, slots[now:])
    if not now or not before:
        return 0, 0, []
    terms, recent = np.unique(recent_terms, return_counts=True)
    common = recent >= max(LEAST_DOCUMENTS, LEAST_SHARE * now)
    terms, recent = terms[common], recent[common]
    earlier_terms.sort()
    earlier = np.searchsorted(earlier_terms, terms, "right") - np.searchsorted(earlier_terms, terms)
    surprise = _likelihood(recent, now) + _likelihood(earlier, before) - _likelihood(recent + earlier, now + before)
    rising = np.flatnonzero(recent / now >= LEAST_LIFT * earlier / before)
    best = rising[np.argsort(-surprise[rising], kind="stable")[:k]]
    found = [
        RisingTerm(string_at(store.vocabulary, int(terms[i])).decode(), int(recent[i]), int(earlier[i])) for i in best
    ]
    return now, before, found


def _terms(store: Store, slots: Array) -> tuple[int, Array]:
    """How many of the slots fit in `MAX_ENTRIES`, and the term of each of their entries."""
    documents = store.documents[slots]
    documents = documents[np.cumsum(documents["size"]) <= MAX_ENTRIES]
    sizes = documents["size"]
    entries = np.repeat(documents["start"] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    return len(documents), store.entries[entries] >> COUNT_BITS


def _likelihood(having: Array, total: int) -> Array:
    """The binomial log-likelihood of counts under their own rate."""
    parts = np.stack([having, total - having])
    return np.asarray((parts * np.log(np.maximum(parts, 1) / total)).sum(axis=0))

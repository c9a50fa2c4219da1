"""Terms that the latest documents use far more than the earlier ones. Read from the live corpus, so it has no state."""

import msgspec
import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.strings import string_at
from streamtfidf.corpus.live.store import COUNT_BITS, Store

MOST_DOCUMENTS, MOST_ENTRIES = 500, 100_000
LEAST_LIFT, LEAST_DOCUMENTS = 2, 2


class RisingTerm(msgspec.Struct):
    term: str
    recent: int  # how many of the latest documents have it
    earlier: int  # and how many of the others


def rising_terms(store: Store, k: int) -> tuple[int, list[RisingTerm]]:
    """How many documents count as the latest, a quarter at most, and the k terms with the highest G statistic."""
    slots, live = store.state.slots, store.state.live
    latest = store.documents[max(slots - 20 * MOST_DOCUMENTS, 0) : slots]
    latest = latest[np.flatnonzero(latest["live"])[::-1][: min(MOST_DOCUMENTS, live // 4)]]
    latest = latest[np.cumsum(latest["size"]) <= MOST_ENTRIES]
    if not len(latest):
        return 0, []
    sizes = latest["size"]
    places = np.repeat(latest["start"] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    terms, recent = np.unique(store.entries[places] >> COUNT_BITS, return_counts=True)
    terms, recent = terms[recent >= LEAST_DOCUMENTS], recent[recent >= LEAST_DOCUMENTS]
    earlier, now, before = store.terms["df"][terms] - recent, len(latest), live - len(latest)
    surprise = _likelihood(recent, now) + _likelihood(earlier, before) - _likelihood(recent + earlier, live)
    rising = np.flatnonzero(recent / now >= LEAST_LIFT * earlier / before)
    best = rising[np.argsort(-surprise[rising], kind="stable")[:k]]
    return now, [
        RisingTerm(string_at(store.vocabulary, int(terms[i])).decode(), int(recent[i]), int(earlier[i])) for i in best
    ]


def _likelihood(having: Array, total: int) -> Array:
    """The binomial log-likelihood of counts under their own rate."""
    parts = np.stack([having, total - having])
    return np.asarray((parts * np.log(np.maximum(parts, 1) / total)).sum(axis=0))

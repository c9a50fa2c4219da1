"""Finds the terms that an unfinished word may become, from the documents of one scope alone."""

from collections.abc import Callable

import numpy as np

from streamtfidf.compiled.arrays import Array, layout
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.compiled.strings import ABSENT, Table, string_at
from streamtfidf.corpus.live.lookup import numbers_of
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.nearest.search import CODE_BITS, Ranking, new_ranking, span

COMPLETIONS = 5
RARER = 10  # a completion is left out if another is more than this many times as common
SHORTEST_STEM, LONGEST_ENDING = 3, 8
SPACE = 32
COMPLETION = layout(term="i8", documents="i8")


def completions(
    store: Store, ranking: Callable[[], Ranking], scope: int, start: str, typed: str | None, stemmed: bool
) -> list[str]:
    """The scope's commonest terms that begin with `start`, and `typed`, which is its term if the word is complete.

    Where terms are stems, someone may have typed past the end of one, as `runni` has passed `run`. The longest such
    stem is added if it is far more common than any longer term, which is then most likely a misspelling.
    """
    documents = store.documents[: store.state.slots]
    visible = (documents["scope"] == scope) & documents["live"]
    if np.count_nonzero(visible) == store.state.live:  # each df is the scope's own, so no index is needed
        index, visible = new_ranking(), visible[:0]
    else:
        index = ranking()
    best = np.zeros(COMPLETIONS, COMPLETION)
    _find_commonest(store, index, visible, np.frombuffer(bytearray(start.encode()), np.uint8), best)
    most = int(best["documents"][0])
    terms = [string_at(store.vocabulary, term).decode() for term, count in best.tolist() if RARER * count >= most > 0]

    def count_documents(term: str) -> int:
        [number] = numbers_of(store.vocabulary, [term]).tolist()
        return 0 if number == ABSENT else _count_documents(store, index, visible, number)

    stems = [start[:-cut] for cut in range(1, min(LONGEST_ENDING, len(start) - SHORTEST_STEM) + 1)] if stemmed else []
    terms += [stem for stem in stems if count_documents(stem) > RARER * most][:1]
    return [typed, *terms] if typed and typed not in terms and count_documents(typed) else terms


@kernel
def _find_commonest(store: Store, ranking: Ranking, visible: Array, start: Array, best: Array) -> None:
    """One pass over the vocabulary takes a few milliseconds for each million terms, and needs no index to be kept."""
    vocabulary, last = store.vocabulary, len(best) - 1
    for term in range(vocabulary.state.size):
        if _begins_with(vocabulary, term, start) and store.terms[term].df >= max(best[last].documents, 1):
            documents, place = _documents(store, ranking, visible, term), len(best)
            while place and documents and _precedes(vocabulary, term, documents, best, place - 1):
                place -= 1
            for i in range(last, place, -1):
                best[i] = best[i - 1]
            if place <= last:
                best[place].term, best[place].documents = term, documents


@kernel
def _count_documents(store: Store, ranking: Ranking, visible: Array, term: int) -> int:
    return _documents(store, ranking, visible, term)


@inlined
def _documents(store: Store, ranking: Ranking, visible: Array, term: int) -> int:
    """How many visible documents have a term. An empty `visible` stands for all."""
    if not len(visible):
        return int(store.terms[term].df)
    count = 0
    for posting in ranking.arena.items[span(ranking.lists[term])]:
        count += visible[posting >> CODE_BITS]
    return count


@inlined
def _begins_with(vocabulary: Table, term: int, start: Array) -> bool:
    """An n-gram never does, as it is more than one word."""
    at, end = vocabulary.offsets[term], vocabulary.offsets[term + 1]
    if vocabulary.data[at] != start[0] or end - at < len(start):
        return False
    for i in range(end - at):
        byte = vocabulary.data[at + i]
        if byte == SPACE or (i < len(start) and byte != start[i]):
            return False
    return True


@step
def _precedes(vocabulary: Table, term: int, documents: int, best: Array, place: int) -> bool:
    """The commoner term comes first, and of two that are equally common, the earlier in the alphabet."""
    if documents != best[place].documents:
        return bool(documents > best[place].documents)
    data, offsets, other = vocabulary.data, vocabulary.offsets, best[place].term
    ours, theirs = data[offsets[term] : offsets[term + 1]], data[offsets[other] : offsets[other + 1]]
    for i in range(min(len(ours), len(theirs))):
        if ours[i] != theirs[i]:
            return bool(ours[i] < theirs[i])
    return len(ours) < len(theirs)

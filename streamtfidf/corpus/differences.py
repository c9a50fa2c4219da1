"""How a document differs from one that it matches: the terms that it adds and removes, and their relation.

A term is added or removed if only one of the two has it. If there is no such term, counts are compared instead, which
shows a "not" that has been put into a text that had one already.

`compare` works on two live documents inside a kernel. `differences` gives the same for any two sets of counts.
"""

import math
from collections.abc import Mapping
from typing import get_args

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.live.store import Store, count_of, entries_of, term_of, tf
from streamtfidf.records.match import Relation

RELATIONS: tuple[Relation, ...] = get_args(Relation)
IDENTICAL, CONTAINS, CONTAINED, CHANGED = range(4)
SHARED = 1 << 31  # while two documents are compared, this marks a `query_count` that holds the other one's count


@inlined
def smooth_idf(store: Store, df: int) -> float:
    """The default weighting's IDF. Unlike some others, it is never zero."""
    return float(store.logs[store.state.live + 1] - store.logs[df + 1] + 1)


@step
def compare(store: Store, new: int, old: int, added: Array, removed: Array) -> int:
    """Returns the relation of `new`, which is the open query, to `old`.

    `added` gets a weight for each entry of `new`, and `removed` for each of `old`. Those above zero are differences.
    """
    (ours, our_spill), (theirs, their_spill) = entries_of(store, new), entries_of(store, old)
    shared, same_order = 0, len(ours) == len(theirs)
    for i, entry in enumerate(theirs):
        count, their_spill = count_of(store.entries, entry, their_spill)
        term = store.terms[term_of(entry)]
        removed[i] = _surplus(store, count, term.query_count, term.df)
        same_order = same_order and entry == ours[i]
        if term.query_count:
            term.query_count = count | SHARED
            shared += 1
    for i, entry in enumerate(ours):
        count, our_spill = count_of(store.entries, entry, our_spill)
        term = store.terms[term_of(entry)]
        added[i] = _surplus(store, count, term.query_count - SHARED if term.query_count & SHARED else 0, term.df)
        term.query_count = count
    adds, removes = shared < len(ours), shared < len(theirs)
    if not adds and not removes:
        for i in range(shared):
            added[i], removed[i] = -added[i], -removed[i]
            adds, removes = adds or added[i] > 0, removes or removed[i] > 0
    if adds != removes:
        return CONTAINS if adds else CONTAINED
    return IDENTICAL if same_order and not adds else CHANGED


@inlined
def _surplus(store: Store, count: int, other: int, df: int) -> float:
    """The weight that a term has beyond its weight in the other document. It is negated if that has the term too."""
    if count <= other:
        return 0.0
    return (tf(store, other) - tf(store, count) if other else tf(store, count)) * smooth_idf(store, df)


def differences(
    store: Store, new: Mapping[str, int], old: Mapping[str, int], dfs: Mapping[str, int], k: int
) -> tuple[Relation, list[str], list[str]]:
    """The relation of `new` to `old`, and the k heaviest terms that it adds and removes."""

    def frequency(count: int) -> float:
        return 1 + math.log(count) if store.state.sublinear and count else count

    def surplus(ours: Mapping[str, int], theirs: Mapping[str, int]) -> list[str]:
        same_terms = new.keys() == old.keys()
        weights = {
            term: (frequency(count) - frequency(theirs.get(term, 0))) * (log_n - math.log(dfs[term] + 1) + 1)
            for term, count in ours.items()
            if (count > theirs[term] if same_terms else term not in theirs)
        }
        return sorted(weights, key=lambda term: -weights[term])[:k]

    log_n = math.log(store.state.live + 1)
    added, removed = surplus(new, old), surplus(old, new)
    if bool(added) != bool(removed):
        return "contains" if added else "contained", added, removed
    return "identical" if list(new.items()) == list(old.items()) else "changed", added, removed

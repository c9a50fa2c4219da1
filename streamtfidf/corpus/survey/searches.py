"""The kernels of a survey. Each takes documents that are live already as its queries."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel, step
from streamtfidf.corpus.alerts.copies import Copies, apply_rule
from streamtfidf.corpus.alerts.index import Index
from streamtfidf.corpus.alerts.search import MATCH_LIMIT, Search, find_matches
from streamtfidf.corpus.answers import Workspace
from streamtfidf.corpus.hits import describe_with_differences
from streamtfidf.corpus.live.store import Store, count_of, entries_of, term_of
from streamtfidf.corpus.nearest.search import Ranking, find_best
from streamtfidf.corpus.scoring import close_query, cosine, limit_time, open_query
from streamtfidf.corpus.survey.links import NO_MATCH, UNCHECKED
from streamtfidf.records.document import MAX_DISTINCT_TERMS
from streamtfidf.text.batch import POSTING


class AlertIndexes(NamedTuple):
    """What a search for matches needs, caught up with the store."""

    postings: Index
    search: Search
    copies: Copies


class QueryScratch(NamedTuple):
    """Room for one document's postings, the numbers of its terms, and their weights."""

    postings: Array
    numbers: Array
    weights: Array


def new_scratch() -> QueryScratch:
    return QueryScratch(*(np.empty(MAX_DISTINCT_TERMS, kind) for kind in (POSTING, np.int32, np.float64)))


@kernel
def find_witnesses(
    store: Store,
    alerts: AlertIndexes,
    work: Workspace,
    scratch: QueryScratch,
    slots: Array,
    witnesses: Array,
    firsts: Array,
) -> None:
    """Searches for each document as an alert would, and sets its witness and its first match."""
    for slot in slots:
        document = store.documents[slot]
        _open_document(store, work, scratch, slot)
        found = alerts.copies.hits[: _count_matches(store, alerts, work)]
        if firsts[slot] >= 0 and not store.documents[firsts[slot]].live:
            firsts[slot] = NO_MATCH
        for hit in found:
            _offer(store, firsts, slot, hit.slot)
        # A window removes the oldest. With that one as their witness, a storm's copies would be searched for each time.
        witnesses[slot] = found[MATCH_LIMIT].slot if len(found) > MATCH_LIMIT else firsts[slot]
        if document.born != document.seq:  # After an edit, it may have become the original of later documents.
            work.query.state.born = store.state.seq + 1
            for hit in alerts.copies.hits[: _count_matches(store, alerts, work)]:
                if hit.born > document.born and _offer(store, firsts, hit.slot, slot):
                    witnesses[hit.slot] = UNCHECKED
        close_query(store, work.query)


@step
def _offer(store: Store, firsts: Array, slot: int, match: int) -> bool:
    """Makes a match a document's first, unless it has a live one that arrived no later. Returns whether it did."""
    known = firsts[slot]
    if known >= 0 and store.documents[known].live and store.documents[known].born <= store.documents[match].born:
        return False
    firsts[slot] = match
    return True


@step
def _count_matches(store: Store, alerts: AlertIndexes, work: Workspace) -> int:
    """Leaves the matches of the open query in `copies.hits`, and returns their number."""
    similar = alerts.search.found[: find_matches(alerts.search, alerts.postings, store, work.query)]
    return apply_rule(alerts.copies, store, work.query, similar)


@kernel
def describe_pairs(store: Store, work: Workspace, scratch: QueryScratch, duplicates: Array, earlier: Array) -> bool:
    """Writes each earlier document to `work.matches`, as a match of its duplicate. False means they did not fit."""
    work.matches.state.count = 0
    for i, slot in enumerate(earlier):
        _open_document(store, work, scratch, duplicates[i])
        hit = work.hits[0]
        hit.slot, hit.born, hit.similarity = slot, store.documents[slot].born, cosine(store, work.query, slot)
        describe_with_differences(store, duplicates[i], work.hits[:1], work.matches)
        close_query(store, work.query)
    return not work.matches.state.full


@kernel
def best_score(store: Store, ranking: Ranking, work: Workspace, scratch: QueryScratch, slot: int) -> tuple[float, int]:
    """The highest cosine with a document that this one may match, and that one's slot; or else 0 and its own slot."""
    _open_document(store, work, scratch, slot)
    found = find_best(ranking, store, work.query, work.hits[:1])
    close_query(store, work.query)
    return (work.hits[0].similarity, work.hits[0].slot) if found else (0.0, slot)


@step
def _open_document(store: Store, work: Workspace, scratch: QueryScratch, slot: int) -> None:
    """Opens the query with the limits that an alert for this document has."""
    (entries, spill), document, limits = entries_of(store, slot), store.documents[slot], work.query.state
    for i, entry in enumerate(entries):
        scratch.postings[i].term, scratch.numbers[i] = i, term_of(entry)
        scratch.postings[i].count, spill = count_of(store.entries, entry, spill)
    open_query(store, work.query, scratch.postings[: len(entries)], scratch.numbers, scratch.weights)
    limits.born, limits.slot, limits.scope = document.born, slot, document.scope
    limit_time(limits, document.time, work.progress.within)

"""The documents related to a query, under either `--rank`."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout, prefetch
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.hits import MatchBuffer, describe_hits
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.live.store import Store, first_from
from streamtfidf.corpus.nearest.candidates import find_candidates
from streamtfidf.corpus.nearest.recent import (
    INDEXED_TERMS,
    LIVE_COUNTS,
    MEMBERS,
    Recent,
    catch_up_recent,
    caught_up_recent,
    count_before,
    live_among,
    new_recent,
    span_of,
)
from streamtfidf.corpus.nearest.score import Sought, full_score, hold_title, rough_score, title_share
from streamtfidf.corpus.nearest.search import Ranking, catch_up_ranking, caught_up, find_best, new_ranking
from streamtfidf.corpus.nearest.titles import title_cosine
from streamtfidf.corpus.scoring import HIT, MAX_K, Query, cosine

SPARE_FINALISTS = 10  # a full score is worked out for this many more than k
CANDIDATES_PER_FINALIST = 3
MOST_CANDIDATES = CANDIDATES_PER_FINALIST * (MAX_K + SPARE_FINALISTS)
STATE = layout(by_cosine="?")
CANDIDATE = layout(slot="i8", born="i8", similarity="f8", title="f8", between="i8", score="f8")


class Nearest(NamedTuple):
    """Both indexes, each of which stays empty until it is first needed, and work space."""

    state: Fields
    ranking: Ranking
    recent: Recent
    hits: Array
    candidates: Array  # the last is spare, for swapping
    ballots: Array


def new_nearest(rank: str) -> Nearest:
    work = np.zeros(MOST_CANDIDATES, HIT), np.zeros(MOST_CANDIDATES + 1, CANDIDATE), np.zeros(INDEXED_TERMS, np.int64)
    return Nearest(fields(STATE, by_cosine=rank == "cosine"), new_ranking(), new_recent(), *work)


def ready_for_similar(nearest: Nearest, store: Store) -> Nearest:
    return nearest._replace(ranking=caught_up(nearest.ranking, store))


def ready_for_related(nearest: Nearest, store: Store) -> Nearest:
    if nearest.state.by_cosine:
        return ready_for_similar(nearest, store)
    return nearest._replace(recent=caught_up_recent(nearest.recent, store))


@inlined
def catch_up_related(nearest: Nearest, store: Store) -> bool:
    """Follows the store within a batch. False if that needs `ready_for_related` to make room."""
    if nearest.state.by_cosine:
        return catch_up_ranking(nearest.ranking, store)
    return catch_up_recent(nearest.recent, store)


@step
def describe_related(nearest: Nearest, store: Store, query: Query, sought: Sought, k: int, out: MatchBuffer) -> None:
    """Adds a match with a score for each of the best k, or none at all if they do not fit."""
    hits, candidates, first = nearest.hits, nearest.candidates, out.state.count
    if nearest.state.by_cosine:
        count = find_best(nearest.ranking, store, query, hits[:k])
    else:
        finalists = k + SPARE_FINALISTS
        count = _score_roughly(nearest, store, query, sought, CANDIDATES_PER_FINALIST * finalists)
        count = _score_fully(store, query, sought, candidates[: _sort_best(candidates, count, finalists)])
        count = _sort_best(candidates, count, k)
        for i in range(count):
            hits[i].slot, hits[i].similarity = candidates[i].slot, candidates[i].similarity
    describe_hits(store, hits[:count], out)
    for i in range(out.state.count - first):
        out.records[first + i].score = hits[i].similarity if nearest.state.by_cosine else candidates[i].score


@inlined
def _score_roughly(nearest: Nearest, store: Store, query: Query, sought: Sought, most: int) -> int:
    """Fills in `candidates`, all but their similarity, and returns how many there are."""
    recent, scope, own = nearest.recent, query.state.scope, query.state.slot
    unedited = own != NONE and store.documents[own].seq == sought.born
    anchor = own if unedited else first_from(store.documents, 0, store.state.slots, sought.born)
    count = find_candidates(recent, store, query, sought, anchor, nearest.ballots, nearest.hits[:most])

    tree, starts = recent.arena.items[span_of(recent, scope, LIVE_COUNTS)], recent.title_starts
    earlier = live_among(tree, count_before(recent.arena.items[span_of(recent, scope, MEMBERS)], anchor))
    for hit in nearest.hits[:count]:
        prefetch(tree, recent.documents[hit.slot].place)
    hold_title(recent.trigrams, sought)
    for i, hit in enumerate(nearest.hits[:count]):
        candidate, position = nearest.candidates[i], live_among(tree, recent.documents[hit.slot].place)
        candidate.slot, candidate.born = hit.slot, hit.born
        candidate.between = earlier - position - 1 if hit.slot < anchor else position - earlier - unedited
        candidate.title = title_cosine(recent.trigrams, recent.titles[starts[hit.slot] : starts[hit.slot + 1]])
        candidate.score = rough_score(hit.similarity, candidate.title, candidate.between)
    return count


@inlined
def _score_fully(store: Store, query: Query, sought: Sought, finalists: Array) -> int:
    """Scores the finalists that are similar enough, moves them to the front, and returns how many they are."""
    for finalist in finalists:
        document = store.documents[finalist.slot]
        for at in range(0, min(document.size, INDEXED_TERMS), 16):  # a cache line at a time
            prefetch(store.entries, document.start + at)
    count = 0
    for finalist in finalists:
        finalist.similarity = cosine(store, query, finalist.slot)
        if finalist.similarity > 0 and finalist.similarity >= sought.min_similarity:
            share = title_share(store, sought, finalist.slot)
            finalist.score = full_score(finalist.similarity, finalist.title, share, finalist.between)
            finalists[count] = finalist
            count += 1
    return count


@step
def _sort_best(candidates: Array, count: int, k: int) -> int:
    """Moves the k best of the first `count` to the front, in order, ties to the first arrived. Returns how many."""
    for i in range(min(k, count)):
        best, score = i, candidates[i].score
        for j in range(i + 1, count):
            other = candidates[j]
            if other.score >= score and (other.score > score or other.born < candidates[best].born):
                best, score = j, other.score
        candidates[-1] = candidates[i]
        candidates[i] = candidates[best]
        candidates[best] = candidates[-1]
    return min(k, count)

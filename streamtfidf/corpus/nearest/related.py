"""The documents related to a query, under either `--rank`."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.hits import MatchBuffer, describe_hits
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.live.store import Store, first_from
from streamtfidf.corpus.nearest.candidates import CANDIDATES, find_candidates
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
from streamtfidf.corpus.nearest.score import Sought, hold_title, score_parts, title_share, total
from streamtfidf.corpus.nearest.search import Ranking, catch_up_ranking, caught_up, find_best, new_ranking
from streamtfidf.corpus.nearest.titles import title_cosine
from streamtfidf.corpus.scoring import HIT, MAX_K, Query, cosine

STATE = layout(by_cosine="?")


class Nearest(NamedTuple):
    """Both indexes, each of which stays empty until it is first needed, and work space."""

    state: Fields
    ranking: Ranking
    recent: Recent
    hits: Array
    scores: Array  # one for each hit
    ballots: Array


def new_nearest(rank: str) -> Nearest:
    work = np.zeros(MAX_K, HIT), np.zeros(MAX_K), np.zeros(INDEXED_TERMS, np.int64)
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
    hits, scores, first = nearest.hits, nearest.scores, out.state.count
    if nearest.state.by_cosine:
        count = find_best(nearest.ranking, store, query, hits[:k])
        for i in range(count):
            scores[i] = hits[i].similarity
    else:
        count = _sort_best(hits[: _score_candidates(nearest, store, query, sought, max(k, CANDIDATES))], scores, k)
    describe_hits(store, hits[:count], out)
    for i in range(out.state.count - first):
        out.records[first + i].score = scores[i]


@inlined
def _score_candidates(nearest: Nearest, store: Store, query: Query, sought: Sought, most: int) -> int:
    """Leaves the candidates that are similar enough in `hits`, and their scores in `scores`. Returns how many."""
    recent, hits, scope, own = nearest.recent, nearest.hits, query.facts.scope, query.facts.slot
    unedited = own != NONE and store.documents[own].seq == sought.born
    anchor = own if unedited else first_from(store.documents, 0, store.state.slots, sought.born)
    found = find_candidates(recent, store, query, sought, anchor, nearest.ballots, hits[:most])

    tree = recent.arena.items[span_of(recent, scope, LIVE_COUNTS)]
    earlier = live_among(tree, count_before(recent.arena.items[span_of(recent, scope, MEMBERS)], anchor))
    hold_title(recent.trigrams, sought)
    count, starts = 0, recent.title_starts
    for hit in hits[:found]:
        slot = hit.slot
        hit.similarity = cosine(store, query, slot)
        if hit.similarity > 0 and hit.similarity >= sought.min_similarity:
            position = live_among(tree, recent.documents[slot].place)
            between = earlier - position - 1 if slot < anchor else position - earlier - unedited
            title = title_cosine(recent.trigrams, recent.titles[starts[slot] : starts[slot + 1]])
            parts = score_parts(hit.similarity, title, title_share(store, sought, slot), between)
            hits[count], nearest.scores[count] = hit, total(parts)
            count += 1
    return count


@step
def _sort_best(hits: Array, scores: Array, k: int) -> int:
    """Moves the k best to the front, in order, with ties to the first arrived. Returns how many there are."""
    for i in range(min(k, len(hits))):
        best = i
        for j in range(i + 1, len(hits)):
            if scores[j] >= scores[best] and (scores[j] > scores[best] or hits[j].born < hits[best].born):
                best = j
        one, other = hits[i], hits[best]
        one.slot, other.slot, one.born, other.born = other.slot, one.slot, other.born, one.born
        one.similarity, other.similarity = other.similarity, one.similarity
        scores[i], scores[best] = scores[best], scores[i]
    return min(k, len(hits))

"""Chooses the few dozen documents that `related` scores, at a cost that does not grow with the corpus.

The query's terms vote, heaviest first, for the documents nearest to it in their lists. Only live documents count
towards any limit, so the outcome does not depend on what has been removed or reclaimed.
"""

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, prefetch
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.corpus.live.lookup import meets
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.live.store import COUNT_BITS, LARGE, Store, idf, log_documents
from streamtfidf.corpus.nearest.recent import EXCLUDED, INDEXED_TERMS, Recent, count_before, list_of
from streamtfidf.corpus.nearest.score import Sought
from streamtfidf.corpus.nearest.search import span
from streamtfidf.corpus.nearest.titles import title_size
from streamtfidf.corpus.scoring import Query, keep_best, may_match

VOTES_PER_TERM = 300  # on each side of the query
VOTES = 3000  # once so many are cast, no further term votes
AHEAD = 24  # postings; how long before its vote a document is fetched
NO_LIMIT = 1 << 62
ROOTS = np.sqrt(np.arange(LARGE + 1))
FADING = 1 / np.sqrt(np.arange(VOTES_PER_TERM) + 10)


@step
def find_candidates(
    recent: Recent, store: Store, query: Query, sought: Sought, anchor: int, ballots: Array, hits: Array
) -> int:
    """Fills `hits` with the strongest documents that may match, and returns how many.

    A strength is a sum of votes, scaled down for a long document. It stands in the place of a hit's similarity.
    `anchor` is the slot at which the query stands in every list. `ballots` is work space for `INDEXED_TERMS` numbers.
    """
    state, voted, cast = query.state, 0, 0
    if state.slot != NONE:
        recent.documents[state.slot].votes = EXCLUDED
    ballots = ballots[: _write_ballots(store, sought, int(state.slot != NONE), ballots)]
    ballot = _largest_below(ballots, NO_LIMIT)
    while ballot and cast < VOTES:
        following = _largest_below(ballots, ballot)
        if following:
            _fetch_latest(recent, _list_for(recent, state.scope, sought, following))
        postings = _list_for(recent, state.scope, sought, ballot)
        voted, votes = _vote(recent, store, query, postings, anchor, float(ballot // INDEXED_TERMS), voted)
        ballot, cast = following, cast + votes
    if state.slot != NONE:
        recent.documents[state.slot].votes = 0

    slots, strengths = recent.voted[:voted], recent.strengths[:voted]
    for i, slot in enumerate(slots):
        document = recent.documents[slot]
        strengths[i], document.votes = document.votes * FADING[document.terms], 0
    count = _keep_strongest(store, state, slots, strengths, _bar(strengths, len(hits)), hits)
    if count < len(hits) < voted:  # some of the strongest may not match
        count = _keep_strongest(store, state, slots, strengths, 0.0, hits)
    for hit in hits[:count]:
        prefetch(recent.titles, recent.title_starts[hit.slot])
    return count


@inlined
def _list_for(recent: Recent, scope: int, sought: Sought, ballot: int) -> Fields:
    place = INDEXED_TERMS - 1 - ballot % INDEXED_TERMS
    return list_of(recent, scope, sought.numbers[sought.postings[place].term])


@inlined
def _fetch_latest(recent: Recent, postings: Fields) -> None:
    """Starts to load the postings that get a new document's votes."""
    for back in range(1, min(postings.size, VOTES_PER_TERM) + 16, 16):  # a line of the cache at a time
        prefetch(recent.arena.items, postings.start + postings.size - back)


@step
def _bar(strengths: Array, wanted: int) -> float:
    """A strength that at least `wanted` reach, and few more, or else 0. It saves sorting most of the others."""
    low, high = 0.0, 0.0
    for i in range(min(len(strengths), VOTES_PER_TERM)):  # the strongest are mostly those of the heaviest terms
        high = max(high, strengths[i])
    for _ in range(7):
        middle, reach = (low + high) / 2, 0
        for i in range(len(strengths)):
            reach += strengths[i] >= middle
        low, high = (middle, high) if reach >= wanted else (low, middle)
    return low


@step
def _keep_strongest(store: Store, state: Fields, slots: Array, strengths: Array, least: float, hits: Array) -> int:
    """Fills `hits` from the documents that reach a strength and may match, and returns how many."""
    strong = count = 0
    for i in range(len(slots)):  # Those that reach it move to the front, and are loaded meanwhile.
        if strengths[i] >= least:
            prefetch(store.documents, slots[i])
            prefetch(store.documents, slots[i] + 1)  # whose line has the end of this one
            slots[i], slots[strong] = slots[strong], slots[i]
            strengths[i], strengths[strong] = strengths[strong], strengths[i]
            strong += 1
    for i in range(strong):
        if strengths[i] >= least and may_match(store, state, slots[i]):
            count = keep_best(hits, count, slots[i], store.documents[slots[i]].born, strengths[i])
            least = hits[count - 1].similarity if count == len(hits) else least
    return count


@inlined
def _write_ballots(store: Store, sought: Sought, own_df: int, ballots: Array) -> int:
    """Packs the weight and the place of each term that another document has into one number. Returns how many.

    The weight is a whole number, so that the last bit of a logarithm cannot change the order. Ties go to the earlier.
    """
    count, log_n, title = 0, log_documents(store), title_size(sought.title_terms, len(sought.postings))
    for i, posting in enumerate(sought.postings[:INDEXED_TERMS]):
        number = sought.numbers[posting.term]
        if number >= 0 and store.terms[number].df > own_df:
            term = store.terms[number]
            weight = term.query * idf(store.state, log_n, term.log_df) * (2 if i < title else 1)
            ballots[count] = (1 + int(np.rint(1000 * weight))) * INDEXED_TERMS + INDEXED_TERMS - 1 - i
            count += 1
    return count


@inlined
def _largest_below(ballots: Array, limit: int) -> int:
    """Few terms get to vote, and the compiler makes this pass quicker than a sort."""
    largest = 0
    for i in range(len(ballots)):
        largest = max(largest, ballots[i] if ballots[i] < limit else 0)
    return largest


@inlined
def _vote(
    recent: Recent, store: Store, query: Query, postings: Fields, anchor: int, weight: float, voted: int
) -> tuple[int, int]:
    """Walks one term's list away from the anchor, both ways. Returns the size of `recent.voted`, and the votes cast."""
    items, documents, filtered = recent.arena.items[span(postings)], recent.documents, len(query.where.offsets) > 1
    middle, cast, removed, first = count_before(items, anchor), 0, 0, 0
    for direction in (1, -1):
        at, end = (middle, len(items)) if direction > 0 else (middle - 1, -1)
        rank = 0
        for ahead in range(min(AHEAD, abs(end - at))):
            prefetch(documents, items[np.uint64(at + ahead * direction)] >> COUNT_BITS)
        while at != end and rank < VOTES_PER_TERM:
            prefetch(documents, items[np.uint64(min(max(at + AHEAD * direction, 0), len(items) - 1))] >> COUNT_BITS)
            item, at = np.uint64(items[np.uint64(at)]), at + direction
            slot, count = item >> np.uint64(COUNT_BITS), item & np.uint64(LARGE)
            document = documents[slot]
            votes = document.votes
            recent.voted[np.uint64(voted)] = slot
            voted += votes == 0
            if votes < 0 or (filtered and votes == 0 and not meets(store, int(np.int64(slot)), query.where)):
                document.votes = EXCLUDED
                removed += not document.live
            else:
                document.votes = votes + weight * ROOTS[count] * FADING[np.uint64(rank)]
                rank += 1
        cast, first = cast + rank, at + 1
    # Many edits of a few documents would otherwise slow every search until the engine next reclaims space.
    if 8 * removed > len(items) - first:
        postings.size = first + _drop_removed(documents, items[first:])
    return voted, cast


@step
def _drop_removed(documents: Array, items: Array) -> int:
    """Moves the postings of live documents to the front, and returns their number."""
    kept = 0
    for item in items:
        items[kept] = item
        kept += documents[item >> COUNT_BITS].live
    return kept

"""What the corpus says about each row of a batch, at the moment that row arrives."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.corpus.alerts.copies import Copies, apply_rule
from streamtfidf.corpus.alerts.index import Index, catch_up
from streamtfidf.corpus.alerts.search import MATCH_LIMIT, Search, find_matches
from streamtfidf.corpus.hits import MatchBuffer, Matches, describe_hits, describe_with_differences, new_match_buffer
from streamtfidf.corpus.live.store import Store, apply_row
from streamtfidf.corpus.nearest.search import Ranking, find_best
from streamtfidf.corpus.scoring import HIT, MAX_K, Query, close_query, keep_best, limit_time, new_query, open_query
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED, Batch

# Why `answer_rows` has returned.
DONE, INDEX_FULL, MATCHES_FULL, NEEDS_RELATED = range(4)
ANSWER = layout(
    documents="i8",  # N
    match_count="i8",
    truncated="?",
    # Places in `Answers.matches`. The alert's matches start at `matches`, and the related documents follow them.
    matches="i8",
    related="i8",
    end="i8",
    original="i8",  # the match that arrived first
)
PROGRESS = layout(row="i8", deletes="i8", max_matches="i8", within="i8", relates="?")


class Answers(NamedTuple):
    """An answer for each row of a batch. It is complete in itself, so it outlives any change to the corpus."""

    batch: Batch
    rows: Array
    weights: Array  # one for each posting of the batch
    matches: Matches

    def only(self, chosen: Array) -> "Answers":
        """For some of the rows."""
        return self._replace(batch=self.batch.with_rows(self.batch.rows[chosen]), rows=self.rows[chosen])


class Workspace(NamedTuple):
    progress: Fields
    query: Query
    hits: Array
    matches: MatchBuffer


def new_workspace(settings: Settings) -> Workspace:
    within = int(np.ceil(settings.match_within * 1000))
    progress = fields(PROGRESS, max_matches=settings.max_matches, within=within, relates=settings.related > 0)
    return Workspace(progress, new_query(), np.zeros(MAX_K + 1, HIT), new_match_buffer())


@kernel
def answer_rows(
    store: Store, index: Index, search: Search, copies: Copies, work: Workspace, numbers: Array, answers: Answers
) -> int:
    """Applies and answers rows from `progress.row` on. Returns `DONE`, or what the caller must do before it goes on."""
    batch, progress, query = answers.batch, work.progress, work.query
    for i in range(progress.row, len(batch.rows)):
        row, answer, progress.row = batch.rows[i], answers.rows[i], i
        apply_row(store, batch, numbers, row)
        if row.effect != ADDED:
            progress.deletes += row.removes > 0
            continue
        if not catch_up(index, store):
            return INDEX_FULL
        _open_newest(store, work, numbers, answers, i)
        answer.documents, answer.matches = store.state.live, work.matches.state.count
        found = apply_rule(copies, store, query, search.found[: find_matches(search, index, store, query)])
        if found:
            _list_matches(store, work, copies.hits[:found], answer)
        close_query(store, query)
        if work.matches.state.full:
            return MATCHES_FULL
        answer.related = answer.end = work.matches.state.count
        if progress.relates:
            return NEEDS_RELATED
    return DONE


@kernel
def relate_row(store: Store, ranking: Ranking, work: Workspace, numbers: Array, answers: Answers, k: int) -> int:
    """Adds `related` to the row just answered, and moves past it. Returns `DONE` or `MATCHES_FULL`."""
    i = work.progress.row
    _open_newest(store, work, numbers, answers, i)
    describe_hits(store, work.hits[: find_best(ranking, store, work.query, work.hits[:k])], work.matches)
    close_query(store, work.query)
    if work.matches.state.full:
        return MATCHES_FULL
    answers.rows[i].end, work.progress.row = work.matches.state.count, i + 1
    return DONE


@inlined
def _open_newest(store: Store, work: Workspace, numbers: Array, answers: Answers, i: int) -> None:
    row, state = answers.batch.rows[i], work.query.facts
    open_query(store, work.query, answers.batch.postings[row.start : row.end], numbers, answers.weights[row.start :])
    state.slot = store.state.slots - 1
    state.born, state.scope = row.born, store.documents[state.slot].scope
    limit_time(state, row.time, work.progress.within)


@step
def _list_matches(store: Store, work: Workspace, found: Array, answer: Fields) -> None:
    """Lists the most similar of the matches found, and then the one that arrived first if it is not among them."""
    answer.truncated, answer.match_count = len(found) > MATCH_LIMIT, min(len(found), MATCH_LIMIT)
    hits, count, first = work.hits, 0, found[0]
    for hit in found[:MATCH_LIMIT]:
        count = keep_best(hits[: work.progress.max_matches], count, hit.slot, hit.born, hit.similarity)
        if hit.born < first.born:
            first = hit
    place = 0
    while place < count and hits[place].slot != first.slot:
        place += 1
    hits[place] = first
    answer.original = answer.matches + place
    describe_with_differences(store, work.query.facts.slot, hits[: max(count, place + 1)], work.matches)

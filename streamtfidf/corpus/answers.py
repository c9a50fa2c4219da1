"""What the corpus says about each row of a batch, at the moment that row arrives."""

from typing import NamedTuple

import msgspec
import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout, prefetch
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.compiled.strings import Strings, fetch_slot, string_at
from streamtfidf.corpus.alerts.chains import digest_documents
from streamtfidf.corpus.alerts.copies import Copies, apply_rule
from streamtfidf.corpus.alerts.index import Index, catch_up
from streamtfidf.corpus.alerts.search import MATCH_LIMIT, Search, find_matches
from streamtfidf.corpus.hits import NO_MATCHES, MatchBuffer, MatchTable, describe_with_differences, new_match_buffer
from streamtfidf.corpus.live.store import Store, apply_row
from streamtfidf.corpus.nearest.related import Nearest, catch_up_related, describe_related
from streamtfidf.corpus.nearest.score import Sought
from streamtfidf.corpus.scoring import HIT, MAX_K, Query, close_query, keep_best, limit_time, new_query, open_query
from streamtfidf.records.story import Surge
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED, ID, NO_ROWS, NO_STRINGS, Batch

# Why `answer_rows` or `relate_rows` has returned.
DONE, INDEX_FULL, MATCHES_FULL, NEAREST_FULL = range(4)
ANSWER = layout(
    documents="i8",  # N
    match_count="i8",
    truncated="?",
    # Places in `Answers.matches`. The alert's matches start at `matches`, and the related documents follow them.
    matches="i8",
    related="i8",
    end="i8",
    original="i8",  # the match that arrived first
    surge="i8",  # its place in `Answers.surges`, if the row has a `surge_count`
)
PROGRESS = layout(row="i8", deletes="i8", surges="i8", max_matches="i8", within="i8", related="i8")


class Answers(NamedTuple):
    """An answer for each row of a batch. It is complete in itself, so it outlives any change to the corpus."""

    batch: Batch
    rows: Array
    weights: Array  # one for each posting of the batch
    matches: MatchTable
    surges: Strings = NO_STRINGS  # as MessagePack, since kernels take no objects

    def surge(self, row: int) -> Surge | None:
        """The surge that a row begins."""
        if not self.batch.rows["surge_count"][row]:
            return None
        return msgspec.msgpack.decode(string_at(self.surges, self.rows["surge"][row]), type=Surge)

    def only(self, chosen: Array) -> "Answers":
        """For some of the rows."""
        return self._replace(batch=self.batch.with_rows(self.batch.rows[chosen]), rows=self.rows[chosen])


NO_ANSWERS = Answers(NO_ROWS, np.zeros(0, ANSWER), np.zeros(0), NO_MATCHES)


class Workspace(NamedTuple):
    progress: Fields
    query: Query
    hits: Array
    matches: MatchBuffer


def new_workspace(settings: Settings) -> Workspace:
    within = int(np.ceil(settings.match_within * 1000))
    progress = fields(PROGRESS, max_matches=settings.max_matches, within=within, related=settings.related)
    return Workspace(progress, new_query(), np.zeros(MAX_K + 1, HIT), new_match_buffer())


@kernel
def answer_rows(
    store: Store, index: Index, search: Search, copies: Copies, work: Workspace, numbers: Array, answers: Answers
) -> int:
    """Applies and answers rows from `progress.row` on. Returns `DONE`, or what the caller must do before it goes on."""
    for i in range(work.progress.row, len(answers.rows)):
        if not _apply(store, work, numbers, answers, i):
            continue
        if not catch_up(index, store):
            return INDEX_FULL
        _fetch_terms(store, index, numbers, answers.batch, i + 1)
        _open_newest(store, work, numbers, answers, i)
        _alert(store, index, search, copies, work, answers.rows[i])
        if not _close(store, work, answers.rows[i]):
            return MATCHES_FULL
    return DONE


@kernel
def relate_rows(
    store: Store,
    index: Index,
    search: Search,
    copies: Copies,
    work: Workspace,
    numbers: Array,
    answers: Answers,
    nearest: Nearest,
) -> int:
    """`answer_rows`, with related documents too. It stands apart so that only its users wait for it to compile."""
    batch = answers.batch
    for i in range(work.progress.row, len(answers.rows)):
        if not _apply(store, work, numbers, answers, i):
            continue
        if not catch_up(index, store):
            return INDEX_FULL
        if not catch_up_related(nearest, store):
            return NEAREST_FULL
        _fetch_terms(store, index, numbers, batch, i + 1)
        _open_newest(store, work, numbers, answers, i)
        _alert(store, index, search, copies, work, answers.rows[i])
        row = batch.rows[i]
        postings, weights = batch.postings[row.start : row.end], answers.weights[row.start : row.end]
        sought = Sought(postings, batch.terms, numbers, weights, int(np.int64(row.title_terms)), row.born, 0.0)
        describe_related(nearest, store, work.query, sought, work.progress.related, work.matches)
        if not _close(store, work, answers.rows[i]):
            return MATCHES_FULL
    return DONE


@inlined
def _apply(store: Store, work: Workspace, numbers: Array, answers: Answers, i: int) -> bool:
    """Makes a row's change, unless it is made already, and returns whether it adds a document."""
    row, work.progress.row = answers.batch.rows[i], i
    apply_row(store, answers.batch, numbers, row)
    work.progress.deletes += row.effect != ADDED and row.removes > 0
    work.progress.surges += row.surge_count > 0
    return bool(row.effect == ADDED)


@inlined
def _fetch_terms(store: Store, index: Index, numbers: Array, batch: Batch, i: int) -> None:
    """Starts to load what is known of a row's id and terms, if there is such a row, ahead of its turn."""
    for row in batch.rows[i : i + 1]:
        fetch_slot(store.names.table, batch.labels, row.label + ID)
        for posting in batch.postings[row.start : row.end]:
            prefetch(store.terms, numbers[posting.term])
            prefetch(index.lists, numbers[posting.term])


@inlined
def _alert(store: Store, index: Index, search: Search, copies: Copies, work: Workspace, answer: Fields) -> None:
    answer.documents, answer.matches = store.state.live, work.matches.state.count
    if copies.rule.enabled:
        digest_documents(copies.chains, store)
    found = apply_rule(copies, store, work.query, search.found[: find_matches(search, index, store, work.query)])
    if found:
        _list_matches(store, work, copies.hits[:found], answer)
    answer.related = work.matches.state.count


@inlined
def _close(store: Store, work: Workspace, answer: Fields) -> bool:
    """Returns whether the row's matches all fitted. If not, they are taken back, and it must be answered again."""
    close_query(store, work.query)
    state = work.matches.state
    answer.end = state.count = answer.matches if state.full else state.count
    return not state.full


@inlined
def _open_newest(store: Store, work: Workspace, numbers: Array, answers: Answers, i: int) -> None:
    row, state = answers.batch.rows[i], work.query.state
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
    describe_with_differences(store, work.query.state.slot, hits[: max(count, place + 1)], work.matches)

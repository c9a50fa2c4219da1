"""Gives each planned row its sketch, story and part in a surge, under the corpus that the row will meet.

The outcome depends only on what the live documents store, so every replica decides alike, however it was built. The
entry states it. Planned documents are written past the store's end and entered in the indexes, and then all is undone.
"""

import math
from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, grown
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.corpus.arena import enlarged
from streamtfidf.corpus.live.names import NONE, name_document
from streamtfidf.corpus.live.store import Store, copy_row, entries_of, entry_of, term_of
from streamtfidf.corpus.stories.choice import Ballot, elected_story, founded_story, is_same_subject, new_ballot
from streamtfidf.corpus.stories.keyed import with_more_keys
from streamtfidf.corpus.stories.neighbours import (
    FULL,
    GONE,
    HIDDEN,
    MAX_SLOTS,
    NEIGHBOUR,
    NEIGHBOURS,
    SKETCH_TERM,
    Postings,
    cut_from,
    find_neighbours,
    new_postings,
    open_sketch,
    post,
)
from streamtfidf.corpus.stories.roster import COUNTED, PROGRESS, UNCOUNTED, Roster, enrol, set_left, withdraw
from streamtfidf.corpus.stories.sketches import (
    LONG_PRIOR,
    SHORT_BYTES,
    SHORT_PRIOR,
    SKETCH_TERMS,
    rounded_weight,
    sketch_of,
    write_sketch,
)
from streamtfidf.corpus.stories.surges import Periods, chain, judge_surge, new_periods, unchain
from streamtfidf.errors import SetupError
from streamtfidf.records.document import BACKFILL, MAX_DISTINCT_TERMS
from streamtfidf.text.batch import ADDED, NO_TIME, Batch

CATCH_UP_SLOTS = 4096  # at a time, as each may need a new list for every term of its sketch


class Planner(NamedTuple):
    """The indexes that only planning needs, and its work space."""

    progress: Fields
    postings: Postings
    periods: Periods
    ballot: Ballot
    df_changes: Array  # by term, what the rows so far have done to its df
    weights: Array
    terms: Array  # the sketches of the rows so far
    neighbours: Array


def new_planner(surge: int, span: int) -> Planner:
    weights, terms = np.zeros(MAX_DISTINCT_TERMS, np.int32), np.zeros(0, SKETCH_TERM)
    indexes = new_postings(), new_periods(surge, span), new_ballot()
    return Planner(
        fields(PROGRESS), *indexes, np.zeros(0, np.int32), weights, terms, np.zeros(NEIGHBOURS + 1, NEIGHBOUR)
    )


def caught_up_planner(planner: Planner, roster: Roster, store: Store) -> Planner:
    """The planner, or a larger copy, up to date. The roster must be."""
    while True:
        count = min(store.state.slots - planner.progress.slots, CATCH_UP_SLOTS)
        planner = _with_room(planner, store, count)
        if not _catch_up(planner, roster, store, planner.progress.slots + count):
            planner = _with_larger_arena(planner)
        elif planner.progress.slots == store.state.slots:
            return planner


def plan_stories(
    planner: Planner, roster: Roster, store: Store, batch: Batch, numbers: Array, threshold: float, history: bool
) -> Planner:
    """Fills in the batch's sketch and its rows' story fields. Returns the planner, or a larger copy.

    With `history`, the rows are old documents: one that has a story keeps it, and none counts towards a surge anew.
    """
    planner = _with_room(caught_up_planner(planner, roster, store), store, len(batch.rows))
    while not _plan(planner, roster, store, batch, numbers, threshold, history):
        planner = _with_larger_arena(planner)
    return planner


def _with_room(planner: Planner, store: Store, count: int) -> Planner:
    progress, postings, periods, ballot, df_changes, weights, terms, neighbours = planner
    seen, slots = progress.slots, progress.slots + count
    if slots > MAX_SLOTS:
        raise SetupError("stories take at most 50,000,000 live documents; set --window")
    lists, scores = with_more_keys(postings.lists, SKETCH_TERMS * count), grown(postings.scores, seen, slots)
    chains, previous = with_more_keys(periods.chains, count), grown(periods.previous, seen, slots)
    return Planner(
        progress,
        Postings(lists, postings.arena, scores, postings.touched),
        Periods(periods.rule, chains, previous, periods.before, periods.after),
        Ballot(ballot.candidates, grown(ballot.places, 0, len(store.terms)), ballot.shared),
        grown(df_changes, 0, len(store.terms)),
        weights,
        grown(terms, 0, SKETCH_TERMS * count),
        neighbours,
    )


def _with_larger_arena(planner: Planner) -> Planner:
    return planner._replace(postings=planner.postings._replace(arena=enlarged(planner.postings.arena)))


@kernel
def _catch_up(planner: Planner, roster: Roster, store: Store, end: int) -> bool:
    """Enters the slots before `end`. False if the arena is full."""
    progress, postings, state = planner.progress, planner.postings, store.state
    for slot in range(progress.slots, end):
        member = roster.members[slot]
        postings.scores[slot] = GONE
        if member.story != NONE and not member.left:
            size = open_sketch(postings, store, slot, planner.terms)
            if size == FULL:
                return False
            _enter(planner, member, slot, planner.terms[:size])
        progress.slots = slot + 1
    if end == state.slots:
        for slot in store.removed[progress.removed : state.slots - state.live]:
            postings.scores[slot] = GONE
        progress.removed = state.slots - state.live
    return True


@inlined
def _enter(planner: Planner, member: Fields, slot: int, terms: Array) -> None:
    planner.postings.scores[slot] = 0
    post(planner.postings, slot, terms)
    chain(planner.periods, member, slot)


@kernel
def _plan(
    planner: Planner, roster: Roster, store: Store, batch: Batch, numbers: Array, threshold: float, history: bool
) -> bool:
    """False if the arena is full. Either way, it leaves the indexes as it found them."""
    state, scores = store.state, planner.postings.scores
    slot, live, entries, rows, terms, size = state.slots, state.live, state.entries, 0, 0, 0
    state.sketched = True
    while rows < len(batch.rows) and size != FULL:
        row, rows = batch.rows[rows], rows + 1
        if row.removes:
            _set_removed(planner, roster, store, row.removed_slot, True)
            live -= 1
        if row.effect != ADDED:
            continue
        _write_document(planner, store, batch, numbers, row, slot, entries, live + 1)
        size = open_sketch(planner.postings, store, slot, planner.terms[terms:])
        sketch, document = planner.terms[terms : terms + max(size, 0)], store.documents[slot]
        arrives = not (history and row.story) and _choose(planner, roster, store, batch, row, slot, sketch, threshold)
        if arrives and (history or row.action == BACKFILL):
            document.surge_role = UNCOUNTED
        enrol(roster, document, slot)
        member = roster.members[slot]
        _enter(planner, member, slot, sketch)
        row.surge_count = judge_surge(planner.periods, roster, scores, slot) if arrives else 0
        row.story_size = roster.stories.records[member.story].size
        if size != FULL:
            row.story, row.joined, row.surge_role = document.story, member.joined, member.surge_role
            document.surge_role = member.surge_role
        slot, live, entries, terms = slot + 1, live + 1, entries + document.size, terms + len(sketch)
    _undo(planner, roster, store, batch.rows[:rows], slot, planner.terms[:terms])
    return size != FULL


@step
def _undo(planner: Planner, roster: Roster, store: Store, rows: Array, slot: int, terms: Array) -> None:
    for i in range(len(rows) - 1, -1, -1):
        if rows[i].effect == ADDED:
            slot -= 1
            unchain(planner.periods, roster.members[slot], slot)
            withdraw(roster, slot)
            _change_dfs(planner, store, slot, -1)
        if rows[i].removes:
            _set_removed(planner, roster, store, rows[i].removed_slot, False)
    cut_from(planner.postings, slot, terms)


@step
def _set_removed(planner: Planner, roster: Roster, store: Store, slot: int, removed: bool) -> None:
    _change_dfs(planner, store, slot, -1 if removed else 1)
    set_left(roster, slot, int(removed))
    if roster.members[slot].story != NONE:
        planner.postings.scores[slot] = 0 if not removed else HIDDEN if slot < store.state.slots else GONE


@inlined
def _change_dfs(planner: Planner, store: Store, slot: int, change: int) -> None:
    for entry in entries_of(store, slot)[0]:
        planner.df_changes[np.uint64(term_of(entry))] += change


@step
def _write_document(
    planner: Planner, store: Store, batch: Batch, numbers: Array, row: Fields, slot: int, start: int, live: int
) -> None:
    """Describes a row in a slot past the store's end, with its terms from `start` on, and works out its sketch."""
    document, offsets = store.documents[slot], batch.terms.offsets
    name_document(store.names, batch.labels, row.label, document)
    copy_row(document, row)
    document.start, document.size = start, row.end - row.start
    (entries, sketch), weights = sketch_of(store, slot), planner.weights[: document.size]
    log_documents = math.log(live + SHORT_PRIOR), math.log(live + LONG_PRIOR)
    for i, posting in enumerate(batch.postings[row.start : row.end]):
        term, is_long = (
            np.uint32(numbers[posting.term]),
            offsets[posting.term + 1] - offsets[posting.term] > SHORT_BYTES,
        )
        planner.df_changes[term] += 1
        df = store.terms[term].df + planner.df_changes[term]
        entries[np.uint64(i)] = entry_of(int(term), 1)
        weights[np.uint64(i)] = rounded_weight(store, posting.count, df, log_documents[1 if is_long else 0])
    stated = batch.sketch[row.start : row.end]
    write_sketch(weights, sketch)
    for i in range(len(sketch)):
        stated[i] = sketch[i]


@step
def _choose(
    planner: Planner, roster: Roster, store: Store, batch: Batch, row: Fields, slot: int, terms: Array, threshold: float
) -> bool:
    """Sets a document's story. Says whether it is new to that story, as an edit that stays in its own is not."""
    document, old = store.documents[slot], store.documents[row.removed_slot if row.removes else slot]
    document.joined, document.surge_role = row.ingested if row.time == NO_TIME else row.time, COUNTED
    is_edit = row.removes > 0 and old.born == row.born and old.story != 0 and old.scope == document.scope
    if is_edit and is_same_subject(planner.ballot, store, slot, row.removed_slot):
        document.story = old.story
    else:
        count = find_neighbours(planner.postings, roster, terms, document.joined, planner.neighbours)
        elected = elected_story(planner.ballot, store, roster, slot, planner.neighbours[:count], threshold)
        document.story = elected or founded_story(batch, row)
    if is_edit and document.story == old.story:
        document.joined, document.surge_role = old.joined, old.surge_role
        return False
    return True

"""Describes stories: those that a query asks for, and those whose surge a batch begins."""

from datetime import timedelta
from typing import Any

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, layout
from streamtfidf.compiled.jit import inlined, kernel
from streamtfidf.compiled.strings import string_at
from streamtfidf.corpus.live.lookup import ANY_SCOPE, EPOCH, described
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.live.store import Store, term_of
from streamtfidf.corpus.scoring import heaviest
from streamtfidf.corpus.stories.keyed import find_key
from streamtfidf.corpus.stories.roster import IN_SURGE, UNCOUNTED, Roster
from streamtfidf.corpus.stories.sketches import SKETCH_TERMS, sketch_of
from streamtfidf.records.story import Arrivals, Story, StoryDetail, Surge
from streamtfidf.text.batch import ADDED, NO_TIME

SAMPLE = 20  # A story's title and keywords come from this many of its latest documents.
KEYWORDS = 5
PERIODS = 60
MINUTE, DAY = 60_000, 86_400_000
STEPS = (MINUTE, 10 * MINUTE, 60 * MINUTE, DAY // 4, DAY, 7 * DAY)  # of arrivals; beyond these, several weeks
VIEW = layout(scope="i8", now="i8", span="i8")
TALLY = layout(updated="i8", recent="i4", latest="i4")  # `latest` is a slot plus one, so that 0 means none
SUMMARY = layout(earliest="i8", updated="i8", recent="i8", surging="?")


def new_view(roster: Roster, scope: int, clock: int, span: int) -> Fields:
    """What a query sees: a scope's number, and the time up to which the last `span` counts as recent.

    That time is the documents' own. It runs as far behind the clock as the most punctual document did when it was
    ingested, so a replay of last year has a recent hour too, and a quiet corpus has nothing recent.
    """
    return fields(VIEW, scope=scope, now=clock - _least_delay(roster, scope), span=span)


def listed(roster: Roster, view: Fields, sort: str, since: int, count: int) -> Array:
    """The numbers of the first stories updated since a time. Ties go to the one that changed last."""
    tallies = np.zeros(roster.stories.state.size, TALLY)
    _tally(roster, view, tallies)
    numbers = np.flatnonzero((tallies["latest"] > 0) & (tallies["updated"] >= since))
    ranked_by = {"size": roster.stories.records["size"], "growth": tallies["recent"], "time": tallies["updated"]}
    values, latest = ranked_by[sort][numbers], tallies["latest"][numbers]
    if count < len(numbers):
        least = np.partition(values, -count)[-count]
        above, tied = np.flatnonzero(values > least), np.flatnonzero(values == least)
        wanted = count - len(above)
        kept = np.concatenate([above, tied[np.argpartition(latest[tied], -wanted)[-wanted:]]])
        numbers, values, latest = numbers[kept], values[kept], latest[kept]
    return numbers[np.lexsort((latest, values))[::-1]]


class Describer:
    """Turns stories into objects. It holds work space for one state of the store."""

    def __init__(self, roster: Roster, store: Store, sums: Array) -> None:
        """`sums` has a zero for each term, and is left so."""
        self._roster, self._store, self._sums = roster, store, sums
        self._terms, self._top = np.empty((2, SAMPLE * SKETCH_TERMS), np.int64), np.empty(KEYWORDS, np.int64)

    def story(self, number: int, view: Fields) -> Story:
        return Story(*self._described(number, view)[0])

    def detail(self, number: int, view: Fields, k: int, offset: int) -> StoryDetail:
        """Its documents are without their texts."""
        story, slots, earliest = self._described(number, view)
        times = self._roster.members["joined"][slots]
        page = slots[np.argsort(-times, kind="stable")[offset : offset + k]]
        *documents, first = described(self._store, np.append(page, earliest))
        return StoryDetail(*story, documents, first, _arrivals(times))  # type: ignore[call-arg]

    def surges(self, rows: Array, span: int) -> list[Surge]:
        """The surges that the rows just applied begin, each as its story stood after its own row."""
        state, names, surges = self._store.state, self._store.names.table, []
        added, removed = (
            np.cumsum(rows["effect"] == ADDED),
            np.cumsum((rows["removes"] > 0) & (rows["removed_slot"] >= 0)),
        )
        slot_after, removed_after = (
            state.slots - 1 - added[-1] + added,
            state.slots - state.live - removed[-1] + removed,
        )
        for row in np.flatnonzero(rows["surge_count"]).tolist():
            count = int(rows["surge_count"][row])
            slots = np.empty(min(count, SAMPLE), np.int64)
            slots = slots[: _surging_members(self._roster, int(slot_after[row]), int(removed_after[row]), span, slots)]
            ids = [string_at(names, id).decode() for id in self._store.documents["id"][slots].tolist()]
            surges.append(Surge(*self._subject(slots), count, ids))
        return surges

    def _described(self, number: int, view: Fields) -> tuple[tuple[Any, ...], Array, int]:
        """A `Story`'s fields, its slots from the latest on, and the slot of its earliest document."""
        key, size, scope, _ = self._roster.stories.records[number].item()
        slots, summary, names = np.empty(size, np.int64), fields(SUMMARY), self._store.names.table
        _summarise(self._roster, number, view, slots, summary)
        first_id = string_at(names, self._store.documents["id"][summary.earliest]).decode()
        times = int(self._roster.members["joined"][summary.earliest]), summary.updated
        started, updated = (EPOCH + timedelta(milliseconds=time) for time in times)
        named = f"{key:016x}", size, *self._subject(slots[:SAMPLE]), string_at(names, scope).decode() or None
        return (*named, first_id, started, updated, summary.recent, summary.surging), slots, summary.earliest

    def _subject(self, slots: Array) -> tuple[str, list[str]]:
        store = self._store
        typical, count = _find_subject(store, slots, self._sums, self._terms, self._top)
        title = "" if typical == NONE else string_at(store.labels, 2 * typical).decode()
        return title, [string_at(store.vocabulary, term).decode() for term in self._top[:count].tolist()]


def _arrivals(times: Array) -> list[Arrivals]:
    first, length = int(times.min()), int(np.ptp(times))
    step = next((step for step in STEPS if length < PERIODS * step), (length // PERIODS // STEPS[-1] + 1) * STEPS[-1])
    start = first - first % min(step, DAY)
    counts = np.bincount((times - start) // step).tolist()
    return [Arrivals(EPOCH + timedelta(milliseconds=start + i * step), count) for i, count in enumerate(counts)]


@kernel
def story_number(roster: Roster, digest: int, scope: int) -> int:
    """The number of the story with this id, if it has live documents in the scope, and otherwise `NONE`."""
    number = find_key(roster.stories, digest)
    if number == NONE or not roster.stories.records[number].size:
        return NONE
    return number if scope == ANY_SCOPE or roster.stories.records[number].scope == scope else NONE


@kernel
def _least_delay(roster: Roster, scope: int) -> int:
    least = 1 << 60
    for member in roster.members[: roster.progress.slots]:
        if member.delay < least and _is_seen(roster, member, scope):
            least = member.delay
    return max(least, 0)


@inlined
def _is_seen(roster: Roster, member: Fields, scope: int) -> bool:
    if member.left or member.story == NONE:
        return False
    return bool(scope == ANY_SCOPE or roster.stories.records[member.story].scope == scope)


@kernel
def _tally(roster: Roster, view: Fields, tallies: Array) -> None:
    for slot, member in enumerate(roster.members[: roster.progress.slots]):
        if _is_seen(roster, member, view.scope):
            tally = tallies[member.story]
            tally.updated = max(tally.updated, member.joined) if tally.latest else member.joined
            tally.recent, tally.latest = tally.recent + (abs(member.joined - view.now) <= view.span), slot + 1


@kernel
def _summarise(roster: Roster, number: int, view: Fields, slots: Array, summary: Fields) -> None:
    """Fills `slots` with the story's live members, from the latest on."""
    slot, count, summary.updated = roster.stories.records[number].latest - 1, 0, NO_TIME
    while count < len(slots):
        member = roster.members[slot]
        if not member.left:
            if not count or member.joined <= roster.members[summary.earliest].joined:
                summary.earliest = slot
            recent = abs(member.joined - view.now) <= view.span
            summary.updated, summary.recent = max(summary.updated, member.joined), summary.recent + recent
            summary.surging |= recent and member.surge_role == IN_SURGE
            slots[count], count = slot, count + 1
        slot = member.previous


@kernel
def _surging_members(roster: Roster, slot: int, removed: int, span: int, slots: Array) -> int:
    """Lists the latest documents that count with the one in `slot`, as it was when so many had been removed."""
    time, count = roster.members[slot].joined, 0
    while slot != NONE and count < len(slots):
        member = roster.members[slot]
        if not 0 < member.left <= removed and member.surge_role != UNCOUNTED and abs(member.joined - time) <= span:
            slots[count], count = slot, count + 1
        slot = member.previous
    return count


@kernel
def _find_subject(store: Store, slots: Array, sums: Array, work: Array, top: Array) -> tuple[int, int]:
    """Adds up some documents' sketches, and puts the heaviest terms of the sum in `top`.

    Returns the slot of the titled document that is most like the sum, or `NONE`, and the number of terms in `top`.
    """
    terms, totals, count = work[0], work[1], 0
    for slot in slots:
        entries, sketch = sketch_of(store, slot)
        for i, weight in enumerate(sketch):
            if weight and count < len(terms):
                term = terms[count] = term_of(entries[i])
                count += sums[term] == 0
                sums[term] += weight
    typical, most = NONE, 0
    for slot in slots:
        (entries, sketch), likeness = sketch_of(store, slot), 0
        for i, weight in enumerate(sketch):
            likeness += weight * sums[term_of(entries[i])] if weight else 0
        if likeness >= most and store.labels.offsets[2 * slot + 1] > store.labels.offsets[2 * slot]:
            typical, most = slot, likeness
    for i, term in enumerate(terms[:count]):
        totals[i], sums[term] = sums[term], 0
    count = heaviest(totals[:count], top)
    for i in range(count):
        top[i] = terms[top[i]]
    return typical, count

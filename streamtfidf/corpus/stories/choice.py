"""Which story a document belongs to: the one that it had, the one that its neighbours vote for, or a new one."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, layout
from streamtfidf.compiled.jit import inlined, step
from streamtfidf.compiled.strings import mixed_string
from streamtfidf.corpus.live.store import Store, entries_of, term_of
from streamtfidf.corpus.stories.neighbours import NEIGHBOURS
from streamtfidf.corpus.stories.roster import Roster
from streamtfidf.corpus.stories.sketches import sketch_of
from streamtfidf.records.document import MAX_DISTINCT_TERMS
from streamtfidf.text.batch import ID, SCOPE, TITLE, Batch

# A vote is divided by this, by the story's size, or a large story would draw in all that is faintly like it.
DAMPING = np.array([float(size) ** 0.4 for size in range(101)])
# Notices of one kind share their wording, and differ in the rarest words of their titles. Raising weights to the
# fourth power leaves little but those words.
TITLE_POWER, TITLE_SUPPORT = 4, 0.2
EDIT_POWER, EDIT_SUPPORT = 2, 0.3
CANDIDATE = layout(vote="f8", similarity="f8", story="i4", nearest="i4")


class Ballot(NamedTuple):
    """Work space."""

    candidates: Array
    places: Array  # by term: its place in the new document plus one, and otherwise 0
    shared: Array  # by such a place: whether another document has the term


def new_ballot() -> Ballot:
    return Ballot(np.zeros(NEIGHBOURS, CANDIDATE), np.zeros(0, np.uint32), np.zeros(MAX_DISTINCT_TERMS + 1, bool))


@step
def is_same_subject(ballot: Ballot, store: Store, slot: int, old: int) -> bool:
    """Whether an edit leaves enough of the old version's sketch, or finds enough of its own in the old version."""
    _mark(ballot, store, slot, True)
    _share(ballot, store, old)
    sketch, old_sketch = sketch_of(store, slot)[1], sketch_of(store, old)[1]
    same = max(_own_support(ballot, sketch, EDIT_POWER), _support(ballot, store, old, old_sketch, EDIT_POWER))
    _mark(ballot, store, slot, False)
    return same >= EDIT_SUPPORT or len(sketch) + len(old_sketch) == 0


@step
def elected_story(ballot: Ballot, store: Store, roster: Roster, slot: int, neighbours: Array, threshold: float) -> int:
    """The id of the story with the highest vote among those that the document may join, or 0."""
    candidates = ballot.candidates[: _count_votes(ballot.candidates, roster, neighbours)]
    while len(candidates):
        best = candidates[0]
        for candidate in candidates:
            if candidate.vote > best.vote:
                best = candidate
        if best.vote < threshold:
            break
        if best.similarity >= threshold and _titles_agree(ballot, store, slot, neighbours, best):
            return int(roster.stories.records[best.story].key)
        best.vote = -1.0
    return 0


@step
def founded_story(batch: Batch, row: Fields) -> int:
    """The id of the story that a row starts. It is a digest of the document alone, so no replay can change it."""
    digest = np.uint64(row.body)
    for label in (row.label + ID, row.label + SCOPE, row.label + TITLE):
        digest = mixed_string(digest, batch.labels, label)
    return max(int(np.int64(digest >> np.uint64(1))), 1)


@inlined
def _count_votes(candidates: Array, roster: Roster, neighbours: Array) -> int:
    count = 0
    for neighbour in neighbours:
        place = 0
        while place < count and candidates[place].story != neighbour.story:
            place += 1
        candidate = candidates[place]
        if place == count:
            candidate.story, candidate.nearest = neighbour.story, neighbour.slot
            candidate.vote, candidate.similarity, count = 0.0, 0.0, count + 1
        candidate.vote += neighbour.closeness
        candidate.similarity = max(candidate.similarity, neighbour.similarity)
    for candidate in candidates[:count]:
        candidate.vote /= DAMPING[min(roster.stories.records[candidate.story].size, len(DAMPING) - 1)]
    return count


@step
def _titles_agree(ballot: Ballot, store: Store, slot: int, neighbours: Array, candidate: Fields) -> bool:
    """Whether the story's neighbours have enough of the document's title, or it has enough of the nearest one's."""
    title = sketch_of(store, slot)[1][: store.documents[slot].title_terms]
    if not title.any():
        return True
    _mark(ballot, store, slot, True)
    nearest = sketch_of(store, candidate.nearest)[1][: store.documents[candidate.nearest].title_terms]
    agree = _support(ballot, store, candidate.nearest, nearest, TITLE_POWER) >= TITLE_SUPPORT
    for neighbour in neighbours:
        if not agree and neighbour.story == candidate.story:
            _share(ballot, store, neighbour.slot)
            agree = _own_support(ballot, title, TITLE_POWER) >= TITLE_SUPPORT
    _mark(ballot, store, slot, False)
    return agree


@step
def _mark(ballot: Ballot, store: Store, slot: int, present: bool) -> None:
    for place, entry in enumerate(entries_of(store, slot)[0]):
        ballot.places[np.uint64(term_of(entry))], ballot.shared[np.uint64(place + 1)] = (place + 1) * present, False


@step
def _share(ballot: Ballot, store: Store, other: int) -> None:
    for entry in entries_of(store, other)[0]:
        ballot.shared[ballot.places[np.uint64(term_of(entry))]] = True


@inlined
def _own_support(ballot: Ballot, weights: Array, power: int) -> float:
    """The share of the marked document's first weights, each to a power, whose terms another document has."""
    supported, total = 0, 0
    for place, weight in enumerate(weights):
        part = int(np.int64(weight)) ** power
        supported, total = supported + part * ballot.shared[place + 1], total + part
    return supported / max(total, 1)


@inlined
def _support(ballot: Ballot, store: Store, other: int, weights: Array, power: int) -> float:
    """The share of another document's first weights, each to a power, whose terms the marked document has."""
    entries, supported, total = entries_of(store, other)[0], 0, 0
    for place, weight in enumerate(weights):
        part = int(np.int64(weight)) ** power
        supported, total = supported + part * (ballot.places[term_of(entries[place])] > 0), total + part
    return supported / max(total, 1)

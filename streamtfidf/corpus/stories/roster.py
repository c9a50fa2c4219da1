"""Which documents each story has. It is derived from the store, trails it, and catches up."""

from typing import NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array, Fields, fields, grown, layout
from streamtfidf.compiled.jit import inlined, kernel, step
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.stories.keyed import Keyed, add_key, new_keyed, with_more_keys

# A document's `surge_role`. The journal stores it, so the values are part of its format.
COUNTED, IN_SURGE, UNCOUNTED = range(3)
PROGRESS = layout(slots="i8", removed="i8")  # how much of the store an index has seen
MEMBER = layout(
    joined="i8",
    delay="i8",  # from `joined` to its ingest
    story="i4",  # a number in `stories`, or NONE
    previous="i4",  # the slot of the story's previous member, live or not, or NONE
    left="i4",  # 0 while it is live, and then its place in the order of removal, from 1
    surge_role="u1",
)
STORY = layout(key="i8", size="i4", scope="i4", latest="i4")  # `latest` is a slot plus one, so that 0 means none


class Roster(NamedTuple):
    progress: Fields
    members: Array  # by slot
    stories: Keyed  # by id


def new_roster() -> Roster:
    return Roster(fields(PROGRESS), np.zeros(0, MEMBER), new_keyed(STORY))


def caught_up_roster(roster: Roster, store: Store, rows: int = 0) -> Roster:
    """The roster, or a larger copy, up to date and with room for so many planned rows."""
    seen, slots = roster.progress.slots, store.state.slots + rows
    roster = Roster(roster.progress, grown(roster.members, seen, slots), with_more_keys(roster.stories, slots - seen))
    _catch_up(roster, store)
    return roster


@kernel
def _catch_up(roster: Roster, store: Store) -> None:
    progress, state = roster.progress, store.state
    for slot in range(progress.slots, state.slots):
        enrol(roster, store.documents[slot], slot)
    for place in range(progress.removed, state.slots - state.live):
        set_left(roster, store.removed[place], place + 1)
    progress.slots, progress.removed = state.slots, state.slots - state.live


@step
def enrol(roster: Roster, document: Fields, slot: int) -> None:
    """Makes a document the latest member of its story."""
    member = roster.members[slot]
    member.story, member.previous, member.left = NONE, NONE, 0
    if document.story:
        member.story, member.surge_role = add_key(roster.stories, document.story), document.surge_role
        member.joined, member.delay = document.joined, document.ingested - document.joined
        story = roster.stories.records[member.story]
        member.previous, story.latest = story.latest - 1, slot + 1
        story.size, story.scope = story.size + 1, document.scope


@inlined
def withdraw(roster: Roster, slot: int) -> None:
    """Undoes the latest `enrol`."""
    member = roster.members[slot]
    if member.story != NONE:
        story = roster.stories.records[member.story]
        story.size, story.latest = story.size - 1, member.previous + 1


@inlined
def set_left(roster: Roster, slot: int, left: int) -> None:
    """Takes a live document out of its story, or with `left` 0 puts it back."""
    member = roster.members[slot]
    member.left = left
    if member.story != NONE:
        roster.stories.records[member.story].size += -1 if left else 1

"""All that an engine keeps for stories. It is derived from the store, and is built only once it is needed."""

import math
import re
from collections.abc import Sequence

import numpy as np

from streamtfidf.compiled.arrays import Array, grown
from streamtfidf.corpus.live.lookup import ANY_SCOPE, scope_number
from streamtfidf.corpus.live.names import NONE
from streamtfidf.corpus.live.store import Store
from streamtfidf.corpus.stories.plan import Planner, caught_up_planner, new_planner, plan_stories
from streamtfidf.corpus.stories.reading import Describer, listed, new_view, story_number
from streamtfidf.corpus.stories.roster import Roster, caught_up_roster, new_roster
from streamtfidf.errors import BadQuery, UnknownDocument
from streamtfidf.records.story import Story, StoryDetail, Surge
from streamtfidf.settings import Settings
from streamtfidf.text.batch import NO_TIME, Batch

SORTS = ("size", "growth", "time")


class StoryIndex:
    """It is good for one store until that is packed. Times are milliseconds since 1970."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._span = settings, math.ceil(settings.surge_within * 1000)
        self._roster = new_roster()
        self._planner: Planner | None = None
        self._sums = np.zeros(0, np.int32)

    def prepare(self, store: Store) -> None:
        """Brings all that `plan` uses up to date."""
        self._planner = caught_up_planner(self._begun_planner(), self._caught_up(store), store)

    def plan(self, store: Store, batch: Batch, numbers: Array, history: bool = False) -> None:
        """See `plan_stories`."""
        roster, threshold = self._caught_up(store, len(batch.rows)), self._settings.story_threshold
        self._planner = plan_stories(self._begun_planner(), roster, store, batch, numbers, threshold, history)

    def surges(self, store: Store, rows: Array) -> list[Surge]:
        """The surges that the rows just applied begin."""
        return self._describer(store).surges(rows, self._span)

    def stories(
        self, store: Store, k: int, offset: int, sort: str, since: int | None, scope: str | None, clock: int
    ) -> list[Story]:
        self._check(store, offset)
        if sort not in SORTS:
            raise BadQuery(f"sort must be one of {', '.join(SORTS)}")
        describer = self._describer(store)
        view = new_view(self._roster, scope_number(store, scope), clock, self._span)
        numbers = listed(self._roster, view, sort, NO_TIME if since is None else since, int(offset) + k)
        return [describer.story(number, view) for number in numbers[offset:].tolist()]

    def story(self, store: Store, id: str, k: int, offset: int, scope: str | None, clock: int) -> StoryDetail:
        self._check(store, offset)
        describer, within = self._describer(store), scope_number(store, scope)
        number = self._number(id, within)
        if number == NONE:
            raise UnknownDocument(f"no live document is in a story with the id {id[:200]!r}")
        return describer.detail(number, new_view(self._roster, within, clock, self._span), k, int(offset))

    def sizes(self, store: Store, ids: Sequence[str]) -> list[int]:
        sizes = self._caught_up(store).stories.records["size"]
        return [0 if (number := self._number(id, ANY_SCOPE)) == NONE else int(sizes[number]) for id in ids]

    def _number(self, id: str, scope: int) -> int:
        return story_number(self._roster, int(id, 16), scope) if re.fullmatch("[0-7][0-9a-f]{15}", id) else NONE

    def _check(self, store: Store, offset: int) -> None:
        if not (self._settings.stories or store.state.sketched):
            raise BadQuery("this corpus has no stories, as it was made without --stories")
        if not isinstance(offset, int | np.integer) or isinstance(offset, bool) or not 0 <= offset < 2**31:
            raise BadQuery("offset must be a whole number from 0 to 2,147,483,647")

    def _caught_up(self, store: Store, rows: int = 0) -> Roster:
        self._roster = caught_up_roster(self._roster, store, rows)
        return self._roster

    def _begun_planner(self) -> Planner:
        return self._planner or new_planner(self._settings.surge, self._span)

    def _describer(self, store: Store) -> Describer:
        self._sums = grown(self._sums, 0, len(store.terms))
        return Describer(self._caught_up(store), store, self._sums)

"""Answers the dashboard's questions about a whole corpus, or about one of its scopes."""

import time
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.strings import ABSENT
from streamtfidf.corpus.live import lookup
from streamtfidf.corpus.nearest.search import CODE_BITS
from streamtfidf.corpus.survey import history, rising, scope_copy, searches
from streamtfidf.corpus.survey.groups import GROWTH_DOCUMENTS, GroupedSlots, Order
from streamtfidf.corpus.survey.history import Series, SpanName
from streamtfidf.corpus.survey.links import Links
from streamtfidf.corpus.survey.scores import Scores
from streamtfidf.records.match import Match, StoredDocument
from streamtfidf.text.batch import NOTHING, Batch

if TYPE_CHECKING:
    from streamtfidf.corpus.engine import Engine

SEARCHES_AT_ONCE = 16


class Pair(NamedTuple):
    duplicate: StoredDocument
    match: Match  # an earlier document, as an alert would describe it under the IDF of this moment


class Group(NamedTuple):
    original: StoredDocument
    size: int  # its number of duplicates
    pairs: list[Pair]  # for some of them


class Survey:
    """Trails an engine, and like it serves one thread at a time. A `scope` of None stands for every scope.

    Documents come without their texts. Duplicates and best scores need searches, which `search` and `score` do in
    small steps, so that the caller decides how long the engine is kept from others.
    """

    def __init__(self, engine: "Engine") -> None:
        self._engine, self._scratch = engine, searches.new_scratch()
        self._links, self._scores, self._history = Links(), Scores(), history.History()
        self._by_timestamp: dict[tuple[int, int], Series | None] = {}

    def record(self, batch: Batch, now: int = 0) -> None:
        """Adds a batch that the engine has just applied to the history. Removals alone take the time `now`."""
        self._history.record(batch.rows[batch.rows["effect"] != NOTHING], self._engine.documents, now)

    def search(self, seconds: float, scope: str | None = None) -> bool:
        """Finds out for about this long which documents are duplicates, latest first. Returns whether any waited."""
        links, number, deadline = self._current(), self._number(scope), time.monotonic() + seconds
        waited = False
        while len(slots := links.unchecked(number, 64 * SEARCHES_AT_ONCE)):
            engine, alerts, waited = self._engine, self._engine.alert_indexes(), True
            for start in range(0, len(slots), SEARCHES_AT_ONCE):
                part = slots[start : start + SEARCHES_AT_ONCE]
                searches.find_witnesses(
                    engine.store, alerts, engine.work, self._scratch, part, links.witnesses, links.firsts
                )
                if time.monotonic() > deadline:
                    return True
        return waited

    def score(self, seconds: float) -> bool:
        """Adds to the sample of best scores for about this long. Returns whether any score was missing."""
        engine, deadline, missing = self._engine, time.monotonic() + seconds, False
        for slot in self._scores.missing(self._current(), engine.documents):
            found = searches.best_score(engine.store, engine.ranking(), engine.work, self._scratch, slot)
            self._scores.put(self._links, slot, *found)
            missing = True
            if time.monotonic() > deadline:
                break
        return missing

    def histogram(self) -> tuple[list[int], int]:
        """How many sampled best scores lie in each of some equal bins, and how many reach the threshold."""
        return self._scores.histogram(self._current(), self._engine.settings.threshold)

    def unchecked(self, scope: str | None) -> int:
        """How many documents `search` has still to do. Until then they count as no duplicates."""
        return self._current().count_unchecked(self._number(scope))

    def groups(
        self, scope: str | None, order: Order, offset: int, k: int, members: int
    ) -> tuple[list[Group], int, int]:
        """A page of groups, each with its latest `members` duplicates, and the numbers of groups and duplicates."""
        links, number = self._current(), self._number(scope)
        grouped = GroupedSlots.of(self._engine.store, links, number)
        recent_slot = int(links.latest(number, GROWTH_DOCUMENTS).min(initial=len(links.seqs)))
        originals, total = grouped.page(order, recent_slot, offset, k)
        return self._described(grouped.only(originals), originals, 0, members), total, len(grouped.duplicates)

    def group(self, id: str, scope: str | None, offset: int, k: int) -> Group:
        """The group that a document is in, with a page of its duplicates. A document in none is a group of its own."""
        slot, links = self._engine.live_subject(id, scope).slot, self._current()
        grouped = GroupedSlots.of(self._engine.store, links, int(links.scopes[slot]))
        originals = np.append(grouped.originals[grouped.duplicates == slot], slot)[:1]
        return self._described(grouped, originals, offset, k)[0]

    def first_arrived(self, ids: tuple[str, str], scope: str | None) -> str:
        """Which of two live documents is the original. An edit does not change that."""
        return min(ids, key=lambda id: int(self._engine.live_subject(id, scope).rows["born"][0]))

    def latest(self, scope: str | None, term: str | None, offset: int, k: int) -> tuple[list[StoredDocument], int]:
        """A page of the live documents, or of those that have a term, most recently changed first; and their number."""
        links, number = self._current(), self._number(scope)
        if term is None:
            slots, total = links.latest(number, offset + k), self.size(scope)
        else:
            slots = self._slots_with(term)[::-1]
            slots = slots[links.in_scope(number, slots)]
            total = len(slots)
        return lookup.described(self._engine.store, slots[offset : offset + k].astype(np.int64)), total

    def size(self, scope: str | None) -> int:
        return int(np.count_nonzero(self._current().in_scope(self._number(scope))))

    def last_arrival(self, scope: str | None) -> int | None:
        """When the latest document was ingested. In one scope, only live documents are known."""
        if scope is None:
            return self._engine.ingested or None
        slots = self._current().latest(self._number(scope), 1)
        return int(self._engine.store.documents["ingested"][slots[0]]) if len(slots) else None

    def rising(self, scope: str | None, k: int) -> tuple[int, int, list[rising.RisingTerm]]:
        slots = self._current().latest(self._number(scope), rising.RECENT + rising.EARLIER)
        return rising.rising_terms(self._engine.store, slots, k)

    def by_ingest(self, scope: str | None, spans: list[SpanName], now: int) -> list[Series]:
        """The size and arrivals over each span. In one scope, only live documents are known."""
        if scope is None:
            return [self._history.series(span, now) for span in spans]
        times = self._column("ingested", self._number(scope))
        return [history.by_ingest(times, span, now) for span in spans]

    def by_timestamp(self, scope: str | None) -> Series | None:
        """The live documents by their own times, if most have one. It is meant for a corpus that no longer changes."""
        key = self._engine.seq, self._number(scope)
        if key not in self._by_timestamp:
            self._by_timestamp[key] = history.by_timestamp(self._column("time", key[1]))
        return self._by_timestamp[key]

    def changes_for(self, copy: "Engine", scope: str) -> scope_copy.ScopeChanges:
        """The next changes that an engine needs in order to hold this scope's documents, and no others."""
        return scope_copy.changes_for(copy, self._engine.store, self._current(), self._number(scope))

    def warm_up(self) -> None:
        """Compiles or loads its kernels. The corpus needs a document for that."""
        self.search(0)
        self.score(0)
        self.groups(None, "time", 0, 1, 1)

    def _current(self) -> Links:
        self._links.catch_up(self._engine.store, self._engine.reclaims)
        return self._links

    def _number(self, scope: str | None) -> int:
        return lookup.scope_number(self._engine.store, scope)

    def _column(self, field: str, scope: int) -> Array:
        return np.asarray(self._engine.store.documents[field][np.flatnonzero(self._current().in_scope(scope))])

    def _slots_with(self, term: str) -> Array:
        """In order, with some that are no longer live."""
        [number] = lookup.numbers_of(self._engine.store.vocabulary, [term])
        if number == ABSENT:
            return np.zeros(0, np.int64)
        ranking = self._engine.ranking()
        start, size = ranking.lists[["start", "size"]][number].item()
        return np.asarray(ranking.arena.items[start : start + size] >> CODE_BITS)

    def _described(self, grouped: GroupedSlots, originals: Array, offset: int, k: int) -> list[Group]:
        store, work = self._engine.store, self._engine.work
        pages = [grouped.members(original, offset, k) for original in originals]
        duplicates = np.concatenate([np.zeros(0, np.int64), *(slots for slots, _ in pages)])
        earlier = self._links.shown_matches(duplicates).astype(np.int64)
        while not searches.describe_pairs(store, work, self._scratch, duplicates, earlier):
            work = self._engine.work = work._replace(matches=work.matches.enlarged())
        pairs = map(Pair, lookup.described(store, duplicates), work.matches.emptied().built(0, len(duplicates)))
        return [
            Group(original, size, [next(pairs) for _ in slots])
            for original, (slots, size) in zip(lookup.described(store, originals.astype(np.int64)), pages, strict=True)
        ]

"""Takes a worker's records in the order in which they were produced, and keeps it close to the other workers.

The earlier of two copies is the original, and the window keeps the latest documents, so order across partitions
matters. A worker merges its own partitions exactly. Between workers the order is only kept roughly, by making one that
is ahead wait.
"""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from kafka import OffsetSpec, TopicPartition

from streamtfidf.broker.admin import Admin
from streamtfidf.broker.batches import TopicRecord
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.fetching import Fetching, Taken, produced_at

LAG_PERIOD_SECONDS = 0.5
ON_THE_WAY_SECONDS = 0.15  # How long a poll that has records waits for a fetch that is known to bring more.
FEED_SECONDS = 0.25  # How much earlier one partition's part of a `feed` may arrive than another's.
PAUSE_SECONDS = 0.02


class Ordering:
    """For one topic. Methods raise the client's own errors."""

    def __init__(self, config: ClientConfig, fetching: Fetching, admin: Admin) -> None:
        self.lag: dict[int, int] = {}
        self._fetching, self._admin = fetching, admin
        self._group = config.settings.consumer_group
        # A worker that has died gives up its partitions within its session, and is waited for that long.
        self._patience = config.seconds("session_timeout_ms") * 1.25
        self.begin([], [])

    def begin(self, own: Iterable[TopicPartition], others: Iterable[TopicPartition]) -> None:
        """Start again, with these partitions for this worker and those for the others."""
        self.lag = {}
        self._own, self._others = list(own), list(others)
        self._ends: dict[Any, int] = {}
        self._earlier_ends: dict[Any, int] = {}
        self._asked_at = self._others_asked_at = self._others_moved_at = 0.0
        self._others_backlog = 0
        self._others_offsets: dict[Any, int] = {}

    def poll(self, wait: float, limit: int) -> list[TopicRecord]:
        """Return up to `limit` records, none of them younger than one that is still to come."""
        fetching, taken = self._fetching, Taken(limit)
        fetching.await_records(wait)
        oldest, merging = min(fetching.heads, key=produced_at, default=None), len(self._own) > 1
        bounds = self._settled(oldest) if oldest and merging else None
        if (oldest and merging) or time.monotonic() - self._asked_at > LAG_PERIOD_SECONDS:
            self._ends, self._asked_at = self._admin.offsets(self._own, OffsetSpec.LATEST), time.monotonic()
        if oldest and self._is_ahead(oldest, limit):
            time.sleep(min(wait, PAUSE_SECONDS))
        elif oldest:
            while self._gather(ON_THE_WAY_SECONDS) and fetching.take(
                taken, (bounds or self._ends) if merging else None
            ):
                pass
        positions = fetching.positions()
        self.lag = {each.partition: max(0, self._ends.get(each, 0) - at) for each, at in positions.items()}
        return taken.records

    def _settled(self, oldest: TopicRecord) -> dict[Any, int] | None:
        """If `feed` sent this record, return where the partitions ended `FEED_SECONDS` or more ago.

        A producer sends each partition's records in batches of their own, which do not arrive together. Whatever was
        sent before the records within those ends has arrived by now.
        """
        if not produced_at(oldest)[1]:
            return None
        if oldest.offset >= self._earlier_ends.get((oldest.topic, oldest.partition), 0):
            self._earlier_ends = self._admin.offsets(self._own, OffsetSpec.LATEST)
            time.sleep(FEED_SECONDS)
        return self._earlier_ends

    def _gather(self, seconds: float) -> bool:
        """Fetch until each partition that is short of its end has a record at hand. Returns whether that happened."""
        deadline = time.monotonic() + seconds
        while missing := self._fetching.missing(self._ends):
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._fetching.fetch(left, missing)
        return True

    def _is_ahead(self, record: TopicRecord, limit: int) -> bool:
        """Return whether the other workers have more than a batch each to finish that is older than this record."""
        allowance, now = limit * -(-len(self._others) // len(self._own)), time.monotonic()
        if not self._others or (self._others_backlog <= allowance and now - self._others_asked_at < LAG_PERIOD_SECONDS):
            return False
        first, ends = (self._admin.offsets(self._others, which) for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST))
        committed = self._admin.group_offsets(self._group, self._own + self._others)
        if record.offset < committed[record.topic, record.partition].offset:
            return False  # It is being counted again after a loss in Redis, and the others are waiting for that.
        done = {each: max(first[each], committed[each].offset) for each in self._others}
        self._others_backlog, self._others_asked_at = _between(done, ends), now
        if done != self._others_offsets or self._others_backlog <= allowance:
            self._others_offsets, self._others_moved_at = done, now
        if self._others_backlog <= allowance or now - self._others_moved_at > self._patience:
            return False
        found = self._admin.offsets(self._others, max(0, record.timestamp or 0))
        return _between(done, {each: ends[each] if at < 0 else at for each, at in found.items()}) > allowance


def _between(starts: Mapping[Any, int], ends: Mapping[Any, int]) -> int:
    return sum(max(0, ends[each] - start) for each, start in starts.items())

"""A queue of fetched records for each partition, from which they are taken oldest first."""

import heapq
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from streamtfidf.broker.batches import TopicRecord
from streamtfidf.broker.config import MIB
from streamtfidf.broker.interface import ORDER_HEADER
from streamtfidf.broker.internals.consumer import Consumer
from streamtfidf.broker.internals.network import GRACE_SECONDS

POLL_BYTES = 16 * MIB
POLL_PERIOD_SECONDS = 0.1  # The client must be polled now and then, or it leaves its group.


class Taken:
    """The result of one poll: up to `limit` records and `POLL_BYTES`, or one larger record."""

    def __init__(self, limit: int) -> None:
        self.records: list[TopicRecord] = []
        self.full = False
        self._limit, self._room = limit, POLL_BYTES

    def add(self, record: TopicRecord) -> bool:
        """Add the record if it fits, and return whether it did."""
        self._room -= len(record.value or b"") + len(record.key or b"")
        for name, text in record.headers:
            self._room -= len(name) + len(text or b"") + 64
        if self.full or (self._room < 0 and self.records):
            self.full = True
            return False
        self.records.append(record)
        self.full = len(self.records) >= self._limit
        return True


class _Queue:
    """One partition's fetches. Only the record at its head is decoded."""

    def __init__(self) -> None:
        self.head: TopicRecord | None = None
        self.fetches: deque[Iterator[TopicRecord]] = deque()

    def advance(self) -> None:
        self.head = None
        while self.fetches:
            self.head = next(self.fetches[0], None)
            if self.head:
                return
            self.fetches.popleft()


class Fetching:
    """Reads the partitions that `seek` has named. Raises the client's own errors.

    After an error in decoding, records are missing from a queue, and the consumer must be replaced.
    """

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self._client = consumer.client
        self._queues: dict[Any, _Queue] = {}
        self._membership = consumer.membership
        self._polled_at = 0.0

    @property
    def heads(self) -> list[TopicRecord]:
        """The next record of each partition that has one at hand."""
        return [queue.head for queue in self._queues.values() if queue.head]

    def seek(self, offsets: Mapping[Any, int]) -> None:
        """Read on from these offsets, dropping whatever was fetched ahead."""
        self._follow_rebalance()
        for partition, offset in offsets.items():
            self._client.seek(partition, offset)
            self._queues[partition] = _Queue()

    def stop(self, partitions: Iterable[Any] | None = None) -> None:
        """Read nothing more from some partitions, or from all."""
        for partition in list(self._queues) if partitions is None else partitions:
            self._queues.pop(partition, None)

    def positions(self) -> dict[Any, int]:
        """Return the offset at which each partition goes on, unless the client is still working that out."""
        self._follow_rebalance()
        positions = {
            partition: queue.head.offset if queue.head else self._client.position(partition, timeout_ms=0)
            for partition, queue in self._queues.items()
        }
        return {partition: offset for partition, offset in positions.items() if offset is not None}

    def missing(self, ends: Mapping[Any, int]) -> list[Any]:
        """Return the partitions that have no record at hand, although they are short of their end."""
        empty = [partition for partition, queue in self._queues.items() if not queue.head]
        return [each for each in empty if (self._client.position(each, timeout_ms=0) or 0) < ends.get(each, 0)]

    def fetch(self, wait: float, only: Iterable[Any] | None = None) -> None:
        """Fill the empty queues, or `only` some of them, waiting up to `wait` seconds for the first to be filled."""
        self._follow_rebalance()
        empty = {partition for partition, queue in self._queues.items() if not queue.head}
        wanted = empty if only is None else empty.intersection(only)
        self._client.pause(*self._client.assignment() - wanted)
        self._client.resume(*wanted)
        # A wait never outlasts the deadline on the client's calls, however long the caller is willing to wait.
        fetched = self._client.poll(1000 * min(wait, self._consumer.loop.patience - GRACE_SECONDS))
        self._polled_at = time.monotonic()
        self._follow_rebalance()
        for partition in fetched.keys() & self._queues.keys():
            self._queues[partition].fetches.extend(fetch.records for fetch in fetched[partition])
            self._queues[partition].advance()
        if not fetched:
            self._consumer.expect_life(wait)

    def await_records(self, wait: float) -> None:
        """Wait up to `wait` seconds for any record to be at hand."""
        self._follow_rebalance()
        if not self.heads:
            self.fetch(wait)
        elif time.monotonic() - self._polled_at > POLL_PERIOD_SECONDS:
            self.fetch(0)

    def take(self, taken: Taken, ends: Mapping[Any, int] | None = None) -> bool:
        """Move records to `taken`, oldest first, and return whether it is worth fetching and calling again.

        Taking stops when a queue runs out, as that partition's next record may be the oldest. It stops for good at the
        first record that is not within `ends`.
        """
        queues = [(partition, queue) for partition, queue in self._queues.items() if queue.head]
        heap = [(produced_at(queue.head), place) for place, (_, queue) in enumerate(queues) if queue.head]
        heapq.heapify(heap)
        while heap:
            place = heap[0][1]
            partition, queue = queues[place]
            record = queue.head
            assert record is not None
            if (ends is not None and record.offset >= ends[partition]) or not taken.add(record):
                return False
            queue.advance()
            if not queue.head:
                return not taken.full
            heapq.heapreplace(heap, (produced_at(queue.head), place))
        return False

    def poll(self, wait: float, limit: int) -> list[TopicRecord]:
        """Return the records at hand, waiting only for the first. No partition is waited for to keep the order."""
        taken = Taken(limit)
        self.await_records(wait)
        while self.take(taken):
            self.fetch(0)
        return taken.records

    def _follow_rebalance(self) -> None:
        """The client can rebalance within its `poll`, and positions then mean nothing until the next `seek`."""
        if self._membership != self._consumer.membership:
            self._membership, self._queues = self._consumer.membership, {}


def produced_at(record: TopicRecord) -> tuple[int, bytes]:
    """Return what orders records across partitions: the timestamp, and within one millisecond the order header."""
    for name, text in record.headers:
        if name == ORDER_HEADER:
            return record.timestamp or 0, text or b""
    return record.timestamp or 0, b""

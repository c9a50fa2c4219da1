"""A consumer of the input topic, as a member of the workers' group."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors

from streamtfidf.broker.admin import Admin, retrying
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import complaint, translate, translated
from streamtfidf.broker.fetching import Fetching
from streamtfidf.broker.interface import Assignment, Record
from streamtfidf.broker.internals.consumer import Consumer, Membership
from streamtfidf.broker.ordering import Ordering
from streamtfidf.broker.topics import Topic
from streamtfidf.errors import Unavailable

# After these the consumer is sound, and replacing it would only rebalance the group.
HARMLESS = (
    errors.OffsetOutOfRangeError,
    errors.LogTruncationError,
    errors.CommitFailedError,
    errors.RebalanceInProgressError,
)
TRANSACTION_SWEEP_SECONDS = 10  # how often a broker looks for expired transactions, by default


class GroupMember:
    """Methods are those of `Broker`. Once `failed` is set, only `close` is of use."""

    def __init__(self, config: ClientConfig, topic: Topic) -> None:
        self.topic = topic
        self.failed = False
        self._config = config
        self._announced: Membership | None = None
        with ExitStack() as opened:
            self._consumer = Consumer(config, config.member())
            opened.callback(self._consumer.leave)
            # On the consumer's own connection, a question would wait for the fetch before it.
            admin = opened.enter_context(closing(Admin(config)))
            with translated(config.settings, f"find the topic {topic.name}"):
                self._consumer.subscribe([topic.name])
                # Joining before the partitions are known would cost a second rebalance.
                self._await_topic()
            self._opened = opened.pop_all()
        self._client = self._consumer.client
        self._fetching = Fetching(self._consumer)
        self._ordering = Ordering(config, self._fetching, admin)

    @property
    def lag(self) -> dict[int, int]:
        return self._ordering.lag

    def poll(self, wait: float, limit: int) -> tuple[Assignment | None, list[Record]]:
        with self._guarded(f"read {self.topic.name}"):
            self._check_topic()
            membership = self._consumer.join(wait)
            if membership and membership == self._announced:
                try:
                    records: list[Any] = self._ordering.poll(wait, limit)
                except errors.UnknownTopicOrPartitionError:
                    self._check_topic()
                    raise
                if (membership := self._consumer.join(0)) == self._announced:
                    return _assignment(membership), records
            self._announced = membership
            own = membership.partitions if membership else frozenset()
            self._ordering.begin(own, set(self._named(self._consumer.partitions(self.topic.name) or ())) - own)
            return _assignment(membership), []

    def holds(self, assignment: Assignment) -> bool:
        """False if the assignment is known to be over. Only the broker can say that it is not."""
        return assignment.membership == self._consumer.membership

    def committed(self, partitions: Iterable[int], when_held: Callable[[], None]) -> dict[int, int]:
        """Calls `when_held` twice a second for as long as an open transaction holds back the answer."""
        deadline = time.monotonic() + self._config.seconds("transaction_timeout_ms") + TRANSACTION_SWEEP_SECONDS + 5
        with self._guarded("read the group's offsets"):
            offsets = {each.partition: self._committed(each, deadline, when_held) for each in self._named(partitions)}
        return {partition: offset for partition, offset in offsets.items() if offset is not None}

    def bounds(self, partitions: Iterable[int]) -> dict[int, tuple[int, int]]:
        named = self._named(partitions)
        with self._guarded(f"read the offsets of {self.topic.name}"):
            first, end = self._client.beginning_offsets(named), self._client.end_offsets(named)
        return {each.partition: (first[each], end[each]) for each in named}

    def seek(self, offsets: Mapping[int, int]) -> None:
        if self._announced is None or self._announced != self._consumer.membership:
            raise Unavailable(complaint(self._config.settings, "seek", "the group is rebalancing"))
        with self._guarded(f"seek in {self.topic.name}"):
            self._fetching.seek({each: offsets[each.partition] for each in self._named(offsets)})

    def pause(self, partitions: Iterable[int] | None = None) -> None:
        """Without `partitions`, all are paused."""
        self._fetching.stop(None if partitions is None else self._named(partitions))

    def positions(self) -> dict[int, int]:
        with self._guarded(f"read {self.topic.name}"):
            return {each.partition: offset for each, offset in self._fetching.positions().items()}

    def as_commit(self, offsets: Mapping[int, int], seq: int) -> dict[Any, Any]:
        return {each: OffsetAndMetadata(offsets[each.partition], f"seq={seq}", -1) for each in self._named(offsets)}

    def commit(self, offsets: Mapping[int, int], seq: int) -> None:
        """Outside a transaction. The broker refuses it if this member's generation is over."""
        with self._guarded("commit offsets"):
            self._client.commit(self.as_commit(offsets, seq))

    def close(self) -> None:
        """Leave the group. Never raises."""
        self._opened.close()

    def _await_topic(self) -> None:
        """A broker may not know the topic yet, if either is new."""
        retrying(self._config, lambda: self._consumer.refresh_metadata([self.topic.name]))

    def _check_topic(self) -> None:
        """Fetches go by name, and would carry on in a new topic at the old one's offsets."""
        name = self.topic.name
        if self._consumer.partitions(name) is None:
            with suppress(errors.UnknownTopicOrPartitionError):
                self._await_topic()
        if self._consumer.topic_id(name) != self.topic.id:
            raise Unavailable(complaint(self._config.settings, f"read {name}", "the topic was deleted or recreated"))

    def _committed(self, partition: Any, deadline: float, when_held: Callable[[], None]) -> Any:
        """Under read_committed the broker withholds the answer while a transaction on the offset is open."""
        while True:
            try:
                return self._client.committed(partition, timeout_ms=500)
            except errors.KafkaTimeoutError:
                self._consumer.expect_life(0.5)
                if time.monotonic() > deadline:
                    advice = "if that goes on, see `kafka-transactions.sh find-hanging`"
                    raise errors.KafkaTimeoutError(f"a transaction on them is still open; {advice}") from None
            when_held()

    def _named(self, partitions: Iterable[int]) -> list[Any]:
        return [TopicPartition(self.topic.name, partition) for partition in partitions]

    @contextmanager
    def _guarded(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failed = self.failed or not isinstance(error, HARMLESS)
            raise translate(error, self._config.settings, action) from None


def _assignment(membership: Membership | None) -> Assignment | None:
    return Assignment(frozenset(each.partition for each in membership.partitions), membership) if membership else None

"""A consumer of the input topic, as a member of the workers' group."""

import itertools
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.structs import MemberState

from streamtfidf.broker.admin import retrying
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import complaint, translate, translated
from streamtfidf.broker.fetching import Fetching
from streamtfidf.broker.interface import Assignment, Record
from streamtfidf.broker.network import CLOSE_SECONDS, Call, Network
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
LAG_PERIOD_SECONDS = 0.5

_spells = itertools.count()


class Membership(NamedTuple):
    spell: int  # A rejoin does not always change the generation.
    metadata: Any


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's thread, where nothing may block."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.assignment: Assignment | None = None

    def on_partitions_revoked(self, revoked: Any) -> None:
        self.assignment = None

    def on_partitions_assigned(self, assigned: Any) -> None:
        # The client keeps positions across a rebalance, so nothing is read until the worker has said from where.
        self._client.pause(*assigned)
        for partition in assigned:
            self._client.seek(partition, 0)
        # Taken now, because the metadata of an evicted consumer makes the broker accept a commit unfenced.
        membership = Membership(next(_spells), self._client.group_metadata())
        self.assignment = Assignment(frozenset(each.partition for each in assigned), membership)


class Member:
    """Methods are those of `Broker`. Once `failed` is set, only `close` is of use."""

    def __init__(self, config: ClientConfig, topic: Topic) -> None:
        self.topic = topic
        self.failed = False
        self.lag: dict[int, int] = {}
        self._config = config
        self._network = Network(config, KafkaConsumer, config.member())
        self._client = self._network.client
        self._fetching = Fetching(self._network)
        self._listener = _Listener(self._client)
        self._announced: Assignment | None = None
        self._joining: Call | None = None
        self._joining_since = self._lag_time = 0.0
        try:
            with translated(config.settings, f"find the topic {topic.name}"):
                self._client.subscribe([topic.name], listener=self._listener)
                # Joining before the partitions are known would cost a second rebalance.
                retrying(config, lambda: self._network.loop.run(self._network.cluster.request_update))
        except BaseException:
            self.close()
            raise

    def poll(self, wait: float, limit: int) -> tuple[Assignment | None, list[Record]]:
        with self._guarded(f"read {self.topic.name}"):
            self._check_topic()
            if self._joined(wait) and self._listener.assignment == self._announced:
                records = self._fetching.take(wait, limit)
                if self._joined(0) and self._listener.assignment == self._announced:
                    self._measure_lag()
                    return self._announced, records
            self._announced = None if self._joining else self._listener.assignment
            self._fetching.forget()
            self.lag = {}
            return self._announced, []

    def holds(self, assignment: Assignment) -> bool:
        """False if the assignment is known to be over. Only the broker can say that it is not."""
        return self._joining is None and assignment == self._listener.assignment

    def committed(self, partitions: Iterable[int]) -> dict[int, int]:
        deadline = time.monotonic() + self._config.seconds("transaction_timeout_ms") + TRANSACTION_SWEEP_SECONDS + 5
        with self._guarded("read the group's offsets"):
            offsets = {each.partition: self._committed(each, deadline) for each in self._named(partitions)}
        return {partition: offset for partition, offset in offsets.items() if offset is not None}

    def bounds(self, partitions: Iterable[int]) -> dict[int, tuple[int, int]]:
        named = self._named(partitions)
        with self._guarded(f"read the offsets of {self.topic.name}"):
            first, end = self._client.beginning_offsets(named), self._client.end_offsets(named)
        return {each.partition: (first[each], end[each]) for each in named}

    def seek(self, offsets: Mapping[int, int]) -> None:
        if self._announced is None or not self.holds(self._announced):
            raise Unavailable(complaint(self._config.settings, "seek", "the group is rebalancing"))
        with self._guarded(f"seek in {self.topic.name}"):
            self._fetching.forget(offsets)
            for each in self._named(offsets):
                self._client.seek(each, offsets[each.partition])
                self._client.resume(each)

    def pause(self, partitions: Iterable[int]) -> None:
        named = self._named(partitions)
        with self._guarded(f"pause {self.topic.name}"):
            self._client.pause(*named)
            self._fetching.forget({each.partition for each in named})

    def positions(self) -> dict[int, int]:
        with self._guarded(f"read {self.topic.name}"):
            return self._fetching.positions()

    def suspend(self) -> None:
        """Read nothing more from a partition until the next `seek` in it."""
        if self._joining is None:
            self._client.pause(*self._client.assignment())
            self._fetching.forget()

    def as_commit(self, offsets: Mapping[int, int], seq: int) -> dict[Any, Any]:
        return {each: OffsetAndMetadata(offsets[each.partition], f"seq={seq}", -1) for each in self._named(offsets)}

    def commit(self, offsets: Mapping[int, int], seq: int) -> None:
        """Outside a transaction. The broker refuses it if this member's generation is over."""
        with self._guarded("commit offsets"):
            self._client.commit(self.as_commit(offsets, seq))

    def close(self) -> None:
        """Leave the group. Never raises."""
        self._network.loop.patience = CLOSE_SECONDS
        with suppress(Exception):
            self._client.close(autocommit=False, timeout_ms=CLOSE_SECONDS * 500)
        self._network.close()

    def _joined(self, wait: float) -> bool:
        """Whether the group is stable, after waiting for a join if one is needed.

        The client attends to a join only during `poll`. One that ends between two polls is thrown away and, on a
        leader that saw partitions added, never sent again. So the join runs to its end on the client's own thread.
        """
        coordinator = self._client._coordinator
        if self._joining is None:
            if self._client.group_metadata().state == MemberState.STABLE and not coordinator.need_rejoin():
                return True
            coordinator.request_rejoin()
            self._joining = Call(self._network.loop, coordinator.ensure_active_group_async)
            self._joining_since = time.monotonic()
        if not self._joining.wait(wait):
            self._network.expect_life(wait)
            # The broker itself waits no longer than the poll interval for the slowest member.
            limit = self._config.seconds("max_poll_interval_ms", "session_timeout_ms", "request_timeout_ms")
            if time.monotonic() - self._joining_since > limit:
                raise errors.KafkaTimeoutError(f"the group has not become stable in {limit:g} s")
            return False
        joining, self._joining = self._joining, None
        joining.result()
        return True

    def _check_topic(self) -> None:
        """Fetches go by name, and would carry on in a new topic at the old one's offsets."""
        cluster, name = self._network.cluster, self.topic.name
        if name in cluster.unauthorized_topics:
            raise errors.TopicAuthorizationFailedError(name)
        if str(cluster.topic_id(name) or "") != self.topic.id:
            raise Unavailable(complaint(self._config.settings, f"read {name}", "the topic was deleted or recreated"))

    def _committed(self, partition: Any, deadline: float) -> Any:
        """Under read_committed the broker withholds the answer while a transaction on the offset is open."""
        while True:
            try:
                return self._client.committed(partition, timeout_ms=500)
            except errors.KafkaTimeoutError:
                self._network.expect_life(0.5)
                if time.monotonic() > deadline:
                    advice = "if that goes on, see `kafka-transactions.sh find-hanging`"
                    raise errors.KafkaTimeoutError(f"a transaction on them is still open; {advice}") from None

    def _measure_lag(self) -> None:
        if time.monotonic() - self._lag_time > LAG_PERIOD_SECONDS:
            self._lag_time = time.monotonic()
            positions = self._fetching.positions()
            ends = {each.partition: self._client.highwater(each) for each in self._named(positions)}
            self.lag = {number: max(0, end - positions[number]) for number, end in ends.items() if end is not None}

    def _named(self, partitions: Iterable[int]) -> list[Any]:
        return [TopicPartition(self.topic.name, partition) for partition in partitions]

    @contextmanager
    def _guarded(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failed = self.failed or not isinstance(error, HARMLESS)
            raise translate(error, self._config.settings, action) from None

"""A consumer that hands over record batches undecoded, and whose joins to a group always finish."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kafka import ConsumerRebalanceListener, KafkaConsumer, errors
from kafka.consumer.fetcher import Fetcher
from kafka.structs import MemberState

from streamtfidf.broker.batches import TopicRecord, batch_end, read_records, split_batches
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.internals.network import CLOSE_SECONDS, Call, Network

_serials = itertools.count()


class Fetch(NamedTuple):
    """What one fetch brought for one partition. The consumer's `poll` returns these in place of records."""

    offset: int  # The position that was asked for.
    records: Iterator[TopicRecord]  # They are decoded only as they are taken.


class _Undecoded(Fetcher.PartitionRecords):  # type: ignore[misc]
    """Replaces the client's decoding with that of `batches`.

    The client expands a compressed batch whole, whatever its size. It cannot get past a header name that is not UTF-8,
    or a transaction marker that compaction has emptied, and after any error in decoding its `poll` never returns.
    """

    def _unpack_records(self, partition: Any, fetched: Any, *_: Any) -> Iterator[Fetch]:
        if batches := split_batches(fetched._buffer):
            self.bytes_read = fetched.size_in_bytes()
            self.next_fetch_offset, self.leader_epoch = batch_end(batches[-1])
            aborted = [(each.first_offset, each.producer_id) for each in self.aborted_transactions]
            yield Fetch(self.fetch_offset, read_records(partition, batches, self.fetch_offset, aborted))
        self.drain()


class Membership(NamedTuple):
    """One period of owning some partitions, from a rebalance to the next."""

    partitions: frozenset[Any]
    serial: int  # A rejoin does not always change the generation.
    metadata: Any  # What makes the broker refuse a commit once this period is over.


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's thread, where nothing may block."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.membership: Membership | None = None

    def on_partitions_revoked(self, revoked: Any) -> None:
        self.membership = None

    def on_partitions_assigned(self, assigned: Any) -> None:
        # The client keeps positions across a rebalance, so nothing is read until the caller has said from where.
        self._client.pause(*assigned)
        for partition in assigned:
            self._client.seek(partition, 0)
        # Taken now, because the metadata of an evicted consumer makes the broker accept a commit unfenced.
        self.membership = Membership(frozenset(assigned), next(_serials), self._client.group_metadata())


class Consumer(Network):
    """Creating one raises `Unavailable` or `SetupError`. Its methods raise the client's own errors."""

    def __init__(self, config: ClientConfig, options: dict[str, Any]) -> None:
        super().__init__(config, KafkaConsumer, options)
        self.client._fetcher.PartitionRecords = _Undecoded
        self._listener = _Listener(self.client)
        self._joining: Call | None = None
        self._joining_since = 0.0

    @property
    def membership(self) -> Membership | None:
        """None while the group is known to be rebalancing, and for a consumer outside any group."""
        return None if self._joining else self._listener.membership

    def subscribe(self, topics: Sequence[str]) -> None:
        self.client.subscribe(list(topics), listener=self._listener)

    def join(self, wait: float) -> Membership | None:
        """Return `membership`, after waiting up to `wait` seconds for a join if one is needed.

        The client attends to a join only during `poll`. One that ends between two polls is thrown away and, on a
        leader that saw partitions added, never sent again. So the join runs to its end on the client's own thread.
        """
        coordinator = self.client._coordinator
        if self._joining is None:
            if self.client.group_metadata().state == MemberState.STABLE and not coordinator.need_rejoin():
                return self.membership
            coordinator.request_rejoin()
            self._joining = Call(self.loop, coordinator.ensure_active_group_async)
            self._joining_since = time.monotonic()
        if self._joining.wait(wait):
            joining, self._joining = self._joining, None
            joining.result()
            return self.membership
        self.expect_life(wait)
        # The broker itself waits no longer than the poll interval for the slowest member.
        limit = self._config.seconds("max_poll_interval_ms", "session_timeout_ms", "request_timeout_ms")
        if time.monotonic() - self._joining_since > limit:
            raise errors.KafkaTimeoutError(f"the group has not become stable in {limit:g} s")
        return None

    def leave(self) -> None:
        """Leave the group, if there is one, and close. Never raises."""
        self.loop.patience = CLOSE_SECONDS
        with suppress(Exception):
            self.client.close(autocommit=False, timeout_ms=CLOSE_SECONDS * 500)
        self.close()

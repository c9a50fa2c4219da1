"""`Broker`, on a real Kafka cluster."""

import logging
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from kafka.protocol.api_key import ApiKey

from streamtfidf.broker.admin import admin_network
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import NO_TRANSACTIONS, complaint, translated
from streamtfidf.broker.group import group_lag, group_members
from streamtfidf.broker.interface import Assignment, GroupOffsets, Message, Record
from streamtfidf.broker.member import Member, Membership
from streamtfidf.broker.network import Network
from streamtfidf.broker.producer import Producer
from streamtfidf.broker.topics import FRAMING_BYTES, Topic, ensure_topics
from streamtfidf.errors import SettingError, SetupError, Unavailable
from streamtfidf.settings import Settings

# The least version of each request. Version 3 of TxnOffsetCommit (Kafka 2.5) is the first that fences a member.
TRANSACTION_REQUESTS = {
    ApiKey.InitProducerId: 0,
    ApiKey.AddPartitionsToTxn: 0,
    ApiKey.AddOffsetsToTxn: 0,
    ApiKey.EndTxn: 0,
    ApiKey.TxnOffsetCommit: 3,
}
# A broker does not tell its release. The client infers this much from the requests on offer, so it is too little to
# refuse on: a release with the fix would look the same.
LOSES_MARKERS_SINCE = (4, 3)
LOST_MARKERS = (
    "looks like 4.3 or later. Without the fix for KAFKA-20734 it can repeat, lose or hold up events after a partition "
    "has had no leader"
)
log = logging.getLogger(__name__)


class KafkaBroker:
    """See `Broker` for the methods. Creating one checks the settings, raising `SettingError`, and does no I/O.

    For use by one thread, except that any thread may call `lag`.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._config = ClientConfig(settings)
        # Workers are fenced by their group generation. The id only lets a producer settle its forerunner's transaction.
        self.transactional_id = f"{settings.consumer_group}-{uuid.uuid4().hex[:16]}"
        self._topics: dict[str, Topic] = {}
        self._producer: Producer | None = None
        self._member: Member | None = None
        self._warned_of_markers = False

    def restart(self) -> None:
        self._drop_producer()
        if self._member and self._member.failed:
            self._drop_member()
        try:
            self._config.reload_security()
        except SettingError as error:
            raise SetupError(str(error)) from None
        self._check_cluster()
        self._start_producer()
        input_topic = self._topics[self._settings.input_topic]
        if self._member and self._member.topic.id != input_topic.id:
            self._drop_member()
        self._member = self._member or Member(self._config, input_topic)
        self._member.suspend()

    def poll(self, wait: float, limit: int) -> tuple[Assignment | None, list[Record]]:
        return self._sound_member().poll(wait, limit)

    def committed(self, partitions: Iterable[int]) -> dict[int, int]:
        return self._sound_member().committed(partitions)

    def group_offsets(self) -> GroupOffsets:
        partitions = group_lag(self._settings)
        return GroupOffsets(
            {number: each.committed for number, each in partitions.items() if each.committed is not None},
            {number: each.first for number, each in partitions.items()},
            max((each.seq for each in partitions.values()), default=0),
        )

    def group_members(self) -> int:
        return group_members(self._settings)

    def bounds(self, partitions: Iterable[int]) -> dict[int, tuple[int, int]]:
        return self._sound_member().bounds(partitions)

    def seek(self, offsets: Mapping[int, int]) -> None:
        self._sound_member().seek(offsets)

    def pause(self, partitions: Iterable[int]) -> None:
        self._sound_member().pause(partitions)

    def positions(self) -> dict[int, int]:
        return self._sound_member().positions()

    def publish(
        self, messages: Sequence[Message], offsets: Mapping[int, int], assignment: Assignment, seq: int = 0
    ) -> None:
        # The broker fences only through the offsets, and never checks whose partitions they are.
        if (messages and not offsets) or not offsets.keys() <= assignment.partitions:
            raise ValueError("messages must come with offsets, all in the assignment's partitions")
        member, producer = self._sound_member(), self._producer
        if producer is None:
            raise self._not_connected()
        if not member.holds(assignment):
            raise Unavailable(complaint(self._settings, "publish", "the group has rebalanced"))
        if not offsets:
            return
        try:
            with translated(self._settings, "publish"):
                if self._config.transactional:
                    membership = cast(Membership, assignment.membership)
                    producer.transact(messages, member.as_commit(offsets, seq), membership.metadata)
                else:
                    producer.deliver(messages, time.monotonic() + self._config.seconds("delivery_timeout_ms"))
                    member.commit(offsets, seq)
        except BaseException:
            self._drop_producer()
            raise

    def input_id(self) -> str:
        return self._topics[self._settings.input_topic].id

    def size_limit(self, topic: str) -> int:
        return min(self._topics[topic].batch_limit, self._config.max_request_size) - FRAMING_BYTES

    def lag(self) -> dict[int, int]:
        member = self._member
        return dict(member.lag) if member else {}

    def close(self) -> None:
        self._drop_producer()
        self._drop_member()

    def _written_topics(self) -> list[str]:
        settings = self._settings
        return [name for name in (settings.output_topic, settings.alerts_topic, settings.dlq_topic) if name]

    def _check_cluster(self) -> None:
        needs = {self._settings.input_topic: "READ"} | dict.fromkeys(self._written_topics(), "WRITE")
        with admin_network(self._config, "check the topics") as network:
            if self._config.transactional and not has_transactions(network):
                reason = f"it does not offer those of Kafka 2.5 or later; {NO_TRANSACTIONS}"
                raise SetupError(complaint(self._settings, "use transactions", reason))
            self._topics = ensure_topics(network.client, self._config, needs)
            if self._config.transactional and not self._warned_of_markers and may_lose_markers(network):
                self._warned_of_markers = True
                log.warning(
                    "Kafka at %s %s; 4.2 is not affected. See docs/guarantees.md", self._config.address, LOST_MARKERS
                )

    def _start_producer(self) -> None:
        limits = [self._topics[name].batch_limit for name in self._written_topics()]
        if not self._config.transactional:
            # A broker without transactions may well lack idempotent producers too.
            self._producer = Producer(self._config, limits, idempotent=False)
            return
        self._producer = Producer(self._config, limits, idempotent=True, transactional_id=self.transactional_id)
        try:
            self._producer.start_transactions()
        except BaseException:
            self._drop_producer()
            raise

    def _sound_member(self) -> Member:
        if self._member is None or self._member.failed:
            raise self._not_connected()
        return self._member

    def _not_connected(self) -> Unavailable:
        return Unavailable(f"Kafka at {self._config.address}: not connected")

    def _drop_producer(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()

    def _drop_member(self) -> None:
        member, self._member = self._member, None
        if member:
            member.close()


def has_transactions(network: Network) -> bool:
    offered = network.connections.broker_version_data.api_versions
    return all(key in offered and offered[key][1] >= least for key, least in TRANSACTION_REQUESTS.items())


def may_lose_markers(network: Network) -> bool:
    return bool(network.connections.broker_version_data.broker_version >= LOSES_MARKERS_SINCE)

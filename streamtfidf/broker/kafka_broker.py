"""`Broker`, on a real Kafka cluster."""

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from streamtfidf.broker.admin import admin_network
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import complaint
from streamtfidf.broker.group import group_lag, group_members
from streamtfidf.broker.interface import Assignment, GroupOffsets, Message, Record
from streamtfidf.broker.internals.consumer import Membership
from streamtfidf.broker.member import GroupMember
from streamtfidf.broker.publisher import Publisher
from streamtfidf.broker.topics import FRAMING_BYTES, Topic, ensure_topics, written_topics
from streamtfidf.errors import SettingError, SetupError, Unavailable
from streamtfidf.settings import Settings


class KafkaBroker:
    """See `Broker` for the methods. Creating one checks the settings, raising `SettingError`, and does no I/O.

    For use by one thread, except that any thread may call `lag`.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._config = ClientConfig(settings)
        self._topics: dict[str, Topic] = {}
        self._publisher = Publisher(self._config)
        self._member: GroupMember | None = None

    @property
    def transactional_id(self) -> str:
        return self._publisher.transactional_id

    def restart(self) -> None:
        self._publisher.close()
        if self._member and self._member.failed:
            self._drop_member()
        try:
            self._config.reload_security()
        except SettingError as error:
            raise SetupError(str(error)) from None
        written = written_topics(self._settings)
        with admin_network(self._config, "check the topics") as admin:
            needs = {self._settings.input_topic: "READ"} | dict.fromkeys(written, "WRITE")
            self._topics = ensure_topics(admin.client, self._config, needs)
        self._publisher.start([self._topics[name] for name in written])
        input_topic = self._topics[self._settings.input_topic]
        if self._member and self._member.topic.id != input_topic.id:
            self._drop_member()
        self._member = self._member or GroupMember(self._config, input_topic)
        self._member.pause()

    def poll(self, wait: float, limit: int) -> tuple[Assignment | None, list[Record]]:
        member = self._sound_member()
        self._publisher.tend()
        return member.poll(wait, limit)

    def committed(self, partitions: Iterable[int]) -> dict[int, int]:
        return self._sound_member().committed(partitions, when_held=self._publisher.free_offsets)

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
        member = self._sound_member()
        if not member.holds(assignment):
            raise Unavailable(complaint(self._settings, "publish", "the group has rebalanced"))
        if not offsets:
            return
        if self._config.transactional:
            membership = cast(Membership, assignment.membership)
            self._publisher.transact(messages, member.as_commit(offsets, seq), membership.metadata)
        else:
            self._publisher.deliver(messages)
            member.commit(offsets, seq)

    def input_id(self) -> str:
        return self._topics[self._settings.input_topic].id

    def size_limit(self, topic: str) -> int:
        return min(self._topics[topic].batch_limit, self._config.max_request_size) - FRAMING_BYTES

    def lag(self) -> dict[int, int]:
        member = self._member
        return dict(member.lag) if member else {}

    def close(self) -> None:
        self._publisher.close()
        self._drop_member()

    def _sound_member(self) -> GroupMember:
        if self._member is None or self._member.failed:
            raise Unavailable(f"Kafka at {self._config.address}: not connected")
        return self._member

    def _drop_member(self) -> None:
        member, self._member = self._member, None
        if member:
            member.close()

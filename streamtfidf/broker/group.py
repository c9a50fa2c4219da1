"""Asking about the workers' consumer group, and forgetting it. Each function raises `Unavailable` or `SetupError`."""

import re
from typing import NamedTuple

from kafka import OffsetSpec, TopicPartition, errors

from streamtfidf.broker.admin import admin_network, retrying
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.failures import complaint
from streamtfidf.broker.topics import describe_topic
from streamtfidf.errors import SetupError
from streamtfidf.settings import Settings


class PartitionLag(NamedTuple):
    committed: int | None
    first: int
    end: int  # the offset after the last stable record
    seq: int = 0  # what a worker stored with the committed offset

    @property
    def lag(self) -> int:
        """In offsets, some of which may be transaction markers."""
        return max(0, self.end - max(self.committed or 0, self.first))


def group_lag(settings: Settings) -> dict[int, PartitionLag]:
    """For each partition of the input topic; empty if there is no such topic."""
    config, group, name = ClientConfig(settings), settings.consumer_group, settings.input_topic
    with admin_network(config, f"read the lag of {group}") as admin:
        try:
            topic = describe_topic(admin.client, config, name, "DESCRIBE")
        except errors.UnknownTopicOrPartitionError:
            return {}
        named = [TopicPartition(name, number) for number in range(topic.partitions)]
        stored = admin.group_offsets(group, named)
        committed = {each: found.offset for each, found in stored.items() if found.offset >= 0}
        first, end = admin.offsets(named, OffsetSpec.EARLIEST), admin.offsets(named, OffsetSpec.LATEST)
    notes = {each: re.fullmatch(r"seq=(\d+)", found.metadata or "") for each, found in stored.items()}
    seqs = {each: int(note[1]) for each, note in notes.items() if note}
    return {
        each.partition: PartitionLag(committed.get(each), first[each], end[each], seqs.get(each, 0)) for each in named
    }


def group_members(settings: Settings) -> int:
    """How many workers are in the group. One that was killed counts until its session has timed out."""
    config, group = ClientConfig(settings), settings.consumer_group
    with admin_network(config, f"describe the group {group}") as network:

        def count() -> int:
            found = network.client.describe_groups([group])[group]
            if code := re.match(r"\[Error (-?\d+)\]", found["error"] or ""):
                error = errors.for_code(int(code[1]))
                if error is not errors.GroupIdNotFoundError:
                    raise error(group)
            return len(found["members"])

        return retrying(config, count)


def delete_group_offsets(settings: Settings) -> bool:
    """Delete the group with its offsets, and say whether it existed. The broker refuses while it has members."""
    config, group = ClientConfig(settings), settings.consumer_group
    with admin_network(config, f"delete the group {group}") as network:

        def delete() -> bool:
            outcome: str = network.client.delete_groups([group])[group]
            if outcome == "NonEmptyGroupError":
                raise SetupError(complaint(settings, f"delete the group {group}", "its workers are still running"))
            if outcome not in ("OK", "GroupIdNotFoundError"):
                raise getattr(errors, outcome, errors.UnknownError)(group)
            return outcome == "OK"

        return retrying(config, delete)

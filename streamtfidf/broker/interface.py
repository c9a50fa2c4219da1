"""All that a worker needs from Kafka. The worker imports only this."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

Headers = list[tuple[str, bytes | None]]
Message = tuple[str, bytes | None, bytes | None, Headers]  # topic, key, value, headers

# A record with this header is history. It never replaces a live document, and subscribers are not told of it.
BACKFILL_HEADER = "streamtfidf.backfill"
# A record with this header has lost its key and value, which were too large to hold. The header says how large.
OMITTED_HEADER = "streamtfidf.omitted"
# A record with this header deletes the document that the header names, whatever the input settings make of keys.
ERASE_HEADER = "streamtfidf.erase"
# Orders records of different partitions that have the same timestamp. Its values are compared as bytes.
ORDER_HEADER = "streamtfidf.order"


class Record(Protocol):
    """A record of the input topic. Offsets have gaps."""

    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int | None: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Headers: ...


class Assignment(NamedTuple):
    """One period of owning some partitions. After any rebalance it compares unequal, even with the same partitions."""

    partitions: frozenset[int]
    membership: object  # what fences a commit


class GroupOffsets(NamedTuple):
    """How far all the workers have published, in every partition of the input topic."""

    committed: dict[int, int]  # Partitions without a committed offset are left out.
    first: dict[int, int]  # The first offset that each partition still holds.
    seq: int  # The highest that `publish` has stored with these offsets, or 0.


class Broker(Protocol):
    """No call blocks for ever. Each raises `Unavailable` if trying again may help, and `SetupError` if not."""

    def restart(self) -> None:
        """Connect, or start again after a failure.

        Replaces the producer, which aborts or completes its open transaction, and the consumer only if that failed.
        Checks the topics, and creates those that are missing.
        """

    def poll(self, wait: float, limit: int) -> tuple[Assignment | None, list[Record]]:
        """Up to `limit` records, in the order in which they were produced, and the assignment they were read under.

        Waits up to `wait` seconds for the first, and no longer than it takes to gather those already on their way.
        In a backlog it may return none for a while, to let the other workers catch up.
        The assignment is None, with no records, while the group is not stable. Under a new assignment, or after
        `restart`, positions mean nothing until `seek`. A position that the log no longer has raises `Unavailable`.
        """

    def committed(self, partitions: Iterable[int]) -> dict[int, int]:
        """The group's offsets, once no transaction on them is pending. Partitions without one are left out."""

    def group_offsets(self) -> GroupOffsets:
        """Needs no assignment, and does not wait for pending transactions."""

    def group_members(self) -> int:
        """How many workers are in the group. Asking does not join it."""

    def bounds(self, partitions: Iterable[int]) -> dict[int, tuple[int, int]]:
        """Each partition's first offset, and the offset after its last stable record."""

    def seek(self, offsets: Mapping[int, int]) -> None:
        """Read on from these offsets, dropping whatever was fetched ahead."""

    def pause(self, partitions: Iterable[int]) -> None:
        """Read nothing more from these partitions until the next `seek` in them."""

    def positions(self) -> dict[int, int]:
        """For partitions being read, an offset below which `poll` has nothing more to return. Asks no broker.

        It is beyond the last record where transaction markers or aborted records follow that.
        """

    def publish(
        self, messages: Sequence[Message], offsets: Mapping[int, int], assignment: Assignment, seq: int = 0
    ) -> None:
        """Write the messages and commit the offsets, all or nothing, and only if the assignment still holds.

        Returns only if all of it happened. After an error the outcome is unknown, and `restart` must come next.
        With at-least-once delivery, messages may have been written without the offsets.
        `seq` is stored with the offsets, so that it outlives a loss of Redis.
        """

    def input_id(self) -> str:
        """What tells the input topic from an earlier one of the same name; empty if the broker does not say."""

    def size_limit(self, topic: str) -> int:
        """The most bytes of key, value and headers that one message to this topic can hold. Known after `restart`."""

    def lag(self) -> dict[int, int]:
        """Records not yet read in each owned partition, as of the last poll."""

    def close(self) -> None:
        """Leave the group and stop every thread. Never raises."""

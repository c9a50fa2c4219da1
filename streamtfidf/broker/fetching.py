"""Reading records from a kafka-python consumer, in pieces of bounded size."""

from collections import deque
from collections.abc import Container
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatch

from streamtfidf.broker.config import MIB
from streamtfidf.broker.network import GRACE_SECONDS, Network

POLL_BYTES = 16 * MIB
LARGEST_DRAW = 1000


class _AnyText(bytes):
    """Bytes whose slices always decode."""

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _AnyText(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    """A broker takes a header name that is not UTF-8. Java's client reads it; this one would stop there for good."""

    __slots__ = ()
    _buffer: Any

    def __next__(self) -> Any:
        try:
            return DefaultRecordBatch.__next__(self)
        except CorruptRecordError:
            self._buffer = _AnyText(self._buffer)
            return DefaultRecordBatch.__next__(self)


class _Batches:
    def __init__(self, records: Any) -> None:
        self._records = records

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            batch.__class__ = _Batch
        return batch


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: Any, records: Any, *deserializers: Any) -> Any:
        return super()._unpack_records(partition, _Batches(records), *deserializers)

    def _contains_abort_marker(self, batch: Any) -> bool:
        # Compaction can leave a transaction's marker as an empty batch, which the client could never get past.
        try:
            return bool(super()._contains_abort_marker(batch))
        except StopIteration:
            return False


class Fetching:
    """Raises the client's own errors. After one from decoding, the consumer would spin for ever: replace it."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._client = network.client
        self._client._fetcher.PartitionRecords = _PartitionRecords
        self._held: deque[Any] = deque()
        self._draw_size = 1

    @property
    def holding(self) -> bool:
        """Whether the consumer's positions are ahead of what `take` has returned."""
        return bool(self._held)

    def take(self, wait: float, limit: int) -> list[Any]:
        """Up to `limit` records and `POLL_BYTES`, or one larger record. Waits only for the first."""
        records: list[Any] = []
        room = POLL_BYTES
        more = True
        held = self._held
        while len(records) < limit:
            if not held and more:
                more = self._draw(0 if records else wait, limit - len(records))
            if not held:
                break
            record = held[0]
            room -= record.serialized_value_size + record.serialized_key_size + record.serialized_header_size
            if room < 0 and records:
                break
            records.append(held.popleft())
        if not records:
            self._network.expect_life(wait)
        return records

    def positions(self) -> dict[int, int]:
        """Where `take` goes on in each partition that is not paused. For a consumer of one topic."""
        client = self._client
        drawn = {each.partition: client.position(each, timeout_ms=0) for each in client.assignment() - client.paused()}
        return drawn | {record.partition: record.offset for record in reversed(self._held)}

    def forget(self, partitions: Container[int] | None = None) -> None:
        """Drop what was fetched ahead, for some partitions or all. Their positions must be set next."""
        kept = [] if partitions is None else [record for record in self._held if record.partition not in partitions]
        self._held = deque(kept)
        # Also drops a batch that failed to decode: the client forgets that error on a pause, and then spins.
        self._client._fetcher.close()

    def _draw(self, wait: float, most: int) -> bool:
        """Decode some more records. Returns whether the consumer may have still more at hand."""
        count = min(most, self._draw_size)
        # A wait never outlasts the deadline on the client's calls, however long the caller is willing to wait.
        wait = min(wait, self._network.loop.patience - GRACE_SECONDS)
        for records in self._client.poll(wait * 1000, count).values():
            self._held.extend(records)
        if self._held:
            # A fetch is bounded as compressed, so draws grow only as far as recent records have been small.
            largest = max(1, max(record.serialized_value_size for record in self._held))
            self._draw_size = max(1, min(POLL_BYTES // largest, self._draw_size * 8, LARGEST_DRAW))
        return len(self._held) == count

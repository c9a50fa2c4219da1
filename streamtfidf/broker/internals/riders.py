"""Adds records to a batch that the client has begun, without a future for each.

The client takes locks and makes a future for every record, which costs far more than writing it. But a batch succeeds
or fails as a whole, so one record's future tells the fate of those that ride along with it.
"""

from collections import deque
from typing import Any

import msgspec
from kafka.producer.future import FutureRecordMetadata

from streamtfidf.broker.batches import write_records
from streamtfidf.broker.interface import Message


class _Rider(msgspec.Struct):
    """Stands in for a record's future. The client only ever uses that to move it, when it splits a batch."""

    futures: list[Any]
    own: Any = None

    def rebind(self, batch_result: Any, place: int) -> None:
        """The record may now be parted from the one that it rode with, so it gets a future of its own."""
        if self.own:
            self.own.rebind(batch_result, place)
        else:
            self.own = FutureRecordMetadata(batch_result, place, None, None, -1, -1, -1)
            self.futures.append(self.own)


def ride_along(client: Any, leader: Any, messages: deque[Message], futures: list[Any]) -> None:
    """Moves as many messages as fit to the batch of the record whose future is `leader`, unless that batch has left.

    If the batch is ever split, their futures are added to `futures` before `leader` is done.
    """
    if leader.is_done:
        return
    accumulator, partition = client._accumulator, leader._produce_future.topic_partition
    with accumulator._tp_lock(partition):
        waiting = accumulator._batches[partition]
        if not waiting or waiting[-1]._record_futures[-1] is not leader or waiting[-1].records.is_full():
            return
        records, builder = waiting[-1].records, waiting[-1].records._builder
        count = write_records(messages, records._next_offset, builder._buffer, builder._batch_size)
        records._next_offset += count
        builder._num_records += count
        builder._last_offset += count
        waiting[-1]._record_futures += [_Rider(futures) for _ in range(count)]

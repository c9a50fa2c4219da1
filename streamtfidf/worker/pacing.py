"""Cuts a batch's publishing into transactions that Kafka can take in time.

Under a quota or on a slow link, a whole batch may never fit in the transaction timeout, and would block the outbox.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import monotonic

from msgspec.structs import replace

from streamtfidf.state.outbox import OutboxItem

SLOW_SECONDS = 5.0  # a quarter of the default transaction timeout


class Pace:
    """Whole batches, until a transaction is slow or fails. Then a third as many records, and more again by degrees."""

    def __init__(self) -> None:
        self._limit = sys.maxsize

    @contextmanager
    def next_part(self, items: Sequence[OutboxItem], committed: Mapping[int, int]) -> Iterator[list[OutboxItem]]:
        """The items, cut short to what one transaction should hold. The block publishes them."""
        part, room = [], self._limit
        for item in items:
            first = committed.get(item.partition, 0)
            if item.end <= first or not room:
                continue
            due = [at for at in (*item.offsets, *(letter.offset for letter in item.letters)) if at >= first]
            part.append(item if len(due) <= room else _before(item, sorted(due)[room - 1] + 1))
            room -= min(room, len(due))
        started, in_time = monotonic(), False
        try:
            yield part
            in_time = monotonic() - started < SLOW_SECONDS
        finally:
            if not in_time:
                self._limit = max(1, (self._limit - room) // 3)
            elif not room:
                self._limit += self._limit // 4 + 1


def _before(item: OutboxItem, end: int) -> OutboxItem:
    count = sum(offset < end for offset in item.offsets)
    changes = {name: getattr(item, name)[:count] for name in ("offsets", "seqs", "kept")}
    return replace(item, end=end, letters=[letter for letter in item.letters if letter.offset < end], **changes)

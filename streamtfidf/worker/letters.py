"""Fetches from the input topic the refused records that were too large to wait in the outbox."""

from collections.abc import Callable

from msgspec.structs import replace

from streamtfidf.broker.interface import Assignment, Broker
from streamtfidf.errors import Unavailable
from streamtfidf.state.outbox import Letter, OutboxItem

POLL_SECONDS, POLL_RECORDS = 0.25, 1000


def with_whole_letters(
    item: OutboxItem, broker: Broker, assignment: Assignment, beat: Callable[[], None]
) -> OutboxItem:
    """The item with every letter that the input still has. It moves the broker's positions, so `seek` must follow."""
    if not any(letter.omitted for letter in item.letters):
        return item
    partition, letters = item.partition, {letter.offset: letter for letter in item.letters}
    first, end = broker.bounds([partition])[partition]
    if wanted := {offset for offset, letter in letters.items() if letter.omitted and first <= offset < end}:
        broker.seek({partition: min(wanted)})
    while wanted and broker.positions().get(partition, 0) <= max(wanted):
        beat()
        current, records = broker.poll(POLL_SECONDS, POLL_RECORDS)
        if current != assignment:
            raise Unavailable("the group has rebalanced")
        for record in records:
            if record.partition == partition and record.offset in wanted:
                old = letters[record.offset]
                letters[old.offset] = Letter(
                    old.offset, record.key, record.value, record.headers, old.reason, old.detail
                )
    return replace(item, letters=list(letters.values()))

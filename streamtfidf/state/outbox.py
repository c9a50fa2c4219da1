"""What Redis holds of a batch until Kafka is known to have its events."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

Headers = list[tuple[str, bytes | None]]
LETTER_BYTES = 256 * 1024  # of refused records that one batch may leave in Redis


class Letter(msgspec.Struct, array_like=True):
    """A record that was refused."""

    offset: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    reason: str
    detail: str
    omitted: bool = False  # The key, value and headers were left out, and are only in the input topic.


class OutboxItem(msgspec.Struct, array_like=True):
    """One partition's share of a batch. Stored as MessagePack, so the order of the fields is part of the format."""

    partition: int
    end: int  # the offset to read on from
    before: int  # the head's seq before its entry
    token: str  # its entry's
    seq: int
    # Of each record that has events:
    offsets: list[int]
    seqs: list[int]
    kept: list[bytes]  # Only format 1 has these, as its entries hold no kept fields.
    letters: list[Letter]

    @property
    def name(self) -> str:
        return f"{self.partition}:{self.end}:{self.before}"


def encode_items(items: Sequence[OutboxItem]) -> Iterator[bytes]:
    """A batch's items as the outbox holds them. Refused records beyond `LETTER_BYTES` are only referred to."""
    room = LETTER_BYTES
    for item in items:
        letters = []
        for letter in item.letters:
            size = message_size(letter.key, letter.value, letter.headers)
            letters.append(letter if size <= room else replace(letter, key=None, value=None, headers=[], omitted=True))
            room -= size if size <= room else 0
        yield msgspec.msgpack.encode(replace(item, letters=letters))


def message_size(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    """About the bytes that a record takes in Kafka, and never fewer."""
    return len(key or b"") + len(value or b"") + sum(len(n.encode()) + len(text or b"") + 10 for n, text in headers)

"""What Redis holds of a batch until Kafka is known to have its events."""

import msgspec

Headers = list[tuple[str, bytes | None]]


class Letter(msgspec.Struct, array_like=True):
    """A record that was refused."""

    offset: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    reason: str
    detail: str


class Item(msgspec.Struct, array_like=True):
    """One partition's share of a batch. Stored as MessagePack, so the order of the fields is part of the format."""

    partition: int
    end: int  # the offset to read on from
    before: int  # the head's seq before its entry
    token: str  # its entry's
    seq: int
    # Of each record that made a change:
    offsets: list[int]
    seqs: list[int]
    kept: list[bytes]
    letters: list[Letter]

    @property
    def name(self) -> str:
        return f"{self.partition}:{self.end}:{self.before}"

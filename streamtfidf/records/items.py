"""One record of a file, with what became of it."""

from typing import Any
from zlib import crc32

import msgspec

from streamtfidf.errors import BadRecord
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import Document
from streamtfidf.records.syntax import write_json


class Item(msgspec.Struct, gc=False):
    """Has a document, or an error, or neither where the record is no document, such as a stub or a title row."""

    source: str
    line: int
    document: Document | None = None
    error: BadRecord | None = None
    record: Any = b""  # bytes as they were read, or a parsed value

    def payload(self) -> bytes:
        """The value to send to Kafka. With the id as its key, the same input settings read the same document."""
        return self.record if type(self.record) is bytes else write_json(self.record)


class Origin:
    """Makes the items of one file.

    A record without an id is called `PATH:PLACE` by its file's absolute path, so that it keeps its id from run to
    run. A pipe has no such path, and a checksum of the record keeps one run's lines from replacing another's.
    """

    def __init__(self, name: str, path: str | None, decoder: Decoder) -> None:
        self.name = name
        self.decoder = decoder
        self.path = path

    def item(self, record: Any, line: int, place: int | str) -> Item:
        """`record` is bytes to decode, or a parsed value. `place` is unique in the file, or empty for all of it."""
        encoded = type(record) is bytes
        if self.path is None:
            position = f"pipe:{place}:{crc32(record if encoded else write_json(record)):08x}"
        else:
            position = f"{self.path}:{place}" if place else self.path
        try:
            if encoded:
                return Item(self.name, line, self.decoder.decode(record, None, position), None, record)
            return Item(self.name, line, self.decoder.from_mapping(record, position), None, record)
        except BadRecord as error:
            return self.refused(error, line, record)

    def refused(self, error: BadRecord, line: int, record: Any = b"") -> Item:
        # A fresh error has no traceback, which would hold this item's list in a cycle that is never collected.
        return Item(self.name, line, None, BadRecord(error.reason, error.detail), record)

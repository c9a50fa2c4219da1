"""One record of a file, with what became of it."""

import logging
from datetime import timedelta
from typing import Any
from zlib import crc32

import msgspec

from streamtfidf.errors import BadRecord
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import Document
from streamtfidf.records.syntax import parse_json, write_json
from streamtfidf.records.timestamps import EPOCH

log = logging.getLogger(__name__)


class Sheet(msgspec.Struct):
    """One table of a file, as it was saved. A row is a line of CSV, or a list of a workbook's cells."""

    name: str = ""
    state: str = "visible"
    delimiter: str = ""
    above: list[Any] = []  # the rows above the header; all of them, where there is no header
    header: Any = None
    rows: list["Item"] = []


class Saved(msgspec.Struct):
    """What it takes to write a file back as it was. Readers fill it in as they go."""

    suffix: str = ""
    format: str = ""
    encoding: str = "utf-8"
    sheets: list[Sheet] = []  # only for CSV and workbooks
    batches: list[Any] = []  # only for Parquet


class Item(msgspec.Struct, gc=False):
    """Has a document, or an error, or neither where the record is no document, such as a stub or a title row."""

    source: str
    line: int
    document: Document | None = None
    error: BadRecord | None = None
    record: Any = b""  # bytes as they were read, or a parsed value
    has_position_id: bool = False
    ambiguous_date: str = ""  # its time as spelled, if it took the rest of its column to read that
    original: Any = None  # the row or the wrapped record, where that is not `record`

    def payload(self) -> bytes:
        """The value to send to Kafka. With the id as its key, the same input settings read the same document."""
        if not (self.ambiguous_date and self.document and self.document.timestamp is not None):
            return self.record if type(self.record) is bytes else write_json(self.record)
        # A worker sees each record alone, so it needs the date in a form that is not ambiguous.
        moment = EPOCH + timedelta(milliseconds=self.document.timestamp)
        payload = write_json(parse_json(self.record) if type(self.record) is bytes else self.record)
        return payload.replace(write_json(self.ambiguous_date), write_json(moment))


class Origin:
    """Makes the items of one file. With `saved`, readers also keep what is needed to write the file back.

    A record without an id is called `PATH:PLACE` by its file's absolute path, so that it keeps its id from run to
    run. A pipe has no such path, and a checksum of the record keeps one run's lines from replacing another's.
    """

    def __init__(self, name: str, path: str | None, decoder: Decoder, saved: Saved | None = None) -> None:
        self.name = name
        self.decoder = decoder
        self.path = path
        self.saved = saved

    def item(self, record: Any, line: int, place: int | str) -> Item:
        """`record` is bytes to decode, or a parsed value. `place` is unique in the file, or empty for all of it."""
        encoded, decoder = type(record) is bytes, self.decoder
        if self.path is None:
            position = f"pipe:{place}:{crc32(record if encoded else write_json(record)):08x}"
        else:
            position = f"{self.path}:{place}" if place else self.path
        decoder.dates.last_ambiguous = ""
        try:
            document = decoder.decode(record, None, position) if encoded else decoder.from_mapping(record, position)
        except BadRecord as error:
            return self.refused(error, line, record)
        has_position_id = document is not None and document.id == position
        return Item(self.name, line, document, None, record, has_position_id, decoder.dates.last_ambiguous)

    def refused(self, error: BadRecord, line: int, record: Any = b"") -> Item:
        # A fresh error has no traceback, which would hold this item's list in a cycle that is never collected.
        return Item(self.name, line, None, BadRecord(error.reason, error.detail), record)

    def warn(self, message: str, line: int = 0) -> None:
        if not self.decoder.quiet:
            log.warning("%s%s: %s", self.name, f":{line}" if line else "", message)

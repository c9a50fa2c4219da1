"""Step 1: records to term counts, with a dead letter for each that cannot be used."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamtfidf.broker.interface import BACKFILL_HEADER, ERASE_HEADER, OMITTED_HEADER, Record
from streamtfidf.compiled.arrays import Array
from streamtfidf.corpus.engine import Encoder
from streamtfidf.errors import BadRecord
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import BACKFILL, MOVE, PUT, Document, read_erasure
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Header
from streamtfidf.state.outbox import Letter, OutboxItem
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import EVENT_TOO_LARGE, NOTHING, Batch, refusal


class Work(NamedTuple):
    """Records that are read but not yet counted."""

    records: Sequence[Record]
    batch: Batch
    sources: Array  # for each row, its record
    refused: dict[int, BadRecord]  # by record; those that did not become rows
    event_limit: int
    passed: Mapping[int, int] = {}  # by partition, the end of offsets that hold no record

    def split(self, rows: int) -> tuple["Work", "Work"]:
        """The first rows with the records up to the next one, and the rest."""
        cut = int(self.sources[rows]) if rows < len(self.sources) else len(self.records)
        first = self._part(slice(0, rows), 0, cut)._replace(passed=self.passed)
        return first, self._part(slice(rows, None), cut, len(self.records))

    def items(self, before: int, header: Header) -> list[OutboxItem]:
        """For a planned batch: what publishing needs, for each partition that it moves on."""
        ends = {**self.passed, **{record.partition: record.offset + 1 for record in self.records}}
        items = {p: OutboxItem(p, end, before, header.token, header.seq, [], [], [], []) for p, end in ends.items()}
        rows, refused = self.batch.rows, dict(self.refused)
        with_events = np.flatnonzero((rows["effect"] != NOTHING) & (rows["action"] != BACKFILL))
        for source, seq in zip(self.sources[with_events].tolist(), rows["seq"][with_events].tolist(), strict=True):
            record = self.records[source]
            item = items[record.partition]
            item.offsets.append(record.offset)
            item.seqs.append(seq)
        for row in np.flatnonzero(rows["fault"]):
            refused[int(self.sources[row])] = refusal(rows["fault"][row], self.event_limit)
        for source, error in sorted(refused.items()):
            record = self.records[source]
            letter = Letter(record.offset, record.key, record.value, record.headers, error.reason, error.detail)
            items[record.partition].letters.append(letter)
        return list(items.values())

    def _part(self, rows: slice, start: int, end: int) -> "Work":
        refused = {source - start: error for source, error in self.refused.items() if start <= source < end}
        batch = self.batch.with_rows(self.batch.rows[rows])
        return Work(self.records[start:end], batch, self.sources[rows] - start, refused, self.event_limit)


class Intake:
    """`completed` may give documents what their records leave out, and `stores_texts` says whether texts are kept."""

    def __init__(
        self,
        settings: Settings,
        encoder: Encoder,
        completed: Callable[[Sequence[Document]], Sequence[Document]],
        stores_texts: Callable[[], bool],
    ) -> None:
        self._completed, self._stores_texts = completed, stores_texts
        self._topic = settings.input_topic
        self._decode = Decoder(settings).decode
        self._analyzer = Analyzer(settings)
        self._encoder = encoder

    def read(self, records: Sequence[Record], event_limit: int, passed: Mapping[int, int]) -> Work:
        documents, sources, refused = [], [], {}
        for source, record in enumerate(records):
            try:
                document = self._document(record)
            except BadRecord as error:
                refused[source] = error.with_traceback(None)
                continue
            if document is not None:
                documents.append(document)
                sources.append(source)
        batch = self._analyzer.analyze(self._completed(documents))
        rows = batch.rows
        rows["has_text"] &= self._stores_texts()
        too_large = self._encoder.too_large(batch, event_limit)
        rows["fault"][too_large[rows["action"][too_large] != BACKFILL]] = EVENT_TOO_LARGE
        return Work(records, batch, np.array(sources, int), refused, event_limit, passed)

    def _document(self, record: Record) -> Document | None:
        """Decode a record, as its headers say. Raises `BadRecord`."""
        value, time, listed = record.value, record.timestamp, record.headers
        headers = dict(listed) if listed else {}
        if value == b"" and (why := headers.get(OMITTED_HEADER)):
            raise BadRecord("over_limit", why.decode(errors="replace"))
        if ERASE_HEADER in headers:
            return read_erasure(headers[ERASE_HEADER], time)
        document = self._decode(value, record.key, f"{self._topic}:{record.partition}:{record.offset}", time, listed)
        if BACKFILL_HEADER in headers and document is not None and document.action in (PUT, MOVE):
            if document.action == MOVE:  # History replaces nothing, so the former id is of no use.
                document.key = document.id
            document.action = BACKFILL
        return document

"""Step 1: records to term counts, with a dead letter for each that cannot be used."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamtfidf.broker.interface import Record
from streamtfidf.compiled.arrays import Array
from streamtfidf.corpus.engine import Encoder
from streamtfidf.errors import BadRecord
from streamtfidf.records.decoder import Decoder
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Header
from streamtfidf.state.outbox import Item, Letter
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

    def items(self, before: int, header: Header) -> list[Item]:
        """For a planned batch: what publishing needs, for each partition that it moves on."""
        ends = {**self.passed, **{record.partition: record.offset + 1 for record in self.records}}
        items = {p: Item(p, end, before, header.token, header.seq, [], [], [], []) for p, end in ends.items()}
        rows, refused = self.batch.rows, dict(self.refused)
        changed = np.flatnonzero(rows["effect"] != NOTHING)
        for source, seq in zip(self.sources[changed].tolist(), rows["seq"][changed].tolist(), strict=True):
            record = self.records[source]
            item = items[record.partition]
            item.offsets.append(record.offset)
            item.seqs.append(seq)
            item.kept.append(b"")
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
    def __init__(self, settings: Settings, encoder: Encoder) -> None:
        self._topic = settings.input_topic
        self._decode = Decoder(settings).decode
        self._analyzer = Analyzer(settings)
        self._encoder = encoder

    def read(self, records: Sequence[Record], event_limit: int) -> Work:
        documents, sources, refused = [], [], {}
        for source, record in enumerate(records):
            position = f"{self._topic}:{record.partition}:{record.offset}"
            try:
                document = self._decode(record.value, record.key, position, record.timestamp)
            except BadRecord as error:
                refused[source] = error.with_traceback(None)
                continue
            if document is not None:
                documents.append(document)
                sources.append(source)
        batch = self._analyzer.analyze(documents)
        batch.rows["fault"][self._encoder.too_large(batch, event_limit)] = EVENT_TOO_LARGE
        return Work(records, batch, np.array(sources, int), refused, event_limit)

"""A corpus in memory, with no servers."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import numpy as np

from streamtfidf.corpus.answers import Answers
from streamtfidf.corpus.engine import Engine
from streamtfidf.errors import BadRecord
from streamtfidf.library.questions import Id, Questions
from streamtfidf.library.results import Answered, Result, Results
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED, DELETED, ID, Batch, refusal

BATCH_DOCUMENTS, BATCH_CHARACTERS = 4096, 1_000_000
log = logging.getLogger(__name__)


class Corpus(Questions):
    """Takes the command line's settings as keywords: `Corpus(threshold=0.7, window=50_000, match_within="48h")`."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(Settings.of(settings))
        self._engine = Engine(self.settings)
        self._decoder = Decoder(self.settings)
        # `add` names its parts outright, whatever the input settings say of records.
        plain = Settings(match_within=self.settings.match_within, scope="scope" if self.settings.scope else "")
        self._plain, self._scoped = Decoder(plain), Decoder(Settings(match_within=plain.match_within, scope="scope"))

    def add(
        self,
        id: Id,
        text: str = "",
        *,
        title: str = "",
        timestamp: datetime | str | float | None = None,
        scope: Id | None = None,
    ) -> Result | None:
        """Adds or replaces a document. None if it is live and unchanged. Raises `BadRecord` past a limit."""
        record = {"id": id, "title": title, "text": text, "timestamp": timestamp, "scope": scope}
        answers = self._change((self._plain if scope is None else self._scoped).from_mapping(record))
        return Result(Answered(answers), 0) if answers.batch.rows["effect"].item() == ADDED else None

    def add_many(self, documents: Iterable[Mapping[str, Any]]) -> Results:
        """Takes mappings shaped like the input JSON, deletes included, with the same results as one at a time.

        If any cannot be used, raises `BadRecord` with its position, and adds none.
        """
        with self.lock:
            batches = list(self._batches(documents))
            answers = [self._engine.process(batch, _now()) for batch in batches]
        for batch in batches:  # only the corpus can tell whether an update that leaves out its text is harmless
            for row in np.flatnonzero(batch.rows["fault"]).tolist():
                log.warning(
                    "id %r is left as it was: %s", batch.label(row, ID).decode(), refusal(batch.rows["fault"][row])
                )
        return Results(answers)

    def remove(self, id: Id) -> bool:
        """Says whether the id was live."""
        document = self._plain.from_mapping({"id": id, "deleted": True})
        return bool(self._change(document).batch.rows["effect"][0] == DELETED)

    def current(self) -> Engine:
        self._engine.expire(_now())
        return self._engine

    def _change(self, document: Document | None) -> Answers:
        assert document is not None  # only a preset skips records
        with self.lock:
            batch = self._analyzer.analyze([document])
            if fault := batch.rows["fault"].item():
                raise refusal(fault)
            return self._engine.process(batch, _now())

    def _batches(self, records: Iterable[Mapping[str, Any]]) -> Iterator[Batch]:
        if isinstance(records, Mapping | str):
            raise BadRecord("undecodable", "add_many takes a list of mappings; use add for one document")
        documents: list[Document] = []
        positions: list[int] = []
        size, read = 0, self._decoder.from_mapping
        for position, record in enumerate(records):
            try:
                document = read(record)
            except BadRecord as error:
                raise _at(position, error) from None
            if document is not None:
                documents.append(document)
                positions.append(position)
                size += len(document.text)
                if size > BATCH_CHARACTERS or len(documents) == BATCH_DOCUMENTS:
                    yield self._checked(documents, positions)
                    documents, positions, size = [], [], 0
        if documents:
            yield self._checked(documents, positions)

    def _checked(self, documents: list[Document], positions: list[int]) -> Batch:
        batch = self._analyzer.analyze(documents)
        for row in np.flatnonzero(batch.rows["fault"]):
            raise _at(positions[row], refusal(batch.rows["fault"][row]))
        return batch


def _at(position: int, error: BadRecord) -> BadRecord:
    return BadRecord(error.reason, f"document {position}: {error.detail}")


def _now() -> int:
    return time.time_ns() // 1_000_000

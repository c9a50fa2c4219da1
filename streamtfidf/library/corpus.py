"""A corpus in memory, with no servers."""

import io
import logging
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamtfidf.corpus.engine import Answers, Engine
from streamtfidf.errors import BadRecord
from streamtfidf.library.frames import decoder_for, is_frame, records_of
from streamtfidf.library.queries import Id, Queries
from streamtfidf.library.results import Answered, Result, Results
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import DELETE, Document
from streamtfidf.records.values import copy_of
from streamtfidf.settings import Settings
from streamtfidf.text.batch import ADDED, ID, Batch, refusal

BATCH_DOCUMENTS, BATCH_CHARACTERS = 4096, 1_000_000
log = logging.getLogger(__name__)


class Corpus(Queries):
    """The live documents in memory, with their texts unless `store_text="none"`.

    The keywords are the settings for input, text, corpus, matching and output, with underscores:
    `Corpus(threshold=0.7, window=50_000, match_within="48h")`.
    """

    def __init__(self, **settings: Any) -> None:
        parsed = Settings.of(settings)
        self._open(Engine(parsed, holds_texts=parsed.store_text != "none"))
        self._engine.expect_answers()

    def add(
        self,
        id: Id,
        text: str = "",
        *,
        title: str = "",
        timestamp: datetime | str | float | None = None,
        scope: Id | None = None,
        kept: Mapping[str, Any] | None = None,
    ) -> Result | None:
        """Adds a document, or replaces the one with this scope and id. Returns None if that one is the same.

        `text` and `title` are what is counted, and a term in the title counts `title_weight` times. `timestamp` is when
        it was written. Only documents with the same `scope` are compared. `kept` has values for the fields that the
        `keep` setting names. Raises `BadRecord` past a limit.
        """
        document = self._document({"id": id, "title": title, "text": text, "timestamp": timestamp, "scope": scope})
        if kept:
            if unknown := [name for name in kept if name not in self.settings.keep]:
                raise BadRecord("undecodable", f"`kept` has {unknown[0]!r}, which the `keep` setting does not name")
            document.kept = {name: copy_of(kept[name]) for name in self.settings.keep if name in kept}
        answers = self._change(document)
        return Result(Answered(answers, self.settings), 0) if answers.batch.rows["effect"].item() == ADDED else None

    def add_many(self, documents: Iterable[Mapping[str, Any]] | Any) -> Results:
        """Adds several documents, with the same results as one at a time.

        `documents` is mappings shaped like the input JSON, deletes included, or a pandas or Polars frame. If any cannot
        be used, raises `BadRecord` with its position, and adds none.
        """
        with self.lock:
            if batches := list(self._batches(documents)):
                self._engine.reserve(batches)
            batches.reverse()  # so that each can be dropped, with its texts, once it is added
            answers = [self._engine.process(batches.pop(), _now()) for _ in range(len(batches))]
        for batch, *_ in answers:  # these faults depend on the corpus, so they are not known beforehand
            for row in np.flatnonzero(batch.rows["fault"]).tolist():
                id = batch.label(row, ID).decode()
                log.warning("id %r is left as it was: %s", id, refusal(batch.rows["fault"][row]))
        return Results(answers, self.settings)

    def remove(self, id: Id, *, scope: Id | None = None) -> bool:
        """Deletes a document, and says whether it was live. `scope` is needed if several scopes have the id."""
        named = self._document({"id": id, "text": "", "scope": scope}) if scope is not None else None
        document = named or self._document({"id": id, "deleted": True})
        document.action = DELETE
        return bool(self._change(document).batch.rows["removes"][0])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the corpus and its settings to `path`. An earlier file stays until the new one is whole."""
        from streamtfidf.library import saved  # only here, to keep start-up short

        with self.lock:
            saved.save(self._engine, Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, stories: bool = False) -> Self:
        """The corpus that `save` wrote to `path`. It runs no code from the file, and raises `BadFile` for damage.

        With `stories`, a corpus that was saved without stories gets them, and so does each of its documents.
        """
        from streamtfidf.library import saved

        corpus = cls.__new__(cls)
        with open(path, "rb") as file:
            corpus._open(saved.read(file, str(path), stories))
        return corpus

    def __getstate__(self) -> bytes:
        from streamtfidf.library import saved

        with self.lock:
            saved.write(self._engine, file := io.BytesIO())
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        from streamtfidf.library import saved

        self._open(saved.read(io.BytesIO(state), "the pickle"))

    def current(self) -> Engine:
        self._engine.expire(_now())
        return self._engine

    def _open(self, engine: Engine) -> None:
        super().__init__(engine.settings)
        self._engine = engine
        self._decoder = Decoder(self.settings)
        # `add` names its parts outright, whatever the input settings say of records.
        plain = Settings(match_within=self.settings.match_within, scope="scope" if self.settings.scope else "")
        self._plain, self._scoped = Decoder(plain), Decoder(Settings(match_within=plain.match_within, scope="scope"))

    def _document(self, record: Mapping[str, Any]) -> Document:
        document = (self._plain if record.get("scope") is None else self._scoped).from_mapping(record)
        assert document is not None  # only a preset skips records
        return document

    def _change(self, document: Document) -> Answers:
        with self.lock:
            answers = self._engine.process(self._analyzer.analyze([document]), _now())
        if fault := answers.batch.rows["fault"].item():
            raise refusal(fault)
        return answers

    def _batches(self, records: Iterable[Mapping[str, Any]]) -> Iterator[Batch]:
        if isinstance(records, Mapping | str):
            raise BadRecord("undecodable", "add_many takes a list of mappings; use add for one document")
        documents: list[Document] = []
        positions: list[int] = []
        size, read = 0, self._decoder.from_mapping
        if is_frame(records):
            records = list(records_of(records))
            read = decoder_for(records, self.settings).from_mapping
        for position, record in enumerate(records):
            try:
                document = read(record)
            except BadRecord as error:
                raise _at(position, error) from None
            if document is not None:
                documents.append(document)
                positions.append(position)
                size += len(document.text)
                # A preset's update may leave out a text that any earlier record of the call gave.
                if (size > BATCH_CHARACTERS or len(documents) == BATCH_DOCUMENTS) and not self.settings.feed:
                    yield self._checked(documents, positions)
                    documents, positions, size = [], [], 0
        filled = self._engine.with_stored_texts(documents, self._engine.texts)
        for start in range(0, len(filled), BATCH_DOCUMENTS):
            yield self._checked(filled[start : start + BATCH_DOCUMENTS], positions[start : start + BATCH_DOCUMENTS])

    def _checked(self, documents: Sequence[Document], positions: list[int]) -> Batch:
        batch = self._analyzer.analyze(documents)
        for row in np.flatnonzero(batch.rows["fault"]):
            raise _at(positions[row], refusal(batch.rows["fault"][row]))
        return batch


def _at(position: int, error: BadRecord) -> BadRecord:
    return BadRecord(error.reason, f"document {position}: {error.detail}")


def _now() -> int:
    return time.time_ns() // 1_000_000

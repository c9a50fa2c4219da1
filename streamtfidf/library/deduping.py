"""Groups the rows of a table by their copies, and chooses the row that stands for each group."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from streamtfidf.corpus.engine import Engine
from streamtfidf.errors import BadRecord, SettingError
from streamtfidf.library.frames import decoder_for, is_frame, records_of, rows_where, with_columns
from streamtfidf.records.document import MOVE, PUT, Document
from streamtfidf.records.syntax import write_json
from streamtfidf.settings import Settings
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.text.batch import refusal

KEEP_ROWS = ("oldest", "newest", "longest")
MARKS = ("duplicate_group", "duplicate_of")
BATCH_DOCUMENTS, BATCH_CHARACTERS = 4096, 1_000_000

Frame = TypeVar("Frame")


class Grouping(NamedTuple):
    groups: list[int]  # for each row, its group's number, which counts from 1 in the order of the oldest rows
    originals: list[int]  # for each row, the row that is kept for its group
    refused: dict[int, BadRecord]  # the rows that are past a limit; each is a group by itself


def dedupe(frame: Frame, *, keep_row: str = "oldest", mark: bool = False, **settings: Any) -> Frame:
    """Returns a pandas or Polars frame with one row of each group of copies. Its index, order and types are kept.

    `keep_row` is "oldest", "newest" or "longest". With `mark`, every row is returned with two more columns:
    `duplicate_group`, and `duplicate_of`, which is the kept row's id, or else its index, and is null for that row.
    The other keywords are the settings of `Corpus`. Raises `BadRecord` for a row that cannot be read.
    """
    if not is_frame(frame):
        raise BadRecord("undecodable", "dedupe takes a pandas or Polars DataFrame")
    parsed, records = Settings.of(settings), list(records_of(frame))
    check_options(keep_row, list(cast(Any, frame).columns) if mark else ())
    decoder, documents = decoder_for(records, parsed), list[Document | None]()
    for row, record in enumerate(records):
        try:
            documents.append(document := decoder.from_mapping(record, "\0"))
        except BadRecord as error:
            raise BadRecord(error.reason, f"row {row}: {error.detail}") from None
        if document and document.id == "\0":
            document.id = ""
    groups, originals, refused = group_rows(documents, parsed, keep_row, lambda row: write_json(records[row]))
    for row, cause in refused.items():
        raise BadRecord(cause.reason, f"row {row}: {cause.detail}")
    if not mark:
        return rows_where(frame, [row == original for row, original in enumerate(originals)])
    labels = getattr(frame, "index", range(len(records)))
    ids = [
        None if row == at else cast(Document, documents[at]).id or str(labels[at]) for row, at in enumerate(originals)
    ]
    return with_columns(frame, MARKS, groups, ids)


def check_options(keep_row: str, marked_columns: Sequence[object]) -> None:
    if keep_row not in KEEP_ROWS:
        raise SettingError(f"--keep-row must be one of {', '.join(KEEP_ROWS)} (got {keep_row!r})")
    if taken := [name for name in MARKS if name in marked_columns]:
        raise SettingError(f"--mark adds the column {taken[0]}, which the table has already; rename or remove it")


def group_rows(
    documents: Sequence[Document | None],
    settings: Settings,
    keep_row: str,
    spelling: Callable[[int], bytes],
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Grouping:
    """Group documents in a way that does not depend on their order. A row with no id of its own has the id "".

    `spelling` gives all the cells of a row, which decide between rows that are otherwise equal. `progress` gets how
    many different texts have been compared, and how many there are.
    """
    rows = [document if document and document.action in (PUT, MOVE) else Document("") for document in documents]
    ages = [_age(document) for document in rows]
    order = sorted(range(len(rows)), key=ages.__getitem__)

    # Equal rows count once, so that a flood of them neither costs time nor makes their terms seem common.
    equals: dict[tuple[object, ...], list[int]] = {}
    for row in order:
        document = rows[row]
        time = document.timestamp if settings.match_within else None
        equals.setdefault((document.title, document.text, document.scope, time), []).append(row)
    distinct = list(equals.values())

    settings = dataclasses.replace(settings, window=0, max_age=0, related=0, keep=(), store_text="none")
    engine, analyzer = Engine(settings), Analyzer(settings)
    loaded: list[list[int]] = []
    refused: dict[int, BadRecord] = {}
    for start, part in _parts([rows[equal[0]] for equal in distinct]):
        batch = analyzer.analyze(part)
        usable = (batch.rows["fault"] == 0) & (batch.rows["end"] > batch.rows["start"])
        for at in np.flatnonzero(batch.rows["fault"]).tolist():
            refused |= dict.fromkeys(distinct[start + at], refusal(batch.rows["fault"][at]))
        loaded += (distinct[start + at] for at in np.flatnonzero(usable).tolist())
        engine.load(batch.with_rows(batch.rows[usable]))

    members: dict[int, list[int]] = {}
    for equal, first in zip(loaded, engine.groups(lambda done: progress(done, len(loaded))).tolist(), strict=True):
        members.setdefault(first, []).extend(equal)
    originals = list(range(len(rows)))
    for group in members.values():
        if len(group) > 1:
            original = _chosen(group, rows, ages, keep_row, spelling)
            for row in group:
                originals[row] = original
    numbers = {original: n for n, original in enumerate(dict.fromkeys(originals[row] for row in order), 1)}
    return Grouping([numbers[original] for original in originals], originals, refused)


def _age(document: Document) -> tuple[Any, ...]:
    """Order by time, with unknown ones last, then by id, with 9 before 10, and then by content."""
    id, time = document.id, document.timestamp
    return time is None, time, not id, len(id), id, document.scope, document.title, document.text


def _chosen(
    group: list[int], rows: list[Document], ages: list[tuple[Any, ...]], keep_row: str, spelling: Callable[[int], bytes]
) -> int:
    if keep_row == "longest":
        longest = max(len(rows[row].title) + len(rows[row].text) for row in group)
        group = [row for row in group if len(rows[row].title) + len(rows[row].text) == longest]
    if keep_row == "newest":
        best = max(ages[row] for row in [row for row in group if rows[row].timestamp is not None] or group)
    else:
        best = min(ages[row] for row in group)
    tied = [row for row in group if ages[row] == best]
    return tied[0] if len(tied) == 1 else min(tied, key=spelling)


def _parts(documents: list[Document]) -> Iterator[tuple[int, list[Document]]]:
    """Yield batches with the place of their first document. A table's ids may repeat, so each is named by its place."""
    part: list[Document] = []
    size = 0
    for place, document in enumerate(documents):
        part.append(Document(str(place), document.title, document.text, document.timestamp, document.scope))
        size += len(document.title) + len(document.text)
        if size > BATCH_CHARACTERS or len(part) == BATCH_DOCUMENTS or place == len(documents) - 1:
            yield place + 1 - len(part), part
            part, size = [], 0

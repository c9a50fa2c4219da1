"""pandas and Polars frames. Neither library is needed, or imported, until the caller brings one of its frames."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np

from streamtfidf.errors import BadRecord
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.feeds import Record
from streamtfidf.records.timestamps import DateOrder
from streamtfidf.settings import Settings

Frame = TypeVar("Frame")


def is_frame(value: object) -> bool:
    return _is_of("pandas", value) or _is_of("polars", value)


def records_of(frame: Any) -> Iterator[dict[str, Any]]:
    """Yield each row by column name. A named index of pandas counts as a column."""
    if _is_of("polars", frame):
        return cast(Iterator[dict[str, Any]], frame.iter_rows(named=True))
    if frame.columns.has_duplicates:
        raise BadRecord("undecodable", "two of the frame's columns have the same name")
    columns = {str(name): frame.index.get_level_values(name) for name in frame.index.names if name is not None}
    columns |= {str(name): column for name, column in frame.items()}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return (dict(zip(columns, row, strict=True)) for row in rows)


def decoder_for(records: Sequence[Record], settings: Settings) -> Decoder:
    """Return a decoder that reads these rows' dates in the order of day and month that any of them shows."""
    decoder, scout = Decoder(settings), Decoder(settings, quiet=True)
    decoder.dates = scout.dates = DateOrder(settings.date_order, learn=True)

    def look_ahead() -> None:
        for record in records:
            with suppress(BadRecord):
                scout.from_mapping(record, "any")

    decoder.dates.look_ahead = look_ahead
    return decoder


def rows_where(frame: Frame, wanted: list[bool]) -> Frame:
    table: Any = frame
    mask = np.array(wanted, bool)
    return cast(Frame, table.filter(mask) if _is_of("polars", frame) else table.take(np.flatnonzero(mask)))


def with_columns(frame: Frame, names: tuple[str, str], numbers: list[int], texts: list[str | None]) -> Frame:
    """Return a copy with a column of whole numbers and one of nullable text."""
    table: Any = frame
    if _is_of("polars", frame):
        polars = sys.modules["polars"]
        added = polars.Series(names[0], numbers, polars.Int64), polars.Series(names[1], texts, polars.String)
        return cast(Frame, table.with_columns(*added))
    columns = np.array(numbers, np.int64), sys.modules["pandas"].array(texts, "string")
    return cast(Frame, table.assign(**dict(zip(names, columns, strict=True))))


def _is_of(library: str, value: object) -> bool:
    return library in sys.modules and isinstance(value, sys.modules[library].DataFrame)

"""Parquet files. Imported only when one is read, as pyarrow is optional."""

from collections.abc import Iterator
from typing import IO, Any

from streamtfidf.errors import BadRecord
from streamtfidf.records.items import Item, Origin
from streamtfidf.records.streams import CHUNK_BYTES, check_expansion

NEEDS_EXTRA = "Parquet needs the Parquet extra: in a clone, pip install '.[parquet]'"
BATCH_BYTES = 128 << 20
BATCH_ROWS = 2000


def read_parquet(file: IO[bytes], size: int, origin: Origin) -> Iterator[list[Item]]:
    """Raises BadRecord if the file is damaged or expands hugely. An item's line is its row, counted from 1."""
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise BadRecord("undecodable", NEEDS_EXTRA) from None
    items: list[Item] = []
    number = expanded = yielded = 0
    try:
        table = ParquetFile(file, coerce_int96_timestamp_unit="us", pre_buffer=False)
        for batch in table.iter_batches(_batch_rows(table.metadata, size), use_threads=False):
            plain = _plain(batch)
            expanded += plain.nbytes
            check_expansion(expanded, size, 1000)
            if origin.saved:
                origin.saved.batches.append(batch)
            for record in plain.to_pylist():
                number += 1
                items.append(origin.item(record, number, number))
            if len(items) >= BATCH_ROWS or expanded - yielded >= CHUNK_BYTES:
                yield items
                items, yielded = [], expanded
    except BadRecord:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise BadRecord("undecodable", "it is a damaged or incomplete Parquet file") from None
    yield items


def _batch_rows(metadata: Any, size: int) -> int:
    """Any row may repeat a value as large as its whole column, so large columns are read a few rows at a time."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    columns = [group.column(number) for group in groups for number in range(group.num_columns)]
    check_expansion(sum(column.total_uncompressed_size + column.num_values for column in columns), size, 1000)
    largest = max([1, *(column.total_uncompressed_size for column in columns)])
    return int(min(max(BATCH_BYTES // largest, 8), BATCH_ROWS))


def _plain(batch: Any) -> Any:
    """Spell out categories, so that their size shows, and drop the nanoseconds that Python's datetime lacks."""
    import pyarrow

    for number, field in enumerate(batch.schema):
        if pyarrow.types.is_dictionary(field.type):
            batch = batch.set_column(number, field.name, batch[number].dictionary_decode())
        elif pyarrow.types.is_timestamp(field.type) and (field.type.unit == "ns" or field.type.tz):
            batch = batch.set_column(number, field.name, batch[number].cast(pyarrow.timestamp("us"), safe=False))
    return batch

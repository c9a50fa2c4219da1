"""Files, folders and standard input to documents."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence

from streamtfidf.errors import StreamTfidfError
from streamtfidf.records.content import InputFile, printable_path, read_source
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.items import Item, Origin, Saved
from streamtfidf.records.streams import (
    CHUNK_BYTES,
)

__all__ = ["Item", "read_documents"]

MAX_ITEMS = 5000


def read_documents(
    paths: Sequence[str],
    decoder: Decoder,
    progress: Callable[[int, int | None], object] | None = None,
    saved: Saved | None = None,
) -> Iterator[list[Item]]:
    """Every record of the files in order, in lists of what could be read without waiting. `-` is standard input.

    A bad record, a file that breaks off, and an unreadable file in a folder each give an item with an error.
    Raises StreamTfidfError at once if a path is missing, and on reaching a named file that cannot be read at all.
    `progress` gets the bytes read, as stored, and their total unless there is a pipe among the files.
    `saved` gathers what it takes to write a single file back.
    """
    sources = [source for path in paths for source in _sources(os.fspath(path))]
    total = None if any(source.size is None for source in sources) else sum(source.size or 0 for source in sources)
    done = 0

    def count(size: int) -> None:
        nonlocal done
        done += size
        if progress:
            progress(done, total)

    def batches() -> Iterator[list[Item]]:
        small_files: list[Item] = []
        gathered_from = 0
        for source in sources:
            path = None if source.size is None else printable_path(os.path.abspath(source.path))
            for items in read_source(source, Origin(source.name, path, decoder, saved), count):
                small_files += items
                # Files of one document are gathered, as a batch for each would be slow downstream.
                if source.in_folder and len(items) <= 1 and done - gathered_from < CHUNK_BYTES:
                    continue
                yield from _slices(small_files)
                small_files, gathered_from = [], done
        yield from _slices(small_files)

    return batches()


def _slices(items: list[Item]) -> Iterator[list[Item]]:
    return (items[start : start + MAX_ITEMS] for start in range(0, len(items), MAX_ITEMS))


def _sources(path: str) -> list[InputFile]:
    if path == "-":
        return [InputFile(path, None)]
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            if not (sources := list(_folder(path, {os.path.realpath(path)}))):
                raise StreamTfidfError(f"cannot read {printable_path(path)}: the folder has no files")
            return sources
    except OSError as error:
        raise StreamTfidfError(f"cannot read {printable_path(error.filename or path)}: {error.strerror}") from None
    return [InputFile(path, status.st_size if stat.S_ISREG(status.st_mode) else None)]


def _folder(path: str, seen: set[str]) -> Iterator[InputFile]:
    """Files at any depth in order of name, without hidden ones. `seen` keeps links from leading in a circle."""
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            if (real := os.path.realpath(entry)) not in seen:
                seen.add(real)
                yield from _folder(entry.path, seen)
        elif entry.is_file():
            yield InputFile(entry.path, entry.stat().st_size, in_folder=True)
        elif not os.path.exists(entry):  # A broken link is reported when it is opened.
            yield InputFile(entry.path, 0, in_folder=True)

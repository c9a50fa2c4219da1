"""A corpus as a file.

The file is a ZIP archive. `corpus.json` has the format, the settings and the number of parts. Each part is some of the
live documents, as a journal entry in `N.entry` and a MessagePack list of text frames in `N.texts`.
"""

import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import zstandard

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel
from streamtfidf.compiled.strings import ABSENT, take
from streamtfidf.corpus.engine import Engine
from streamtfidf.errors import BadFile, StreamTfidfError
from streamtfidf.records.atomic import replacing
from streamtfidf.records.document import MAX_DISTINCT_TERMS, MAX_ID_BYTES
from streamtfidf.settings import Settings
from streamtfidf.state.entries import decode_entries, encode_entry, with_distinct_terms
from streamtfidf.state.texts import frames_of, opened
from streamtfidf.text.batch import ADDED, ID, KEY, SCOPE, Batch

FORMAT = 2
SERVER_GROUPS = ("redis", "kafka", "worker", "http", "logging")  # settings that a corpus in memory does not use


class Manifest(msgspec.Struct):
    format: int
    settings: dict[str, Any] = {}
    seq: int = 0
    ingested: int = 0
    parts: int = 0


def save(engine: Engine, path: Path) -> None:
    """Replaces the file only once the new one is whole and on disk."""
    with replacing(path) as file:
        write(engine, file)


def write(engine: Engine, file: BinaryIO) -> None:
    options = Settings.options().items()
    names = [name for name, option in options if option.group not in SERVER_GROUPS and not option.secret]
    manifest = Manifest(FORMAT, {name: getattr(engine.settings, name) for name in names}, engine.seq, engine.ingested)
    with zipfile.ZipFile(file, "w") as archive:
        for batch in engine.batches():
            archive.writestr(f"{manifest.parts}.entry", encode_entry(batch))
            archive.writestr(f"{manifest.parts}.texts", msgspec.msgpack.encode([f.data for f in frames_of(batch)]))
            manifest.parts += 1
        archive.writestr("corpus.json", msgspec.json.encode(manifest))


def read(file: BinaryIO, name: str, add_stories: bool = False) -> Engine:
    """Raises `BadFile`, which calls the file `name`, unless all of it is sound."""
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = msgspec.json.decode(_member(archive, "corpus.json"), type=Manifest)
            if manifest.format != FORMAT:
                raise BadFile(f"{name} has format {manifest.format}, and this version reads {FORMAT}; upgrade it")
            # A tuple is taken as it is, whereas a list of stop words could name a file to read.
            manifest.settings["stop_words"] = tuple(manifest.settings["stop_words"])
            add_stories = add_stories and not manifest.settings.get("stories")
            if add_stories:
                manifest.settings["stories"] = True
            engine = Engine(Settings(**manifest.settings), holds_texts=True)
            for part in range(manifest.parts):
                batch = _part(archive, part, engine)
                engine.apply(engine.with_stories(batch) if add_stories else batch)
            engine.advance(manifest.seq, manifest.ingested)
            return engine
    except BadFile:
        raise
    except (
        *(zipfile.BadZipFile, zstandard.ZstdError, msgspec.DecodeError, StreamTfidfError),
        *(ValueError, TypeError, LookupError, EOFError, OSError, RuntimeError),
    ) as error:
        raise BadFile(f"{name} is damaged, or is not a saved corpus") from error


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError("a member is compressed")
    return archive.read(name)


def _part(archive: zipfile.ZipFile, part: int, engine: Engine) -> Batch:
    batch = with_distinct_terms(decode_entries([_member(archive, f"{part}.entry")], engine.settings))
    seqs, texts = opened(msgspec.msgpack.decode(_member(archive, f"{part}.texts"), type=list[bytes]))
    rows = batch.rows
    if not (np.array_equal(seqs, rows["seq"][rows["has_text"]]) and len(texts.offsets) == 2 * len(seqs) + 1):
        raise ValueError("the texts are not those of the documents")
    places = np.full((len(rows), 2), ABSENT)
    places[rows["has_text"]] = np.arange(2 * len(seqs)).reshape(-1, 2)
    if not _is_sound(batch, engine.seq, np.zeros(len(batch.terms.offsets) - 1, np.int64)):
        raise ValueError("the documents are not ones that a corpus could hold")
    return batch._replace(texts=take(texts, places.ravel()))


@kernel
def _is_sound(batch: Batch, seq: int, seen: Array) -> bool:
    """Kernels trust what they are given, and a file may come from anywhere, so all that they rely on is checked."""
    if 0 < len(batch.sketch) < len(batch.postings):
        return False
    for i, row in enumerate(batch.rows):
        offsets, size, term_bytes = batch.labels.offsets[row.label :], row.end - row.start, 0
        if row.effect != ADDED or row.removes or not seq < row.seq or not 0 < row.born <= row.seq:
            return False
        if not (
            0 <= row.title_terms <= size <= MAX_DISTINCT_TERMS and 0 <= row.start <= row.end <= len(batch.postings)
        ):
            return False
        for label in (ID, SCOPE, KEY):
            if offsets[label + 1] - offsets[label] > MAX_ID_BYTES:
                return False
        for posting in batch.postings[row.start : row.end]:
            if seen[posting.term] > i or not posting.count:
                return False
            seen[posting.term] = i + 1
            term_bytes += batch.terms.offsets[posting.term + 1] - batch.terms.offsets[posting.term]
        seq, row.term_bytes = row.seq, term_bytes
    return True

"""Documents' whole titles and texts, as they are stored beside the journal's entries.

Texts are compressed in frames of about 64 kB: large enough to compress well, and small enough to fetch for one text.
A frame is MessagePack, and lists its documents' seqs outside the compressed part.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import zstandard

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.strings import Strings, from_sizes, joined, string_at, take
from streamtfidf.corpus.engine import Text
from streamtfidf.errors import SetupError
from streamtfidf.text.batch import ADDED, LABELS, NO_STRINGS, Batch

FRAME_BYTES = 1 << 16
LEVEL = 1


class Frame(NamedTuple):
    last: int  # the highest seq in it; frames never overlap
    data: bytes


class _Stored(msgspec.Struct):
    first: int
    gaps: list[int]  # from each seq to the next
    sizes: list[int]  # of each title and text
    texts: bytes


def frames_of(batch: Batch) -> list[Frame]:
    """The texts of the documents that a planned batch adds."""
    rows = batch.rows[(batch.rows["effect"] == ADDED) & batch.rows["has_text"]]
    return _frames(rows["seq"], _pairs(batch.texts, rows["label"] // LABELS))


def seqs_in(frame: bytes) -> Array:
    return _seqs(_parse(frame))


def size_of(frame: bytes) -> int:
    """The bytes that its texts take once they are decompressed."""
    return sum(_parse(frame).sizes)


def texts_in(frames: Iterable[bytes], seqs: Sequence[int]) -> list[Text | None]:
    """The title and text with each seq, or None where the frames have none."""
    found, wanted = {}, np.array(seqs, np.int64)
    for frame in frames:
        held, texts = opened([frame])
        for place in np.flatnonzero(np.isin(held, wanted)).tolist():
            found[int(held[place])] = string_at(texts, 2 * place).decode(), string_at(texts, 2 * place + 1).decode()
    return [found.get(seq) for seq in seqs]


def compacted(frames: Sequence[bytes], live: Array) -> list[Frame]:
    """Consecutive frames without the texts whose seqs are not in `live`, which is sorted. Small frames are merged."""
    result: list[Frame] = []
    stale: list[bytes] = []

    def rewrite() -> None:
        seqs, texts = opened(stale)
        kept = np.flatnonzero(_among(seqs, live))
        result.extend(_frames(seqs[kept], _pairs(texts, kept)))
        stale.clear()

    for frame in frames:
        stored = _parse(frame)
        seqs = _seqs(stored)
        is_live = _among(seqs, live)
        if is_live.all() and 2 * sum(stored.sizes) >= FRAME_BYTES:
            rewrite()
            result.append(Frame(int(seqs[-1]), frame))
        elif is_live.any():
            stale.append(frame)
    rewrite()
    return result


def opened(frames: Sequence[bytes]) -> tuple[Array, Strings]:
    """The frames' seqs, and for each its title and its text."""
    parsed = list(map(_parse, frames))
    try:
        texts = [from_sizes(zstandard.decompress(stored.texts), np.array(stored.sizes)) for stored in parsed]
    except zstandard.ZstdError:
        raise _damaged() from None
    return np.concatenate([np.zeros(0, np.int64), *map(_seqs, parsed)]), joined([NO_STRINGS, *texts])


def _frames(seqs: Array, texts: Strings) -> list[Frame]:
    frames, start, offsets = [], 0, texts.offsets[::2]
    compress = zstandard.ZstdCompressor(LEVEL, write_checksum=True).compress
    while start < len(seqs):
        end = min(int(np.searchsorted(offsets, offsets[start] + FRAME_BYTES)), len(seqs), start + 2000)
        gaps, sizes = np.diff(seqs[start:end]).tolist(), np.diff(texts.offsets[2 * start : 2 * end + 1]).tolist()
        stored = _Stored(int(seqs[start]), gaps, sizes, compress(texts.data[offsets[start] : offsets[end]].data))
        frames.append(Frame(int(seqs[end - 1]), msgspec.msgpack.encode(stored)))
        start = end
    return frames


def _pairs(texts: Strings, places: Array) -> Strings:
    return take(texts, (2 * places[:, None] + (0, 1)).ravel())


def _among(seqs: Array, live: Array) -> Array:
    return np.asarray(np.searchsorted(live, seqs, "right") > np.searchsorted(live, seqs, "left"))


def _seqs(stored: _Stored) -> Array:
    return np.cumsum([stored.first, *stored.gaps])


def _parse(frame: bytes) -> _Stored:
    try:
        return msgspec.msgpack.decode(frame, type=_Stored)
    except msgspec.DecodeError:
        raise _damaged() from None


def _damaged() -> SetupError:
    return SetupError("a stored text in Redis is damaged; restore a backup")

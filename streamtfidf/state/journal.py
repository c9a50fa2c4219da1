"""The one order of all changes, and the counts, offsets and outbox that move with it. Each call is atomic."""

import json
import logging
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from redis.exceptions import OutOfMemoryError

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel
from streamtfidf.compiled.json_text import close, put, put_integer, put_term
from streamtfidf.compiled.strings import Strings
from streamtfidf.corpus.engine import Counts, Text
from streamtfidf.errors import SetupError, Unavailable
from streamtfidf.settings import Settings
from streamtfidf.state.connection import Connection
from streamtfidf.state.entries import encode_entry
from streamtfidf.state.layout import (
    FORMAT,
    as_stored,
    check_format,
    check_settings,
    fixed_settings,
    keys_of,
    tuning,
    versions,
)
from streamtfidf.state.outbox import OutboxItem, encode_items
from streamtfidf.state.reader import Heartbeat, Snapshot, term_list
from streamtfidf.state.scripts import run_script
from streamtfidf.state.server import load_idf_function, server_faults, server_info
from streamtfidf.state.texts import Frame, texts_in
from streamtfidf.text.batch import ADDED, NOTHING, Batch
from streamtfidf.text.weighting import WEIGHTINGS

TERMS_PER_COMMAND = 1500  # Lua unpacks at most 7,999 values, and some hosts allow a command only 3,999
TERM_BUDGET = 25_000  # df changes in one append, which keeps the script well under 50 ms
TEXTS_PER_CALL, TEXT_PAGE_BYTES = 5000, 2 << 20
TURN_SECONDS = 0.5
HEARTBEAT_KEPT_SECONDS = 3600
Goal = int | Literal["head", "safe"]
log = logging.getLogger(__name__)


class Header(NamedTuple):
    token: str
    seq: int  # the last that the entry covers
    documents: int
    removals: int  # rows that only remove
    size: int

    @classmethod
    def of(cls, token: str, seq: int, rows: Array, entry: bytes) -> "Header":
        added = int(np.count_nonzero(rows["effect"] == ADDED))
        return cls(token, seq, added, int(np.count_nonzero(rows["effect"] != NOTHING)) - added, len(entry))

    @classmethod
    def parse(cls, stored: bytes) -> "Header":
        token, *numbers = stored.decode().split(":")
        return cls(token, *map(int, numbers))

    def __str__(self) -> str:
        return ":".join(map(str, self))


class Page(NamedTuple):
    epoch: str
    mark: int
    mark_token: str
    floor: int  # `--shrink` has expired every document up to this seq
    token: str  # of the entry that ends where reading began; empty if there is none
    goal: int
    headers: list[Header]
    entries: list[bytes | None]


class Position(NamedTuple):
    """How far a replica has read, and in which journal."""

    epoch: str
    seq: int
    token: str


class Progress(NamedTuple):
    input: str  # the topic that was counted
    counted: dict[int, int]
    items: list[OutboxItem]


def new_token() -> str:
    return secrets.token_hex(8)


def new_entry(batch: Batch, seq: int) -> tuple[bytes, Header]:
    """A planned batch as the journal stores it. `seq` is the last that it covers."""
    entry = encode_entry(batch)
    return entry, Header.of(new_token(), seq, batch.rows, entry)


class Journal:
    def __init__(self, settings: Settings, draft: bool = False) -> None:
        self.connection = Connection(settings)
        self.keys = keys_of(settings.corpus, draft)
        self._settings = settings
        self._tuning = tuning(settings, {})
        self._epoch = ""  # of the corpus that `open` found
        self._warned: set[str] = set()

    @property
    def stores_texts(self) -> bool:
        """Known after `open`, as a worker that is not told goes on as the corpus did."""
        return bool(self._tuning["store_text"] == "all")

    def run(self, name: str, *arguments: bytes | str | int) -> Any:
        return run_script(self.connection, name, self.keys, *arguments)

    def check_server(self) -> None:
        """Refuses a server that could not keep the corpus."""
        if not (info := server_info(self.connection, self.keys.df)):
            self._warn_once("cannot check that Redis never evicts keys, as it refuses INFO")
        for fault in server_faults(info).values():
            raise SetupError(f"Redis at {self.connection.address} {fault.detail}; {fault.mend}")

    def check(self) -> Snapshot | None:
        """Refuses a corpus that these settings do not fit, and changes nothing. None if there is no corpus yet.

        `open` must follow before the next append.
        """
        self._epoch = ""
        if snapshot := Snapshot.parse(self._settings.corpus, self.run("snapshot", "[]")):
            check_settings(self._settings, snapshot.stored, snapshot.versions)
        return snapshot

    def open(self) -> None:
        """Makes ready to append: creates the corpus if it is missing, and moves one of format 1 to this format."""
        self.check()
        self.load_function()
        fixed = as_stored(fixed_settings(self._settings)), as_stored(versions(self._settings))
        self.run("open", FORMAT, *fixed, new_token(), *self._tuning_arguments())
        snapshot = self.check()  # Another worker may have come first.
        if snapshot is None or snapshot.format != FORMAT:
            raise self._lost()
        self._epoch, self._tuning = snapshot.epoch, tuning(self._settings, snapshot.stored)

    def load_function(self) -> None:
        if refusal := load_idf_function(self.connection, self.keys.df):
            self._warn_once(f"cannot load the streamtfidf_idf function, which workers do not need: {refusal}")

    def snapshot(self, terms: Sequence[str] = ()) -> Snapshot:
        if snapshot := Snapshot.parse(self._settings.corpus, self.run("snapshot", term_list(terms))):
            return snapshot
        raise self._lost()

    def beat(self, name: str, heartbeat: Heartbeat, leading: bool) -> None:
        """Stores a worker's heartbeat, and if it is leading, its settings for readers to follow."""
        oldest, settings = int(heartbeat.time - HEARTBEAT_KEPT_SECONDS), self._tuning_arguments() if leading else ()
        self.run("beat", self._epoch, name, msgspec.json.encode(heartbeat), oldest, *settings)

    def read(self, after: int, goal: Goal, budget: int) -> Page:
        """The entries after a seq and up to the goal: at least one, and about `budget` bytes at most."""
        epoch, mark, mark_token, floor, token, end, stored, entries = self.run("read", after, goal, budget)
        position = epoch.decode(), int(mark), mark_token.decode(), int(floor), token.decode(), int(end)
        return Page(*position, [*map(Header.parse, stored)], entries)

    def texts(self, seqs: Sequence[int], position: Position) -> list[Text | None]:
        """The stored title and text with each seq, for a replica at this position. None where there is none."""
        wanted, found = sorted(set(seqs)), dict[int, Text | None]()
        while some := wanted[len(found) : len(found) + TEXTS_PER_CALL]:
            count, frames = self.run("texts", *position, TEXT_PAGE_BYTES, json.dumps(list(map(str, some))))
            found.update(zip(some[:count], texts_in(frames, some[:count]), strict=True))
        return [found[seq] for seq in seqs]

    def progress(self, partitions: Iterable[int]) -> Progress:
        wanted = list(partitions)
        version, epoch, topic, counted, items = self.run("progress", json.dumps(list(map(str, wanted))))
        if version is not None:
            check_format(self._settings.corpus, version)
        if version is None or self._epoch not in ("", epoch.decode()):
            raise self._lost()
        offsets = {partition: int(offset) for partition, offset in zip(wanted, counted, strict=True) if offset}
        return Progress(topic.decode(), offsets, [msgspec.msgpack.decode(item, type=OutboxItem) for item in items])

    def take_turn(self) -> bool:
        """A short lease, which keeps small batches from starving large ones. Safety never rests on it."""
        with self.connection.using() as client:
            try:
                return bool(client.set(self.keys.turn, "", nx=True, px=int(TURN_SECONDS * 1000)))
            except OutOfMemoryError:
                return True  # expiry must still get through

    def announce_replay(self) -> bool:
        """Asks compaction not to move the mark early. False if that failed, as it does for a read-only user."""
        try:
            self.run("replaying")
        except (SetupError, Unavailable):
            return False
        return True

    def append(
        self,
        previous: str,
        header: Header,
        entry: bytes,
        counts: Counts,
        progress: Progress,
        frames: Sequence[Frame] = (),
        floor: int = 0,
    ) -> bool:
        """False if the head's token is no longer `previous`, so the batch must be planned again.

        `progress` has the batch's items, and the counted offsets of all the worker's partitions before them.
        `frames` has the texts of the documents that the entry adds.
        With `floor`, replays leave out every document up to that seq, all of which must have left by this entry.
        """
        topic, counted, items = progress
        # All of them are checked, or a worker that is never idle would miss a rollback of its quiet partitions.
        believed = {i.partition: "" for i in items} | {partition: str(offset) for partition, offset in counted.items()}
        offsets = [{"partition": str(i.partition), "next": str(i.end), "name": i.name} for i in items]
        batch: dict[str, object] = {name: str(getattr(counts, name)) for name in ("seq", "documents", "terms")}
        batch |= {"epoch": self._epoch, "previous": previous, "header": str(header), "input": topic}
        batch |= {"counted": believed, "items": offsets, "terms_before": counts.terms_before}
        meta = ["last_document", str(time.time())] if header.documents else []
        batch |= {"meta": meta + ["floor", str(floor)] * bool(floor), "frames": [str(frame.last) for frame in frames]}
        texts = (frame.data for frame in frames)
        arguments = msgspec.json.encode(batch), entry, *encode_items(items), *texts, *df_commands(counts)
        # An entry that only expires documents is the way out for a Redis that is full.
        outcome = self.run("append" if items or header.documents else "append allow-oom", *arguments)
        if outcome == b"recover":
            raise Unavailable(f"Redis at {self.connection.address} is not at the offsets that this worker left it at")
        if outcome == b"damaged":
            raise SetupError(f"something else has changed {self.keys.df}; restore a backup, or run `streamtfidf reset`")
        return bool(outcome == b"ok")

    def clear(self, committed: Mapping[int, int]) -> None:
        self.run("clear", json.dumps({partition: str(offset) for partition, offset in committed.items()}))

    def drop_draft(self) -> None:
        """Deletes what an interrupted `reindex` has left, which would keep removed documents' words."""
        with self.connection.using() as client:
            client.delete(*keys_of(self._settings.corpus, draft=True))

    def _tuning_arguments(self) -> tuple[str, str]:
        """The arguments of `store_tuning` in prelude.lua."""
        weighting = WEIGHTINGS[self._settings.weighting]
        idf = [part for name in ("scale", "a", "b", "c") for part in (f"idf_{name}", repr(getattr(weighting, name)))]
        return as_stored(self._tuning), json.dumps(idf)

    def _lost(self) -> Unavailable:
        return Unavailable(f"Redis at {self.connection.address} has lost the corpus")

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)


def df_commands(counts: Counts) -> list[bytes]:
    """JSON arrays, as one argument is far cheaper for the client than thousands."""
    out, commands = np.empty(len(counts.changed.data) + 20 * TERMS_PER_COMMAND, np.uint8), []
    dfs = counts.dfs.astype(np.int64)  # A kernel must always be called with the same types.
    for places in (np.flatnonzero(counts.dfs), np.flatnonzero(counts.dfs == 0)):
        for start in range(0, len(places), TERMS_PER_COMMAND):
            size = _df_command(counts.changed, dfs, places[start : start + TERMS_PER_COMMAND], out)
            commands.append(out[:size].tobytes())
    return commands


@kernel
def _df_command(terms: Strings, dfs: Array, places: Array, out: Array) -> int:
    at = put(out, 0, b'["HSET",' if dfs[places[0]] else b'["HDEL",')
    for place in places:
        at = put(out, put_term(out, at, terms, place), b",")
        if dfs[place]:
            at = put(out, put_integer(out, put(out, at, b'"'), dfs[place], 1), b'",')
    return close(out, at, b"]")

"""The one order of all changes, and the counts, offsets and outbox that move with it. Each call is atomic."""

import json
import logging
import secrets
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from redis.exceptions import OutOfMemoryError, ResponseError

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import kernel
from streamtfidf.compiled.json_text import close, put, put_integer, put_term
from streamtfidf.compiled.strings import Strings
from streamtfidf.corpus.engine import Counts
from streamtfidf.errors import SetupError, Unavailable
from streamtfidf.settings import Settings
from streamtfidf.state.connection import Connection, node_of
from streamtfidf.state.layout import FORMAT, check_format, check_text_settings, keys_of, text_settings, tuning
from streamtfidf.state.outbox import Item
from streamtfidf.state.scripts import FOLDER, run_script
from streamtfidf.text.batch import ADDED, NOTHING
from streamtfidf.text.weighting import WEIGHTINGS

TERMS_PER_COMMAND = 1500  # Lua unpacks at most 7,999 values, and some hosts allow a command only 3,999
TURN_SECONDS = 0.5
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
    mark: int
    mark_token: str
    token: str  # of the entry that ends where reading began; empty if there is none
    goal: int
    headers: list[Header]
    entries: list[bytes | None]


class Progress(NamedTuple):
    input: str  # the topic that was counted
    counted: dict[int, int]
    items: list[Item]


def new_token() -> str:
    return secrets.token_hex(8)


class Journal:
    def __init__(self, settings: Settings) -> None:
        self.connection = Connection(settings)
        self.keys = keys_of(settings.corpus)
        self._settings = settings
        self._stored_settings = ""
        self._warned: set[str] = set()

    def run(self, name: str, *arguments: bytes | str | int) -> Any:
        return run_script(self.connection, name, self.keys, *arguments)

    def open(self) -> None:
        """Checks the server, the format and the settings, and creates the corpus if it is missing."""
        self._check_server()
        weighting = WEIGHTINGS[self._settings.weighting]
        idf = [part for name in ("scale", "a", "b", "c") for part in (f"idf_{name}", repr(getattr(weighting, name)))]
        version, stored = self.run(
            "open", FORMAT, text_settings(self._settings), tuning(self._settings), json.dumps(idf)
        )
        check_format(self._settings.corpus, version)
        check_text_settings(self._settings, stored)
        self._stored_settings = stored.decode()

    def read(self, after: int, goal: Goal, budget: int) -> Page:
        """The entries after a seq and up to the goal: at least one, and about `budget` bytes at most."""
        mark, mark_token, token, end, headers, entries = self.run("read", after, goal, budget)
        return Page(int(mark), mark_token.decode(), token.decode(), int(end), [*map(Header.parse, headers)], entries)

    def progress(self, partitions: Iterable[int]) -> Progress:
        wanted = list(partitions)
        version, topic, counted, items = self.run("progress", json.dumps(list(map(str, wanted))))
        if version is None:
            raise Unavailable(f"Redis at {self.connection.address} has lost the corpus")
        check_format(self._settings.corpus, version)
        offsets = {partition: int(offset) for partition, offset in zip(wanted, counted, strict=True) if offset}
        return Progress(topic.decode(), offsets, [msgspec.msgpack.decode(item, type=Item) for item in items])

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

    def append(self, previous: str, header: Header, entry: bytes, counts: Counts, progress: Progress) -> bool:
        """False if the head's token is no longer `previous`, so the batch must be planned again.

        `progress` has the batch's items, and the counted offsets of all the worker's partitions before them.
        """
        topic, counted, items = progress
        # All of them are checked, or a worker that is never idle would miss a rollback of its quiet partitions.
        believed = {i.partition: "" for i in items} | {partition: str(offset) for partition, offset in counted.items()}
        offsets = [{"partition": str(i.partition), "next": str(i.end), "name": i.name} for i in items]
        batch: dict[str, object] = {name: str(getattr(counts, name)) for name in ("seq", "documents", "terms")}
        batch |= {"settings": self._stored_settings, "previous": previous, "header": str(header), "input": topic}
        batch |= {"counted": believed, "items": offsets, "terms_before": counts.terms_before}
        arguments = msgspec.json.encode(batch), entry, *map(msgspec.msgpack.encode, items), *df_commands(counts)
        # An entry without items only expires documents, which is the way out for a Redis that is full.
        outcome = self.run("append" if items else "append allow-oom", *arguments)
        if outcome == b"recover":
            raise Unavailable(f"Redis at {self.connection.address} is not at the offsets that this worker left it at")
        if outcome == b"damaged":
            raise SetupError(f"something else has changed {self.keys.df}; restore a backup, or run `streamtfidf reset`")
        return bool(outcome == b"ok")

    def clear(self, committed: Mapping[int, int]) -> None:
        self.run("clear", json.dumps({partition: str(offset) for partition, offset in committed.items()}))

    def _check_server(self) -> None:
        with self.connection.using() as client:
            node = node_of(client, self.keys.df)
            try:
                info = node.info()
            except ResponseError as error:
                self._warn_once(f"cannot check that Redis never evicts keys: {error}")
                info = {}
            where = f"Redis at {self.connection.address}"
            if int(str(info.get("redis_version", 7)).split(".")[0]) < 7:
                raise SetupError(f"{where} is version {info['redis_version']}; 7 or later is needed")
            if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
                raise SetupError(f"{where} has maxmemory-policy {policy}, which could drop the corpus; set noeviction")
            try:
                node.function_load((FOLDER / "idf_function.lua").read_text(), replace=True)
            except ResponseError as error:
                refusal = str(error).partition(", with args")[0]
                self._warn_once(f"cannot load the streamtfidf_idf function, which workers do not need: {refusal}")

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)


def df_commands(counts: Counts) -> list[bytes]:
    """JSON arrays, as one argument is far cheaper for the client than thousands."""
    out, commands = np.empty(len(counts.changed.data) + 20 * TERMS_PER_COMMAND, np.uint8), []
    for places in (np.flatnonzero(counts.dfs), np.flatnonzero(counts.dfs == 0)):
        for start in range(0, len(places), TERMS_PER_COMMAND):
            size = _df_command(counts.changed, counts.dfs, places[start : start + TERMS_PER_COMMAND], out)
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

"""Current figures straight from Redis, with no replay."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from streamtfidf.errors import NoSuchCorpus
from streamtfidf.settings import Settings
from streamtfidf.state.connection import Connection
from streamtfidf.state.layout import check_format, keys_of
from streamtfidf.state.scripts import run_script
from streamtfidf.text.weighting import WEIGHTINGS, Weight, idf

ALIVE_SECONDS = 10.0  # A worker counts as running for this long after a heartbeat.


class Stats(NamedTuple):
    documents: int
    terms: int
    seq: int


class Heartbeat(msgspec.Struct):
    """What a worker writes about once a second."""

    time: float  # Unix seconds, by the worker's clock
    ready: bool
    lag: int  # records not yet read in its partitions


class Activity(NamedTuple):
    """Whether anything is feeding the corpus."""

    workers: int  # those that are running
    ready: int  # those of them that are neither replaying nor counting again
    lag: int | None  # records not yet read; None while no worker is ready
    last_document: float | None  # Unix seconds at which a document was last added, if that is known


class Snapshot(NamedTuple):
    """All of one moment."""

    stats: Stats
    weights: list[Weight]
    stored: dict[str, Any]  # the corpus's settings, by name
    versions: dict[str, str]  # of Unicode and the stemmer; format 1 has none
    format: int
    epoch: str  # changes when the corpus is created again or reindexed
    heartbeats: list[Heartbeat]
    last_document: float | None

    @property
    def activity(self) -> Activity:
        running = [each for each in self.heartbeats if time.time() - each.time < ALIVE_SECONDS]
        lags = [each.lag for each in running if each.ready]
        return Activity(len(running), len(lags), sum(lags) if lags else None, self.last_document)

    @classmethod
    def parse(cls, corpus: str, reply: Any) -> "Snapshot | None":
        """From the reply of snapshot.lua. None if there is no such corpus."""
        (version, fixed, tuning, versions, epoch, last_document), stats, dfs, heartbeats = reply
        if version is None:
            return None
        check_format(corpus, version)
        figures = Stats(*(int(figure or 0) for figure in stats))
        stored = {"store_text": "none", **json.loads(tuning), **json.loads(fixed)}  # Format 1 stored no texts.
        weighting = WEIGHTINGS[stored["weighting"]]
        return cls(
            figures,
            [Weight(df, idf(weighting, figures.documents, df)) for df in dfs],
            stored,
            json.loads(versions or "{}"),
            int(version),
            (epoch or b"").decode(),
            [msgspec.json.decode(each, type=Heartbeat) for each in heartbeats],
            float(last_document) if last_document else None,
        )

    def settings(self, base: Settings) -> Settings:
        """`base`, with the corpus's settings laid over it. Those that only a later version knows are left out."""
        known = {name: value for name, value in self.stored.items() if name in Settings.options()}
        known["stop_words"] = tuple(known["stop_words"])  # words as they are, and no longer a name or a file
        return replace(base, **known)


class StatsReader:
    def __init__(self, settings: Settings) -> None:
        self.connection = Connection(settings)
        self._settings = settings

    def snapshot(self, terms: Sequence[str] = ()) -> Snapshot:
        """Terms are looked up exactly as given."""
        corpus = self._settings.corpus
        snapshot = Snapshot.parse(corpus, run_script(self.connection, "snapshot", keys_of(corpus), term_list(terms)))
        if snapshot is None:
            raise NoSuchCorpus(f"Redis at {self.connection.address} has no corpus named {corpus}; start `run` first")
        return snapshot

    def stored_settings(self) -> Settings:
        """This reader's settings, with those of the corpus laid over them."""
        return self.snapshot().settings(self._settings)


def term_list(terms: Sequence[str]) -> bytes:
    """The argument of snapshot.lua."""
    return json.dumps(terms, ensure_ascii=False).encode("utf-8", "replace")

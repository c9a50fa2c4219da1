"""Current figures straight from Redis, with no replay."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from streamtfidf.corpus.weighting import WEIGHTINGS, idf
from streamtfidf.errors import StreamTfidfError
from streamtfidf.settings import Settings
from streamtfidf.state.connection import Connection
from streamtfidf.state.layout import check_format, keys_of
from streamtfidf.state.scripts import run_script


class NoSuchCorpus(StreamTfidfError):
    """No worker has started on this corpus."""


class Stats(NamedTuple):
    documents: int
    terms: int
    seq: int


class Weight(NamedTuple):
    df: int
    idf: float | None  # None where the formula is undefined


class Snapshot(NamedTuple):
    """All of one moment."""

    stats: Stats
    weights: dict[str, Weight]
    stored: dict[str, Any]  # the corpus's settings, by name


class Reader:
    def __init__(self, settings: Settings) -> None:
        self.connection = Connection(settings)
        self._settings = settings

    def snapshot(self, terms: Sequence[str] = ()) -> Snapshot:
        """Terms are looked up exactly as given."""
        corpus = self._settings.corpus
        packed = json.dumps(terms, ensure_ascii=False).encode("utf-8", "replace")
        (version, text, tuning), stats, dfs = run_script(self.connection, "snapshot", keys_of(corpus), packed)
        if version is None:
            raise NoSuchCorpus(f"Redis at {self.connection.address} has no corpus named {corpus}; start `run` first")
        check_format(corpus, version)
        figures, stored = Stats(*(int(figure or 0) for figure in stats)), {**json.loads(text), **json.loads(tuning)}
        weighting = WEIGHTINGS[stored["weighting"]]
        weights = (Weight(df, idf(weighting, figures.documents, df)) for df in dfs)
        return Snapshot(figures, dict(zip(terms, weights, strict=True)), stored)

    def stored_settings(self) -> Settings:
        """This reader's settings, with those of the corpus laid over them."""
        stored = self.snapshot().stored
        return replace(self._settings, **{k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()})

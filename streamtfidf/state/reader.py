"""Current figures straight from Redis, with no replay."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from streamtfidf.errors import NoSuchCorpus
from streamtfidf.settings import Settings
from streamtfidf.state.connection import Connection
from streamtfidf.state.layout import check_format, keys_of
from streamtfidf.state.scripts import run_script
from streamtfidf.text.weighting import WEIGHTINGS, Weight, idf


class Stats(NamedTuple):
    documents: int
    terms: int
    seq: int


class Snapshot(NamedTuple):
    """All of one moment."""

    stats: Stats
    weights: list[Weight]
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
        return Snapshot(figures, [Weight(df, idf(weighting, figures.documents, df)) for df in dfs], stored)

    def stored_settings(self) -> Settings:
        """This reader's settings, with those of the corpus laid over them."""
        stored = self.snapshot().stored
        stored["stop_words"] = tuple(stored["stop_words"])  # words as they are, and no longer a name or a file
        return replace(self._settings, **stored)

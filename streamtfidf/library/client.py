"""Asks a corpus in Redis."""

import threading
from typing import TYPE_CHECKING, Any, Self

from streamtfidf.settings import Settings
from streamtfidf.state.reader import Stats, StatsReader
from streamtfidf.text.spelling import weights_of_words
from streamtfidf.text.weighting import WEIGHTINGS, Weight

if TYPE_CHECKING:
    from streamtfidf.library.live import LiveCorpus


class Client:
    """Asks a running service's corpus. Each call reads Redis at that moment, under the corpus's stored settings.

    `redis_url` is the server, and `corpus` is the workers' `--corpus`. Other keywords are the Redis settings, such as
    `redis_password`.

    Raises `Unavailable` or `SetupError` for a server's faults, and `NoSuchCorpus` before any worker has started.
    """

    def __init__(self, redis_url: str = Settings.redis_url, corpus: str = Settings.corpus, **settings: Any) -> None:
        self._reader = StatsReader(Settings.of({**settings, "redis_url": redis_url, "corpus": corpus}))
        self._live: LiveCorpus | None = None
        self._lock = threading.Lock()

    def stats(self) -> Stats:
        """The numbers of live documents and of distinct terms, and the `seq` of the latest change."""
        return self._reader.snapshot().stats

    def weights(self, *terms: str) -> dict[str, Weight]:
        """Each term's df and IDF. Words that no document has as typed give the terms that they are tokenised to."""
        settings = self._reader.stored_settings()
        return weights_of_words(terms, settings, lambda stored: self._reader.snapshot(stored).weights)

    def vector(self, text: str, *, title: str = "", hashed: bool = False) -> dict[str, Any]:
        """The weights of a `text` and its `title` under the IDF of this moment, by term and heaviest first.

        With `hashed`, the result has `indices` and `values`, in the form of `--vectors hashed`.
        """
        # Imported here because they load the compiler, which `stats` and `weights` should not wait for.
        import numpy as np

        from streamtfidf.corpus.engine import hashed_vector, weigh
        from streamtfidf.library.queries import analyzed
        from streamtfidf.library.results import heaviest_first
        from streamtfidf.text.analyzer import Analyzer

        settings = self._reader.stored_settings()
        counts = analyzed(Analyzer(settings), text, title).counts(0)
        idfs = np.array([weight.idf or 0.0 for weight in self._reader.snapshot(list(counts)).weights])
        weights = weigh(WEIGHTINGS[settings.weighting], np.array([*counts.values()]), idfs, np.array([0, len(counts)]))
        vector = heaviest_first(np.array(list(counts), object), weights)
        return hashed_vector(vector) if hashed else vector

    def keywords(self, text: str, k: int = 5, *, title: str = "") -> dict[str, float]:
        """The `k` heaviest terms of a `text` and its `title`, with their weights."""
        from streamtfidf.corpus.engine import checked_k

        return dict(list(self.vector(text, title=title).items())[: checked_k(k)])

    def live(self) -> "LiveCorpus":
        """The whole corpus in memory, with all the queries of `Corpus`. Each call brings it up to date."""
        from streamtfidf.library.live import LiveCorpus

        with self._lock:
            if self._live is None:
                self._live = LiveCorpus(self._reader.stored_settings())
            self._live.refresh()
            return self._live

    def close(self) -> None:
        """Closes its connections to Redis."""
        self._reader.connection.close()
        if self._live is not None:
            self._live.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

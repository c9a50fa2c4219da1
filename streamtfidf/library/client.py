"""Asks a corpus in Redis."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from streamtfidf.settings import Settings
from streamtfidf.state.reader import Reader, Stats
from streamtfidf.text.spelling import best_weights
from streamtfidf.text.weighting import WEIGHTINGS, Weight

if TYPE_CHECKING:
    from streamtfidf.library.live import LiveCorpus


class Client:
    """Each call reads Redis at that moment, under the corpus's stored settings, with no replay.

    Raises `Unavailable` or `SetupError` for a server's faults, and `NoSuchCorpus` before any worker has started.
    """

    def __init__(self, redis_url: str = Settings.redis_url, corpus: str = Settings.corpus, **settings: Any) -> None:
        self._reader = Reader(Settings.of({**settings, "redis_url": redis_url, "corpus": corpus}))

    def stats(self) -> Stats:
        return self._reader.snapshot().stats

    def weights(self, *terms: str) -> dict[str, Weight]:
        """Each term's df and IDF. One that no document has is looked up folded and stemmed."""
        return best_weights(terms, self._reader.stored_settings(), lambda found: self._reader.snapshot(found).weights)

    def vector(self, text: str, *, title: str = "") -> dict[str, float]:
        """Term to weight, heaviest first. A term that no document has is weighted with df 0, where that is defined."""
        # Imported here because they load the compiler, which `stats` and `weights` should not wait for.
        import numpy as np

        from streamtfidf.library.questions import analyzed
        from streamtfidf.library.results import heaviest_first
        from streamtfidf.library.vectors import weigh
        from streamtfidf.text.analyzer import Analyzer

        settings = self._reader.stored_settings()
        counts = analyzed(Analyzer(settings), text, title).counts(0)
        idfs = np.array([weight.idf or 0.0 for weight in self._reader.snapshot(list(counts)).weights])
        weights = weigh(WEIGHTINGS[settings.weighting], np.array([*counts.values()]), idfs, np.array([0, len(counts)]))
        return heaviest_first(np.array(list(counts), object), weights)

    def keywords(self, text: str, k: int = 5, *, title: str = "") -> dict[str, float]:
        from streamtfidf.library.questions import checked_k

        return dict(list(self.vector(text, title=title).items())[: checked_k(k)])

    def live(self) -> "LiveCorpus":
        """The whole corpus in memory, for `similar`, `search` and `explain`. Each call brings it up to date."""
        self._live.refresh()
        return self._live

    def close(self) -> None:
        self._reader.connection.close()
        if "_live" in vars(self):
            self._live.replica.journal.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _live(self) -> "LiveCorpus":
        from streamtfidf.library.live import LiveCorpus

        return LiveCorpus(self._reader.stored_settings())

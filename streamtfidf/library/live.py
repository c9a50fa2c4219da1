"""A read-only replica of a corpus in Redis."""

from collections.abc import Sequence

from streamtfidf.corpus.engine import Engine, Text
from streamtfidf.library.queries import Id, Queries, check_scope
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Journal
from streamtfidf.state.replica import Replica


class LiveCorpus(Queries):
    """Needs the corpus's stored settings. It holds the whole corpus in memory, and moves only when told to."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.replica = Replica(settings, Journal(settings))

    def refresh(self) -> None:
        """Catches up with the journal. The first call replays all of it."""
        with self.lock:
            while not self.replica.step("head"):
                pass

    def current(self) -> Engine:
        return self.replica.engine

    def read_texts(self, seqs: Sequence[int]) -> list[Text | None]:
        return self.replica.texts(seqs)

    def _scope(self, scope: Id | None) -> str | None:
        check_scope(self.settings, scope)
        return super()._scope(scope)

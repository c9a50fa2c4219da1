"""A read-only replica of a corpus in Redis."""

from streamtfidf.corpus.engine import Engine
from streamtfidf.corpus.queries import Subject
from streamtfidf.library.questions import Id, Questions, check_scope
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Journal
from streamtfidf.state.replica import Replica


class LiveCorpus(Questions):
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

    def _subject(self, engine: Engine, text: str | None, id: Id | None, title: str, scope: Id | None) -> Subject:
        check_scope(self.settings, scope)
        return super()._subject(engine, text, id, title, scope)

"""A read-only replica of a corpus in Redis."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from streamtfidf.corpus.engine import Engine, Text
from streamtfidf.errors import NoSuchCorpus
from streamtfidf.library.queries import Id, Queries, check_scope
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Journal
from streamtfidf.state.reader import Snapshot, StatsReader
from streamtfidf.state.replica import Replica
from streamtfidf.text.analyzer import Analyzer

R = TypeVar("R", bound=Replica)


class Follower(Generic[R]):
    """Keeps a replica under the settings that are stored with the corpus. The library and the server both use it.

    `settings` say where the corpus is. `new_replica` is called at first and whenever the stored settings change, as
    they can after a reset or a reindex.
    """

    def __init__(self, settings: Settings, new_replica: Callable[[Settings, Journal], R]) -> None:
        self._settings, self._new_replica = settings, new_replica
        self._reader, self._journal = StatsReader(settings), Journal(settings)
        self.address = self._reader.connection.address
        self.replica: R | None = None
        self.snapshot: Snapshot | None = None  # from the last `look`

    def look(self) -> tuple[R, Snapshot]:
        """Reads the corpus's figures and settings. Returns them with the replica for the caller to `step`."""
        try:
            snapshot = self._reader.snapshot()
        except NoSuchCorpus:
            self.replica = None
            raise
        if self.replica is None or self.snapshot is None or snapshot.stored != self.snapshot.stored:
            self.replica = None  # Its memory is freed before another is built.
            self.replica = self._new_replica(snapshot.settings(self._settings), self._journal)
        self.snapshot = snapshot
        return self.replica, snapshot

    def close(self) -> None:
        self._reader.connection.close()
        self._journal.connection.close()


class LiveCorpus(Queries):
    """Holds the whole corpus in memory, and moves only when told to. `settings` say where the corpus is."""

    def __init__(self, settings: Settings) -> None:
        self._follower = Follower(settings, Replica)
        self.replica, _ = self._follower.look()
        super().__init__(self.replica.settings)

    def refresh(self) -> None:
        """Catches up with the journal and the corpus's settings. The first call replays all of it."""
        with self.lock:
            while True:
                self.replica, _ = self._follower.look()
                if self.settings is not self.replica.settings:
                    self.settings, self._analyzer = self.replica.settings, Analyzer(self.replica.settings)
                if self.replica.step("head"):
                    return

    def close(self) -> None:
        """Closes its connections to Redis."""
        self._follower.close()

    def current(self) -> Engine:
        return self.replica.engine

    def read_texts(self, seqs: Sequence[int]) -> list[Text | None]:
        return self.replica.texts(seqs)

    def _scope(self, scope: Id | None) -> str | None:
        check_scope(self.settings, scope)
        return super()._scope(scope)

"""A corpus as the server holds it, and where the server gets one."""

import threading
import time
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from streamtfidf.corpus.engine import Engine, ReadTexts, Survey, Text
from streamtfidf.library.queries import Queries
from streamtfidf.state.reader import Activity

State = Literal["compiling", "waiting", "replaying", "ready", "stale"]
SLICE_SECONDS = 0.0015  # how long work in the background keeps requests waiting
HANDOVER_SECONDS = 0.0001  # The lock is not fair. Taken again at once, it would pass over a waiting request.
FIRST_SURVEY_SECONDS, COPYING_SECONDS = 2.0, 1.0
IDLE_SECONDS = 0.05
MAX_COPIES, COPY_IDLE_SECONDS = 200, 300.0


class Served(Queries):
    """One engine with its survey. Both are used only under `lock`.

    Texts may be in Redis, for which nobody should wait under the lock. So queries give none, and callers use
    `fetch_texts` afterwards.
    """

    def __init__(self, engine: Engine, fetch_texts: ReadTexts | None = None) -> None:
        """Without `fetch_texts`, texts are those that the engine holds."""
        super().__init__(engine.settings)
        self._engine, self.survey = engine, Survey(engine)
        self.fetch_texts: ReadTexts = fetch_texts or super().read_texts
        self._copies: dict[str, tuple[Served, float]] = {}  # Each has the time of its last use; the first is oldest.
        self._next_score = 0.0
        self._surveyed = 0, 0  # the seq and N at which the survey last had nothing to do

    def current(self) -> Engine:
        return self._engine

    def read_texts(self, seqs: Sequence[int]) -> list[Text | None]:
        return [None] * len(seqs)

    def confined(self, scope: str) -> "Served | None":
        """An up-to-date corpus of one scope's documents alone, or None if another call is needed to finish it.

        Even a similarity betrays other scopes, as it depends on their df. Nothing that this corpus says can.
        """
        with self.lock:
            copy = (
                self._copies.pop(scope)[0] if scope in self._copies else Served(Engine(self.settings), self.fetch_texts)
            )
            self._copies[scope] = copy, time.monotonic()
            if len(self._copies) > MAX_COPIES:
                del self._copies[next(iter(self._copies))]
        deadline = time.monotonic() + COPYING_SECONDS
        while time.monotonic() < deadline:
            with copy.lock:
                with self.lock:
                    changes = self.survey.changes_for(copy.current(), scope)
                changes.apply_to(copy.current())
                copy.prepare()
            if changes.complete:
                return copy
        return None

    def prepare(self) -> None:
        """Keeps the indexes up with the store, or the next query would pay for all the changes at once."""
        self._engine.alert_indexes()
        self._engine.ranking()
        self._engine.prepare_related()
        if self.settings.stories:
            self._engine.story_sizes([])

    def finish(self) -> None:
        """Readies a corpus that has just been read. A small one is surveyed whole before its first request."""
        self.prepare()
        self.survey.search(FIRST_SURVEY_SECONDS)
        self.survey.score(FIRST_SURVEY_SECONDS / 4)

    def work(self) -> bool:
        """Does a slice of the searches that the survey needs, here and in each copy. Returns whether any remain."""
        with self.lock:
            cutoff = time.monotonic() - COPY_IDLE_SECONDS
            self._copies = {scope: held for scope, held in self._copies.items() if held[1] > cutoff}
            corpora = [self, *(copy for copy, _ in self._copies.values())]
        remaining = [corpus._survey_a_slice() for corpus in corpora]
        return any(remaining)

    def _survey_a_slice(self) -> bool:
        state = self._engine.seq, self._engine.documents
        if state == self._surveyed:
            return False
        with self.lock:
            searched = self.survey.search(SLICE_SECONDS)
        # In a large corpus one score takes many slices' time, so scores get a fifth of the time at most.
        time.sleep(HANDOVER_SECONDS if searched else min(max(self._next_score - time.monotonic(), 0), IDLE_SECONDS))
        if time.monotonic() >= self._next_score:
            with self.lock:
                began = time.monotonic()
                if not self.survey.score(SLICE_SECONDS) and not searched:
                    self._surveyed = state
                self._next_score = began + 5 * (time.monotonic() - began)
            time.sleep(HANDOVER_SECONDS)
        return state != self._surveyed

    def warm_up(self) -> None:
        """Compiles or loads the kernels that requests need. The corpus needs a document, and nobody else may use it."""
        self.similar("warm <p>up</p>", title="warm", scope=self.settings.scope)  # Any name will do as the scope.
        self.related("warm", scope=self.settings.scope, prefix=True)
        self.explain("warm", text="warm")
        self.keywords("warm up")
        self.vector("warm up", hashed=True)
        self.weights("warm")
        for story in self.stories() if self.settings.stories else ():
            self.story(story.id)
        self.survey.warm_up()
        self.confined("")


class Status(NamedTuple):
    corpus: Served | None  # None until there is one that can be asked
    state: State
    reason: str = ""  # why it is not ready
    behind: int = 0  # changes that are in Redis and not yet here
    activity: Activity | None = None  # of the workers


class CorpusSource(Protocol):
    @property
    def kind(self) -> Literal["redis", "file"]: ...
    def status(self) -> Status: ...
    def alive(self) -> bool: ...


class ScannedFiles(NamedTuple):
    """A source that never changes."""

    corpus: Served
    kind: Literal["file"] = "file"

    def status(self) -> Status:
        return Status(self.corpus, "ready")

    def alive(self) -> bool:
        return True


def keep_surveying(source: CorpusSource, stopping: threading.Event) -> None:
    """Belongs in a thread of its own."""
    while not stopping.is_set():
        corpus = source.status().corpus
        if not (corpus and corpus.work()):
            stopping.wait(IDLE_SECONDS)

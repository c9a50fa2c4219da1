"""A corpus together with what the dashboard remembers of its changes, and where the server gets one."""

import time
from typing import Literal, NamedTuple, Protocol

from streamtfidf.corpus.answers import Answers
from streamtfidf.corpus.engine import Engine
from streamtfidf.library.queries import Queries
from streamtfidf.text.batch import NOTHING
from streamtfidf.web.history import History, Series, SpanName, by_timestamp
from streamtfidf.web.scores import Scores
from streamtfidf.web.stories import Stories

State = Literal["compiling", "waiting", "replaying", "ready", "stale"]
FILE_SAMPLING_SECONDS = 3.0


class Watched(Queries):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.settings)
        self._engine = engine
        self.history, self.stories, self.scores = History(), Stories(self), Scores(self)

    def current(self) -> Engine:
        return self._engine

    def series(self, span: SpanName) -> Series:
        with self.lock:
            return self.history.series(span, time.time_ns() // 1_000_000)

    def warm_up(self) -> None:
        """Compiles or loads the kernels that queries need. The corpus must not change meanwhile."""
        self.similar("warm <p>up</p>", title="warm", scope=self.settings.scope)  # any name will do
        self.keywords("warm up")
        self.weights("warm")


class Status(NamedTuple):
    corpus: Watched | None  # None until there is one that can be asked
    state: State
    reason: str = ""  # why it is not ready
    behind: int = 0  # changes that are in Redis and not yet here


class Source(Protocol):
    @property
    def kind(self) -> Literal["redis", "file"]: ...
    def status(self) -> Status: ...
    def alive(self) -> bool: ...


class ScannedFiles(Watched):
    """A source that never changes once it is finished."""

    kind: Literal["file"] = "file"
    _by_timestamp: Series | None = None

    def record(self, answers: Answers) -> None:
        """For each batch, as soon as the engine has processed it."""
        rows = answers.batch.rows
        self.history.record(rows[rows["effect"] != NOTHING], self._engine.documents)
        self.stories.record(answers)

    def finish(self) -> None:
        self.warm_up()
        everything = int(self._engine.store.state.slots)
        for seconds in (0, FILE_SAMPLING_SECONDS):  # the first call may spend its time compiling
            self.scores.extend(everything, seconds)
        self._by_timestamp = by_timestamp(self._engine.store)

    def series(self, span: SpanName) -> Series:
        return self._by_timestamp or self.history.series(span, 0 if self.history.last else time.time_ns() // 1_000_000)

    def status(self) -> Status:
        return Status(self, "ready")

    def alive(self) -> bool:
        return True

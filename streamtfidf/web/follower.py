"""Keeps a replica of a corpus in Redis current, through outages, flushes and changes of settings."""

import logging
import threading
import time
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal

from streamtfidf.errors import NoSuchCorpus, SetupError, Unavailable
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.state.entries import decode_entries, encode_entry
from streamtfidf.state.journal import Journal
from streamtfidf.state.reader import Reader
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.web.shared_replica import RECENT, SharedReplica
from streamtfidf.web.watched import State, Status

IDLE_SECONDS, RETRY_SECONDS = 0.05, 0.25
SILENT_SECONDS = 3.0  # a Redis that hangs takes longer than this to time out
FIRST_SAMPLING_SECONDS = 0.5
SAMPLING_PERIOD, SAMPLING_SECONDS = 0.25, 0.015
log = logging.getLogger(__name__)


class Follower:
    """`run` belongs in a thread of its own. Any thread may call the rest."""

    kind: Literal["redis"] = "redis"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._reader, self._journal = Reader(settings), Journal(settings)
        self._replica: SharedReplica | None = None
        self._stored: dict[str, Any] = {}
        self._stopping = threading.Event()
        self._compiling, self._reached, self._problem = True, False, ""
        self._last_beat = self._last_sampled = time.monotonic()

    def status(self) -> Status:
        replica, problem = self._replica, self._problem
        # In this order: a replica that starts again says so before it replaces its corpus.
        corpus = replica.corpus if replica else None
        if replica and replica.replayed:
            if not problem and time.monotonic() - self._last_beat > SILENT_SECONDS:
                problem = f"nothing has been read from Redis at {self._reader.connection.address} for some seconds"
            behind = max(replica.head - replica.engine.seq, 0)
            return Status(corpus, "stale" if problem else "ready", problem, behind)
        if problem:
            return Status(None, "waiting", problem)
        state: State = "compiling" if self._compiling else "replaying"
        return Status(None, state, "compiling for this machine" if self._compiling else "reading the corpus from Redis")

    def alive(self) -> bool:
        """Whether the loop has turned lately, whatever the health of Redis."""
        return time.monotonic() - self._last_beat < self._settings.liveness_timeout

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        """Until `stop`. Raises `SetupError` if the very first answer from Redis is a refusal; later ones may pass."""
        with closing(self._reader.connection), closing(self._journal.connection):
            while not self._stopping.is_set():
                try:
                    pause, problem = self._turn(), ""
                except NoSuchCorpus as error:
                    self._replica, self._reached = None, True
                    pause, problem = RETRY_SECONDS, str(error)
                except (Unavailable, SetupError) as error:
                    if isinstance(error, SetupError) and not self._reached:
                        raise
                    pause, problem = RETRY_SECONDS, str(error)
                if problem != self._problem:
                    log.warning("%s; waiting", problem) if problem else log.info("reading from Redis again")
                self._problem = problem
                self._beat()
                self._stopping.wait(pause)

    def _turn(self) -> float:
        """Reads one page of the journal. Returns how long to pause."""
        snapshot = self._reader.snapshot()
        self._reached = True
        if self._replica is None or snapshot.stored != self._stored:
            self._replica, self._stored, self._problem, self._compiling = None, snapshot.stored, "", True
            settings = replace(self._reader.stored_settings(), related=0)
            self._warm_up(settings)
            self._replica, self._compiling = SharedReplica(settings, self._journal, self._beat), False
            return 0
        replica, before = self._replica, self._replica.seq
        replica.head = snapshot.stats.seq
        at_head = replica.step("head")
        # Under full load the head keeps moving, so it is enough to pass the one that this turn began with.
        if not replica.replayed and (at_head or 0 < replica.head <= replica.seq):
            replica.engine.prepare()
            replica.engine.ranking()
            replica.corpus.scores.extend(RECENT, FIRST_SAMPLING_SECONDS)
            self._beat()
            replica.replayed = True
            log.info("ready, with %s documents", f"{replica.engine.documents:,}")
        if replica.replayed and time.monotonic() - self._last_sampled > SAMPLING_PERIOD:
            replica.corpus.scores.extend(RECENT, SAMPLING_SECONDS)
            self._last_sampled = time.monotonic()
        return IDLE_SECONDS if at_head and replica.seq == before else 0

    def _warm_up(self, settings: Settings) -> None:
        """Takes a scratch corpus through every kernel, so that no request waits for the compiler."""
        replica = SharedReplica(settings, self._journal, self._beat)
        documents = [Document(id, "<p>warm</p>", "warm up") for id in "ab"]
        planned, _ = replica.engine.plan(Analyzer(settings).analyze(documents), 1, 1000)
        batch = decode_entries([encode_entry(planned)], settings)
        replica.replayed = True
        replica.take(batch)
        replica.engine.apply(batch)
        replica.corpus.warm_up()
        self._beat()
        replica.corpus.scores.extend(RECENT, 0)
        replica.engine.reclaim()

    def _beat(self) -> None:
        self._last_beat = time.monotonic()

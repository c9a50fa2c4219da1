"""Keeps a replica of a corpus in Redis current for the server, through outages, and says how it is doing."""

import gc
import logging
import threading
import time
from contextlib import closing
from dataclasses import replace
from typing import Literal

from streamtfidf.errors import NoSuchCorpus, SetupError, Unavailable
from streamtfidf.library.live import Follower
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Journal
from streamtfidf.web.served import Served, Status
from streamtfidf.web.shared_replica import SharedReplica
from streamtfidf.worker.warmup import warm_up

IDLE_SECONDS, RETRY_SECONDS = 0.05, 0.25
SILENT_SECONDS = 3.0  # A Redis that hangs takes longer than this to time out.
log = logging.getLogger(__name__)


class RedisSource:
    """`run` belongs in a thread of its own. Any thread may call the rest."""

    kind: Literal["redis"] = "redis"

    def __init__(self, settings: Settings) -> None:
        self._settings, self._follower = settings, Follower(settings, self._new_replica)
        self._compiling, self._reached, self._problem = True, False, ""
        self._beat()

    def status(self) -> Status:
        replica, snapshot, problem = self._follower.replica, self._follower.snapshot, self._problem
        # The corpus is read first, because a replica that starts again clears `replayed` before it replaces that.
        corpus = replica.corpus if replica else None
        if replica and snapshot and replica.replayed:
            if not problem and time.monotonic() - self._last_beat > SILENT_SECONDS:
                problem = f"nothing has been read from Redis at {self._follower.address} for some seconds"
            behind = max(snapshot.stats.seq - replica.engine.seq, 0)
            return Status(corpus, "stale" if problem else "ready", problem, behind, snapshot.activity)
        if problem:
            return Status(None, "waiting", problem)
        if self._compiling:
            return Status(None, "compiling", "compiling for this machine")
        return Status(None, "replaying", "reading the corpus from Redis")

    def alive(self) -> bool:
        """Whether the loop has turned lately, whatever the health of Redis."""
        return time.monotonic() - self._last_beat < self._settings.liveness_timeout

    def run(self, stopping: threading.Event) -> None:
        """Raises `SetupError` if the first answer from Redis is a refusal. Later refusals may pass."""
        with closing(self._follower):
            while not stopping.is_set():
                try:
                    pause, problem = self._turn(), ""
                except (NoSuchCorpus, Unavailable, SetupError) as error:
                    self._reached |= isinstance(error, NoSuchCorpus)
                    if isinstance(error, SetupError) and not self._reached:
                        raise
                    pause, problem = RETRY_SECONDS, str(error)
                if problem != self._problem:
                    log.warning("%s; waiting", problem) if problem else log.info("reading from Redis again")
                self._problem = problem
                self._beat()
                stopping.wait(pause)

    def _turn(self) -> float:
        """Reads one page of the journal. Returns how long to pause."""
        replica, snapshot = self._follower.look()
        before = replica.seq
        at_head = replica.step("head")
        # Under full load the head keeps moving, so it is enough to pass the one that this turn began with.
        if not replica.replayed and (at_head or 0 < snapshot.stats.seq <= replica.seq):
            replica.corpus.finish()
            self._beat()
            replica.replayed = True
            log.info("ready, with %s documents", f"{replica.engine.documents:,}")
        return IDLE_SECONDS if at_head and replica.seq == before else 0

    def _new_replica(self, settings: Settings, journal: Journal) -> SharedReplica:
        """Takes a scratch corpus through every kernel first, so that no request waits for the compiler."""
        self._compiling, self._reached, self._problem = True, True, ""
        gc.collect()  # The last replica and its corpus refer to each other, and may hold gigabytes.
        settings = replace(settings, related=0)
        Served(warm_up(settings, self._beat)).warm_up()
        self._compiling = False
        return SharedReplica(settings, journal, self._beat)

    def _beat(self) -> None:
        self._last_beat = time.monotonic()

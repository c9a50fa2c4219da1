"""Tells Redis that a worker is running, for readers and for workers that ask to join."""

import math
from collections.abc import Callable
from contextlib import suppress

from streamtfidf.errors import StreamTfidfError
from streamtfidf.state.journal import Journal, new_token
from streamtfidf.state.reader import Heartbeat

PERIOD_SECONDS = 1.0


class Pulse:
    """Silent until the first `resume`, so that a worker that is refused leaves no trace."""

    def __init__(self, journal: Journal, now: Callable[[], float]) -> None:
        self._journal, self._now = journal, now
        self._name = ""
        self._sent_at, self._sent = -math.inf, (False, False)

    def resume(self) -> None:
        """Makes the next `beat` write, as Redis may have lost the last one."""
        self._name, self._sent_at = self._name or new_token(), -math.inf

    def beat(self, ready: bool, lag: int, leading: bool) -> None:
        """Writes once a period, and at once after a change. A leading worker also stores its settings for readers."""
        now = self._now()
        if self._name and (abs(now - self._sent_at) >= PERIOD_SECONDS or (ready, leading) != self._sent):
            self._journal.beat(self._name, Heartbeat(now, ready, lag), leading)
            self._sent_at, self._sent = now, (ready, leading)

    def stop(self) -> None:
        """Removes the heartbeat if Redis can be reached. Otherwise it goes stale."""
        if self._name:
            with suppress(StreamTfidfError), self._journal.connection.using() as client:
                client.hdel(self._journal.keys.workers, self._name)

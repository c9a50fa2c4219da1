"""Explains the wait when one of our kernels is not in the cache, and on a terminal counts the functions done."""

import logging
import sys
from typing import Any

from numba.core import event

log = logging.getLogger(__name__)


class Progress(event.Listener):  # type: ignore[misc]
    depth = done = 0  # how many functions are being compiled, one inside the other, and how many have been

    def on_start(self, compiling: Any) -> None:
        if self.depth or compiling.data["dispatcher"].py_func.__module__.startswith("streamtfidf."):
            self.begin()

    def on_end(self, compiling: Any) -> None:
        if self.depth:
            self.depth -= 1
            self.count()

    def begin(self) -> None:
        if not self.depth + self.done:
            log.warning("compiling what this run needs and no earlier run has needed; the result is kept")
        self.depth += 1

    def count(self) -> None:
        self.done += 1
        if sys.stderr and sys.stderr.isatty():
            sys.stderr.write("\r\x1b[K" + f"compiled {self.done} functions" * bool(self.depth))
            sys.stderr.flush()


progress = Progress()
event.register("numba:compile", progress)

"""The life cycle that every server shares."""

import shutil
import signal
import tempfile
from abc import ABC, abstractmethod
from contextlib import contextmanager
from pathlib import Path

from servers.waiting import free_port, wait_until


class Server(ABC):
    """Keeps its ports and data from one `start` to the next, until `close`."""

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="streamtfidf-")).resolve()
        self.log = self.folder / "server.log"
        self._running = None

    @abstractmethod
    def _launch(self):
        """Return a `Process` or a `Container`."""

    @abstractmethod
    def _ready(self):
        """Whether the server can serve clients."""

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def pid(self):
        """None in a container, or when stopped."""
        return self._running and self._running.pid

    def start(self):
        """Return once the server is ready."""
        if not self._running:
            self.log.write_bytes(b"")
            self._running = self._launch()
            wait_until(lambda: not self._running.alive() or self._ready(), 120, f"{type(self).__name__} to start")
            if not self._running.alive():
                self.kill()
                raise RuntimeError(f"{type(self).__name__} did not start:\n{self.log.read_text()[-3000:]}")
        return self

    def stop(self):
        """Shut down cleanly."""
        if self._running:
            try:
                self._running.signal(signal.SIGTERM)
                wait_until(lambda: not self._running.alive(), 60, f"{type(self).__name__} to stop")
            finally:
                self.kill()

    def kill(self):
        if self._running:
            running, self._running = self._running, None
            running.remove()

    def signal(self, number):
        self._running.signal(number)

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def stalled(self):
        """Freeze the server for the length of the block. Connections stay open and get no answer."""
        self._running.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._running.signal(signal.SIGCONT)

    def close(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

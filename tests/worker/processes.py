"""`streamtfidf` as a process of its own, for tests of signals, exit codes and what it prints."""

import signal
import sys

from servers import wait_until
from servers.running import Process
from streamtfidf.settings import Settings, flag


def flags(settings):
    """Of the settings that are not at their defaults."""
    arguments = []
    for name in Settings.options():
        if (value := getattr(settings, name)) is True:
            arguments.append(flag(name))
        elif value != getattr(Settings(), name):
            value = f"{value:g}s" if Settings.options()[name].metavar == "DURATION" else value
            arguments += [f"{flag(name)}={each}" for each in (value if isinstance(value, tuple) else [value])]
    return arguments


class WorkerProcess(Process):
    def __init__(self, settings, log):
        self._log = log
        super().__init__([sys.executable, "-m", "streamtfidf", "run", *flags(settings)], log)

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, text, timeout=300):
        """The first start on a machine compiles."""
        wait_until(lambda: text in self.output or not self.alive(), timeout, f"{text!r} in {self._log}")
        assert text in self.output, self.output

    def wait(self, timeout=120):
        return self._process.wait(timeout)

    def terminate(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()

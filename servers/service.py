"""streamtfidf's own commands as real processes, configured through the environment."""

import http.client
import os
import re
import signal
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from servers.programs import ROOT
from servers.running import Process
from servers.waiting import wait_until

PROGRAM = (sys.executable, "-m", "streamtfidf")
SAMPLE = ROOT / "streamtfidf" / "sample.jsonl"
PATIENCE = 600  # a first start compiles, perhaps on a busy machine


def variables(settings):
    return {f"STREAMTFIDF_{name.upper()}": str(value) for name, value in settings.items()}


def environment(settings):
    """This process's, with these settings and no others."""
    return {name: v for name, v in os.environ.items() if not name.startswith("STREAMTFIDF_")} | variables(settings)


def command(settings, *arguments, input=""):
    """Runs one to its end."""
    options = {"env": environment(settings), "capture_output": True, "text": True, "timeout": PATIENCE}
    return subprocess.run([*PROGRAM, *map(str, arguments)], input=input, **options)


class Service(Process):
    """A worker or a dashboard. As a context manager it leaves nothing running."""

    def __init__(self, arguments, log, **options):
        self._log = log
        super().__init__(arguments, log, **options)

    @classmethod
    def of(cls, settings, log, *arguments):
        return cls([*PROGRAM, *map(str, arguments)], log, env=environment(settings))

    @property
    def output(self):
        return self._log.read_text()

    @property
    def port(self):
        """The one that it says it listens on."""
        said = r"(?:health and metrics on \S+ port |Serving on http://[\d.]+:)(\d+)"
        return int(self.wait_for(lambda: re.search(said, self.output), "its port")[1])

    def get(self, path, token=""):
        """The status and the body."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
            reply = connection.getresponse()
            return reply.status, reply.read().decode().strip()
        finally:
            connection.close()

    def metric(self, name):
        """The sum over its labels."""
        samples = (s for family in text_string_to_metric_families(self.get("/metrics")[1]) for s in family.samples)
        return sum(sample.value for sample in samples if sample.name == f"streamtfidf_{name}")

    def wait_for(self, condition, what):
        def met_or_ended():
            result = condition()
            if not result and not self.alive():
                raise RuntimeError(f"the process ended with status {self.status} before {what}:\n{self.output}")
            return result

        try:
            return wait_until(met_or_ended, PATIENCE, what, interval=0.05)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.output}") from None

    def ready(self):
        self.wait_for(lambda: self.get("/readyz")[0] == 200, "it was ready")
        return self

    def has_counted(self, records):
        self.wait_for(lambda: self.metric("records_total") >= records, f"it had counted {records} records")

    def stop(self):
        """Sends SIGTERM, and returns the exit status."""
        self.signal(signal.SIGTERM)
        wait_until(lambda: not self.alive(), 120, "the process to end")
        return self.status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()

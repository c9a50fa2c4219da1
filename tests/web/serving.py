"""A `streamtfidf` process that serves, and a way to fill a corpus in Redis without Kafka."""

import json
import re
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlencode

from servers import wait_until
from streamtfidf.records.document import DELETE, Document
from streamtfidf.state.entries import encode_entry
from streamtfidf.state.journal import Header, Journal, Progress, new_token
from streamtfidf.state.replica import Replica
from streamtfidf.text.analyzer import Analyzer

COMPILING = 300  # seconds, with an empty cache on a busy machine
STRIKE = "Tram drivers in Marlow Cross will strike for two days from Thursday after pay talks with the city failed"
STORM = "Gale winds tore a loading ramp from its moorings and ferries to the Orsay Islands stay in port until Monday"


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Any


class Command:
    def __init__(self, folder, *arguments):
        self.log = folder / f"{new_token()}.log"
        with self.log.open("wb") as log:
            command = [sys.executable, "-m", "streamtfidf", *map(str, arguments)]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(30)

    def alive(self):
        assert self.process.poll() is None, self.log.read_text()
        return True


class Service(Command):
    def __init__(self, folder, *arguments):
        super().__init__(folder, *arguments, "--port", 0)
        announced = re.compile(r"Serving on (http://127.0.0.1:(\d+))\n")
        found = wait_until(lambda: self.alive() and announced.search(self.log.read_text()), COMPILING)
        self.url, self.port = found[1], int(found[2])

    def request(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
        is_json = response.headers["Content-Type"] == "application/json"
        return Reply(response.status, json.loads(content) if is_json else content, response.headers)

    def get(self, path, **parameters):
        return self.request("GET", f"{path}?{urlencode(parameters, doseq=True)}").body

    def post(self, path, **parameters):
        return self.request("POST", path, json.dumps(parameters)).body

    def wait_for(self, **expected):
        """Until /stats has these fields."""
        wait_until(lambda: self.alive() and expected.items() <= self.get("/stats").items(), COMPILING, str(expected))


def serve(folder, settings, *more):
    return Service(folder, "serve", "--redis-url", settings.redis_url, "--corpus", settings.corpus, *more)


class Writer:
    """Appends to the journal as a worker does."""

    def __init__(self, settings):
        self._journal, self._analyzer = Journal(settings), Analyzer(settings)
        self._journal.open()
        self._replica = Replica(settings, self._journal)

    def send(self, *documents, now=None):
        """Returns the last seq."""
        batch = self._analyzer.analyze(documents)
        batch, counts = self._replica.engine.plan(batch, now or time.time_ns() // 1_000_000, 1_000_000)
        entry = encode_entry(batch)
        header = Header.of(new_token(), counts.seq, batch.rows, entry)
        assert self._journal.append(self._replica.token, header, entry, counts, Progress("documents", {}, []))
        self._replica.apply(batch, header)
        return counts.seq

    def delete(self, id):
        return self.send(Document(id, action=DELETE))

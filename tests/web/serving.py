"""A `streamtfidf` process that serves, and a way to fill a corpus in Redis without Kafka."""

import json
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlencode

from servers import wait_until
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import DELETE, Document
from streamtfidf.state.journal import Journal, Progress, new_entry, new_token
from streamtfidf.state.reader import Heartbeat
from streamtfidf.state.replica import Replica
from streamtfidf.state.texts import frames_of
from streamtfidf.text.analyzer import Analyzer
from streamtfidf.web.access import listen
from streamtfidf.web.redis_source import RedisSource
from streamtfidf.web.served import keep_surveying
from streamtfidf.web.server import Server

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


class Caller:
    """Asks the server on `port`."""

    def __init__(self, port, token=None):
        self.port, self.url, self._token = port, f"http://127.0.0.1:{port}", token

    def with_token(self, token):
        return Caller(self.port, token)

    def alive(self):
        return True

    def request(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(
                method, path, body, headers or ({"Authorization": f"Bearer {self._token}"} if self._token else {})
            )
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

    def wait_until_surveyed(self):
        """For a corpus that the sample of best scores holds whole."""

        def surveyed():
            scores = self.get("/scores")
            return self.get("/duplicates").get("unchecked") == 0 and scores["sampled"] == scores["documents"]

        wait_until(surveyed, COMPILING, "the survey")


class Service(Command, Caller):
    def __init__(self, folder, *arguments):
        Command.__init__(self, folder, *arguments, "--port", 0)
        announced = re.compile(r"Serving on http://127.0.0.1:(\d+)\n")
        found = wait_until(lambda: self.alive() and announced.search(self.log.read_text()), COMPILING)
        Caller.__init__(self, int(found[1]))


def serve(folder, settings, *more):
    return Service(folder, "serve", "--redis-url", settings.redis_url, "--corpus", settings.corpus, *more)


@contextmanager
def running(settings, token=None, follow=True):
    """What `serve` runs, in threads of this process, which starts much sooner."""
    settings, stopping = replace(settings, port=0), threading.Event()
    source = RedisSource(settings)
    with listen(settings) as listener, ThreadPoolExecutor() as threads:
        server, caller = Server(settings, source, listener), Caller(listener.getsockname()[1], token)
        loops = [threads.submit(server.run), threads.submit(keep_surveying, source, stopping)]
        try:
            if follow:
                loops.append(threads.submit(source.run, stopping))
                wait_until(lambda: loops[-1].done() or source.status().corpus is not None, COMPILING, "the replay")
            yield caller
        finally:
            stopping.set()
            server.stop()
            for loop in loops:
                loop.result()


class Writer:
    """Appends to the journal as a worker does."""

    def __init__(self, settings):
        self._journal, self._analyzer, self._decoder = Journal(settings), Analyzer(settings), Decoder(settings)
        self._journal.open()
        self._replica = Replica(settings, self._journal)

    def send(self, *documents, now=None):
        """Returns the last seq."""
        batch = self._analyzer.analyze(documents)
        batch, counts = self._replica.engine.plan(batch, now or time.time_ns() // 1_000_000, 1_000_000)
        entry, header = new_entry(batch, counts.seq)
        progress = Progress("documents", {}, [])
        assert self._journal.append(self._replica.token, header, entry, counts, progress, frames_of(batch))
        self._replica.apply(batch, header)
        return counts.seq

    def send_records(self, records, now=None):
        return self.send(*map(self._decoder.from_mapping, records), now=now)

    def delete(self, id):
        return self.send(Document(id, action=DELETE))

    def beat(self, lag):
        self._journal.beat("writer", Heartbeat(time.time(), True, lag), False)

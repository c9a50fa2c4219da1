"""`serve`, and the serving half of `scan --serve`."""

import argparse
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TextIO

from streamtfidf.corpus.engine import Answers, Engine
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.web.access import listen, url_of
from streamtfidf.web.connections import Listener
from streamtfidf.web.redis_source import RedisSource
from streamtfidf.web.served import CorpusSource, ScannedFiles, Served, keep_surveying
from streamtfidf.web.server import Server
from streamtfidf.worker.warmup import warm_up

Batches = Iterator[tuple[list[Document], Answers]]
Loop = Callable[[threading.Event], None]  # It runs until the event is set.
log = logging.getLogger(__name__)


def serve(settings: Settings, arguments: argparse.Namespace) -> int:
    source = RedisSource(settings)
    with listen(settings) as listener:
        return _run(settings, source, listener, sys.stdout, [source.run])


def serve_scan(engine: Engine, batches: Batches, write: Callable[[Batches], int]) -> int:
    """Lets `write` take the batches and give the exit status, and then serves the corpus that they leave."""
    corpus = Served(engine)

    def recorded() -> Batches:
        for documents, answers in batches:
            corpus.survey.record(answers.batch)
            yield documents, answers

    with listen(engine.settings) as listener:  # This comes first, so that a wrong address does not cost a whole scan.
        status = write(recorded())
        sys.stdout.flush()
        Served(warm_up(engine.settings, lambda: None)).warm_up()
        corpus.finish()
        _run(engine.settings, ScannedFiles(corpus), listener, sys.stderr, [])  # Standard output may hold events.
    return status


def _run(settings: Settings, source: CorpusSource, listener: Listener, output: TextIO, loops: list[Loop]) -> int:
    """Serves until a signal comes or a loop fails. The loops and the survey each get a thread."""
    server, stopping, failures = Server(settings, source, listener), threading.Event(), list[Exception]()

    def run(loop: Loop) -> None:
        try:
            loop(stopping)
        except Exception as error:
            failures.append(error)
            server.stop()

    sys.setswitchinterval(0.001)  # A request lets go of the GIL many times, and by default waits 5 ms to get it back.
    # uvicorn raises the signal again when it is done, which by default would make the exit status a failure.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.stop)
    print(f"Serving on {url_of(listener)}", file=output, flush=True)
    threads = [
        threading.Thread(target=run, args=[loop], daemon=True) for loop in (*loops, partial(keep_surveying, source))
    ]
    for thread in threads:
        thread.start()
    server.run()
    stopping.set()
    for thread in threads:
        thread.join(2)
    if failures:
        raise failures[0]
    log.debug("stopped")
    if any(thread.is_alive() for thread in threads):
        # It is in the compiler or waiting for Redis. It has nothing to save, and the interpreter cannot end under it.
        os._exit(0)
    return 0

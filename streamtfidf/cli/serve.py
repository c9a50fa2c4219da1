"""`serve`, and the serving half of `scan --serve`."""

import argparse
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator

from streamtfidf.corpus.engine import Answers, Engine
from streamtfidf.records.document import Document
from streamtfidf.settings import Settings
from streamtfidf.web.access import listen, url_of
from streamtfidf.web.follower import Follower
from streamtfidf.web.server import Server
from streamtfidf.web.watched import ScannedFiles

Batches = Iterator[tuple[list[Document], Answers]]
log = logging.getLogger(__name__)


def serve(settings: Settings, arguments: argparse.Namespace) -> int:
    follower, failures = Follower(settings), list[Exception]()
    with listen(settings) as listener:
        server = _stopped_by_signals(Server(settings, follower, listener))

        def follow() -> None:
            try:
                follower.run()
            except Exception as error:
                failures.append(error)
                server.stop()

        print(f"Serving on {url_of(listener)}", flush=True)
        thread = threading.Thread(target=follow, name="follower", daemon=True)
        thread.start()
        server.run()
    follower.stop()
    thread.join(2)
    if failures:
        raise failures[0]
    log.info("stopped")
    if thread.is_alive():
        # It is in the compiler or waiting for Redis. It has nothing to save, and the interpreter cannot end under it.
        os._exit(0)
    return 0


def serve_scan(engine: Engine, batches: Batches, write: Callable[[Batches], int]) -> int:
    """Lets `write` take the batches and give the exit status, and then serves the corpus that they leave."""
    files = ScannedFiles(engine)

    def recorded() -> Batches:
        for documents, answers in batches:
            files.record(answers)
            yield documents, answers

    with listen(engine.settings) as listener:  # first, so that a wrong address does not cost a whole scan
        status = write(recorded())
        sys.stdout.flush()
        files.finish()
        server = _stopped_by_signals(Server(engine.settings, files, listener))
        print(f"Serving on {url_of(listener)}", file=sys.stderr, flush=True)  # standard output may hold events
        server.run()
    return status


def _stopped_by_signals(server: Server) -> Server:
    """uvicorn raises the signal again when it is done, which by default would make the exit status a failure."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.stop)
    return server

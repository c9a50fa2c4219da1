"""Keeps a worker turning: warms it up, waits out outages, and stops on a signal."""

import ctypes
import gc
import logging
import random
import signal
import time
from contextlib import closing, suppress

from streamtfidf.broker.kafka_broker import KafkaBroker
from streamtfidf.errors import Unavailable
from streamtfidf.settings import Settings
from streamtfidf.state.journal import Journal
from streamtfidf.worker.monitor import Monitor
from streamtfidf.worker.probes import serving_probes
from streamtfidf.worker.warmup import warm_up
from streamtfidf.worker.worker import Stopping, Worker

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 5.0
REMINDER_SECONDS = 30.0
TRIM_SECONDS = 5.0  # the next batch has to fault the pages in again
# glibc keeps what large batches free, which comes to hundreds of megabytes. Other C libraries lack this call.
return_free_memory = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)
log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    """Until SIGTERM or SIGINT, which finish the batch. Must be called from the main thread."""
    monitor, journal = Monitor(), Journal(settings)
    with closing(KafkaBroker(settings)) as broker, closing(journal.connection), serving_probes(settings, monitor):
        worker = Worker(settings, broker, journal, monitor)
        _wait_for_servers(settings, worker, monitor)
        warm_up(settings, monitor.beat)
        # The compiler leaves a great many objects, which each full collection would stop to visit.
        gc.freeze()
        gc.set_threshold(20 * settings.batch_size + 1000)

        def stop(number: int, _: object) -> None:
            worker.stopping = True
            signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C does not wait

        signal.signal(signal.SIGTERM, stop)
        signal.signal(signal.SIGINT, stop)
        with suppress(Stopping):
            keep_turning(worker, monitor)
        monitor.unready("stopping")
        monitor.report(worker.replica.engine.documents, sum(broker.lag().values()))
    log.info("stopped")


def keep_turning(worker: Worker, monitor: Monitor) -> None:
    """Until the worker is told to stop, or meets an error that waiting will not mend."""
    try:
        _turn_through_outages(worker, monitor)
    finally:
        worker.pulse.stop()


def _turn_through_outages(worker: Worker, monitor: Monitor) -> None:
    pause, last_message, last_logged = FIRST_PAUSE, "", 0.0
    trimmed = time.monotonic()
    while not worker.stopping:
        if time.monotonic() - trimmed > TRIM_SECONDS:
            return_free_memory(0)
            trimmed = time.monotonic()
        try:
            monitor.beat()
            worker.turn()
            if monitor.state == "ready":
                pause, last_message = FIRST_PAUSE, ""
        except Unavailable as error:
            monitor.metrics.outages.inc()
            if str(error) != last_message or time.monotonic() - last_logged > REMINDER_SECONDS:
                log.warning("%s; trying again", error)
                last_message, last_logged = str(error), time.monotonic()
            until, pause = time.monotonic() + pause * random.uniform(0.5, 1), min(2 * pause, LONGEST_PAUSE)
            while time.monotonic() < until and not worker.stopping:
                time.sleep(FIRST_PAUSE / 2)


def _wait_for_servers(settings: Settings, worker: Worker, monitor: Monitor) -> None:
    """A server that has never answered is more likely a wrong address than an outage, so this wait has an end."""
    deadline, said = time.monotonic() + settings.startup_timeout, False
    while True:
        try:
            return worker.reach_servers()
        except Unavailable as error:
            monitor.beat()
            if time.monotonic() > deadline:
                raise
            if not said:
                log.warning("%s; trying for up to %.0f s (--startup-timeout)", error, settings.startup_timeout)
            said = True
            time.sleep(0.5)

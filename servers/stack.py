"""`make stack`: Kafka, Redis, a worker and the dashboard on loopback, fed with the sample, until Ctrl-C.

With `--bare`, which is `make servers`, it starts only Kafka and Redis.
"""

import logging
import os
import shlex
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from servers import KafkaServer, RedisServer, ServerMissing, free_port
from servers.service import SAMPLE, Service, command, variables
from streamtfidf.broker.group import group_lag
from streamtfidf.broker.reader import Reader
from streamtfidf.cli.report import alert_lines, surge_lines
from streamtfidf.cli.terminal import BOLD, styled
from streamtfidf.library.events import DuplicateEvent, SurgeEvent, parse_event
from streamtfidf.settings import Settings

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
TO_TRY = """\
streamtfidf stats
streamtfidf weights ferry storm
streamtfidf search ferry storm
streamtfidf stories
echo '{"id": "a", "text": "The lift in block C is stuck again"}' | streamtfidf feed
echo '{"id": "b", "text": "Again the lift in block C is stuck!"}' | streamtfidf feed
streamtfidf tail --alerts --no-follow
streamtfidf doctor"""


def main():
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    sys.stdout.reconfigure(line_buffering=True)
    for number in ENDINGS:
        signal.signal(number, _end)
    try:
        with ExitStack() as running:
            _run(running)
    except KeyboardInterrupt:
        print("\nStopped, and nothing is left behind.")
    except (ServerMissing, RuntimeError) as error:
        sys.exit(str(error))


def _end(*_):
    for number in ENDINGS:  # A second signal must not cut the clearing up short.
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _run(running):
    folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="streamtfidf-stack-")))
    _say("Starting Kafka and Redis")
    kafka, redis = running.enter_context(KafkaServer()), running.enter_context(RedisServer(append_only=True))
    addresses = {"bootstrap_server": kafka.address, "redis_url": redis.url}
    if "--bare" in sys.argv:
        _say("Paste this into a second terminal. Ctrl-C here stops the servers and removes their data.\n")
        print(_export(addresses))
        signal.pause()
    shared = addresses | {"stories": True}
    settings = Settings.of(shared)

    _say("Starting a worker and the dashboard; the first time, they compile for about a minute")
    options = ("--metrics-port", free_port())
    worker = running.enter_context(Service.of(shared, folder / "worker.log", "run", *options)).ready()
    dashboard = running.enter_context(Service.of(shared, folder / "serve.log", "serve", "--port", 0)).ready()

    _say("Feeding the sample\n")
    events = running.enter_context(Reader(settings, [settings.output_topic], follow=True))
    if (fed := command(shared, "feed", SAMPLE)).returncode:
        raise RuntimeError(fed.stderr)
    worker.wait_for(lambda: not any(p.lag for p in group_lag(settings).values()), "it had read the sample")
    while _show_alerts(events, wait=1):
        pass

    print(f"Dashboard  http://127.0.0.1:{dashboard.port}")
    print(f"Metrics    http://127.0.0.1:{worker.port}/metrics")
    print(f"Logs       {folder}\n")
    _say("Try these in a second terminal:\n")
    print(f"{_export(shared)}\n{TO_TRY}\n")
    _say("New alerts appear here. Ctrl-C stops everything.\n")
    while worker.alive() and dashboard.alive():
        _show_alerts(events, wait=0.25)
    raise RuntimeError(f"a process has ended:\n{(dashboard if worker.alive() else worker).output[-3000:]}")


def _export(settings):
    """The shell line that puts `streamtfidf` on the path, with these settings."""
    assignments = (f"{name}={shlex.quote(value)}" for name, value in variables(settings).items())
    return f'export PATH={shlex.quote(os.path.dirname(sys.executable))}:"$PATH" {" ".join(assignments)}'


def _show_alerts(events, wait):
    """Returns whether there were any events."""
    records = events.poll(wait)
    for event in (parse_event(record.value) for record in records):
        if isinstance(event, DuplicateEvent):
            print(alert_lines(event.id, event.title, event.matches, event.match_count, event.truncated))
        elif isinstance(event, SurgeEvent):
            print(surge_lines(event.story, event.title, event.keywords, event.count))
    return bool(records)


def _say(step):
    print(styled(step, BOLD))


if __name__ == "__main__":
    main()

"""What a worker process tells the outside."""

import json
import subprocess
import sys

from servers import RedisServer, free_port
from servers.service import Service, command, environment
from streamtfidf.errors import ADVICE
from tests.operations.material import json_lines, send

# A worker that reads the journal an entry at a time, and waits at the second until there is a file named `go`.
SLOW_REPLAY = """
import os, time
from streamtfidf.cli import main
from streamtfidf.state.replica import Replica

def step(self, goal, budget=0, step=Replica.step):
    while self.seq and not os.path.exists("go"):
        time.sleep(0.01)
    return step(self, goal, 1)

Replica.step = step
main(["run"])
"""


def test_not_ready_while_redis_is_down_and_not_live_while_stuck(plain, start):
    with RedisServer(append_only=True) as redis:
        worker = start(plain | {"redis_url": f"{redis.url}?socket_timeout=600", "liveness_timeout": "4s"}).ready()
        with redis.stalled():  # Without a timeout, the loop hangs in its call.
            worker.wait_for(lambda: worker.get("/healthz") == (503, "stuck"), "it was stuck")
            assert worker.get("/readyz") == (503, "stuck")
        worker.ready()

        redis.stop()
        # The pauses between this many attempts add up to more than the liveness timeout.
        worker.wait_for(lambda: worker.metric("outages_total") >= 9, "it had tried again")
        assert (worker.get("/readyz"), worker.get("/healthz")) == ((503, "recovering"), (200, "live"))
        assert worker.metric("ready") == 0
        redis.start()
        assert worker.ready().metric("ready") == 1


def test_a_second_worker_needs_its_own_port_and_is_not_ready_while_replaying(plain, start, tmp_path):
    settings = plain | {"metrics_port": free_port()}
    first = start(settings).ready()
    for number in (1, 2):
        send(plain, (b"%d" % number, {"text": "words"}))
        first.has_counted(number)
    refused = command(settings, "run")
    assert refused.returncode == 1 and f"--metrics-port {first.port}: Address already in use" in refused.stderr
    settings["metrics_port"] = free_port()
    with Service([sys.executable, "-c", SLOW_REPLAY], tmp_path / "second.log", env=environment(settings)) as second:
        second.wait_for(lambda: second.get("/readyz")[1] != "starting", "it had started")
        assert (second.get("/readyz"), second.get("/healthz")) == ((503, "replaying"), (200, "live"))
        (tmp_path / "go").touch()
        second.ready().wait_for(lambda: second.metric("corpus_documents") == 2, "it had the corpus")


def test_a_flood_of_dead_letters_is_summarised_and_stats_shows_lag(plain, start):
    send(plain, *[(b"%d" % number, {"prose": "confidential"}) for number in range(500)])
    worker = start(plain)
    worker.has_counted(500)
    assert worker.metric("dead_letters_total") == 500
    assert worker.stop() == 0
    lines = [line for line in worker.output.splitlines() if "dead letter" in line]
    assert len(lines) <= 4 and all(ADVICE["no_text_field"] in line for line in lines)
    assert any("dead letters (no_text_field)" in line for line in lines)
    assert "confidential" not in worker.output

    send(plain, *[(b"one key", {"text": "later"})] * 7)
    assert sorted(partition["lag"] for partition in json.loads(command(plain, "stats").stdout)["partitions"]) == [
        0,
        0,
        7,
    ]


def test_a_crash_is_one_json_line_without_the_errors_message():
    script = """
import sys
from streamtfidf.cli.logs import set_up_logging
from streamtfidf.settings import Settings
set_up_logging(Settings(log_format="json"), service=True)
{}[sys.argv[1]]
"""
    done = subprocess.run([sys.executable, "-c", script, "confidential"], capture_output=True, text=True)
    [line] = json_lines(done.stderr)
    assert (done.returncode, line["level"]) == (1, "critical")
    assert line["exception"].endswith("KeyError") and "confidential" not in done.stderr

"""`streamtfidf run` as an operator meets it: signals, exit codes and its log."""

import subprocess
import sys

import pytest

from servers import Proxy, RedisServer, free_port, wait_until
from tests.worker.driving import counts, doc, outline, send
from tests.worker.processes import WorkerProcess

PASSWORD = "hunter2secret"


def test_sigterm_while_the_worker_is_being_imported_exits_cleanly():
    program = (
        "import os, signal, sys; from streamtfidf.cli import main\n"
        "def hook(event, details):\n"
        "    if event == 'import' and details[0] == 'streamtfidf.worker':\n"
        "        os.kill(os.getpid(), signal.SIGTERM)\n"
        "sys.addaudithook(hook); sys.exit(main(sys.argv[1:]))"
    )
    closed = f"127.0.0.1:{free_port()}"
    arguments = ["run", "--bootstrap-server", closed, "--redis-url", f"redis://{closed}"]
    assert subprocess.run([sys.executable, "-c", program, *arguments], timeout=60).returncode == 0


def test_sigterm_finishes_the_batch_and_a_restart_goes_on(settings, tmp_path):
    settings = settings(batch_size=20)
    send(settings, doc("a", "levee holds"), *(doc(f"d{n}", f"word{n}") for n in range(600)))
    with WorkerProcess(settings, tmp_path / "first.log") as worker:
        wait_until(lambda: "levee" in counts(settings)[1], 300)
        assert worker.terminate() == 0
    assert len(outline(settings)) == counts(settings)[0]
    send(settings, doc("b", "levee holds"))
    with WorkerProcess(settings, tmp_path / "second.log") as worker:
        wait_until(lambda: counts(settings)[0] == 602, 120)
        assert worker.terminate() == 0
    assert sorted(outline(settings)) == sorted(
        ["vector a", "vector b", "duplicate b", *(f"vector d{n}" for n in range(600))]
    )


@pytest.fixture(scope="module")
def guarded_redis():
    with RedisServer(config=[f"requirepass {PASSWORD}"]) as server:
        yield server


def last_words(settings, tmp_path):
    with WorkerProcess(settings, tmp_path / "worker.log") as worker:
        assert worker.wait() == 1
    assert PASSWORD not in worker.output and "Traceback" not in worker.output
    return worker.output.splitlines()[-1]


def test_an_unreachable_redis_is_named(kafka_settings, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    line = last_words(kafka_settings(redis_url=f"redis://:{PASSWORD}@{address}", startup_timeout=1), tmp_path)
    assert "cannot reach Redis" in line and address in line


def test_an_unreachable_kafka_is_named(redis_settings, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    login = {"sasl_mechanism": "PLAIN", "sasl_username": "worker", "sasl_password": PASSWORD}
    login |= {"security_protocol": "SASL_PLAINTEXT", "kafka_option": ["bootstrap_timeout_ms=500"]}
    line = last_words(redis_settings(bootstrap_server=address, startup_timeout=1, **login), tmp_path)
    assert f"Kafka at {address}" in line


def test_a_wrong_redis_password_is_not_waited_out(kafka_settings, guarded_redis, tmp_path):
    settings = kafka_settings(redis_url=f"redis://:{PASSWORD}x@{guarded_redis.address}", startup_timeout="1h")
    assert "refused the user name or password" in last_words(settings, tmp_path)


def test_a_later_outage_is_waited_out_and_sigterm_ends_the_wait(kafka_settings, guarded_redis, tmp_path):
    with Proxy(guarded_redis.port) as proxy:
        settings = kafka_settings(redis_url=f"redis://:{PASSWORD}@{proxy.address}")
        with WorkerProcess(settings, tmp_path / "worker.log") as worker:
            worker.wait_for("ready:")
            with proxy.down():
                send(settings, doc("a", "dam"))
                worker.wait_for("cannot reach Redis")
            wait_until(lambda: worker.output.count("ready:") == 2 and counts(settings)[0] == 1, 60)
            with proxy.down():
                wait_until(lambda: "trying again" in worker.output.rpartition("ready:")[2])
                assert worker.terminate() == 0
    assert outline(settings) == ["vector a"]
    assert PASSWORD not in worker.output and "Traceback" not in worker.output

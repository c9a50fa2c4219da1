"""Real processes on secured servers, under the permissions that the manual lists and no others."""

import json
import re

import pytest
import redis

from servers import RedisServer, SecuredKafkaServer
from servers.service import command
from streamtfidf.settings import Settings
from streamtfidf.state.layout import keys_of
from tests.operations.material import MANUAL, json_lines, records_of, send, table_under
from tests.state.writing import Writer

KAFKA_USERS = {"worker": "kafka-hunter2", "operator": "operator-hunter2"}
REDIS_PASSWORD = "redis-hunter2"
TEXT = "xylophone zeppelin quagmire"


@pytest.fixture(scope="module")
def kafka():
    with SecuredKafkaServer(KAFKA_USERS) as server:
        yield server


@pytest.fixture
def store(names):
    rules = dict(re.findall(r"^ACL SETUSER (\w+) (.*)", MANUAL, re.MULTILINE))
    users = {
        u: rule.replace("PASSWORD", REDIS_PASSWORD).replace("CORPUS", names["corpus"]) for u, rule in rules.items()
    }
    with RedisServer(tls=True, users=users) as server:
        yield server


@pytest.fixture
def trusted(kafka, names):
    """Settings with every right on Kafka, whose topics exist."""
    settings = names | {"alerts_topic": f"{names['corpus']}-alerts", "bootstrap_server": kafka.address}
    for topic in ("input", "output", "alerts", "dlq"):
        kafka.create_topic(settings[f"{topic}_topic"])
    return settings


def grant(kafka, user, settings, *commands):
    for needed_by, resource, name, operations in table_under("### Least Kafka permissions"):
        if needed_by in commands:
            name = settings.get(f"{name.lower()}_topic") or name.replace("CORPUS", settings["corpus"])
            rule = resource.replace(" ", "_"), name.rstrip("*"), *operations.split(", ")
            kafka.grant(user, *rule, prefixed=name.endswith("*"))


def as_user(store, user):
    return {"redis_url": store.url.replace("://", f"://{user}@"), "redis_password": REDIS_PASSWORD}


def assert_discreet(*logs):
    assert not re.search("|".join(["hunter2", "key-secret", *TEXT.split()]), "".join(logs))


def test_a_worker_compacts_and_restarts_and_a_reader_reads(kafka, store, trusted, start, tmp_path):
    grant(kafka, "worker", trusted, "run")
    settings = trusted | kafka.sasl_settings() | as_user(store, "worker")
    settings |= {"log_level": "debug", "compaction_period": "100ms"}
    first = start(settings).ready()
    send(trusted, (b"a", {"text": TEXT}), (b"gone", {"title": "ephemeral"}), (b"bad", f"{TEXT} {{".encode()))
    first.has_counted(3)
    entries = keys_of(trusted["corpus"]).entries
    with store.client() as client:
        before = set(client.hvals(entries))
        send(trusted, (b"gone", None))
        first.wait_for(lambda: not before <= set(client.hvals(entries)), "it had compacted")
    assert first.stop() == 0

    # The same secrets from files: one named by a flag, and one by a variable.
    for name in ("sasl_password", "redis_password"):
        (tmp_path / name).write_text(settings.pop(name) + "\n")
    settings |= {"redis_password_file": tmp_path / "redis_password", "log_format": "json"}
    from_file = "--sasl-password-file", tmp_path / "sasl_password"
    second = start(settings, "run", *from_file).ready()
    send(trusted, (b"b", {"text": TEXT}))
    second.has_counted(1)
    assert [json.loads(alert.value)["duplicate_of"] for alert in records_of(trusted, "alerts_topic")] == ["a"]
    assert second.stop() == 0
    assert all(line["level"] and line["message"] for line in json_lines(second.output))

    checked, stats = command(settings, "doctor", *from_file), command(settings, "stats", *from_file)
    assert checked.returncode == 0, checked.stdout
    assert [partition["lag"] for partition in json.loads(stats.stdout)["partitions"]] == [0]

    reader = as_user(store, "reader") | {"corpus": trusted["corpus"], "log_level": "debug"}
    assert json.loads(command(reader, "weights", "zeppelin").stdout)["zeppelin"]["df"] == 2
    dashboard = start(reader, "serve").ready()
    assert json.loads(dashboard.get("/stats")[1])["documents"] == 2
    assert_discreet(first.output, second.output, dashboard.output, checked.stdout, checked.stderr, stats.stderr)


@pytest.mark.parametrize("login", ["PLAIN", "certificate"])
def test_other_logins_work(login, kafka, store, trusted, start):
    files = kafka.certificates
    locked = kafka.mtls_settings() | {"ssl_keyfile": files.locked_client_key, "ssl_password": files.key_password}
    user, access = ("client", locked) if login == "certificate" else ("worker", kafka.sasl_settings(mechanism=login))
    grant(kafka, user, trusted, "run")
    send(trusted, (b"a", {"text": TEXT}))
    worker = start(trusted | access | as_user(store, "worker") | {"log_level": "debug"})
    worker.has_counted(1)
    assert [event.key for event in records_of(trusted, "output_topic")] == [b"a"]
    assert_discreet(worker.output)


def test_each_tool_works_with_its_own_permissions(kafka, store, trusted):
    settings = trusted | kafka.sasl_settings("operator") | as_user(store, "worker")
    grant(kafka, "operator", trusted, "feed", "tail", "dlq", "dlq --resend", "reset")
    with store.client() as client:
        client.execute_command("ACL", "SETUSER", "worker", "+unlink")
    Writer(Settings.of(trusted | {"redis_url": store.url}))
    for arguments in (["feed"], ["tail", "--no-follow"], ["dlq", "--resend"], ["reset", "--yes"]):
        done = command(settings, *arguments, input='{"id": "a", "text": "b"}')
        assert done.returncode == 0, done.stderr


def test_the_reader_can_read_and_cannot_write(store, names):
    key = keys_of(names["corpus"]).df
    with store.client(username="reader", password=REDIS_PASSWORD) as client:
        assert client.hget(key, "a") is None
        for write in (["HSET", key, "a", 1], ["EVAL", "return redis.call('HSET', KEYS[1], 'a', 1)", 1, key]):
            with pytest.raises(redis.exceptions.NoPermissionError):
                client.execute_command(*write)


@pytest.mark.parametrize(
    ("secret", "line"),
    [("sasl_password", "the login of worker was refused"), ("redis_password", "refused the user name or password")],
)
def test_a_wrong_password_fails_at_once_with_a_clear_line(secret, line, kafka, store, trusted):
    settings = trusted | kafka.sasl_settings() | as_user(store, "worker") | {secret: "wrong-hunter2"}
    done = command(settings, "run", "--startup-timeout", "1d")
    assert done.returncode == 1
    assert line in done.stderr.splitlines()[-1]
    assert not re.search("trying|Traceback", done.stderr)
    assert_discreet(done.stderr)


def test_doctor_names_each_missing_permission(kafka, store, trusted):
    settings = trusted | kafka.sasl_settings() | as_user(store, "reader") | {"dlq_topic": "absent"}
    kafka.grant("worker", "topic", trusted["input_topic"], "read")
    kafka.grant("worker", "topic", "absent", "write")
    done = command(settings, "doctor")
    failed = {f["check"]: f["detail"] + f["mend"] for f in json_lines(done.stdout) if f["status"] == "fail"}
    topics = {"output topic", "alerts topic", "dead-letter topic"}
    assert (done.returncode, failed.keys()) == (1, topics | {"group", "transactions", "permissions"})
    assert "Write ACL" in failed["output topic"] and "Create ACL" in failed["dead-letter topic"]
    assert "+hset" in failed["permissions"] and "+hget" not in failed["permissions"]

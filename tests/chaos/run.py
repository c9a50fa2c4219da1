"""Sends the stream in slices, and strikes while the workers are in the middle of each."""

import json
from collections import Counter
from contextlib import suppress
from itertools import cycle, islice
from random import Random

from servers import wait_until
from streamtfidf.broker.group import group_lag, group_members
from streamtfidf.broker.sender import send_messages
from streamtfidf.errors import Unavailable
from streamtfidf.state.layout import keys_of
from tests.chaos.checker import check
from tests.chaos.faults import FAULTS, WORKERS, Deployment
from tests.chaos.stream import make_stream
from tests.worker.driving import read

KEYS = keys_of("default")
PATIENCE = 300


def run_chaos(folder, documents, faults, seed, kafka_version, say=print):
    """Leaves the workers' logs, documents.jsonl and events.jsonl in the folder. Raises AssertionError on a breach."""
    random, records = Random(seed), make_stream(documents, seed)
    # Every kind comes once before any comes twice.
    rounds = [fault for turn in range(max(FAULTS.values())) for fault, weight in FAULTS.items() if weight > turn]
    plan = list(islice(cycle(rounds), faults))
    random.shuffle(plan)
    _write(folder / "documents.jsonl", records)
    with Deployment(folder, random) as deployment:
        deployment.start(kafka_version, batch_size=min(100, documents // faults // 10))
        settings, redis = deployment.direct, deployment.redis
        for number, fault in enumerate(plan):
            _await(deployment, lambda: group_members(settings) == WORKERS and _drained(settings), "the last slice")
            seq, part = _seq(redis), records[len(records) * number // faults : len(records) * (number + 1) // faults]
            _send_held_back(deployment, part)
            goal = seq + random.randint(1, len(part) // 3)
            _await(deployment, lambda goal=goal: _seq(redis) >= goal, "work to be under way", 0.005)
            say(f"fault {number + 1} of {faults}, {_seq(redis) - seq} changes into {len(part)} records: {fault}")
            getattr(deployment, fault)()
            deployment.await_workers()
        _await(deployment, lambda: _drained(settings), "the last slice")
        assert [worker.terminate() for worker in deployment.workers] == [0] * WORKERS
        events = [json.loads(record.value) for record in read(settings, settings.output_topic)]
        assert not read(settings, settings.dlq_topic), "an outage made a dead letter"
        with redis.client(decode_responses=True) as client:
            df = {term: int(count) for term, count in client.hgetall(KEYS.df).items()}
            live = int(client.hget(KEYS.stats, "documents"))
    _write(folder / "events.jsonl", events)
    logs = {path: path.read_text() for path in folder.glob("worker-*.log")}
    for path, log in logs.items():
        assert "Traceback" not in log, f"a traceback in {path}"
    skipped = sum(log.count("Kafka skipped the") for log in logs.values())
    late = deployment.kafka_proxy.late_deliveries
    say(f"{late} requests arrived late, and workers supplied {skipped} skipped markers")
    say(", ".join(f"{count} {fault}" for fault, count in Counter(plan).items()))
    return check(settings, records, events, df, live)


def _send_held_back(deployment, records):
    """Workers are faster than the sender, and would be idle again before the fault."""
    topic = deployment.direct.input_topic
    messages = [(topic, record["id"].encode(), _value(record), []) for record in records]
    with deployment.redis.stalled():
        assert send_messages(deployment.direct, messages, too_large=None) == len(messages)


def _value(record):
    """Half of the deletes are tombstones."""
    return None if record.get("deleted") and record["id"][-1] < "5" else json.dumps(record).encode()


def _await(deployment, condition, what, interval=0.2):
    def holds():
        deployment.check_alive()
        with suppress(Unavailable):
            return condition()

    wait_until(holds, PATIENCE, what, interval)


def _drained(settings):
    return not any(partition.lag for partition in group_lag(settings).values())


def _seq(redis):
    with redis.client() as client:
        return int(client.hget(KEYS.stats, "seq"))


def _write(path, items):
    with path.open("w") as file:
        file.writelines(json.dumps(item) + "\n" for item in items)

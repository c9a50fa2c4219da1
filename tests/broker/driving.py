"""Driving a `KafkaBroker` as a worker would, and looking at the result."""

from contextlib import suppress

from servers import wait_until
from streamtfidf.broker.reader import Reader
from streamtfidf.broker.sender import send_messages
from streamtfidf.errors import Unavailable

QUICK = {
    "request_timeout_ms": 1500,
    "bootstrap_timeout_ms": 1000,
    "transaction_timeout_ms": 2000,
    "session_timeout_ms": 3000,
    "heartbeat_interval_ms": 100,
    "metadata_max_age_ms": 300,
    "max_block_ms": 10_000,
}


def feed(settings, values, **options):
    """Send each value under a key of its own."""
    messages = [(settings.input_topic, b"%d" % number, value, []) for number, value in enumerate(values)]
    assert send_messages(settings, messages, too_large=None, **options) == len(messages)


def events(settings, *values):
    return [(settings.output_topic, b"key", value, []) for value in values]


def output(settings):
    with Reader(settings, [settings.output_topic]) as reader:
        return [record.value for record in reader]


def await_output(settings, expected):
    """A transaction's markers reach the partitions a moment after its commit returns."""
    wait_until(lambda: output(settings) == expected, 10, f"the output {expected!r:.200}")


def join(broker, other_than=None):
    def assigned():
        assignment, records = broker.poll(0.05, 100)
        assert records == []
        return assignment != other_than and assignment

    return wait_until(assigned, 20, "an assignment")


def start(broker):
    """Connect, join, and read from the beginning."""
    broker.restart()
    assignment = join(broker)
    broker.seek(dict.fromkeys(assignment.partitions, 0))
    return assignment


def recover(broker):
    """Restart until that works. Returns the assignment, and the committed offset of partition 0."""

    def attempt():
        with suppress(Unavailable):
            broker.restart()
            assignment = join(broker)
            return assignment, broker.committed([0])

    return wait_until(attempt, 60, "recovery")


def relay(broker, assignment, messages, offset):
    """Publish as a worker does: after an error, again only if the offset is not committed. Returns the assignment."""
    while True:
        try:
            broker.publish(messages, {0: offset}, assignment)
            return assignment
        except Unavailable:
            assignment, committed = recover(broker)
            if committed.get(0) == offset:
                return assignment


def read(broker, count, limit=5000):
    records = []
    wait_until(lambda: records.extend(broker.poll(0.1, limit)[1]) or len(records) >= count, 20, f"{count} records", 0)
    return records


def share(brokers, partitions):
    """Poll in turn until the brokers have split that many partitions, and return their assignments."""

    def settled():
        assignments = [broker.poll(0, 100)[0] for broker in brokers]
        if all(assignments) and sorted(n for each in assignments for n in each.partitions) == list(range(partitions)):
            generations = {each.membership.metadata.generation_id for each in assignments}
            return len(generations) == 1 and assignments

    # The gap between polls is where the client, left to itself, loses a join.
    return wait_until(settled, 15, "the group to settle", interval=0.1)

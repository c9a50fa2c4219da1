"""How often an alert calls the later of two documents the original, when they travel through six partitions."""

import msgspec

from benchmarks.pipeline import LONGEST_WAIT_SECONDS, Pipeline
from benchmarks.results import Figure, Result, Table, Target
from servers import wait_until
from streamtfidf import DuplicateEvent, Subscriber
from streamtfidf.broker.group import group_lag
from streamtfidf.broker.sender import send_messages


def order(inputs):
    name, documents = next(inputs.corpora())
    rows = [[count, *_later_originals(inputs.kafka, documents, count)] for count in (1, 3)]
    columns = ["Workers", "Alerts", "% that name a later original"]
    return Result(
        [Table(f"{name}, {len(documents):,} documents sent as `feed` sends them", columns, rows)],
        [Target("Alerts that name a later original, with one worker", rows[0][2], "%", at_most=0.5)],
        figures=[Figure("expect", "Alerts that name a later original, with three workers", rows[1][2], "%")],
    )


def _later_originals(kafka, documents, count):
    with Pipeline(kafka) as pipeline:
        settings, workers = pipeline.settings, [pipeline.start_worker() for _ in range(count)]
        share = settings.partitions // count
        wait_until(lambda: all(w.metrics().get("partitions") == share for w in workers), LONGEST_WAIT_SECONDS)
        messages = ((settings.input_topic, each["id"].encode(), msgspec.json.encode(each), []) for each in documents)
        send_messages(settings, messages, None, in_order=True)
        wait_until(lambda: not any(each.lag for each in group_lag(settings).values()), LONGEST_WAIT_SECONDS, None, 0.2)
        with Subscriber(follow=False, **settings.group("kafka")) as events:
            alerts = [event for event in events if isinstance(event, DuplicateEvent)]
    places = {document["id"]: place for place, document in enumerate(documents)}
    later = sum(places[alert.duplicate_of] > places[alert.id] for alert in alerts)
    return len(alerts), 100 * later / max(1, len(alerts))

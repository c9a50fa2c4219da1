"""From the call that sends a document to its vector reaching a `read_committed` consumer."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from kafka import KafkaConsumer, TopicPartition

from benchmarks.pipeline import Pipeline
from benchmarks.results import Figure, Result, Table, Target

RATE = 200
SETTLING = 2 * RATE  # documents sent first and not counted, while connections open


def latency(inputs):
    count = max(inputs.size(10 * RATE), RATE)
    documents, sent, seen = list(inputs.stream("news", SETTLING + count)), {}, {}

    def paced():
        started = time.perf_counter()
        for number, document in enumerate(documents):
            time.sleep(max(started + number / RATE - time.perf_counter(), 0))
            sent[document["id"]] = time.perf_counter()
            yield document

    with Pipeline(inputs.kafka) as pipeline:
        worker = pipeline.start_worker()
        pipeline.warm_up()
        with _subscriber(pipeline.settings) as consumer, pipeline.producer(linger_ms=0) as producer:
            with ThreadPoolExecutor(1) as pool:
                sending = pool.submit(pipeline.send, producer, paced())
                deadline = time.monotonic() + len(documents) / RATE + 60
                while len(seen) < len(documents):
                    worker.check()
                    if time.monotonic() > deadline:
                        raise TimeoutError(f"only {len(seen):,} of {len(documents):,} vectors arrived")
                    for records in consumer.poll(100).values():
                        for id in sent.keys() & {record.key.decode() for record in records}:
                            seen.setdefault(id, time.perf_counter())
            sending.result()
    delays = [1000 * (seen[document["id"]] - sent[document["id"]]) for document in documents[SETTLING:]]
    median, p99, longest = np.percentile(delays, [50, 99, 100]).tolist()
    caption = f"Milliseconds from send to a subscriber, for {count:,} documents of {inputs.name('news')} at {RATE}/s"
    return Result(
        [Table(caption, ["Median", "p99", "Longest"], [[median, p99, longest]])],
        [Target(f"p99 latency at {RATE} documents a second", p99, " ms", at_most=100)],
        figures=[Figure("expect", f"From send to subscriber at {RATE} documents/s, p99", p99, " ms")],
    )


def _subscriber(settings):
    consumer = KafkaConsumer(
        bootstrap_servers=list(settings.bootstrap_server),
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        fetch_max_wait_ms=10,
    )
    consumer.assign([TopicPartition(settings.output_topic, number) for number in range(settings.partitions)])
    return closing(consumer)

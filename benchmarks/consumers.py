"""What a worker is compared with, each run as a process: `NAME SETTINGS_AS_JSON`."""

import signal
import sys

import msgspec
import redis
from kafka import KafkaConsumer, KafkaProducer
from kafka.structs import OffsetAndMetadata

from benchmarks.inputs import text_of
from streamtfidf.broker.config import ClientConfig
from streamtfidf.broker.kafka_broker import KafkaBroker
from streamtfidf.settings import Settings


def _clients(settings, transactional_id=None):
    """Returns a consumer and a producer of kafka-python, set up exactly as a worker's are."""
    config = ClientConfig(settings)
    reading = config.reader(settings.consumer_group) | {"max_poll_records": settings.batch_size}
    return KafkaConsumer(settings.input_topic, **reading), KafkaProducer(**config.producer([], True, transactional_id))


def own_relay(settings):
    """Copies records exactly once without looking at them, through the code by which a worker uses Kafka."""
    broker, known = KafkaBroker(settings), None
    broker.restart()
    while True:
        assignment, records = broker.poll(1, settings.batch_size)
        if assignment and assignment != known:
            known = assignment
            broker.seek(dict.fromkeys(assignment.partitions, 0) | broker.committed(assignment.partitions))
        elif records:
            messages = [(settings.output_topic, record.key, record.value, []) for record in records]
            broker.publish(messages, {record.partition: record.offset + 1 for record in records}, assignment)


def relay(settings):
    """Does the same through kafka-python's public calls."""
    output = settings.output_topic
    consumer, producer = _clients(settings, transactional_id=output)
    producer.init_transactions()
    while True:
        if polled := consumer.poll(1000):
            producer.begin_transaction()
            for records in polled.values():
                for record in records:
                    producer.send(output, record.value, record.key, partition=record.partition)
            producer.flush()
            offsets = {each: OffsetAndMetadata(records[-1].offset + 1) for each, records in polled.items()}
            producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
            producer.commit_transaction()


def glue(settings):
    """river for vectors, datasketch for alerts, and df in Redis by one pipeline a batch. At least once."""
    from collections import Counter

    from datasketch import MinHash, MinHashLSH
    from river.feature_extraction import TFIDF

    from benchmarks.peers import BANDS, HASHES

    (consumer, producer), store, output = _clients(settings), redis.from_url(settings.redis_url), settings.output_topic
    model, blank, index = TFIDF(), MinHash(HASHES), MinHashLSH(num_perm=HASHES, params=(BANDS, HASHES // BANDS))
    while True:
        records, dfs = [record for some in consumer.poll(1000).values() for record in some], Counter()
        for record in records:
            document = msgspec.json.decode(record.value)
            id, text, sketch = document["id"], text_of(document), blank.copy()
            model.learn_one(text)
            vector = model.transform_one(text)
            dfs.update(vector.keys())
            sketch.update_batch([term.encode() for term in vector])
            events = [{"type": "vector", "id": id, "vector": vector}]
            if found := index.query(sketch):
                events.append({"type": "duplicate", "id": id, "matches": found[: Settings.max_matches]})
            index.insert(id, sketch, check_duplication=False)
            for event in events:
                producer.send(output, msgspec.json.encode(event), record.key, partition=record.partition)
        if records:
            pipeline = store.pipeline(transaction=False).incrby("documents", len(records))
            for term, count in dfs.items():
                pipeline.hincrby("df", term, count)
            pipeline.execute()
            producer.flush()
            consumer.commit()


def main(name, options):
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    {"relay": relay, "own_relay": own_relay, "glue": glue}[name](Settings.of(msgspec.json.decode(options)))


if __name__ == "__main__":
    main(*sys.argv[1:])

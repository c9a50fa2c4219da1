"""What a worker is compared with, each run as a process: `NAME BROKER GROUP INPUT OUTPUT REDIS_URL`."""

import signal
import sys

import msgspec
import redis
from kafka import KafkaConsumer, KafkaProducer
from kafka.structs import OffsetAndMetadata

from benchmarks.inputs import text_of
from benchmarks.pipeline import PRODUCER
from streamtfidf.settings import Settings

CONSUMER = {
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    "isolation_level": "read_committed",
    "max_poll_records": Settings.batch_size,
    "max_partition_fetch_bytes": 4 << 20,
    "fetch_max_wait_ms": 100,
}


def relay(consumer, broker, output, _):
    """Copies records exactly once without looking at them: the most that kafka-python allows."""
    producer = KafkaProducer(bootstrap_servers=broker, transactional_id=output, **PRODUCER)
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


def glue(consumer, broker, output, redis_url):
    """river for vectors, datasketch for alerts, and df in Redis by one pipeline a batch. At least once."""
    from collections import Counter

    from datasketch import MinHash, MinHashLSH
    from river.feature_extraction import TFIDF

    from benchmarks.peers import BANDS, HASHES

    producer, store = KafkaProducer(bootstrap_servers=broker, **PRODUCER), redis.from_url(redis_url)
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


def main(name, broker, group, source, output, redis_url):
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    consumer = KafkaConsumer(source, bootstrap_servers=broker, group_id=group, **CONSUMER)
    {"relay": relay, "glue": glue}[name](consumer, broker, output, redis_url)


if __name__ == "__main__":
    main(*sys.argv[1:])

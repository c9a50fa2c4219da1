"""A million documents through a real worker."""

import time
from collections import deque
from itertools import islice
from statistics import median

from benchmarks import peers
from benchmarks.inputs import text_of
from benchmarks.journals import batches, replayed
from benchmarks.pipeline import Pipeline
from benchmarks.results import Result, Table, Target
from benchmarks.timing import one_core, rates, seconds

COMPACTION_SECONDS = 2  # the default period would outlast the run


def million(inputs):
    size, extra = inputs.size(1_000_000), inputs.size(20_000)
    stream = inputs.stream("news", size + extra)
    with Pipeline(inputs.kafka, window=size) as pipeline:
        worker = pipeline.start_worker()
        pipeline.warm_up()
        started = time.perf_counter()
        pipeline.feed(islice(stream, size))
        more = list(stream)
        ingest = pipeline.wait_until_drained(0.25) - started
        resident, stored = worker.resident_bytes() / 1e9, _redis_bytes(pipeline) / 1e9
        pipeline.stop(worker)

        started = time.perf_counter()
        worker = pipeline.start_worker()
        worker.wait_until_ready()
        restart, restarted = time.perf_counter() - started, worker.resident_bytes() / 1e9
        pipeline.stop(worker)
        ours = _rate_when_full(pipeline.settings, more)
    [theirs] = rates({"": lambda texts: deque(peers.datasketch(texts), 0)}, list(map(text_of, more)), 1).values()
    rows = [
        ["Ingest through one worker, seconds", ingest],
        ["Restart until ready, seconds", restart],
        ["Worker after ingest, GB resident", resident],
        ["Worker after the restart, GB resident", restarted],
        ["Redis, GB used", stored],
        [f"The engine on {extra:,} more, one core, documents/s", round(ours)],
        ["datasketch on the same, from an empty index, documents/s", round(theirs)],
    ]
    at = f"{size:,} live documents"
    return Result(
        [Table(f"{inputs.name('news')}, {at}", ["", "Measured"], rows)],
        [
            Target(f"Rate against datasketch at {at}", ours / theirs, "×", at_least=1),
            Target(f"Worker memory at {at}", max(resident, restarted), " GB", at_most=1.2),
            Target(f"Redis memory at {at}", stored, " GB", at_most=0.7),
            Target(f"Restart time against ingest time at {at}", restart / ingest, "×", at_most=0.1),
        ],
    )


def _rate_when_full(settings, documents):
    """Tokenising, expiry and search, on a replica of the full corpus."""

    def process(some):
        for batch in batches(settings, some, 2000):
            replica.engine.process(batch, time.time_ns() // 1_000_000)

    with replayed(settings) as replica, one_core():
        replica.engine.prepare()
        process(documents[:10])
        return len(documents[10:]) / seconds(process, documents[10:])


def memory(inputs):
    window, early, late = map(inputs.size, (50_000, 200_000, 1_000_000))
    stream, readings = inputs.stream("churn", late), []
    with Pipeline(inputs.kafka, window=window, compaction_period=f"{COMPACTION_SECONDS}s") as pipeline:
        worker = pipeline.start_worker()
        for count in (early, late - early):
            pipeline.feed(islice(stream, count))
            pipeline.wait_until_drained(0.25)
            samples = []
            for _ in range(5):  # the mark trails the head by a period, and removals stay for one more
                time.sleep(COMPACTION_SECONDS)
                samples.append(worker.resident_bytes())
            readings.append((median(samples) / 1e6, _redis_bytes(pipeline) / 1e6))
    rows = [[name, a, b, b / a] for name, a, b in zip(("Worker", "Redis"), *readings, strict=True)]
    caption = f"MB with a window of {window:,}, on tickets that each have new words and of which a fifth are edits"
    return Result(
        [Table(caption, ["", f"After {early:,}", f"After {late:,}", "Growth"], rows)],
        [
            Target(f"{row[0]} memory after {late:,} documents against {early:,}", row[3], "×", at_most=1.2)
            for row in rows
        ],
    )


def _redis_bytes(pipeline):
    return pipeline.redis.info("memory")["used_memory"]

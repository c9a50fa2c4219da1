"""Whole processes, from start to exit."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.inputs import write
from benchmarks.journals import write_journal
from benchmarks.pipeline import Pipeline
from benchmarks.results import Figure, Median, Result, Table, Target
from benchmarks.timing import STREAMTFIDF, call, race, seconds
from servers import RedisServer, wait_until
from streamtfidf.settings import Settings

FIT = """
import sys, msgspec
from sklearn.feature_extraction.text import TfidfVectorizer
records = map(msgspec.json.decode, open(sys.argv[1], "rb"))
TfidfVectorizer().fit(f"{record.get('title', '')} {record.get('text', '')}" for record in records)
"""


def scan(inputs):
    count = inputs.size(100_000)
    with tempfile.TemporaryDirectory() as folder:

        def scan_to_file(path):
            with Path(folder, "events.jsonl").open("wb") as events:
                call(*STREAMTFIDF, "scan", path, stdout=events)

        scan_to_file(write(Path(folder, "few.jsonl"), inputs.stream("news", 1000)))
        path = write(Path(folder, "news.jsonl"), inputs.stream("news", count))
        contenders = {
            "`streamtfidf scan`, events written to a file": partial(scan_to_file, path),
            "scikit-learn, reading and `fit` only": partial(call, sys.executable, "-c", FIT, path),
        }
        taken = race(contenders, inputs.repeats, patience=10)
    rows = [[who, median, median.rate(count)] for who, median in taken.items()]
    ours, theirs = taken.values()
    return Result(
        [Table(f"{inputs.name('news')}, {count:,} documents, one core", ["", "Seconds", "Documents/s"], rows)],
        [Target("`scan` against scikit-learn's `fit`", theirs / ours, "×", at_least=2)],
        figures=[Figure("commands", f"`scan` of {count:,} documents to a file", ours, " s")],
    )


def startup(inputs):
    documents = list(inputs.stream("news", 10))
    with tempfile.TemporaryDirectory() as folder, RedisServer() as redis:
        write_journal(Settings(redis_url=redis.url), documents)
        commands = {
            "`--help`": (0.4, ["--help"]),
            "`weights`": (0.4, ["weights", "the", "--redis-url", redis.url]),
            "`scan` of ten documents": (1.5, ["scan", write(Path(folder, "ten.jsonl"), documents)]),
        }
        contenders = {name: partial(call, *STREAMTFIDF, *arguments) for name, (_, arguments) in commands.items()}
        race(contenders, 1)  # fills the compiler's cache
        taken = race(contenders, inputs.repeats + 2)
    return Result(
        [Table("With a warm cache", ["", "Seconds"], [list(row) for row in taken.items()])],
        [Target(f"Start-up: {name}", taken[name], " s", at_most=limit) for name, (limit, _) in commands.items()],
        figures=[Figure("commands", "`scan` of ten documents", taken["`scan` of ten documents"], " s")],
    )


def compiling(inputs):
    """On every core, as a first run uses two."""
    taken = []
    for _ in range(inputs.repeats):
        with tempfile.TemporaryDirectory() as folder:
            path = write(Path(folder, "ten.jsonl"), ({**d, "title": "<b>A</b>"} for d in inputs.stream("news", 10)))
            taken.append(seconds(call, "env", f"NUMBA_CACHE_DIR={folder}", *STREAMTFIDF, "scan", path))
    first = Median.of(taken)
    return Result(
        [],
        [Target("The first `scan` on a machine", first, " s", at_most=8)],
        figures=[Figure("commands", "The first `scan` on a machine, which compiles", first, " s")],
    )


def backfill(inputs):
    """From the start of the command until an idle worker has taken in the whole file."""
    count = inputs.size(100_000)
    with tempfile.TemporaryDirectory() as folder, Pipeline(inputs.kafka) as pipeline:
        path, settings = write(Path(folder, "news.jsonl"), inputs.stream("news", count)), pipeline.settings
        worker = pipeline.start_worker()
        pipeline.warm_up()
        expected, started = worker.metrics()["corpus_documents"] + count, time.perf_counter()
        where = "--bootstrap-server", inputs.kafka.address, "--input-topic", settings.input_topic
        call(*STREAMTFIDF, "backfill", path, *where)
        wait_until(lambda: worker.metrics().get("corpus_documents") == expected, 600, "the backfill", 0.1)
        taken = time.perf_counter() - started
    return Result([], figures=[Figure("commands", f"`backfill` of {count:,}, until a worker has them", taken, " s")])

"""A million live documents, which is the default window, and the memory of a stream that never ends."""

import tempfile
import time
from collections import deque
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.inputs import text_of
from benchmarks.pipeline import Pipeline
from benchmarks.results import Figure, Median, Result, Table, Target
from benchmarks.sections.queries import LIMITS_MS, http_times, percentiles, questions_about
from benchmarks.sections.views import server_catches_up, views_during_ingest
from benchmarks.timing import inputs_frozen, one_core, seconds
from streamtfidf import Corpus

COMPACTION_SECONDS = 1  # the default period would outlast the run
STEPS, LAST_STEPS = 100, 5
OURS, RENSA = "streamtfidf `add_many`", "rensa, `re` tokens"


def million(inputs):
    """The library and rensa take turns at each hundredth of the stream, and both keep all of it."""
    size, corpus = inputs.size(1_000_000), Corpus()
    step, stream = size // STEPS, inputs.stream("news", size)
    contenders = {
        OURS: lambda documents, _: [result.duplicate_of for result in corpus.add_many(documents).duplicates],
        RENSA: _fed(peers.rensa),
        "rensa, `str.split` tokens": _fed(peers.rensa, tokens=peers.split_tokens),
    }
    times, small = {who: [] for who in contenders}, Corpus()
    small.add_many(inputs.stream("news", 200))
    _upkeep(small)  # compiles it
    with one_core(), inputs_frozen():
        while documents := list(islice(stream, step)):
            texts = list(map(text_of, documents))
            for who, function in contenders.items():
                times[who].append(seconds(function, documents, texts))
        contenders.clear()
        pause, saving, loading = _upkeep(corpus)
    last = {who: Median.of(taken[-LAST_STEPS:]).rate(step) for who, taken in times.items()}
    rows = [[who, size / sum(taken), last[who]] for who, taken in times.items()]
    columns = ["Documents/s", f"All {size:,}", f"The last {LAST_STEPS * step:,}"]
    return Result(
        [Table("", columns, rows)],
        [Target(f"The last of {size:,} documents against {RENSA}", last[OURS] / last[RENSA], "×", at_least=0.6)],
        figures=[
            Figure("sizing", "Pause to reclaim space or rebuild the index", pause, " s"),
            Figure("commands", f"`save` of {size:,}, with texts", saving, " s"),
            Figure("commands", "`load` of that file", loading, " s"),
        ],
    )


def _upkeep(corpus):
    """Returns the seconds to reclaim space and rebuild the indexes, to save, and to load."""
    with tempfile.TemporaryDirectory() as folder:
        engine, path = corpus.current(), Path(folder, "corpus")
        return seconds(engine.reclaim) + seconds(engine.prepare), seconds(corpus.save, path), seconds(Corpus.load, path)


def _fed(peer, **options):
    """Returns a function that gives one index of a streaming peer more texts."""
    waiting = deque()
    alerts = peer(iter(waiting.popleft, None), **options)

    def feed(_, texts):
        waiting.extend(texts)
        deque(islice(alerts, len(texts)), 0)

    return feed


def million_served(inputs):
    """One worker takes in the stream and restarts, and then `serve` answers queries about it."""
    size, asked = inputs.size(1_000_000), inputs.size(200)
    stream = iter(inputs.stream("news", size + size // 10))
    with Pipeline(inputs.kafka, window=size) as pipeline:
        worker = pipeline.start_worker()
        pipeline.warm_up()
        started = time.perf_counter()
        pipeline.feed(islice(stream, size))
        ingest = pipeline.wait_until_drained(0.25) - started
        resident, stored = worker.resident_bytes() / 1e9, _redis_bytes(pipeline) / 1e9
        pipeline.stop(worker)

        started = time.perf_counter()
        worker = pipeline.start_worker()
        worker.wait_until_ready()
        restart, resident = time.perf_counter() - started, max(resident, worker.resident_bytes() / 1e9)
        pipeline.stop(worker)

        backlog, server = list(stream), pipeline.start_server()
        views = views_during_ingest(pipeline, server.port, backlog[:-asked])  # it times the server's start, so is first
        server_catches_up(server.port)
        times = http_times(server.port, questions_about(backlog[:-asked], backlog[-asked:]))
        serving = server.resident_bytes() / 1e9
    at, p95 = f"{size:,} live documents", {name: percentiles(taken)[1] for name, taken in times.items()}
    return Result(
        [
            Table(f"HTTP at {at}", ["", "Median ms", "p95"], [[name, *percentiles(times[name])] for name in times]),
            *views.tables,
        ],
        [
            Target(f"Worker memory at {at}", resident, " GB", at_most=1.2),
            Target(f"Redis memory at {at}", stored, " GB", at_most=0.9),
            Target(f"Restart time against ingest time at {at}", restart / ingest, "×", at_most=0.1),
            *(Target(f"HTTP `{name}` p95 at {at}", p95[name], " ms", at_most=most) for name, most in LIMITS_MS.items()),
            *views.targets,
        ],
        figures=[
            Figure("expect", f"One worker, filling a window of {size:,}", size / ingest, " documents/s"),
            *(Figure("expect", f"HTTP `{name}` in that window, p95", p95[name], " ms") for name in LIMITS_MS),
            Figure("sizing", "Memory of a worker", resident, " GB"),
            Figure("sizing", "Memory of `serve`", serving, " GB"),
            Figure("sizing", "Memory of Redis, with texts", stored, " GB"),
            Figure("sizing", "Restart until ready", restart, " s"),
            *views.figures,
        ],
    )


def memory(inputs):
    window, early, late = map(inputs.size, (20_000, 80_000, 400_000))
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

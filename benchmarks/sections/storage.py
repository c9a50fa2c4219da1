"""What stored texts cost a worker and Redis, and how long it takes to change a stored corpus."""

from contextlib import closing
from dataclasses import replace
from statistics import median

from benchmarks.pipeline import Pipeline
from benchmarks.results import Figure, Result, Table, Target
from benchmarks.timing import seconds
from streamtfidf.state.journal import Journal
from streamtfidf.state.reindexing import Reindexer


def storage(inputs):
    documents = list(inputs.stream("news", inputs.size(30_000)))
    rates, sizes = {"none": [], "all": []}, {}
    for last in [False] * (min(inputs.repeats, 2) - 1) + [True]:
        for store_text, measured in rates.items():
            with Pipeline(inputs.kafka, store_text=store_text) as pipeline:
                worker = pipeline.start_worker()
                pipeline.warm_up()
                released = pipeline.release(documents)
                measured.append(len(documents) / (pipeline.wait_until_drained() - released))
                pipeline.stop(worker)
                keys = pipeline.redis.keys("streamtfidf:*")
                sizes[store_text] = sum(pipeline.redis.memory_usage(key, samples=0) for key in keys) / len(documents)
                if last and store_text == "all":
                    changes = _changes(pipeline.settings, pipeline.redis)
    rate = {store_text: median(measured) for store_text, measured in rates.items()}
    caption = f"{inputs.name('news')}, {len(documents):,} documents"
    rows = [[f"`--store-text {name}`", round(rate[name]), round(sizes[name])] for name in rate]
    return Result(
        [
            Table(caption, ["`run`", "Documents/s", "Bytes in Redis a document"], rows),
            Table(caption, ["Change", "ms"], [[name, taken * 1000] for name, taken in changes.items()]),
        ],
        [Target("One worker that stores texts, against one that does not", rate["all"] / rate["none"], "×", 0.85)],
        figures=[Figure("commands", f"`reindex` of {len(documents):,}", changes["`reindex --stem english`"], " s")],
    )


def _changes(settings, redis):
    """The move from format 1 touches no entry, so a corpus that is only labelled as format 1 takes as long."""
    journal = Journal(settings)
    with closing(journal.connection):
        redis.hset(journal.keys.meta, "format", 1)
        moved = seconds(journal.open)
        reindexer = Reindexer(settings, replace(settings, stem="english"), journal)
        reindexed = seconds(reindexer.run, lambda done: None)
    return {"From format 1 to format 2, after the usual replay": moved, "`reindex --stem english`": reindexed}

"""Real feeds trickle, so a journal of tiny entries must replay about as fast as one of large entries."""

import time
from functools import partial

from benchmarks.journals import replayed, write_journal
from benchmarks.results import Result, Table, Target
from benchmarks.timing import race
from servers import RedisServer
from streamtfidf.settings import Settings
from streamtfidf.state.compaction import Compactor


def replay(inputs):
    documents = list(inputs.stream("news", inputs.size(8000)))
    with RedisServer() as redis:
        large = Settings(redis_url=redis.url, corpus="large")
        single = Settings(redis_url=redis.url, corpus="single", batch_size=1)
        for settings in (large, single):
            write_journal(settings, documents)
        _replay(large)
        raw = race({"One at a time, not compacted": partial(_replay, single)}, 1)
        _compact(single)
        contenders = {"One at a time, compacted": partial(_replay, single), "Large batches": partial(_replay, large)}
        taken = race(contenders, inputs.repeats + 2)
    compacted, batched = taken.values()
    rows = [[name, seconds * 1000, seconds / batched] for name, seconds in (raw | taken).items()]
    caption = f"Replay of {len(documents):,} documents of {inputs.name('news')}"
    return Result(
        [Table(caption, ["Written", "ms", "Against large batches"], rows)],
        [Target("Replay time of a compacted trickle, against large batches", compacted / batched, "×", at_most=2)],
    )


def _replay(settings):
    with replayed(settings) as replica:
        return replica


def _compact(settings):
    """Lets three periods pass on the compactor's clock, as the mark trails the head by one."""
    with replayed(settings) as replica:
        compactor = Compactor(replica)
        for period in range(3):
            now = time.time() + 2 * period * settings.compaction_period
            compactor.step(now)
            replica.step("head")  # to learn of the new mark
            while compactor.step(now):
                pass

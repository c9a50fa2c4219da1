"""Thousands of random schedules, and proof that they notice the loss of each guard.

`SCHEDULES=20000 make test ARGS=tests/worker/test_simulation.py` runs more.
"""

import gc
import inspect
import logging
import os
import shutil
import sys
import textwrap
from collections import Counter
from contextlib import closing

import pytest

from streamtfidf.errors import SetupError
from streamtfidf.settings import Settings
from streamtfidf.state import compaction, scripts
from streamtfidf.state.connection import Connection
from streamtfidf.worker.monitor import Monitor
from streamtfidf.worker.outgoing import Composer
from streamtfidf.worker.worker import Worker
from tests.worker.simulation.kafka_model import ModelBroker
from tests.worker.simulation.schedule import Schedule

SCHEDULES = int(os.environ.get("SCHEDULES", 2000))
SCRIPTS = ("snapshot", "open", "beat", "read", "progress", "append", "clear", "mark", "frames", "rewrite")
STEPS = [f"{when} {script}" for when in ("before", "after") for script in SCRIPTS]
STEPS += ["restart", "poll", "polled", "committed", "bounds", "publish", "delivered", "offsets sent", "published"]


@pytest.fixture
def run(redis_server):
    """Runs the schedules of the first seeds, and returns a count of what happened in them."""
    monitor = Monitor()

    def run(climate, schedules):
        seen = Counter()
        for seed in range(schedules):
            try:
                seen += Schedule(seed, climate, connection, monitor).run()
            except Exception as error:
                error.add_note(f"in the {climate} schedule with seed {seed}")
                raise
            # A schedule's workers hold tens of megabytes in cycles, and the collector goes by the number of objects.
            gc.collect()
            if seed == 2:  # By now the kernels are loaded, and later collections need not walk all that.
                gc.freeze()
        return seen

    logging.disable()
    with closing(Connection(Settings(redis_url=redis_server.url))) as connection:
        yield run
    gc.unfreeze()
    logging.disable(logging.NOTSET)


def test_a_crash_a_stall_or_a_lost_reply_at_any_step_changes_nothing(run):
    seen = run("stormy", SCHEDULES // 2)
    assert not [(fault, step) for fault in ("crash", "stall", "loss") for step in STEPS if not seen[fault, step]]
    assert seen["repeats"] and seen["replays"] and seen["surges"]
    assert any(seen[fault, "late commit"] for fault in ("crash", "stall", "loss"))


def test_nothing_is_published_twice_when_redis_loses_data(run):
    seen = run("forgetful", SCHEDULES * 3 // 10)
    assert seen["rollbacks"] and seen["flushes"]


def test_compaction_keeps_the_corpus_and_drops_the_rest_even_during_a_replay(run):
    seen = run("compacting", SCHEDULES * 3 // 20)
    assert seen["interrupted replays"] and seen["purges"]


def test_without_faults_nobody_replays(run):
    run("calm", SCHEDULES // 20)


# For each guard: where it is, its text, what replaces it, the climate that needs it, and how the loss shows.
GUARDS = {
    "token check": ("append.lua", "field('token', '') ~= batch.previous", "false", "stormy", ""),
    "counted-offset check": (
        "append.lua",
        "field('counted:' .. partition, '') ~= offset",
        "false",
        "stormy",
        "skipped or counted twice",
    ),
    "publishing only from the committed offset": (
        Composer.compose,
        "committed.get(item.partition, 0)",
        "0",
        "forgetful",
        "published twice",
    ),
    "the condition in step 6": (
        "clear.lua",
        " and tonumber(last) <= tonumber(committed[partition])",
        "",
        "stormy",
        "never published",
    ),
    "step 3 for a batch without changes": (
        Worker._append,
        "if not self._journal.append(",
        "if step.work.batch.rows['effect'].any() and not self._journal.append(",
        "stormy",
        "never counted",
    ),
    "waiting for other workers' partitions to be counted again": (
        Worker._recover,
        "missing_offsets(self._settings, counted, group)",
        "{p: end for p, end in missing_offsets(self._settings, counted, group).items() if p in partitions}",
        "forgetful",
        "before the lost ones",
    ),
    "reading omitted letters again": (
        Worker._answer_again,
        "with_whole_letters(item, self._broker, assignment, self._beat)",
        "item",
        "stormy",
        "dead letters",
    ),
    "a new producer epoch": (ModelBroker.restart, "self._epoch += 1", "pass", "stormy", "twice|wrong dead letters"),
    "the delayed mark": ("mark.lua", "field('next_mark', '0')", "safe_point()", "calm", "a replay without any fault"),
    "compacting texts": (
        compaction.Compactor._rewrite_texts,
        "compacted(frames, live)",
        "compacted(frames, np.arange(1000))",
        "calm",
        "stay in Redis",
    ),
}


@pytest.fixture
def mutate(monkeypatch, tmp_path):
    def replaced(source, old, new):
        if source.count(old) != 1:
            pytest.fail(f"the guard {old!r} has moved")
        return source.replace(old, new)

    def mutate(place, old, new):
        if isinstance(place, str):
            script = shutil.copytree(scripts.FOLDER, tmp_path / "lua") / place
            script.write_text(replaced(script.read_text(), old, new))
            monkeypatch.setattr(scripts, "FOLDER", script.parent)
            scripts.script.cache_clear()
        else:
            defined = {}
            source = replaced(textwrap.dedent(inspect.getsource(place)), old, new)
            exec(source, vars(sys.modules[place.__module__]), defined)
            monkeypatch.setattr(place, "__code__", defined[place.__name__].__code__)

    yield mutate
    scripts.script.cache_clear()


@pytest.mark.parametrize("guard", GUARDS)
def test_the_schedules_fail_without(guard, run, mutate):
    place, old, new, climate, complaint = GUARDS[guard]
    mutate(place, old, new)
    with pytest.raises((AssertionError, SetupError), match=complaint or None):
        run(climate, 1000)

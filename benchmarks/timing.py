"""How contenders are timed."""

import gc
import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager

from benchmarks.results import Median

PATIENCE_SECONDS = 6.0  # a contender that has used this much is not repeated
STREAMTFIDF = (sys.executable, "-m", "streamtfidf")


@contextmanager
def one_core():
    """Holds this thread, and the threads and processes that it starts, to one core where the system can."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def seconds(function, *arguments):
    started = time.perf_counter()
    kept = function(*arguments)  # noqa: F841  Freeing it is not part of the work.
    return time.perf_counter() - started


@contextmanager
def inputs_frozen():
    """Keeps the garbage collector from charging contenders for walking the benchmark's own documents."""
    gc.collect()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def race(contenders, repeats, patience=PATIENCE_SECONDS):
    """Runs functions in turn on one core, round after round, and gives each one's median time, by name."""
    times = defaultdict(list)
    with one_core(), inputs_frozen():
        for _ in range(repeats):
            for name, function in contenders.items():
                if sum(times[name]) < patience:
                    times[name].append(seconds(function))
    return {name: Median.of(taken) for name, taken in times.items()}


def rates(contenders, documents, repeats):
    """Documents a second for functions of a list of documents, after each has run once to compile and import."""
    for function in contenders.values():
        function(documents[:200])
    timed = race({name: lambda f=function: f(documents) for name, function in contenders.items()}, repeats)
    return {name: taken.rate(len(documents)) for name, taken in timed.items()}


def call(*command, stdout=subprocess.DEVNULL):
    """Runs a process to its end. Raises if it fails."""
    subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=stdout, check=True)

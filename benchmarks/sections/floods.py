"""Streams in which half the documents are alike, where a naive search is quadratic."""

from functools import partial

from benchmarks.results import Result, Table, Target
from benchmarks.sections.library import add_many
from benchmarks.timing import race

SHARES_OF_NEWS = {"storm": 1 / 2, "template": 1 / 5}


def floods(inputs):
    large = inputs.size(200_000)
    sizes = large // 10, large
    streams = {kind: list(inputs.stream(kind, large)) for kind in ("news", *SHARES_OF_NEWS)}
    add_many(streams["storm"][:200])
    contenders = {(kind, size): partial(add_many, streams[kind][:size]) for kind in streams for size in sizes}
    taken = race(contenders, inputs.repeats)

    rows, targets = [], []
    for kind in streams:
        share, growth = taken["news", large] / taken[kind, large], taken[kind, large] / taken[kind, sizes[0]]
        rows.append([inputs.name(kind), *(round(size / taken[kind, size]) for size in sizes), share, growth])
        if kind in SHARES_OF_NEWS:
            targets.append(Target(f"Rate against news: {kind}", share, "×", at_least=SHARES_OF_NEWS[kind]))
            targets.append(Target(f"Time for ten times the documents: {kind}", growth, "×", at_most=15))
    columns = ["", *(f"First {size:,}" for size in sizes), "Against news", "Time for ten times as many"]
    return Result([Table("Documents a second through `add_many`", columns, rows)], targets)

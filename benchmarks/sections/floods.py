"""How the time grows with the corpus, also on streams in which half the documents are alike."""

from functools import partial

from benchmarks.results import Figure, Median, Result, Table, Target
from benchmarks.sections.library import add_many
from benchmarks.timing import race

SHARES_OF_NEWS = {"storm": 1 / 2, "template": 1 / 5}
MOST_GROWTH = 15


def floods(inputs):
    large, rows, targets, rate = inputs.size(50_000), [], [], {}
    for kind in ("news", "storm", "template", "forms"):
        small_time, large_time = _times(inputs, kind, large, inputs.repeats)
        rate[kind], growth = large_time.rate(large), large_time / small_time
        rows.append([kind, rate[kind], growth])
        targets.append(Target(f"Time for ten times the documents: {kind}", growth, "×", at_most=MOST_GROWTH))
    for kind, share in SHARES_OF_NEWS.items():
        targets.append(Target(f"Rate against news: {kind}", rate[kind] / rate["news"], "×", at_least=share))
    return Result([Table("", ["", f"Documents/s over {large:,}", f"Time ÷ that of {large // 10:,}"], rows)], targets)


def related_growth(inputs):
    large = inputs.size(200_000)
    small_time, large_time = _times(inputs, "news", large, inputs.repeats, related=5)
    sizes = {large // 10: small_time, large: large_time}
    rates = [[size, taken.rate(size)] for size, taken in sizes.items()]
    growth = Target("Time for ten times the documents: `related=5`", large_time / small_time, "×", at_most=MOST_GROWTH)
    figure = Figure("commands", f"`add_many` of {large:,} with `related=5`", large_time, " s")
    return Result([Table("With `related=5`, on news", ["Documents", "Documents/s"], rates)], [growth], figures=[figure])


def _times(inputs, kind, large, rounds, **settings):
    """Returns the seconds for a tenth of the documents and for all. Each round has a seed of its own."""
    times = []
    for seed in range(1, rounds + 1):
        documents = list(inputs.stream(kind, large, seed=seed))
        add_many(documents[:200], **settings)
        small = race({"": partial(add_many, documents[: large // 10], **settings)}, inputs.repeats, patience=2)
        times.append([*small.values(), *race({"": partial(add_many, documents, **settings)}, 1).values()])
    return map(Median.of, zip(*times, strict=True))

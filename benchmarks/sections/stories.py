"""What `--stories` costs: in the library, in a worker, as the corpus grows, and to list them."""

from functools import partial

from benchmarks.pipeline import Pipeline
from benchmarks.results import Figure, Result, Table, Target
from benchmarks.timing import race
from streamtfidf import Corpus


def stories(inputs):
    documents = list(inputs.stream("news", inputs.size(100_000)))
    tenth, corpus = documents[: len(documents) // 10], Corpus(stories=True)
    _add_many(tenth, True).stories()  # compiles
    small = race({on: partial(_add_many, tenth, on) for on in (False, True)}, inputs.repeats)
    large = race({False: partial(_add_many, documents, False), True: partial(corpus.add_many, documents)}, 1)
    served = documents[: len(documents) // 3]
    run = {on: _drained(inputs.kafka, served, on) for on in (False, True)}
    listing = race({sort: partial(corpus.stories, sort=sort) for sort in ("size", "growth", "time")}, inputs.repeats)
    timed = {"`add_many`, a tenth": (tenth, small), "`add_many`": (documents, large), "`run`": (served, run)}
    rows = [
        [how, len(some), round(len(some) / t[False]), round(len(some) / t[True])] for how, (some, t) in timed.items()
    ]
    return Result(
        [
            Table(f"{inputs.name('news')}, documents a second", ["", "Documents", "Without stories", "With"], rows),
            Table("`stories()`", ["Sorted by", "ms"], [[sort, 1000 * taken] for sort, taken in listing.items()]),
        ],
        [
            Target("`add_many` with stories against without", large[False] / large[True], "×", at_least=0.5),
            Target("`run` with stories against without", run[False] / run[True], "×", at_least=0.5),
            Target("Time for ten times the documents: stories", large[True] / small[True], "×", at_most=15),
        ],
        figures=[Figure("commands", f"`add_many` of {len(documents):,} with `stories=True`", large[True], " s")],
    )


def _add_many(documents, stories):
    corpus = Corpus(stories=stories)
    corpus.add_many(documents)
    return corpus


def _drained(kafka, documents, stories):
    """The seconds that one worker takes over a backlog."""
    with Pipeline(kafka) as pipeline:
        pipeline.start_worker(*["--stories"] * stories)
        pipeline.warm_up()
        released = pipeline.release(documents)
        return pipeline.wait_until_drained() - released

"""What `related=5` costs, and how long `prefix` takes on a large vocabulary."""

from functools import partial

from benchmarks.results import Result, Table, Target
from benchmarks.sections.library import add_many
from benchmarks.timing import race, rates
from streamtfidf import Corpus

WORDS_PER_DOCUMENT = 50


def related(inputs):
    rows, targets = [], []
    for name, documents in inputs.corpora():
        contenders = {"Defaults": add_many, "`related=5`": partial(add_many, related=5)}
        plain, relating = rates(contenders, documents, inputs.repeats).values()
        rows.append([name, plain, relating])
        targets.append(Target(f"Rate with `related=5` against the defaults ({name})", relating / plain, "×", 1 / 3))
    table = Table("Documents a second through `add_many`", ["", "Defaults", "`related=5`"], rows)
    return Result([table], [*targets, _prefix(inputs)])


def _prefix(inputs):
    """The worst case: every term begins with the letter typed, and most are in another scope."""
    corpus, size = Corpus(scope="scope"), inputs.size(40_000)
    corpus.add_many(
        {"id": n, "scope": n % 100, "text": " ".join(f"k{n}x{i}" for i in range(WORDS_PER_DOCUMENT))}
        for n in range(size)
    )
    search = partial(corpus.search, "k", scope=0, prefix=True)
    search()
    taken = race({"": search}, inputs.repeats)[""]
    return Target(f"`search` with `prefix` among {size * WORDS_PER_DOCUMENT:,} terms", 1000 * taken, " ms", at_most=100)

"""The library on one core."""

from collections import deque
from functools import partial

from benchmarks import peers
from benchmarks.inputs import text_of
from benchmarks.results import Result, Table, Target
from benchmarks.timing import rates
from streamtfidf import Corpus, StreamingTfidfVectorizer

MANY, READ, SINGLE = "streamtfidf `add_many`", "streamtfidf `add_many`, every vector read", "streamtfidf `add`"
VECTORIZER = "streamtfidf `StreamingTfidfVectorizer`"
RENSA, RIVER, SKLEARN = "rensa, `re` tokens", "river `TFIDF`", "scikit-learn `fit_transform`"
EXACT, APPROXIMATE = "vectors and exact alerts", "approximate alerts"
GOALS = ((MANY, RENSA, 2), (MANY, SKLEARN, 5), (MANY, RIVER, 10), (SINGLE, RIVER, 3), (VECTORIZER, SKLEARN, 5))


def add_many(documents, **settings):
    return [result.duplicate_of for result in Corpus(**settings).add_many(documents).duplicates]


def _add_many_and_read(documents):
    deque(((result.vector, result.duplicate_of) for result in Corpus().add_many(documents)), 0)


def _add_each(documents):
    add = Corpus().add
    results = (add(d["id"], d.get("text") or "", title=d.get("title") or "") for d in documents)
    deque((result and result.duplicate_of for result in results), 0)


def _contenders(documents):
    """By name: what it gives, and a function of the first so many documents."""
    texts = list(map(text_of, documents))

    def on_texts(function):
        return lambda some: function(texts[: len(some)])

    def streaming(function, **options):
        return on_texts(lambda some: deque(function(some, **options), 0))

    return {
        MANY: (EXACT, add_many),
        READ: (EXACT, _add_many_and_read),
        SINGLE: (EXACT, _add_each),
        VECTORIZER: ("vectors, in one batch", on_texts(StreamingTfidfVectorizer().fit_transform)),
        RENSA: (APPROXIMATE, streaming(peers.rensa)),
        "rensa, `str.split` tokens": (APPROXIMATE, streaming(peers.rensa, tokens=peers.split_tokens)),
        "gaoya": (APPROXIMATE, streaming(peers.gaoya)),
        "datasketch": (APPROXIMATE, streaming(peers.datasketch)),
        SKLEARN: ("vectors, in one batch", on_texts(peers.scikit_learn)),
        RIVER: ("vectors", streaming(peers.river)),
        "scikit-learn + sparse_dot_topn": ("vectors and alerts, in one batch", on_texts(peers.sparse_dot_topn)),
    }


def library(inputs):
    tables, targets = [], []
    for name, documents in inputs.corpora():
        contenders = _contenders(documents)
        rate = rates({who: function for who, (_, function) in contenders.items()}, documents, inputs.repeats)
        rows = [[who, gives, round(rate[who]), rate[MANY] / rate[who]] for who, (gives, _) in contenders.items()]
        columns = ["", "Gives", "Documents/s", "`add_many` ÷ this"]
        tables.append(Table(f"{name}, {len(documents):,} documents", columns, rows))
        for ours, theirs, factor in GOALS:
            what = f"{ours.removeprefix('streamtfidf ')} against {theirs} ({name})"
            targets.append(Target(what, rate[ours] / rate[theirs], "×", at_least=factor))
    return Result(tables, targets)


def thresholds(inputs):
    contenders = {f"{t}": partial(add_many, threshold=t) for t in (0.5, 0.6, 0.7, 0.8, 0.9)}
    contenders["`related=5`"] = partial(add_many, related=5)
    rows = [
        [name, *map(round, rates(contenders, documents, min(inputs.repeats, 2)).values())]
        for name, documents in inputs.corpora()
    ]
    return Result([Table("Documents a second through `add_many`, by threshold", ["", *contenders], rows)])

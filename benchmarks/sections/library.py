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
RIVER_DOCUMENTS = 4000  # its rate hardly depends on the size of the corpus, and it is slow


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
    """Every peer on the first corpus, for the chart."""
    name, documents = next(inputs.corpora())
    contenders = _contenders(documents)
    rate = rates({who: function for who, (_, function) in contenders.items()}, documents, inputs.repeats)
    rows = [[who, gives, rate[who]] for who, (gives, _) in contenders.items()]
    return Result(
        [Table(f"{name}, {len(documents):,} documents", ["", "Gives", "Documents/s"], rows)],
        [Target(f"{_short(who)} against {SKLEARN}", rate[who] / rate[SKLEARN], "×", 5) for who in (MANY, VECTORIZER)],
    )


def corpora(inputs):
    """Alerts against rensa's, and vectors that are read against river's, on every corpus."""
    rows, targets = [], []
    for mark, group in (("*", inputs.corpora()), ("", inputs.held_out())):
        for name, documents in group:
            contenders, few = _contenders(documents), documents[:RIVER_DOCUMENTS]
            pairs = ((MANY, RENSA), documents), ((READ, SINGLE, RIVER), few)
            rate = {}
            for names, some in pairs:
                rate |= rates(
                    {who: contenders[who][1] for who in names}, some, inputs.repeats + 2 * (some is documents)
                )
            ratios = [rate[MANY] / rate[RENSA], rate[READ] / rate[RIVER], rate[SINGLE] / rate[RIVER]]
            rows.append([name + mark, len(documents), rate[MANY], *ratios])
            is_short = sum(len(text_of(document).split()) for document in documents) < 50 * len(documents)
            targets += [
                Target(f"`add_many` against {RENSA} ({name})", ratios[0], "×", at_least=1.5 if is_short else 2),
                Target(f"`add` against {RIVER} ({name})", ratios[2], "×", at_least=1 if is_short else 3),
            ]
    columns = ["", "Documents", "`add_many`/s", "÷ rensa", "Vectors read ÷ river", "`add` ÷ river"]
    return Result([Table("", columns, rows)], targets)


def thresholds(inputs):
    name, documents = next(inputs.corpora())
    contenders = {f"{t}": partial(add_many, threshold=t) for t in (0.5, 0.6, 0.7, 0.9)}
    row = list(rates(contenders, documents, inputs.repeats).values())
    return Result([Table(f"Documents a second on {name}, by threshold", list(contenders), [row])])


def _short(who):
    return who.removeprefix("streamtfidf ")

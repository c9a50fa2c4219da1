"""What `--match copy` costs beside `--match cosine`, also on the streams that give it most candidates."""

from functools import partial

from benchmarks.results import Result, Table, Target
from benchmarks.sections.library import add_many
from benchmarks.timing import race


def copies(inputs):
    rows, targets = [], []
    for name, documents in inputs.corpora():
        rows.append(measured(name, documents, inputs.repeats))
        targets.append(Target(f"Rate of `--match copy` against `cosine` ({name})", rows[-1][-1], "×", at_least=0.85))

    news = list(inputs.stream("news", inputs.size(10_000)))
    notice = " ".join(document["text"] for document in news[:20])
    floods = {
        "a storm of copies": list(inputs.stream("storm", len(news))),
        "one title": [{**document, "title": "Daily report"} for document in news],
        "one long notice": [{**document, "text": notice} for document in news[: len(news) // 5]],
    }
    rows += [measured(name, documents, inputs.repeats) for name, documents in floods.items()]
    return Result([Table("Documents a second through `add_many`", ["", "`cosine`", "`copy`", "Ratio"], rows)], targets)


def measured(name, documents, repeats):
    add_many(documents[:200])
    taken = race({match: partial(add_many, documents, match=match) for match in ("cosine", "copy")}, repeats)
    return [name, *(round(len(documents) / seconds) for seconds in taken.values()), taken["cosine"] / taken["copy"]]

"""Text that is not plain English. An id starts with its language and a slash, and English is `eng`."""

from collections import defaultdict
from functools import partial
from statistics import median

from benchmarks.inputs import text_of
from benchmarks.results import Result, Table, Target
from benchmarks.streams import as_html
from benchmarks.timing import race
from streamtfidf import Corpus

HELD_TO_TARGET = ("zho", "tha", "hin", "HTML")


def scripts(inputs):
    languages = defaultdict(list)
    for document in inputs.stream("multilingual", 2000, exactly=False):
        languages[document["id"].partition("/")[0]].append(document)
    languages["HTML"] = [{**document, "text": as_html(document["text"])} for document in languages["eng"]]
    for documents in languages.values():
        Corpus().add_many(documents)

    # These corpora are so small that making an empty one would show in the time.
    times = defaultdict(list)
    for _ in range(3 * inputs.repeats):
        fresh = {name: partial(Corpus().add_many, documents) for name, documents in languages.items()}
        for name, taken in race(fresh, 1).items():
            times[name].append(taken)
    speed = {name: sum(len(text_of(d).encode()) for d in languages[name]) / median(times[name]) / 1e6 for name in times}
    rows = [[name, len(languages[name]), rate, rate / speed["eng"]] for name, rate in speed.items()]
    caption = f"{inputs.name('multilingual')} through `add_many`; HTML is the English text marked up"
    targets = [
        Target(f"Bytes a second against English: {name}", rate / speed["eng"], "×", at_least=1 / 3)
        for name, rate in speed.items()
        if name.startswith(HELD_TO_TARGET)
    ]
    return Result([Table(caption, ["", "Documents", "MB/s", "Against English"], rows)], targets)

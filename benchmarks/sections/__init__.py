"""Every section, in the order of a run. Each is a function that takes the `Inputs` and returns a `Result`."""

from importlib import import_module
from typing import NamedTuple


class Section(NamedTuple):
    function: str  # MODULE:FUNCTION; it loads only when it runs, as most need the `bench` extra
    help: str
    million: bool = False  # it streams a million documents, so it runs only on request

    def run(self, inputs):
        module, _, function = self.function.partition(":")
        return getattr(import_module(f"{__name__}.{module}"), function)(inputs)


SECTIONS = {
    "library": Section("library:library", "text to vectors and alerts on one core, beside every peer"),
    "thresholds": Section("library:thresholds", "the rate at thresholds 0.5 to 0.9, and with related=5"),
    "minhash": Section("minhash:minhash", "the share of the exact alerts that each MinHash peer finds"),
    "scripts": Section("scripts:scripts", "other writing systems and HTML, against English"),
    "floods": Section("floods:floods", "outage storms and templates, against news"),
    "copies": Section("copies:copies", "the cost of --match copy beside --match cosine"),
    "recall": Section("recall:recall", "recall of labelled duplicates, beside plain TF-IDF and BM25"),
    "scan": Section("commands:scan", "the whole `scan` process, beside scikit-learn"),
    "startup": Section("commands:startup", "how long commands take to start"),
    "replay": Section("replay:replay", "replay of a journal written one document at a time"),
    "run": Section("worker:run", "one worker, beside a bare relay and the usual glue"),
    "latency": Section("latency:latency", "produced to committed, at 200 documents a second"),
    "workers": Section("worker:workers", "two workers against one"),
    "queries": Section("queries:queries", "each query through the library, the command line and HTTP"),
    "million": Section("million:million", "rate, memory and restart with a million live documents", million=True),
    "memory": Section("million:memory", "memory with a window, on a stream of ever-new words", million=True),
}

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
    "corpora": Section("library:corpora", "every corpus, beside rensa and river"),
    "thresholds": Section("library:thresholds", "the rate at thresholds 0.5 to 0.9"),
    "minhash": Section("minhash:minhash", "the share of the exact alerts that each MinHash peer finds"),
    "scripts": Section("scripts:scripts", "other writing systems and HTML, against English"),
    "floods": Section("floods:floods", "outage storms, templates and forms, against news"),
    "related_growth": Section("floods:related_growth", "how the time with related=5 grows with the corpus"),
    "related": Section("related:related", "the rate with related=5, and `prefix` on a large vocabulary"),
    "copies": Section("copies:copies", "the cost of --match copy beside --match cosine"),
    "stories": Section("stories:stories", "the cost of --stories in the library and in a worker"),
    "recall": Section("recall:recall", "recall of labelled duplicates, beside plain TF-IDF and BM25"),
    "scan": Section("commands:scan", "the whole `scan` process, beside scikit-learn"),
    "dedupe": Section("dedupe:dedupe", "`dedupe` of a table, beside a script with scikit-learn"),
    "startup": Section("commands:startup", "how long commands take to start"),
    "compiling": Section("commands:compiling", "the first result on a machine that has compiled nothing yet"),
    "backfill": Section("commands:backfill", "a file of history, until a worker has it"),
    "replay": Section("replay:replay", "replay of a journal written one document at a time"),
    "run": Section("worker:run", "one worker, beside two relays and the usual glue"),
    "storage": Section("storage:storage", "the cost of stored texts, of migration and of `reindex`"),
    "latency": Section("latency:latency", "produced to committed, at 200 documents a second"),
    "workers": Section("worker:workers", "two workers against one"),
    "order": Section("order:order", "alerts that name a later original, through six partitions"),
    "queries": Section("queries:queries", "each query through the library, the command line and HTTP"),
    "views": Section("views:views", "each view of the dashboard, during ingest"),
    "million": Section("million:million", "the library beside rensa at a million, and save and load", million=True),
    "million_served": Section("million:million_served", "a worker, Redis and HTTP at a million", million=True),
    "memory": Section("million:memory", "memory with a window, on a stream of ever-new words"),
}

"""Every command: the settings that it takes, its own arguments, and where its code is. That loads only when it runs."""

import argparse
from typing import Any, NamedTuple

Argument = tuple[tuple[str, ...], dict[str, Any]]


class Command(NamedTuple):
    handler: str  # MODULE:FUNCTION, which takes the settings and the arguments and returns the exit status
    help: str
    groups: tuple[str, ...]
    arguments: tuple[Argument, ...] = ()
    service: bool = False  # its log lines carry the time


def argument(*names: str, **details: Any) -> Argument:
    return names, details


def switch(*names: str, help: str) -> Argument:
    return argument(*names, action="store_true", help=help)


def count(default: int, what: str) -> Argument:
    return argument(
        "-k", "-n", "--limit", dest="limit", type=int, default=default, metavar="K", help=f"{what} ({default})"
    )


class Conditions(argparse.Action):
    """Gathers each FIELD=VALUE into one dict."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        (field, equals, value), earlier = values.partition("="), getattr(namespace, self.dest)
        if not (field and equals) or field in earlier:
            raise argparse.ArgumentError(self, "must be FIELD=VALUE, and name each field once")
        setattr(namespace, self.dest, earlier | {field: value})


ENGINE = ("input", "text", "corpus", "matching", "output")
WORKER = (*ENGINE, "redis", "kafka", "worker")
FILES = argument(
    "files", nargs="*", metavar="FILE", help="files or folders, gzipped or not; none or - is standard input"
)
JSON = switch("--json", help="print JSON, as when the output is piped")
TEXT = argument(
    "words", nargs="*", metavar="TEXT", help="the text; - reads standard input, as does giving no text, title or id"
)
TITLE = argument("--title", default="", help="the text's title")
ID = argument("--id", help="ask about this live document, not a text")
SCOPE = argument("--scope", dest="in_scope", metavar="VALUE", help="the scope to look in")
WHERE = argument(
    "--where",
    action=Conditions,
    default={},
    metavar="FIELD=VALUE",
    help="only documents whose kept field has this value; may be repeated for other fields",
)
PREFIX = switch("--prefix", help="the last word is unfinished; complete it")
AT_LEAST = argument("--min-similarity", type=float, default=0.0, metavar="COSINE", help="leave out weaker results")

# fmt: off
COMMANDS = {
    "scan": Command("scan:scan", "find duplicates in files, with no servers", (*ENGINE, "http"), (
        FILES, JSON, switch("--report", help="print the report, as on a terminal"),
        switch("--serve", help="then serve the dashboard and the HTTP API"),
    )),
    "dedupe": Command("dedupe:dedupe", "write a table back with one row of each group of copies", ENGINE[:-1], (
        argument("file", metavar="FILE", help="the table, or - for standard input"),
        argument("--output", "-o", required=True, metavar="FILE",
            help="where to write; its name chooses CSV, TSV, Excel, Parquet, JSON or JSON Lines"),
        switch("--mark", help="write every row, with its duplicate_group and duplicate_of"),
        argument("--keep-row", choices=("oldest", "newest", "longest"), default="oldest",
            help="which row stands for a group (oldest)"),
    )),
    "run": Command("run:run", "run a worker", WORKER, service=True),
    "feed": Command("feed:feed", "send files to the input topic", ("input", "kafka"), (FILES,)),
    "backfill": Command("backfill:backfill", "load history from files, oldest first, and send subscribers no events",
        ("input", "kafka"), (FILES,)),
    "tail": Command("tail:tail", "print the output topic", ("kafka",), (
        JSON, switch("--alerts", help="only duplicate alerts and surges"), switch("--from-end", help="only new events"),
        switch("--no-follow", help="stop at the present end"),
        argument("--corpus", dest="of_corpus", metavar="NAME", help="only this corpus's events, on a shared topic"),
    )),
    "preview": Command("preview:preview", "show how the first records of a topic or files are read",
        ("input", "text", "corpus", "matching", "kafka"), (
        argument("files", nargs="*", metavar="FILE", help="files to read, or - ; none is the input topic"),
        count(5, "how many records"), JSON,
    )),
    "weights": Command("figures:weights", "print terms' current df and IDF", ("redis",), (
        argument("words", nargs="+", metavar="TERM"), JSON,
    )),
    "stats": Command("figures:stats", "print the corpus's figures and each partition's lag", ("redis", "kafka"), (
        JSON, switch("--no-lag", help="do not ask Kafka"),
    )),
    "similar": Command("ask:similar", "list the live documents most like a text or an id", ("redis",), (
        TEXT, TITLE, ID, SCOPE, WHERE, AT_LEAST, count(10, "how many"), JSON,
    )),
    "search": Command("ask:search", "rank the live documents by a few words", ("redis",), (
        TEXT, PREFIX, SCOPE, WHERE, AT_LEAST, count(10, "how many"), JSON,
    )),
    "related": Command("ask:related", "list the likely reports of the same thing as a text or an id", ("redis",), (
        TEXT, TITLE, ID, PREFIX, SCOPE, WHERE, AT_LEAST, count(10, "how many"), JSON,
    )),
    "keywords": Command("ask:keywords", "list the heaviest terms of a text or an id", ("redis",), (
        TEXT, TITLE, ID, SCOPE, count(5, "how many"), JSON,
    )),
    "explain": Command("ask:explain", "show why two live documents match, term by term", ("redis",), (
        argument("id", metavar="ID"), argument("other_id", metavar="OTHER_ID", nargs="?"),
        argument("--text", help="compare with this text, not another id"), TITLE, SCOPE, JSON,
    )),
    "stories": Command("stories:stories", "list the stories of a corpus, or show one", ("redis",), (
        argument("id", metavar="ID", nargs="?", help="show this story and its documents"),
        argument("--sort", choices=("size", "growth", "time"), default="size", help="what comes first (size)"),
        argument("--since", metavar="TIME", help="only those with a document since then, or in the last 2h, say"),
        argument("--offset", type=int, default=0, metavar="N", help="leave out the first N"),
        SCOPE, count(10, "how many"), JSON,
    )),
    "export": Command("export:export", "print the live documents as JSON Lines, oldest first", ("redis",), (
        SCOPE, WHERE,
    )),
    "serve": Command("serve:serve", "serve the dashboard and the HTTP API from Redis", ("redis", "http"), service=True),
    "token": Command("token:token", "print a token that opens one scope of the HTTP API", ("http",), (
        argument("--scope", dest="in_scope", metavar="VALUE", required=True, help="the scope that it opens"),
    )),
    "evaluate": Command("evaluate:evaluate", "measure recall and alerts on a file with labelled duplicates", ENGINE, (
        FILES, JSON,
        argument("--group-field", default="group", metavar="PATH", help="equal on duplicates (group)"),
    )),
    "doctor": Command("doctor:doctor", "check a set-up, and say how to mend it", WORKER, (JSON,)),
    "dlq": Command("dlq:dlq", "list dead letters, or send them again", ("input", "matching", "kafka"), (
        argument("--reason", action="append", help="only those refused for this reason; may be repeated"),
        argument("--source", action="append", metavar="TOPIC:PARTITION:OFFSET", help="only this one; may be repeated"),
        argument("--key", help="only those with this Kafka key"),
        argument("--since", metavar="DURATION", help="only those refused within this time, such as 2h"),
        switch("--resend", help="send them to the input topic, unless sent before or outdated by a later version"),
        switch("--dry-run", help="with --resend: only say what would be sent"),
        switch("--force", help="with --resend: also send those that would be held back, at the risk of overwriting"),
        JSON,
    )),
    "reindex": Command("reindex:reindex", "change a corpus's text settings, scope or ids, or give it stories",
        WORKER, (switch("--yes", "-y", help="do not ask"),)),
    "erase": Command("erase:erase", "list some live documents, and delete them", ("redis", "kafka"), (
        SCOPE, WHERE, switch("--yes", "-y", help="do not ask"),
    )),
    "reset": Command("reset:reset", "delete a corpus and its group's offsets", ("redis", "kafka"), (
        switch("--yes", "-y", help="do not ask"),
    )),
    "config": Command("run:config", "print the resolved settings, with secrets masked", (*WORKER, "http")),
}
# fmt: on

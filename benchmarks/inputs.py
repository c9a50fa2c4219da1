"""What a run measures on: generated streams, or the JSON Lines files that stand in for them."""

import gzip
from contextlib import ExitStack
from functools import cached_property
from itertools import islice
from pathlib import Path

import msgspec

from benchmarks.streams import STREAMS

QUICK_DIVISOR = 50


class TooFewDocuments(Exception):
    pass


class Inputs(ExitStack):
    """A context manager, as it also owns the broker that sections share."""

    def __init__(self, files=(), labelled=(), stand_ins=None, quick=False, held_out=()):
        super().__init__()
        self.quick = quick
        self._held_out = held_out
        self._files, self._labelled, self._stand_ins = files, labelled, stand_ins or {}

    def size(self, full):
        return max(full // QUICK_DIVISOR, 1) if self.quick else full

    @property
    def repeats(self):
        return 1 if self.quick else 3

    def corpora(self):
        """Name and documents of each corpus, one in memory at a time."""
        for path in self._files:
            yield name_of(path), list(islice(read(path), self.size(50_000) if self.quick else None))
        for kind in () if self._files else ("news", "short"):
            yield self.name(kind), list(self.stream(kind, self.size(20_000)))

    def held_out(self):
        """The same for corpora that played no part in tuning the code."""
        for path in self._held_out:
            yield name_of(path), list(islice(read(path), self.size(50_000) if self.quick else None))

    def labelled(self):
        """The same for corpora with a `group` field."""
        for path in self._labelled:
            yield name_of(path), list(islice(read(path), self.size(100_000) if self.quick else None))
        if not self._labelled:
            yield "generated short", list(islice(STREAMS["short"](), self.size(20_000)))

    def name(self, kind):
        return name_of(self._stand_ins[kind]) if kind in self._stand_ins else f"generated {kind}"

    def stream(self, kind, count, exactly=True, seed=1):
        """The first `count` documents. A file takes no seed, and raises `TooFewDocuments` if it is shorter."""
        given = 0
        source = read(self._stand_ins[kind]) if kind in self._stand_ins else STREAMS[kind](seed)
        for document in islice(source, count):
            given += 1
            yield document
        if exactly and given < count:
            raise TooFewDocuments(f"{self.name(kind)} has {given:,} documents, and this section needs {count:,}")

    @cached_property
    def kafka(self):
        from servers import KafkaServer

        return self.enter_context(KafkaServer())


def read(path):
    """Gzipped or not. A document without an id takes its line number."""
    with (gzip.open if str(path).endswith(".gz") else open)(path, "rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                document = msgspec.json.decode(line)
                document["id"] = str(document.get("id", number))
                yield document


def write(path, documents):
    with open(path, "wb") as file:
        file.writelines(msgspec.json.encode(document) + b"\n" for document in documents)
    return path


def name_of(path):
    return Path(path).name.removesuffix(".gz").removesuffix(".jsonl")


def text_of(document):
    """Title and text as one string, for peers that know no titles."""
    return f"{document.get('title') or ''} {document.get('text') or ''}"

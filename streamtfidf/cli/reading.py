"""Files to documents for a command: shows progress, and reports each record that is refused."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast

from streamtfidf.cli.terminal import ProgressLine
from streamtfidf.errors import ADVICE, BadRecord, SettingError
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.document import PUT, Document
from streamtfidf.records.fields import fold
from streamtfidf.records.files import read_documents
from streamtfidf.records.items import Item, Saved
from streamtfidf.records.syntax import parse_json
from streamtfidf.settings import Settings

MAX_REPEATS = 10  # of one message
WATCHED_IDS = 50_000
CERTAIN_IDS = ("id", "key", "issuekey")
log = logging.getLogger(__name__)


class Reading:
    """Iterating gives lists of items that each have a document. `saved` is as in `read_documents`."""

    def __init__(self, paths: Sequence[str], settings: Settings, saved: Saved | None = None) -> None:
        if not paths and sys.stdin.isatty():
            raise SettingError("name a file, or pipe documents in")
        self.progress = ProgressLine()
        self.documents = self.skipped = 0
        self.refused: Counter[str] = Counter()
        self._details: Counter[str] = Counter()
        self._decoder = Decoder(settings)
        self._titles: dict[tuple[str, str], int] = {}  # for each scope and id, a hash of its title
        self._watches_ids = not settings.id_field and settings.format != "text"
        self._lists = read_documents(paths or ["-"], self._decoder, self.progress.read, saved)

    def __iter__(self) -> Iterator[list[Item]]:
        for items in self.all_items():
            if usable := [item for item in items if item.document is not None]:
                if self._watches_ids:
                    self._watch_ids(usable)
                yield usable

    def all_items(self) -> Iterator[list[Item]]:
        """Like iterating, but with the items that were refused or skipped too."""
        try:
            for items in self._lists:
                others = [item for item in items if item.document is None]
                for item in others:
                    if item.error:
                        self.refuse(f"{item.source}:{item.line}", item.error)
                    else:
                        self.skipped += 1
                self.documents += len(items) - len(others)
                yield items
        finally:
            self.progress.hide()

    def refuse(self, where: str, error: BadRecord) -> None:
        self.refused[error.reason] += 1
        if len(self._details) > 1000:
            self._details.clear()
        self._details[error.detail] += 1
        if (count := self._details[error.detail]) <= MAX_REPEATS:
            self.progress.hide()
            log.warning("%s: %s%s", where, error.detail, " (more like this are only counted)" * (count == MAX_REPEATS))

    def status(self) -> int:
        """Sums up the refusals, and gives the exit status."""
        for reason, count in self.refused.items():
            log.error("%s refused; %s", counted(count, "record"), ADVICE[reason])
        return 1 if self.refused else 0

    def _watch_ids(self, items: list[Item]) -> None:
        """Say once if a field that only passes for an id, such as a link, repeats under another title."""
        for item in items:
            document = cast(Document, item.document)
            title = hash(document.title or document.text)
            if self._titles.setdefault((document.scope, document.id), title) != title and document.action == PUT:
                self._watches_ids = False
                record = parse_json(item.record) if type(item.record) is bytes else item.record
                plan = self._decoder.plan(record)
                if plan.id and fold(plan.paths["id"][0][-1]) not in CERTAIN_IDS:
                    self.progress.hide()
                    message = (
                        "%s:%d: the id in %s repeats, so this record replaces an earlier one; if they are different "
                        "documents, name their id with --id-field, or pass --id-field none to go by position"
                    )
                    log.warning(message, item.source, item.line, plan.shown("id"))
                return
        self._watches_ids = len(self._titles) < WATCHED_IDS


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

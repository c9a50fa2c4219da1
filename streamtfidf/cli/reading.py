"""Files to documents for a command: shows progress, and reports each record that is refused."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from streamtfidf.cli.terminal import Progress
from streamtfidf.errors import ADVICE, BadRecord, SettingError
from streamtfidf.records.decoder import Decoder
from streamtfidf.records.files import read_documents
from streamtfidf.records.items import Item
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)


class Reading:
    """Iterating gives lists of items that each have a document."""

    def __init__(self, paths: Sequence[str], settings: Settings) -> None:
        if not paths and sys.stdin.isatty():
            raise SettingError("name a file, or pipe documents in")
        self.progress = Progress()
        self.documents = self.skipped = 0
        self.refused: Counter[str] = Counter()
        self._lists = read_documents(paths or ["-"], Decoder(settings), settings, self.progress.read)

    def __iter__(self) -> Iterator[list[Item]]:
        try:
            for items in self._lists:
                usable = [item for item in items if item.document is not None]
                for item in items if len(usable) < len(items) else ():
                    if item.error:
                        self.refuse(f"{item.source}:{item.line}", item.error)
                    elif item.document is None:
                        self.skipped += 1
                self.documents += len(usable)
                if usable:
                    yield usable
        finally:
            self.progress.hide()

    def refuse(self, where: str, error: BadRecord) -> None:
        self.progress.hide()
        self.refused[error.reason] += 1
        log.warning("%s: %s", where, error.detail)

    def status(self) -> int:
        """Sums up the refusals, and gives the exit status."""
        for reason, count in self.refused.items():
            log.error("%s refused; %s", counted(count, "record"), ADVICE[reason])
        return 1 if self.refused else 0


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

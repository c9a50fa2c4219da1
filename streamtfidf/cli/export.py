"""`export`."""

import argparse
import logging
from typing import Any

from streamtfidf.cli.figures import client_for
from streamtfidf.cli.reading import counted
from streamtfidf.cli.terminal import print_json
from streamtfidf.records.match import StoredDocument
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)


def export(settings: Settings, arguments: argparse.Namespace) -> int:
    without_text = 0
    with client_for(settings) as client:
        corpus = client.live()
        for document in corpus.documents(scope=arguments.in_scope, where=arguments.where):
            print_json(_record(document, corpus.settings.scope))
            without_text += document.text is None
    if without_text:
        log.error(
            "the export is not whole: %s had no stored text, and came out with only the start of the title",
            counted(without_text, "document"),
        )
    return int(without_text > 0)


def _record(document: StoredDocument, scope_field: str) -> dict[str, Any]:
    """The scope and the kept fields stand under their own names, so the same `--scope` and `--keep` read them again."""
    parts = {"id": document.id, "title": document.title, "text": document.text, "timestamp": document.timestamp}
    record = {name: value for name, value in parts.items() if value is not None}
    extras = ({scope_field: document.scope} if document.scope else {}) | document.kept
    return record | {name: value for name, value in extras.items() if name not in record}

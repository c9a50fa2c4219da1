"""`backfill`: loads history, oldest first, without telling subscribers."""

import argparse
import sqlite3
from collections.abc import Iterator
from contextlib import closing

from streamtfidf.broker.interface import BACKFILL_HEADER, Message
from streamtfidf.cli.feed import message_of, send_documents
from streamtfidf.cli.reading import Reading
from streamtfidf.cli.terminal import ProgressLine
from streamtfidf.errors import BadRecord, StreamTfidfError
from streamtfidf.records.document import DELETE, KEEP_TEXT, MAX_TIMESTAMP, MOVE, TOMBSTONE
from streamtfidf.records.items import Item
from streamtfidf.settings import Settings
from streamtfidf.text.batch import AMBIGUOUS_DELETE, refusal

UNDATED = MAX_TIMESTAMP + 1  # A worker dates such a document by its arrival, so it belongs after all the others.
# The index is only for the order. SQLite keeps a few megabytes in memory, and the rest in a temporary file.
SCHEMA = """
    CREATE TABLE history (id TEXT, scope TEXT, timestamp INTEGER, key BLOB, value BLOB, UNIQUE (id, scope));
    CREATE INDEX oldest_first ON history (timestamp);
"""


def backfill(settings: Settings, arguments: argparse.Namespace) -> int:
    reading = Reading(arguments.files, settings)
    try:
        with closing(sqlite3.connect("")) as history:
            history.executescript(SCHEMA)
            _collect(history, reading, settings)
            return send_documents(settings, reading, _oldest_first(history, settings))
    except sqlite3.OperationalError as error:
        raise StreamTfidfError(f"cannot sort the records in a temporary file ({error}); see TMPDIR") from None


def _collect(history: sqlite3.Connection, reading: Reading, settings: Settings) -> None:
    """Keep each document's last version in the files, because a worker lets no backfill replace a live document."""
    for items in reading:
        for item in items:
            try:
                _take(history, item, settings)
            except BadRecord as error:
                reading.refuse(f"{item.source}:{item.line}", error)
        reading.progress.show(reading.documents, "reading")


def _take(history: sqlite3.Connection, item: Item, settings: Settings) -> None:
    """Apply one record to the history, as a worker would apply it to a corpus. Raises `BadRecord`."""
    document = item.document
    assert document is not None
    scope = "" if settings.ids == "global" else document.scope
    if document.action == KEEP_TEXT:
        detail = "an edit that does not repeat the text cannot be backfilled; send it with `feed` afterwards"
        raise BadRecord("text_unavailable", detail)
    if document.action in (DELETE, TOMBSTONE):
        _forget(history, document.id, scope)
        return
    if document.action == MOVE:
        _forget(history, document.key, scope)
    _, key, value, _ = message_of(settings, item)
    timestamp = UNDATED if document.timestamp is None else document.timestamp
    history.execute(
        "INSERT OR REPLACE INTO history VALUES (?, ?, ?, ?, ?)", [document.id, scope, timestamp, key, value]
    )


def _forget(history: sqlite3.Connection, id: str, scope: str) -> None:
    """Drop a document from the history. Without a scope, only one document may have the id."""
    if scope:
        history.execute("DELETE FROM history WHERE id = ? AND scope = ?", [id, scope])
    elif len(history.execute("SELECT 1 FROM history WHERE id = ? LIMIT 2", [id]).fetchall()) > 1:
        raise refusal(AMBIGUOUS_DELETE)
    else:
        history.execute("DELETE FROM history WHERE id = ?", [id])


def _oldest_first(history: sqlite3.Connection, settings: Settings) -> Iterator[Message]:
    """Documents with equal timestamps keep the order of the files."""
    [(total,)] = history.execute("SELECT count(*) FROM history")
    progress = ProgressLine()
    try:
        for sent, (key, value) in enumerate(
            history.execute("SELECT key, value FROM history ORDER BY timestamp, rowid")
        ):
            yield settings.input_topic, key, value, [(BACKFILL_HEADER, b"1")]
            if sent % 256 == 0:
                progress.read(sent, total)
                progress.show(sent, "sending")
    finally:
        progress.hide()

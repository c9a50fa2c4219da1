"""`erase`: deletes the live documents of a scope, or those with some kept values."""

import argparse
import logging
import sys
from collections.abc import Iterator

from streamtfidf.broker.interface import ERASE_HEADER, Message
from streamtfidf.broker.sender import send_messages
from streamtfidf.cli.figures import client_for
from streamtfidf.cli.reading import counted
from streamtfidf.cli.terminal import confirm, printable, shortened
from streamtfidf.errors import SettingError, SetupError
from streamtfidf.records.document import erasure, kafka_key
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)


def erase(settings: Settings, arguments: argparse.Namespace) -> int:
    if not (arguments.in_scope or arguments.where):  # An empty scope, as from an unset variable, could mean everything.
        raise SettingError("say what to erase with --scope, --where or both; `reset` deletes a whole corpus")
    with client_for(settings) as client:
        corpus = client.live()
        if (topic := corpus.replica.journal.progress([]).input.partition("/")[0]) not in ("", settings.input_topic):
            raise SettingError(f"corpus {settings.corpus} reads the topic {topic}, so pass --input-topic {topic}")
        names = []
        for document in corpus.documents(scope=arguments.in_scope, where=arguments.where):
            scope = document.scope or ""
            print(*map(printable, [scope] * bool(scope) + [document.id]), shortened(document.title, 80), sep="\t")
            names.append((document.id, "" if corpus.settings.ids == "global" else scope))
    sys.stdout.flush()
    if not names:
        log.info("no live document matches, so there is nothing to erase")
        return 0
    if not arguments.yes:
        confirm(f"This deletes {counted(len(names), 'document')} from corpus {settings.corpus}.", "nothing was erased")
    # They are tombstones, so that a compacted input topic drops the documents too.
    messages: Iterator[Message] = (
        (settings.input_topic, kafka_key(*name), None, [(ERASE_HEADER, erasure(*name))]) for name in names
    )
    sent = send_messages(settings, messages, _too_large)
    log.info("sent %s to %s; a worker applies them", counted(sent, "delete"), settings.input_topic)
    return 0


def _too_large(message: Message, limit: int | None) -> None:
    raise SetupError(f"the topic {message[0]} does not take a record as large as one delete (max.message.bytes)")

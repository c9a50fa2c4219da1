"""`reset`."""

import argparse
import sys
from contextlib import closing

from streamtfidf.broker.group import delete_group_offsets, group_members
from streamtfidf.cli.reading import counted
from streamtfidf.errors import StreamTfidfError
from streamtfidf.settings import Settings
from streamtfidf.state.connection import Connection
from streamtfidf.state.layout import keys_of


def reset(settings: Settings, arguments: argparse.Namespace) -> int:
    keys = keys_of(settings.corpus)
    with closing(Connection(settings)) as connection:
        with connection.using() as client:
            documents = int(client.hget(keys.stats, "documents") or 0)
        if members := group_members(settings):
            raise StreamTfidfError(
                f"{settings.consumer_group} has {counted(members, 'worker')} running; stop all first"
            )
        if not arguments.yes:
            _confirm(settings, f"{counted(documents, 'document')} in Redis at {connection.address}")
        # Offsets first: the broker refuses if a worker has joined meanwhile, and Redis is then untouched.
        delete_group_offsets(settings)
        with connection.using() as client:
            client.unlink(*keys)
    print(f"Corpus {settings.corpus} is gone. The next worker reads {settings.input_topic} from its earliest offset.")
    return 0


def _confirm(settings: Settings, stored: str) -> None:
    print(
        f"This deletes corpus {settings.corpus} ({stored}) and the offsets of {settings.consumer_group}.\n"
        f"The next worker will publish events again for all of {settings.input_topic}. Go on? [y/N] ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise StreamTfidfError("nothing was reset; answer y, or pass --yes")

"""`reset`."""

import argparse
from contextlib import closing

from streamtfidf.broker.group import delete_group_offsets, group_members
from streamtfidf.cli.reading import counted
from streamtfidf.cli.terminal import confirm
from streamtfidf.errors import StreamTfidfError
from streamtfidf.settings import Settings
from streamtfidf.state.connection import Connection
from streamtfidf.state.layout import keys_of


def reset(settings: Settings, arguments: argparse.Namespace) -> int:
    keys, group = keys_of(settings.corpus), settings.consumer_group
    with closing(Connection(settings)) as connection:
        where = f"Redis at {connection.address}"
        with connection.using() as client:
            documents = int(client.hget(keys.stats, "documents") or 0)
        if members := group_members(settings):
            raise StreamTfidfError(f"{group} has {counted(members, 'worker')} running; stop all first")
        if not arguments.yes:
            confirm(
                f"This deletes corpus {settings.corpus} ({counted(documents, 'document')} in {where}) and the offsets "
                f"of {group}.\nThe next worker will publish events again for all of {settings.input_topic}.",
                "nothing was reset",
            )
        # Offsets first: the broker refuses if a worker has joined meanwhile, and Redis is then untouched.
        had_offsets = delete_group_offsets(settings)
        with connection.using() as client:
            had_keys = client.unlink(*keys, *keys_of(settings.corpus, draft=True))
    absent = f"{where} has no corpus named {settings.corpus}"
    if not (had_keys or had_offsets):
        raise StreamTfidfError(f"nothing was reset: {absent}, and Kafka has no group {group}")
    print(f"Corpus {settings.corpus} is gone." if had_keys else f"{absent}. Only the offsets of {group} were deleted.")
    print(f"The next worker reads {settings.input_topic} from its earliest offset.")
    return 0

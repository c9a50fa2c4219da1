"""`weights` and `stats`."""

import argparse
import logging
from typing import Any

from streamtfidf.cli.terminal import print_json, print_table, printable, wants_json
from streamtfidf.errors import SetupError, Unavailable
from streamtfidf.library.client import Client
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)


def client_for(settings: Settings) -> Client:
    return Client(**settings.group("redis"))


def weights(settings: Settings, arguments: argparse.Namespace) -> int:
    with client_for(settings) as client:
        found = client.weights(*map(printable, arguments.words))
    if wants_json(arguments):
        print_json({term: weight._asdict() for term, weight in found.items()})
    else:
        print_table(["term", "df", "idf"], [(term, *weight) for term, weight in found.items()])
    return 0


def stats(settings: Settings, arguments: argparse.Namespace) -> int:
    with client_for(settings) as client:
        figures = {"corpus": settings.corpus, **client.stats()._asdict()}
    lag = [] if arguments.no_lag else _lag(settings)
    if wants_json(arguments):
        print_json({**figures, "partitions": lag})
        return 0
    print_table(list(figures), [list(figures.values())])
    if lag:
        print()
        print_table(list(lag[0]), [list(partition.values()) for partition in lag])
    return 0


def _lag(settings: Settings) -> list[dict[str, Any]]:
    from streamtfidf.broker.group import group_lag

    try:
        partitions = sorted(group_lag(settings).items())
    except (Unavailable, SetupError) as error:
        log.warning("lag is left out: %s", error)
        return []
    return [{"partition": number, "committed": p.committed, "end": p.end, "lag": p.lag} for number, p in partitions]

"""`token`."""

import argparse

from streamtfidf.errors import SettingError
from streamtfidf.settings import Settings
from streamtfidf.web.access import scoped_token

SHORTEST_TOKEN = 20


def token(settings: Settings, arguments: argparse.Namespace) -> int:
    # Whoever holds a scoped token can test guesses at the server's without asking the server.
    if len(settings.token) < SHORTEST_TOKEN:
        raise SettingError(
            f"give the server's token, of {SHORTEST_TOKEN} characters or more, as --token or STREAMTFIDF_TOKEN; "
            "a shorter one could be guessed from a scoped token"
        )
    if not arguments.in_scope:
        raise SettingError("--scope must name the scope that the token opens")
    print(scoped_token(settings.token, arguments.in_scope))
    return 0

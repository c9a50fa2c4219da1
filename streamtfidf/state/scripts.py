"""Runs the Lua scripts."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from redis.exceptions import NoScriptError

from streamtfidf.state.connection import Connection

FOLDER = Path(__file__).with_name("lua")


@cache
def script(name: str) -> tuple[str, str]:
    """Its text, with the shared prelude after its first line, and its digest. `NAME FLAGS` replaces its flags."""
    name, _, flags = name.partition(" ")
    first, _, rest = (FOLDER / f"{name}.lua").read_text().partition("\n")
    first = f"#!lua flags={flags}" if flags else first
    text = "\n".join((first, (FOLDER / "prelude.lua").read_text(), rest))
    return text, hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()


def run_script(connection: Connection, name: str, keys: Sequence[str], *arguments: bytes | str | int) -> Any:
    text, digest = script(name)
    # Plain EVAL needs the right to write every key that it names, whatever the script does.
    read_only = text.startswith("#!lua flags=no-writes")
    with connection.using() as client:
        try:
            return (client.evalsha_ro if read_only else client.evalsha)(digest, len(keys), *keys, *arguments)
        except NoScriptError:
            return (client.eval_ro if read_only else client.eval)(text, len(keys), *keys, *arguments)

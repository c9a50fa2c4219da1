"""Runs a command in the test's process."""

import io
import json
import logging
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from streamtfidf.cli import main
from streamtfidf.cli.commands import COMMANDS
from streamtfidf.settings import Settings, flag
from tests.worker.processes import flags


class Stream(io.TextIOWrapper):
    def __init__(self, content=b"", terminal=False, encoding="utf-8"):
        super().__init__(io.BytesIO(content), encoding, write_through=True)
        self._terminal = terminal

    def isatty(self):
        return self._terminal

    def text(self):
        return self.buffer.getvalue().decode(self.encoding)


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]


def call(command, *words, settings=None, stdin=None, terminal=False, encoding="utf-8"):
    """Of `settings`, the command gets those that it takes. Without `stdin`, standard input is a terminal."""
    if settings:
        taken = {flag(name) for name, option in Settings.options().items() if option.group in COMMANDS[command].groups}
        words = [*(word for word in flags(settings) if word.partition("=")[0] in taken), *words]
    out, err = Stream(terminal=terminal, encoding=encoding), Stream(terminal=terminal)
    levels = {logger: logger.level for logger in map(logging.getLogger, ("", "streamtfidf", "kafka"))}
    with (
        patch("sys.stdin", Stream(stdin or b"", terminal=stdin is None)),
        patch.object(logging.root, "handlers", []),
        patch.dict("os.environ", NO_COLOR="1", COLUMNS="100"),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            status = main([command, *map(str, words)])
        except SystemExit as exit:
            status = exit.code
    for logger, level in levels.items():
        logger.setLevel(level)
    return Ran(status, out.text(), err.text())


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()

"""Parses the command line, runs the command, and turns an error into one line."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from streamtfidf.cli.commands import COMMANDS
from streamtfidf.cli.logs import set_up_logging
from streamtfidf.cli.sources import add_flags, resolve
from streamtfidf.errors import SettingError, StreamTfidfError
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="streamtfidf",
        description="Exact streaming TF-IDF and near-duplicate alerts, on Kafka and Redis or on files.",
        epilog="Every setting is also a variable, STREAMTFIDF_<NAME>, and a key in the --config file.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, command in COMMANDS.items():
        sub = commands.add_parser(name, help=command.help, description=command.help, allow_abbrev=False)
        for names, details in command.arguments:
            sub.add_argument(*names, **details)
        add_flags(sub, command.groups)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0, 1 for a failure or a refused record, and 2 for a wrong setting."""
    # No BLAS routine is called, and starting its threads slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parser = build_parser()
    words = sys.argv[1:] if argv is None else list(argv)
    # argparse would take the option's value for the command and echo it, and it may be a secret.
    if words and words[0].startswith("-") and words[0] not in ("-h", "--help", "--version"):
        parser.error(f"the command comes first, and {words[0].partition('=')[0]} after it")
    arguments, unknown = parser.parse_known_args(words)
    _take_later_words(parser, arguments, unknown)
    if arguments.version:
        print(import_module("importlib.metadata").version("streamtfidf"))
        return 0
    if not arguments.command:
        parser.print_help()
        return 2
    command = COMMANDS[arguments.command]
    if isinstance(sys.stdout, io.TextIOWrapper):  # a title may hold what the terminal's encoding lacks
        sys.stdout.reconfigure(errors="replace")
    set_up_logging(Settings(), command.service)
    try:
        settings = resolve(arguments, command.groups, os.environ)
        set_up_logging(settings, command.service)
        module, _, function = command.handler.partition(":")
        status: int = getattr(import_module(f"streamtfidf.cli.{module}"), function)(settings, arguments)
        sys.stdout.flush()
        return status
    except StreamTfidfError as error:
        log.error("%s", error)
        return 2 if isinstance(error, SettingError) else 1
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        log.error("%s", error)
        return 1
    except KeyboardInterrupt:
        return 130


def _take_later_words(parser: argparse.ArgumentParser, arguments: argparse.Namespace, unknown: list[str]) -> None:
    """argparse leaves over the files or words that come after a flag. Values are not echoed: one may be a secret."""
    several = getattr(arguments, "files", getattr(arguments, "words", None))
    flags = [word.partition("=")[0] for word in unknown if word.startswith("-") and word != "-"]
    if not flags and len(unknown) == 1 and getattr(arguments, "other_id", "") is None:
        arguments.other_id = unknown.pop()
    if flags or (unknown and several is None):
        parser.error(f"unknown option {', '.join(flags)}" if flags else "too many arguments")
    if several is not None:
        several += unknown

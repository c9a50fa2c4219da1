"""`run` and `config`."""

import argparse
import json
import logging
import signal
import sys

from streamtfidf.cli.commands import COMMANDS
from streamtfidf.records.feeds import preset
from streamtfidf.settings import Settings

log = logging.getLogger(__name__)


def run(settings: Settings, arguments: argparse.Namespace) -> int:
    # Until the worker's loop runs there is nothing to finish, and importing it takes a second.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    from streamtfidf.worker import service

    shown = settings.shown(*COMMANDS["run"].groups)
    shown["stop_words"] = len(settings.stop_words)
    log.info("settings: %s", " ".join(f"{name}={json.dumps(value)}" for name, value in shown.items() if value))
    service.run(settings)
    return 0


def config(settings: Settings, arguments: argparse.Namespace) -> int:
    """As TOML. Durations are in seconds."""
    preset(settings.feed)  # refuses an unknown name
    for group in (*COMMANDS["config"].groups, "logging"):
        print(f"# {group}")
        for name, value in settings.shown(group).items():
            print(f"{name} = {json.dumps(value, ensure_ascii=False)}")
    return 0

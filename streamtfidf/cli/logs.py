"""Log lines on standard error: for people, or as JSON."""

import json
import logging
import sys
import threading
import traceback
from datetime import UTC, datetime
from types import TracebackType
from typing import Any

from streamtfidf.cli.terminal import printable
from streamtfidf.settings import Settings


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, service: bool) -> None:
        super().__init__()
        self._as_json, self._service = as_json, service

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        level, message = record.levelname.lower(), record.getMessage()
        trace = _without_message(*record.exc_info) if record.exc_info else ""
        if self._as_json:
            line = {"time": time, "level": level, "logger": record.name, "message": message}
            return json.dumps(line | {"exception": trace} if trace else line)
        start = f"{time} {level.upper():7} " if self._service else f"streamtfidf: {'error: ' * (level == 'error')}"
        return start + printable(message) + (f"\n{trace}" if trace else "")


def _without_message(kind: type[BaseException] | None, _: object, trace: TracebackType | None) -> str:
    """Where it was raised, and its type. The message of an unforeseen error can quote a document or a secret."""
    return "".join(traceback.format_tb(trace)) + (kind.__name__ if kind else "")


def _log_crash(*error: Any) -> None:
    logging.getLogger("streamtfidf").critical("unexpected error", exc_info=error)


def set_up_logging(settings: Settings, service: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(settings.log_format == "json", service))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("streamtfidf").setLevel(settings.log_level.upper())
    # The client logs each retry as an error, and at debug level whole records and logins. We report what matters.
    logging.getLogger("kafka").setLevel(logging.WARNING if settings.log_level == "debug" else logging.CRITICAL + 1)
    if service:  # a collector must be able to parse every line
        logging.captureWarnings(True)
        sys.excepthook = _log_crash
        threading.excepthook = lambda crash: _log_crash(crash.exc_type, crash.exc_value, crash.exc_traceback)

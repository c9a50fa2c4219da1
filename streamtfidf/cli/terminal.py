"""Output for people. Users' text passes through `printable`, so it cannot steer a terminal."""

import argparse
import os
import re
import shutil
import sys
import time
import unicodedata
from collections.abc import Sequence
from typing import Any

import msgspec

from streamtfidf.errors import StreamTfidfError

CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
BOLD, DIM, RED, GREEN, YELLOW, CYAN = 1, 2, 31, 32, 33, 36


def printable(text: str) -> str:
    return CONTROLS.sub(lambda control: " " if control[0] in "\t\r\n" else ascii(control[0])[1:-1], text)


def styled(text: str, style: int) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else text


def cells(text: str) -> int:
    """Its width on a terminal."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def shortened(text: str, width: int) -> str:
    text = printable(text[: 4 * width])
    if cells(text) <= width:
        return text
    while cells(text) >= width:
        text = text[:-1]
    return text + "…"


def shortened_id(id: str, width: int) -> str:
    """Keeps the end, which is where URLs and paths differ."""
    return shortened(id[::-1], width)[::-1] if len(id) > width and id.isprintable() else shortened(id, width)


def columns() -> int:
    return shutil.get_terminal_size((110, 24)).columns


def wants_json(arguments: argparse.Namespace) -> bool:
    return arguments.json or not sys.stdout.isatty()


def print_json(value: Any) -> None:
    print_json_lines(msgspec.json.encode(value) + b"\n")


def print_json_lines(data: bytes) -> None:
    """JSON may hold some control characters bare. A terminal gets them as escapes, which mean the same."""
    if sys.stdout.isatty():
        lines = data.decode(errors="replace").split("\n")
        data = "\n".join(CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", line) for line in lines).encode()
    sys.stdout.buffer.write(data)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], widest: int = 60) -> None:
    """Numbers are aligned right, and None is shown as a dash."""
    texts = [[shortened(_shown(cell), widest) for cell in row] for row in (header, *rows)]
    widths = [max(map(cells, column)) for column in zip(*texts, strict=True)]
    numeric = [any(isinstance(row[i], int | float) for row in rows) for i in range(len(header))]
    for number, row in enumerate(texts):
        gaps = [" " * (width - cells(text)) for text, width in zip(row, widths, strict=True)]
        line = "  ".join(
            gap + text if right else text + gap for text, gap, right in zip(row, gaps, numeric, strict=True)
        )
        print(line.rstrip() if number else styled(line.rstrip(), DIM))


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.4f}"
    return "-" if cell is None else f"{cell:,}" if type(cell) is int else str(cell)


class ProgressLine:
    """One line on standard error that rewrites itself, if that is a terminal."""

    def __init__(self) -> None:
        self.started = self._shown = time.monotonic()
        self._share = ""
        self._visible = False

    def read(self, done: int, total: int | None) -> None:
        self._share = f"{min(done / total, 1):4.0%}  " if total else ""

    def show(self, documents: int, more: str = "") -> None:
        now = time.monotonic()
        if now - self._shown > 0.1 and sys.stderr.isatty():
            line = f"{self._share}{documents:,} documents  {documents / (now - self.started):,.0f}/s  {more}"
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
            self._shown, self._visible = now, True

    def hide(self) -> None:
        if self._visible:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._visible = False


def confirm(consequence: str, otherwise: str) -> None:
    """Asks whether to go on, and raises with `otherwise` unless the answer is yes."""
    print(f"{consequence} Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise StreamTfidfError(f"{otherwise}; answer y, or pass --yes")

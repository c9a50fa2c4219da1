"""What a section measured, and its JSON file."""

import os
import platform
import re
import statistics
from importlib.metadata import distributions
from pathlib import Path

import msgspec

PACKAGES = (
    *("numba", "kafka-python", "rensa", "gaoya", "datasketch"),
    *("river", "scikit-learn", "sparse-dot-topn", "bm25s"),
)


class Median(float):
    """The median of some rounds. Its `spread` is half their range, as a share of it, or None after only one round."""

    spread: float | None

    def __new__(cls, value, spread):
        made = super().__new__(cls, value)
        made.spread = spread
        return made

    @classmethod
    def of(cls, values):
        middle = statistics.median(values)
        return cls(middle, (max(values) - min(values)) / 2 / middle if len(values) > 1 else None)

    def rate(self, count):
        """Turns seconds into so many a second."""
        return Median(count / self, self.spread)


Cell = str | int | float | dict[str, float | None] | None  # a `Median` is stored as a dict


def _restored(cell):
    return Median(**cell) if isinstance(cell, dict) else cell


class Table(msgspec.Struct):
    caption: str
    columns: list[str]
    rows: list[list[Cell]]

    def __post_init__(self):
        self.rows = [list(map(_restored, row)) for row in self.rows]


class Figure(msgspec.Struct):
    """A row for one of the manual's tables that gather figures from several sections. `block` names the table."""

    block: str
    what: str
    value: Cell
    unit: str = ""

    def __post_init__(self):
        self.value = _restored(self.value)


class Target(msgspec.Struct):
    what: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def __post_init__(self):
        self.value = float(self.value)

    @property
    def met(self):
        return self.value <= self.at_most if self.at_least is None else self.value >= self.at_least


class Result(msgspec.Struct):
    tables: list[Table]
    targets: list[Target] = []
    command: str = ""
    machine: str = ""
    figures: list[Figure] = []


def save(folder, section, result):
    folder.mkdir(parents=True, exist_ok=True)
    encoded = msgspec.json.encode(result, enc_hook=lambda median: {"value": float(median), "spread": median.spread})
    (folder / f"{section}.json").write_bytes(msgspec.json.format(encoded, indent=1) + b"\n")


def load(folder, sections):
    """The stored results, by section, of those that have been run."""
    paths = {section: folder / f"{section}.json" for section in sections}
    return {name: msgspec.json.decode(path.read_bytes(), type=Result) for name, path in paths.items() if path.exists()}


def machine():
    """Hardware and versions, in a line."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    installed = {package.name.replace("_", "-"): package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}; "
        f"Python {platform.python_version()}, {versions}"
    )

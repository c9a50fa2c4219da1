"""What a section measured, and its JSON file."""

import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

import msgspec

PACKAGES = (
    *("streamtfidf", "numba", "kafka-python", "rensa", "gaoya", "datasketch"),
    *("river", "scikit-learn", "sparse-dot-topn", "bm25s"),
)


class Table(msgspec.Struct):
    caption: str
    columns: list[str]
    rows: list[list[str | int | float | None]]


class Target(msgspec.Struct):
    what: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self):
        return self.value <= self.at_most if self.at_least is None else self.value >= self.at_least


class Result(msgspec.Struct):
    tables: list[Table]
    targets: list[Target] = []
    command: str = ""
    machine: str = ""


def save(folder, section, result):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{section}.json").write_bytes(msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n")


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

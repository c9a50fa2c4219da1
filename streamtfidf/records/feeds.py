"""The `--feed` presets of feeds.toml: where a source keeps its fields, and which records delete or are skipped."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from streamtfidf.errors import SettingError
from streamtfidf.records.syntax import parse_json

Record = Mapping[str, Any]
Rules = tuple[dict[str, bool | str], ...]


class Feed(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One preset. feeds.toml explains the fields."""

    id: tuple[str, ...]
    title: tuple[str, ...]
    text: tuple[str, ...]
    timestamp: tuple[str, ...]
    likely_id: tuple[str, ...]
    likely_title: tuple[str, ...]
    likely_text: tuple[str, ...]
    likely_timestamp: tuple[str, ...]
    nouns: tuple[str, ...]
    id_words: tuple[str, ...]
    named_by_name: tuple[str, ...]
    others: frozenset[str]
    unchanged: str
    lists: tuple[str, ...]
    whole_lists: tuple[str, ...]
    wrappers: tuple[str, ...]
    join_text: bool = False
    row: tuple[str, ...] = ()
    earlier_row: str = ""
    key_first: bool = False
    json_strings: bool = False
    counts_days: bool = False
    moves: str = ""
    remove: str = ""
    delete: Rules = ()
    skip: Rules = ()
    looks_like: Rules = ()

    def before_and_after_move(self, event: Record) -> tuple[Record | None, Record]:
        """Return an event as it would be under the issue's former id and its new one. The first is None if no move."""
        issue, changes = event.get("issue"), event.get("changes" if self.moves == "github" else "changelog")
        if not isinstance(issue, dict) or not isinstance(changes, dict):
            return None, event
        if isinstance(new := changes.get("new_issue"), dict):  # `transferred`, in the old repository
            return event, {**event, "issue": new, "repository": changes.get("new_repository")}
        if isinstance(old := changes.get("old_issue"), dict):  # `opened`, in the new one
            return {**event, "issue": old}, event
        for change in items if isinstance(items := changes.get("items"), list) else ():
            if isinstance(change, dict) and change.get("field") == "Key":
                return {**event, "issue": issue | {"key": change.get("fromString")}}, event
        return None, event

    def opened(self, record: Record) -> Record:
        """The row's fields laid over the envelope's, so that a path may start from either."""
        for name in self.row:
            row = record.get(name)
            if self.json_strings and isinstance(row, str) and row.startswith("{"):
                row = parse_json(row.encode("utf-8", "replace"))
            if isinstance(row, Mapping):
                merged = {**record, **row}
                if isinstance(earlier := record.get(self.earlier_row), Mapping):
                    # Unless the table logs whole rows, the earlier row has blanks in all but its key.
                    merged |= {key: earlier[key] for key in row if row[key] == self.unchanged and earlier.get(key)}
                return merged
        return record


@cache
def presets() -> dict[str, Feed]:
    """By name. The empty name is for no preset."""
    tables = tomllib.loads(Path(__file__).with_name("feeds.toml").read_text("utf-8"))
    default = tables.pop("default")
    return {name: msgspec.convert(default | table, Feed) for name, table in {"": {}, **tables}.items()}


def preset(name: str) -> Feed:
    if name.lower() not in presets():
        raise SettingError(f"--feed must be one of {', '.join(sorted(filter(None, presets())))} (got {name!r})")
    return presets()[name.lower()]


def is_connect_envelope(value: Any) -> bool:
    return isinstance(value, Mapping) and "payload" in value and (len(value) == 1 or "schema" in value)


def fitting_preset(record: Record) -> str:
    """The name of the preset that the record seems to need; empty if there is none."""
    wrapped = is_connect_envelope(record)
    inner = record["payload"] if wrapped else record
    fitting = (name for name, feed in presets().items() if any_holds(feed.looks_like, inner))
    return next(fitting, "connect" if wrapped else "")


def any_holds(rules: Rules, record: Any) -> bool:
    return any(all(_holds(record, path, wanted) for path, wanted in rule.items()) for rule in rules)


def _holds(value: Any, path: str, wanted: bool | str) -> bool:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    if isinstance(wanted, bool):
        return (value is not None) == wanted
    return isinstance(value, str) and re.fullmatch(wanted, value) is not None

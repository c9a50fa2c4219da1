"""Which of a record's fields hold the id, title, text and time. Worked out once for each set of field names."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any

import msgspec

from streamtfidf.records.feeds import Feed, Record
from streamtfidf.records.values import is_blank
from streamtfidf.settings import Settings

MISSING: Any = type("Missing", (), {})()  # No such field, as opposed to a null one.

Path = tuple[str, ...]  # The first step is spelled as the record spells it.
Getter = Callable[[Record], Any]


class Plan(msgspec.Struct):
    """How to get each part from records with one set of field names. A getter may return MISSING."""

    id: Getter | None
    title: Getter | None
    text: Getter | None
    timestamp: Getter | None
    timestamp_name: str
    deleted: Getter | None
    scope: Getter | None
    kept: dict[str, Getter]

    @property
    def recognised(self) -> int:
        return sum(getter is not None for getter in (self.id, self.title, self.text, self.timestamp))


def plan_for(keys: Iterable[str], settings: Settings, feed: Feed) -> Plan:
    names = Names(keys)
    title = names.resolve(settings.title_field or feed.title)
    text = names.resolve(settings.text_field or feed.text)
    # A field serves once: `summary` is the title unless there is a better one, and then it may be the text.
    if not settings.text_field:
        text = [path for path in text if path not in (title if settings.title_field else title[:1])]
    if not settings.title_field:
        title = [path for path in title if path not in text]
    timestamp = names.resolve(settings.timestamp_field or feed.timestamp)
    return Plan(
        id=getter(names.resolve(settings.id_field or feed.id)),
        title=getter(title, every=bool(settings.title_field)),
        text=getter(text, every=bool(settings.text_field) or feed.join_text),
        timestamp=getter(timestamp),
        timestamp_name=listed(".".join(path) for path in timestamp),
        deleted=getter(names.resolve(["deleted", "__deleted"]), every=True),
        scope=getter(names.resolve([settings.scope] if settings.scope else [])),
        kept={name: get for name in settings.keep if (get := getter(names.resolve([name])))},
    )


class Names:
    """A record's field names, found in any letter case and with any word separator."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._exact = dict.fromkeys(keys)
        # Of `_id` and `ID`, the plainer spelling wins.
        self._folded = {fold(key): key for key in sorted(self._exact, key=lambda key: -len(str(key)))}

    def find(self, name: str) -> str | None:
        return name if name in self._exact else self._folded.get(fold(name))

    def resolve(self, dotted_paths: Sequence[str]) -> list[Path]:
        """Those that can be in the record. A name with dots in it, as in a flattened export, comes before a path."""
        paths: list[Path] = []
        for dotted in dotted_paths:
            first, *rest = dotted.split(".")
            if (key := self.find(dotted)) is not None:
                paths.append((key,))
            elif (key := self.find(first)) is not None:
                paths.append((key, *rest))
        return list(dict.fromkeys(paths))


def fold(name: object) -> str:
    return str(name).strip().lstrip("@").casefold().replace("_", "").replace("-", "").replace(" ", "")


def getter(paths: list[Path], every: bool = False) -> Getter | None:
    """Gets the first value that is not blank or, with `every`, a tuple of them if there are several."""
    if not paths:
        return None
    if len(paths) == 1 and len(paths[0]) == 1:
        return itemgetter(paths[0][0])
    return partial(_values, paths, every)


def _values(paths: list[Path], every: bool, record: Record) -> Any:
    found = []
    nothing = MISSING
    for path in paths:
        value = _follow(record[path[0]], path[1:])
        if is_blank(value):
            nothing = None
        elif value is not MISSING:
            if not every:
                return value
            found.append(value)
    return tuple(found) if len(found) > 1 else found[0] if found else nothing


def _follow(value: Any, path: Path) -> Any:
    """In a list, a number picks one item, and a name is looked up in each."""
    for depth, step in enumerate(path):
        if isinstance(value, Mapping):
            key = step if step in value else Names(value).find(step)
            value = MISSING if key is None else value[key]
        elif not isinstance(value, list):
            return MISSING
        elif step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else MISSING
        else:
            each = (_follow(item, path[depth:]) for item in value if isinstance(item, Mapping))
            return [item for item in each if item is not MISSING]
    return value


def listed(names: Iterable[object]) -> str:
    """Field names for a message: few, short and printable, whatever the record holds."""
    first = [str(name) for name in islice(names, 13)]
    shown = ["".join(c if c.isprintable() else "?" for c in name[:30]) + "…" * (len(name) > 30) for name in first]
    return ", ".join(shown[:12] + ["…"] * (len(shown) > 12)) or "none"

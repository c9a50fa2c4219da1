"""Which of a record's fields hold the id, title, text and time. Worked out once for each set of field names."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import islice
from operator import itemgetter
from typing import Any

import msgspec

from streamtfidf.records.feeds import Feed, Record
from streamtfidf.records.values import is_blank
from streamtfidf.settings import Settings

MISSING: Any = type("Missing", (), {})()  # No such field, as opposed to a null one.
# These values of the field options name no field.
NO_FIELD = ("none",)
KAFKA_KEY = ("kafka_key",)
# The last words of names that suggest a title or a text.
TITLE_WORDS = {"title", "subject", "headline", "heading", "summary"}
TEXT_WORDS = {"text", "body", "content", "description", "html", "markdown", "narrative", "details"}

Path = tuple[str, ...]  # The first step is spelled as the record spells it.
Getter = Callable[[Record], Any]


class Plan(msgspec.Struct):
    """How to get each part from records with one set of field names. A getter may return MISSING."""

    id: Getter | None
    title: Getter | None
    text: Getter | None
    timestamp: Getter | None
    deleted: Getter | None
    scope: Getter | None
    kept: dict[str, Getter]
    paths: dict[str, list[Path]]  # where the id, title, text and timestamp are looked for
    sure_of_id: bool  # The id is named by an option, or has a name that can mean nothing else.
    other_ids: list[str]  # fields that are not read, but may be the id
    unread: list[str]  # fields that are not read, but may hold a title or a text
    has_telling_name: bool  # One of those has a name that says so.
    may_hold_many: bool  # The record may be a response that holds the documents in a list.

    @property
    def recognised(self) -> int:
        return sum(getter is not None for getter in (self.id, self.title, self.text, self.timestamp))

    def shown(self, part: str) -> str:
        return listed(".".join(map(str, path)) for path in self.paths[part])


def plan_for(keys: Iterable[str], settings: Settings, feed: Feed) -> Plan:
    names = FieldNames(keys)
    title, text = names.resolve(settings.title_field or feed.title), names.resolve(settings.text_field or feed.text)
    has_usual_text = bool(text)
    if not title and not settings.title_field:
        title = names.first(feed.likely_title, feed.title, feed.nouns)
    if not settings.text_field and all(path in title for path in text):
        text = names.first(feed.likely_text, feed.text, feed.nouns) + text
    if not title and not settings.title_field and text and fold(text[0][0]) in feed.named_by_name:
        title = names.resolve(["name"])
    # A field serves once: `summary` is the title unless there is a better one, and then it may be the text.
    if not settings.text_field:
        text = [path for path in text if path not in (title if settings.title_field else title[:1])]
    if not settings.title_field:
        title = [path for path in title if path not in text]

    id = names.resolve(settings.id_field or feed.id)
    sure_of_id = bool(id or settings.id_field)
    if not sure_of_id:
        id = names.first((), feed.id_words, feed.nouns) or names.first(feed.likely_id)
    timestamp = names.resolve(settings.timestamp_field or feed.timestamp)
    if not timestamp and not settings.timestamp_field:
        timestamp = names.first(feed.likely_timestamp, feed.timestamp, feed.nouns)
    scope = names.resolve([settings.scope] if settings.scope else [])
    if not sure_of_id and id == scope:
        id = []

    read = {path[0] for path in (*id, *title, *text, *timestamp, *scope) if len(path) == 1}
    envelope = (*feed.row, feed.earlier_row)
    unread = [key for key in names if key not in read and key not in envelope and not names_other(key, feed)]
    ids = [key for key in unread if words_of(key)[-1:] in (("id",), ("uuid",)) and not is_about_others(key, feed)]
    lists = names.resolve(feed.whole_lists if id else feed.whole_lists + feed.lists)
    return Plan(
        id=getter(id),
        title=getter(title, every=bool(settings.title_field)),
        text=getter(text, every=bool(settings.text_field) or feed.join_text),
        timestamp=getter(timestamp),
        deleted=getter(names.resolve(["deleted", "__deleted"]), every=True),
        scope=getter(scope),
        kept={name: get for name in settings.keep if (get := getter(names.resolve([name])))},
        paths={"id": id, "title": title, "text": text, "timestamp": timestamp},
        sure_of_id=sure_of_id,
        other_ids=[] if id or sure_of_id else ids,
        unread=unread,
        has_telling_name=any(
            word in TITLE_WORDS or word in TEXT_WORDS for key in unread for word in words_of(key)[-1:]
        ),
        may_hold_many=bool(lists) or not (id or has_usual_text),
    )


class FieldNames:
    """A record's field names, found in any letter case and with any word separator."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._exact = dict.fromkeys(keys)
        # Of `_id` and `ID`, the plainer spelling wins.
        self._folded = {fold(key): key for key in sorted(self._exact, key=lambda key: -len(str(key)))}

    def __iter__(self) -> Iterator[str]:
        return iter(self._exact)

    def find(self, name: str) -> str | None:
        return name if name in self._exact else self._folded.get(fold(name))

    def find_without_envelope(self, path: str) -> str | None:
        """Find `org.id` as `org_id`, or else by its last step, as a Kafka key spells `after.id`."""
        return self.find(path) or self.find(path.replace(".", "")) or self.find(path.rpartition(".")[2])

    def resolve(self, dotted_paths: Sequence[str]) -> list[Path]:
        """Those that can be in the record. A name with dots in it, as in a flattened export, comes before a path."""
        paths: list[Path] = []
        for dotted in dotted_paths:
            first, *rest = dotted.split(".")
            if (key := self.find(dotted)) is not None:
                paths.append((key,))
            elif rest and (key := self.find(first)) is not None:
                paths.append((key, *rest))
        return list(dict.fromkeys(paths))

    def first(self, names: tuple[str, ...], words: tuple[str, ...] = (), nouns: tuple[str, ...] = ()) -> list[Path]:
        """Return the first field that is one of `words` after one of `nouns`, or else one of `names`, if any is."""
        ranks = _ranks(names, words, nouns)
        best = min((name for name in self._folded if name in ranks), key=ranks.__getitem__, default=None)
        return [] if best is None else [(self._folded[best],)]


@cache
def _ranks(names: tuple[str, ...], words: tuple[str, ...], nouns: tuple[str, ...]) -> dict[str, int]:
    ordered = dict.fromkeys(map(fold, (*(noun + word for noun in nouns for word in words), *names)))
    return {name: rank for rank, name in enumerate(ordered)}


def fold(name: object) -> str:
    return _fold(name) if type(name) is str and len(name) < 100 else _fold.__wrapped__(str(name))


@lru_cache(maxsize=8192)
def _fold(name: str) -> str:
    return re.sub(r"[\s_,-]+", "", name.strip().lstrip("@").casefold())


def words_of(name: object) -> tuple[str, ...]:
    """Split `rawText`, `raw_text` or `Raw text` into its words, in lower case."""
    return _words_of(str(name)[-100:])


@lru_cache(maxsize=8192)
def _words_of(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def names_other(name: object, feed: Feed) -> bool:
    """Say whether a field is something that the document refers to, such as its author or its labels."""
    return any(word in feed.others or word.removesuffix("s") in feed.others for word in words_of(name)[-1:])


def is_about_others(name: object, feed: Feed) -> bool:
    """Like `names_other`, but also for a property of such a thing, as in `project_description`."""
    return names_other(name, feed) or any(names_other(word, feed) for word in words_of(name)[:1])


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
            if step in value:
                value = value[step]
                continue
            names = FieldNames(value)
            if (key := names.find(".".join(path[depth:]))) is not None:  # a name with dots, such as `System.Title`
                return value[key]
            value = MISSING if (key := names.find(step)) is None else value[key]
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

"""Finds a title or a text in fields that are not read, and words the options that would read them."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from streamtfidf.errors import BadRecord
from streamtfidf.records.feeds import Feed, Record, fitting_preset, preset
from streamtfidf.records.fields import TEXT_WORDS, TITLE_WORDS, Plan, is_about_others, listed, plan_for, words_of
from streamtfidf.settings import Settings

LONGEST_TITLE = 200
MAX_DEPTH, MAX_LEAVES = 4, 500
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")

Leaves = list[tuple[str, str]]  # dotted paths, each with the text that it leads to


def is_prose(text: str, least: int = 4) -> bool:
    """Tell a sentence from a name, a code or a date: it is long, or has `least` words that are not capitalised."""
    words = text[:400].split()
    if len(words) >= 12 or sum(word[0].isalpha() and not word[0].isupper() for word in words) >= least:
        return True
    return not text.isascii() and len(UNSPACED.findall(text, 0, 400)) >= 3 * least


def may_hold_words(record: Record, plan: Plan) -> bool:
    """Quickly clear a record whose unread fields are only numbers and codes, with names that suggest no more."""
    for name in plan.unread:
        value = record[name]
        if (" " in value or not value.isascii()) if isinstance(value, str) else isinstance(value, list | dict):
            return True
    return plan.has_telling_name


def check_text_is_read(record: Record, plan: Plan, settings: Settings, title: str, has_field: bool) -> None:
    """Refuse a record that gave no text, if another field seems to hold it.

    Where the text field is only empty, comments and the like must not pass for it, so the name has to say "text".
    """
    feed = preset(settings.feed)
    if has_field:
        names = [name for name in plan.unread if _is_called(name, TEXT_WORDS) and not is_about_others(name, feed)]
        leaves = [(path, value) for path, value in _leaves(record, names, feed, 1) if is_prose(value)]
    else:  # `customer_feedback` may well be the text, but the parts of `customer_details` are not.
        names = [name for name in plan.unread if isinstance(record[name], str) or not is_about_others(name, feed)]
        leaves = _leaves(record, names, feed, MAX_DEPTH)
    if path := _likely_text([(path, value) for path, value in leaves if value != title]):
        raise _unread("text", path, _missing_preset(record, settings))


def check_title_is_read(record: Record, plan: Plan, feed: Feed, text: str) -> None:
    """Refuse a record that has no title field, if another field seems to hold the title."""
    leaves = [(path, value) for path, value in _leaves(record, plan.unread, feed, 1) if value not in text]
    if path := _likely_title([leaf for leaf in leaves if not is_about_others(leaf[0], feed)]):
        raise _unread("title", path, "")


def no_text_field(record: Record, settings: Settings, feed: Feed) -> BadRecord:
    """Word the refusal of a record that has neither a title nor a text."""
    options = _missing_preset(record, settings) or field_options([record], feed)
    advice = f"; try {options}" if options else ""
    return BadRecord("no_text_field", f"the record has no title or text field; it has: {listed(record)}{advice}")


def field_options(records: Iterable[Record], feed: Feed) -> str:
    """Return the options that would most likely read records such as these, or "" if they hold no words."""
    records = list(records)
    for name, inner in records[0].items() if records else ():
        if isinstance(inner, Mapping) and not is_about_others(name, feed):
            paths = {part: found[0] for part, found in plan_for(inner, Settings(), feed).paths.items() if found}
            if "title" in paths and "text" in paths:
                return _options({part: ".".join(map(str, (name, *path))) for part, path in paths.items()})
    leaves = [leaf for record in records for leaf in _leaves(record, record, feed, MAX_DEPTH)]
    text = _likely_text([leaf for leaf in leaves if not _is_called(leaf[0], TITLE_WORDS)])
    title = _likely_title([leaf for leaf in leaves if leaf[0] != text])
    if not text and not title:
        text = max((leaf for leaf in leaves if " " in leaf[1]), key=lambda leaf: len(leaf[1]), default=("",))[0]
    return _options({"title": title, "text": text})


def _likely_text(leaves: Leaves) -> str:
    ranked = [
        (named and prose, len(value), path)
        for path, value in leaves
        if (named := _is_called(path, TEXT_WORDS)) | (prose := is_prose(value))
    ]
    return max(ranked)[2] if ranked else ""


def _likely_title(leaves: Leaves) -> str:
    named = [path for path, _ in leaves if _is_called(path, TITLE_WORDS)]
    lines = [
        path
        for path, value in leaves
        if len(value) <= LONGEST_TITLE and "\n" not in value and not _is_called(path, TEXT_WORDS)
        if is_prose(value, 2 if _is_called(path, {"name"}) else 1 if _is_called(path, {"story", "question"}) else 4)
    ]
    return next(iter(named + lines), "")


def _is_called(path: str, words: set[str]) -> bool:
    return not words.isdisjoint(words_of(str(path).rpartition(".")[2])[-1:])


def _leaves(record: Record, names: Iterable[str], feed: Feed, depth: int) -> Leaves:
    def walk(path: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
        if isinstance(value, str):
            if value and not value.isspace() and value != feed.unchanged:
                yield path, value
        elif depth > 1 and isinstance(value, Mapping):
            for name, item in value.items():
                if isinstance(item, str | list | Mapping) and not is_about_others(name, feed):
                    yield from walk(f"{path}.{name}", item, depth - 1)
        elif depth > 1 and isinstance(value, list):
            for item in value[:3]:
                yield from walk(path, item, depth - 1)

    return list(islice((leaf for name in names for leaf in walk(str(name), record[name], depth)), MAX_LEAVES))


def option(part: str, path: str) -> str:
    """Return an option as it is typed in a shell. Names match without their commas, which would split the value."""
    printable = "".join(c if c.isprintable() else " " for c in path[:150] if c != ",").lstrip("- ")
    return f"--{part}-field {shlex.quote(printable)}"


def _options(paths: dict[str, str]) -> str:
    return " ".join(option(part, path) for part, path in paths.items() if path)


def _missing_preset(record: Record, settings: Settings) -> str:
    name = fitting_preset(record)
    return f"--feed {name}" if name and name != settings.feed.lower() else ""


def _unread(part: str, path: str, better: str) -> BadRecord:
    detail = f"the {part} seems to be in {listed([path])}, which is not read; pass {better or option(part, path)}"
    return BadRecord("unread_field", f"{detail}, or --{part}-field none to do without")

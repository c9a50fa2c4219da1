"""Parsers for the values of settings. Each takes text or its own result, and raises ValueError with what it expects."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
EVENT_FIELDS = (
    *("type", "id", "seq", "documents", "vector", "keywords", "duplicate_of", "related", "timestamp", "scope"),
    *("title", "match_count", "truncated", "matches", "was_live", "story_size"),
)


def text(value: Any) -> str:
    if not isinstance(value, str | Path):
        raise ValueError("must be text")
    return str(value)


def switch(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off", ""):
        raise ValueError("must be true or false")
    return word in ("true", "1", "yes", "on")


def one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        for choice in choices:
            if str(value).lower() == choice.lower():
                return choice
        raise ValueError(f"must be one of {', '.join(filter(None, choices))}")

    return parse


def whole(least: int, most: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if not re.fullmatch(r"-?\d[\d_]{0,20}(?<!_)", str(value)) or not least <= int(value) <= most:
            raise ValueError(f"must be a whole number from {least} to {most}")
        return int(value)

    return parse


def fraction(value: Any) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not 0 < number <= 1:
        raise ValueError("must be a number above 0 and at most 1")
    return number


def duration(value: Any) -> float:
    """Seconds, from `90s`, `1h30m`, a timedelta or a number. Text needs a unit, as `48` could mean anything."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    part = r"(\d+(?:\.\d+)?) *(ms|s|m|h|d|w) *"
    if isinstance(value, str) and re.fullmatch(f"0|(?:{part})+", value.lower()):
        value = sum(float(number) * SECONDS[unit] for number, unit in re.findall(part, value.lower()))
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e12:
        raise ValueError("must be a duration such as 90s, 15m, 48h or 7d")
    return float(value)


def period(value: Any) -> float:
    if not (seconds := duration(value)):
        raise ValueError("must be longer than 0")
    return seconds


def name(value: Any) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", text(value)):
        raise ValueError("must be 1 to 200 letters, digits, dots, dashes or underscores")
    return str(value)


def optional_name(value: Any) -> str:
    return value and name(value)


def several(value: Any) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, Iterable) and not isinstance(value, str) else [value]))


def encoding(value: Any) -> str:
    name = text(value)
    try:
        "".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise ValueError("must be an encoding that Python knows, such as cp1251 or shift_jis") from None
    return name


def names(value: Any) -> tuple[str, ...]:
    """A list, or text with commas."""
    return tuple(part.strip() for item in several(value) for part in item.split(",") if part.strip())


def addresses(value: Any) -> tuple[str, ...]:
    found = names(value)
    if not found or not all(re.fullmatch(r"(\[[\da-fA-F:.]+\]|[\w.-]+)(:\d{1,5})?", item) for item in found):
        raise ValueError("must be HOST:PORT, or several with commas")
    if any(not 0 < int(port) <= 65535 for item in found for port in re.findall(r":(\d+)$", item)):
        raise ValueError("must have ports from 1 to 65535")
    return found


def origins(value: Any) -> tuple[str, ...]:
    """Sites as a browser names them: in lower case, without a path or the scheme's own port."""
    found = [item.lower().removesuffix("/") for item in names(value)]
    if not all(re.fullmatch(r"https?://(\[[\da-f:.]+\]|[a-z\d_.-]+)(:\d{1,5})?", item) for item in found):
        raise ValueError("must name each site as https://HOST or http://HOST:PORT, with no path or wildcard")
    return tuple(item.removesuffix(":443" if item.startswith("https") else ":80") for item in found)


def kept_fields(value: Any) -> tuple[str, ...]:
    for field in names(value):
        if field in EVENT_FIELDS:
            raise ValueError(f"cannot name `{field}`, as events have a field of that name")
    return names(value)


def patterns(value: Any) -> tuple[str, ...]:
    for pattern in several(value):
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise ValueError(f"must be a regular expression ({error})") from None
    return tuple(filter(None, several(value)))


def word_list(value: Any) -> tuple[str, ...]:
    """Words, where `english` stands for the built-in list and `@FILE` for a file's words. A tuple is only words."""
    if isinstance(value, tuple):
        return tuple(sorted(set(several(value))))
    words: set[str] = set()
    items = names(value)
    for item in items:
        if item.startswith("@") or item == "english":
            path = Path(item[1:]) if item.startswith("@") else Path(__file__).with_name("english.txt")
            try:
                words.update(path.read_text("utf-8-sig").replace(",", " ").split())
            except (OSError, UnicodeError) as error:
                raise ValueError(f"must name a readable UTF-8 file ({error})") from None
        elif len(items) == 1 and os.path.isfile(item):
            raise ValueError(f"takes a file as @{item}")
        elif len(items) == 1 and item.lower() in _languages():
            raise ValueError("has only the list `english` built in; give another language's words as @FILE")
        else:
            words.add(item)
    return tuple(sorted(words))


def language(value: Any) -> str:
    return one_of(*_languages())(value) if value else ""


def _languages() -> list[str]:
    import Stemmer

    return list(Stemmer.algorithms())


def pairs(value: Any) -> tuple[str, ...]:
    items = several([f"{key}={item}" for key, item in value.items()] if isinstance(value, Mapping) else value)
    found = tuple(line.strip() for item in items for line in item.splitlines() if line.strip())
    if not all("=" in item for item in found):
        raise ValueError("must be KEY=VALUE")
    return found


def redis_url(value: Any) -> str:
    if not re.match(r"(rediss?(\+sentinel|\+cluster)?|unix)://", text(value)):
        raise ValueError("must start with redis://, rediss://, redis+sentinel://, redis+cluster:// or unix://")
    return str(value)


def without_password(url: str) -> str:
    """The URL without credentials or query, even where a password holds `@`, `/` or `?` unescaped."""
    scheme, separator, rest = url.partition("://")
    address = re.split(r"\?\w+=", rest if separator else url, maxsplit=1)[0]
    if "@" in url and "@" not in address:
        return scheme + "://***" if separator else "***"
    return (scheme + separator if separator else "") + address.rpartition("@")[2]

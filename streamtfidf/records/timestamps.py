"""Times as feeds and exports spell them, to milliseconds since 1970."""

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from numbers import Integral, Real
from typing import Any

from streamtfidf.records.document import MAX_TIMESTAMP, MIN_TIMESTAMP
from streamtfidf.records.values import is_blank

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
UNKNOWN = "is not an ISO 8601, RFC 2822, Jira or epoch time"

MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:size]: number for number, name in enumerate(MONTH_NAMES.split(), 1) for size in (3, 4, None)}
# The zones that RFC 2822 names, in hours. Other abbreviations mean different things in different countries.
ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5}
ZONES |= {"mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<day>\d\d?)[-/ ](?P<month>[a-z]+)\.?[-/ ](?P<year>\d{4}|\d\d)",
    r"(?P<month>[a-z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
    r"(?P<day>\d\d?)(?P<either_order>[-/])(?P<month>\d\d?)[-/](?P<year>\d{4})",
    r"(?P<day>\d\d?)(?P<either_order>/)(?P<month>\d\d?)/(?P<year>\d\d)",
)
YEAR_LAST = r"(?P<month>[a-z]+) (?P<day>\d\d?) (?P<clock>\d\d?:\d\d\S*(?: \S+)?) (?P<year>\d{4})"  # as `date` prints
CLOCK = (
    r"(?:(?:,? | at |t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>[a-z]+)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: \(.*\))?)?"
)

_from_iso = datetime.fromisoformat


class DateOrder:
    """Whether a column writes the day or the month first, as an option or its own values show.

    The decoder of a topic must read each record alone, so only one for a file or a table may `learn`.
    """

    def __init__(self, given: str = "", learn: bool = False) -> None:
        self._given = given
        self._learns = learn
        self._seen: set[str] = set()
        self.look_ahead: Callable[[], object] | None = None  # reads all of the column through this object
        self.last_ambiguous = ""  # the latest date that was read although it would be ambiguous alone

    def day_and_month(self, first: int, second: int, spelled: str) -> tuple[int, int]:
        """Raises ValueError if the order is unknown, or is not that of this date."""
        if first == second:
            return first, second
        if max(first, second) > 12:
            order = "dmy" if first > 12 else "mdy"
            if self._given and order != self._given:
                raise ValueError(f"is not in the order of --date-order {self._given}")
            if self._learns:
                self._seen.add(order)
            return max(first, second), min(first, second)
        if look_ahead := not self._given and self.look_ahead:
            self.look_ahead = None
            look_ahead()
        if not self._given and len(self._seen) != 1:
            raise ValueError("could be day/month or month/day; pass --date-order dmy or --date-order mdy")
        self.last_ambiguous = spelled
        return (first, second) if (self._given or next(iter(self._seen))) == "dmy" else (second, first)


def milliseconds(value: Any, order: DateOrder | None = None) -> int | None:
    """The time that a field holds, or None if it is blank. A time without a zone is UTC.

    Raises ValueError, with a phrase that follows the field's name, where it is unreadable or ambiguous.
    """
    moment: Any = value
    if type(value) is str:
        try:
            # Without the test for a dash, some epoch numbers would pass as compact ISO dates.
            moment = _from_iso(value) if value[4] == "-" else None
        except (ValueError, IndexError):
            moment = None
        if moment is None:
            moment = _from_text(value, order or DateOrder())
    if type(moment) is datetime:
        since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH
        result = since.days * 86_400_000 + since.seconds * 1000 + since.microseconds // 1000  # `//` on it is slow
    elif type(moment) is int or (type(moment) is float and math.isfinite(moment)):
        result = _from_epoch(moment)
    else:
        return _from_object(moment, order)
    if not MIN_TIMESTAMP <= result <= MAX_TIMESTAMP:
        raise ValueError("is outside the years 1 to 9999")
    return result


def _from_epoch(number: float) -> int:
    """The size gives the unit: seconds reach the year 5138 before they could be taken for milliseconds of 1973."""
    size = abs(number)
    if size < 10**11:
        return round(number * 1000)
    return int(number // (1 if size < 10**14 else 1000 if size < 10**17 else 1_000_000))


def _from_object(value: Any, order: DateOrder | None) -> int | None:
    if is_blank(value):
        return None
    if type(value).__name__ == "datetime64" and isinstance(moment := value.astype("M8[ms]").item(), datetime):
        return milliseconds(moment)
    if isinstance(value, datetime):
        return milliseconds(datetime.combine(value.date(), value.timetz()))
    if isinstance(value, date):
        return milliseconds(datetime(value.year, value.month, value.day))
    if isinstance(value, str):
        return milliseconds(str(value), order)
    if isinstance(value, Real) and not isinstance(value, bool) and not value <= -(10**19) and value < 10**19:
        return milliseconds(int(value) if isinstance(value, Integral) else float(value))
    if isinstance(value, dict) and len(value) == 1:  # MongoDB's {"$date": …}, or an Avro union written as JSON
        (inner,) = value.values()
        if isinstance(inner, dict):
            inner = inner.get("$numberLong", inner)
        if isinstance(inner, str | int):
            return milliseconds(inner, order)
    raise ValueError(UNKNOWN)


def _from_text(spelled: str, order: DateOrder) -> datetime | float | None:
    if len(spelled) > 100:
        raise ValueError(UNKNOWN)
    text = " ".join(spelled.lower().split())
    if not text:
        return None
    if compact := re.fullmatch(r"((?:19|20)\d{6})(?:t?(\d{6}z?))?", text):
        try:
            return datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}".upper())
        except ValueError:
            raise ValueError(UNKNOWN) from None
    # A shorter number is more likely a year or a spreadsheet's day count than a moment before 1973.
    if re.fullmatch(r"0|-?\d{9,19}(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    for spelling in DATES:
        if found := re.fullmatch(WEEKDAY + spelling + CLOCK, text):
            return _from_parts(found.groupdict(""), order, spelled)
    if found := re.fullmatch(WEEKDAY + YEAR_LAST, text):
        return _from_text("{day} {month} {year} {clock}".format_map(found.groupdict()), order)
    raise ValueError(UNKNOWN)


def _from_parts(part: dict[str, str], order: DateOrder, spelled: str) -> datetime:
    year, day = int(part["year"]), int(part["day"])
    month = int(part["month"]) if part["month"].isdigit() else MONTHS.get(part["month"], 0)
    if len(part["year"]) == 2:
        year += 2000 if year < 69 else 1900
    if part.get("either_order"):
        if max(day, month) > 31 or not 0 < min(day, month) <= 12:
            raise ValueError(UNKNOWN)
        day, month = order.day_and_month(day, month, spelled)
    hour, minute, second, hours, minutes = (
        int(part[name] or 0) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    if part["half"] and hour <= 12:
        hour = hour % 12 + (12 if part["half"] == "pm" else 0)
    offset = timedelta(hours=hours, minutes=minutes) * (-1 if part["sign"] == "-" else 1)
    try:
        offset += timedelta(hours=ZONES[part["zone"] or "utc"])
        microsecond = int(part["fraction"][:6].ljust(6, "0"))
        return datetime(year, month, day, hour, minute, 59 if second == 60 else second, microsecond, UTC) - offset
    except (KeyError, ValueError, OverflowError):
        raise ValueError(UNKNOWN) from None

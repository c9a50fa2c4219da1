"""What one check found."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from streamtfidf.errors import SettingError, StreamTfidfError


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warn", "fail"]  # with "fail", a worker will not start, or will come to a halt
    detail: str
    mend: str = ""  # empty where the detail says it


def guarded(check: str, findings: Iterable[Finding], mend: str = "") -> Iterator[Finding]:
    """The findings up to the first error, which becomes a failure of `check`."""
    try:
        yield from findings
    except SettingError:
        raise
    except StreamTfidfError as error:
        yield Finding(check, "fail", str(error), mend)

"""Chooses dead letters, and prints or sends them."""

import argparse
import logging
import re
import time
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from streamtfidf.broker.interface import Message
from streamtfidf.broker.sender import send_messages
from streamtfidf.cli.dlq.letters import DeadLetter, SourceOffset, read_letters
from streamtfidf.cli.dlq.verdicts import HELD, NEVER, SAFE, SETTLED, as_message, judge, source_of
from streamtfidf.cli.reading import counted
from streamtfidf.cli.terminal import columns, print_json, print_table, printable, wants_json
from streamtfidf.errors import ADVICE, SettingError
from streamtfidf.settings import Settings
from streamtfidf.settings.values import period

TABLE_ROWS = 30
log = logging.getLogger(__name__)

Letters = Callable[[], Iterator[DeadLetter]]


def dlq(settings: Settings, arguments: argparse.Namespace) -> int:
    """With --resend, 1 if a letter that was held back still needs attention."""
    if (arguments.force or arguments.dry_run) and not arguments.resend:
        raise SettingError("--force and --dry-run need --resend")
    chosen = _filter(arguments)

    def letters() -> Iterator[DeadLetter]:
        return filter(chosen, read_letters(settings))

    if arguments.resend:
        return _resend(settings, letters, arguments)
    if wants_json(arguments):
        for letter in letters():
            print_json(_described(letter))
    else:
        _print_summary(letters())
    return 0


def _filter(arguments: argparse.Namespace) -> Callable[[DeadLetter], bool]:
    reasons, sources = set(arguments.reason or ()), set(arguments.source or ())
    key = None if arguments.key is None else arguments.key.encode(errors="surrogateescape")
    if reasons - ADVICE.keys():
        raise SettingError(f"--reason must be one of {', '.join(ADVICE)}")
    if not all(re.fullmatch(r"[\w.-]+:\d+:\d+", source) for source in sources):
        raise SettingError("--source must be TOPIC:PARTITION:OFFSET, as listed")
    try:
        earliest = 0 if arguments.since is None else (time.time() - period(arguments.since)) * 1000
    except ValueError as error:
        raise SettingError(f"--since {error}") from None
    return lambda letter: (
        (not reasons or letter.reason in reasons)
        and (not sources or str(letter.source) in sources)
        and (key is None or letter.key == key)
        and letter.timestamp >= earliest
    )


def _described(letter: DeadLetter) -> dict[str, Any]:
    facts = {"source": str(letter.source), "timestamp": _time(letter), "reason": letter.reason, "error": letter.error}
    if letter.omitted:
        return {**facts, "omitted": True}
    headers = [{"name": name, **_as_text("value", text)} for name, text in letter.headers]
    return {**facts, **_as_text("key", letter.key), **_as_text("value", letter.value), "headers": headers}


def _as_text(name: str, data: bytes | None) -> dict[str, str | None]:
    try:
        return {name: None if data is None else data.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": b64encode(data or b"").decode()}


def _time(letter: DeadLetter) -> datetime:
    return datetime.fromtimestamp(letter.timestamp // 1000, UTC)


def _print_summary(letters: Iterable[DeadLetter]) -> None:
    reasons: Counter[str] = Counter()
    rows: list[tuple[str, ...]] = []
    for letter in letters:
        reasons[letter.reason] += 1
        if len(rows) < TABLE_ROWS:
            key = "(omitted)" if letter.omitted else (letter.key or b"-")[:24].decode(errors="replace")
            rows.append((str(letter.source), f"{_time(letter):%Y-%m-%d %H:%M:%S}", letter.reason, key, letter.error))
    if not rows:
        print("No dead letters")
        return
    print_table(["source", "refused (UTC)", "reason", "key", "error"], rows, widest=max(columns() - 70, 60))
    if rest := reasons.total() - len(rows):
        print(f"and {rest:,} more; --json prints all")
    print()
    for reason, count in reasons.most_common():
        print(printable(f"{count:,} {reason}: {ADVICE.get(reason, 'a reason that this version does not know')}"))


def _resend(settings: Settings, letters: Letters, arguments: argparse.Namespace) -> int:
    verdicts = judge(settings, letters())
    allowed = {SAFE, *(HELD.keys() - NEVER if arguments.force else ())}
    going = {source for source, verdict in verdicts.items() if verdict in allowed}
    sent = going if arguments.dry_run or not going else _send(settings, letters(), going)
    held = Counter(verdict for source, verdict in verdicts.items() if source not in going)
    if wants_json(arguments):
        for source, verdict in verdicts.items():
            done = "would_send" if arguments.dry_run else "sent"
            print_json({"source": str(source), "verdict": verdict, done: source in sent})
    else:
        done = "Would send" if arguments.dry_run else "Sent"
        print(f"{done} {counted(len(sent), 'record')} to {settings.input_topic}")
        for verdict, count in held.most_common():
            print(f"Held back {count:,} ({verdict}): {HELD[verdict]}")
    return 1 if sent != going or held.keys() - SETTLED else 0


def _send(settings: Settings, letters: Iterable[DeadLetter], going: set[SourceOffset]) -> set[SourceOffset]:
    """Returns the letters that the broker took."""
    sent: set[SourceOffset] = set()
    too_large: set[SourceOffset] = set()

    def messages() -> Iterator[Message]:
        for letter in letters:
            if letter.source in going and letter.source not in sent and not letter.omitted:
                sent.add(letter.source)
                yield as_message(letter)

    def refused(message: Message, _limit: int | None) -> None:
        source = source_of(message)
        too_large.add(source)
        log.error("%s is over the max.message.bytes of %s", source, settings.input_topic)

    # Its producer may place keys differently from ours, and a later edit must not overtake it in another partition.
    send_messages(settings, messages(), refused, partition=lambda message: source_of(message).partition)
    return sent - too_large

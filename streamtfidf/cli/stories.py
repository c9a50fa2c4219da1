"""`stories`. It replays the journal first."""

import argparse
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from streamtfidf.cli.figures import client_for
from streamtfidf.cli.reading import counted
from streamtfidf.cli.report import print_stories
from streamtfidf.cli.terminal import BOLD, columns, print_json, print_table, shortened, styled, wants_json
from streamtfidf.records.story import StoryDetail
from streamtfidf.settings import Settings
from streamtfidf.settings.values import duration

BAR = 30  # characters


def stories(settings: Settings, arguments: argparse.Namespace) -> int:
    page = {"k": arguments.limit, "offset": arguments.offset, "scope": arguments.in_scope}
    with client_for(settings) as client:
        if arguments.id is not None:
            story = client.live().story(arguments.id, **page)
            (print_json if wants_json(arguments) else _print_story)(story)
            return 0
        found = client.live().stories(sort=arguments.sort, since=_since(arguments.since), **page)
    if wants_json(arguments):
        for each in found:
            print_json(each)
    elif found:
        print_stories(found)
    else:
        print("There is no such story.")
    return 0


def _since(given: str | None) -> datetime | str | None:
    """A duration, such as 2h, counts back from now. Anything else is left to be read as a time."""
    with suppress(ValueError, OverflowError):
        return datetime.now(UTC) - timedelta(seconds=duration(given))
    return given


def _print_story(story: StoryDetail) -> None:
    width, most = max(columns(), 60), max(period.count for period in story.arrivals)
    print(styled(shortened(story.title or story.id, width), BOLD))
    print(
        shortened(f"{counted(story.size, 'document')}{', surging' * story.surging}: {', '.join(story.keywords)}", width)
    )
    print(shortened(f"First: {story.first_id}  {story.earliest.title}", width), end="\n\n")
    bars = [(_minute(p.start), p.count, "#" * -(-BAR * p.count // most)) for p in story.arrivals if p.count]
    print_table(["from (UTC)", "new", ""], bars)
    print()
    rows = [(_minute(d.timestamp), d.id, d.title or d.text) for d in story.documents]
    print_table(["time (UTC)", "id", "title"], rows, widest=(width - 20) // 2)


def _minute(time: datetime | None) -> str | None:
    return None if time is None else time.isoformat(" ", "minutes")[:16]

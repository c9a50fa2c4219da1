"""Alerts and stories for people to read."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from streamtfidf.cli.terminal import (
    BOLD,
    CYAN,
    DIM,
    YELLOW,
    cells,
    columns,
    print_table,
    shortened,
    shortened_id,
    styled,
)
from streamtfidf.library.events import Match
from streamtfidf.records.story import Story

LISTED = 3


def alert_lines(id: str, title: str, matches: Sequence[Match], match_count: int, truncated: bool) -> str:
    width = max(columns(), 60)
    lines = [_document("", id, title, width, BOLD)]
    for match in matches[:LISTED]:
        lines.append(_document(f"  {styled(f'{match.similarity:.2f}', YELLOW)}  ", match.id, match.title, width - 8, 0))
        shared = f"shared: {', '.join(match.shared_terms)}" if match.shared_terms else ""
        for detail in filter(None, (shared, differences_line(match.relation, match.added_terms, match.removed_terms))):
            lines.append(styled(" " * 8 + shortened(detail, width - 8), DIM))
    if (rest := match_count - len(matches[:LISTED])) > 0:
        lines.append(styled(f"{' ' * 8}and {'over ' * truncated}{rest} more", DIM))
    return "\n".join(lines) + "\n"


def surge_lines(story: str, title: str, keywords: Sequence[str], count: int) -> str:
    width, start = max(columns(), 60), f"Surge of {count:,}  "
    about = shortened(f"story {story}: {', '.join(keywords)}", width - 8)
    return (
        f"{styled(start, YELLOW)}{styled(shortened(title, width - len(start)), BOLD)}\n{' ' * 8}{styled(about, DIM)}\n"
    )


def print_stories(stories: Sequence[Story]) -> None:
    rows = [(s.id, s.size, s.recent, "surging: " * s.surging + (s.title or ", ".join(s.keywords))) for s in stories]
    print_table(["story", "size", "recent", "title"], rows, widest=max(columns(), 60) - 36)


def differences_line(relation: str | None, added: Sequence[str] | None, removed: Sequence[str] | None) -> str:
    """Such as "changed: +15 +not -1.5". The two kinds take turns, so that a line cut short still shows both."""
    pairs = zip_longest((f"+{term}" for term in added or ()), (f"-{term}" for term in removed or ()))
    terms = " ".join(filter(None, chain.from_iterable(pairs)))
    return f"{relation}: {terms}" if terms else relation or ""


def _document(start: str, id: str, title: str, width: int, style: int) -> str:
    id = shortened_id(id, width // 2)
    title = shortened(title, width - cells(id) - 2)
    return f"{start}{styled(id, CYAN)}  {styled(title, style) if style else title}".rstrip()

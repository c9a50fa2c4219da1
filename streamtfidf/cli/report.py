"""Alerts for people to read."""

from collections.abc import Sequence

from streamtfidf.cli.terminal import BOLD, CYAN, DIM, YELLOW, cells, columns, shortened, shortened_id, styled
from streamtfidf.library.events import Match

LISTED = 3


def alert_lines(id: str, title: str, matches: Sequence[Match], match_count: int, truncated: bool) -> str:
    width = max(columns(), 60)
    lines = [_document("", id, title, width, BOLD)]
    for match in matches[:LISTED]:
        lines.append(_document(f"  {styled(f'{match.similarity:.2f}', YELLOW)}  ", match.id, match.title, width - 8, 0))
        if match.shared_terms:
            lines.append(styled(" " * 8 + shortened(f"shared: {', '.join(match.shared_terms)}", width - 8), DIM))
    if (rest := match_count - len(matches[:LISTED])) > 0:
        lines.append(styled(f"{' ' * 8}and {'over ' * truncated}{rest} more", DIM))
    return "\n".join(lines) + "\n"


def _document(start: str, id: str, title: str, width: int, style: int) -> str:
    id = shortened_id(id, width // 2)
    title = shortened(title, width - cells(id) - 2)
    return f"{start}{styled(id, CYAN)}  {styled(title, style) if style else title}".rstrip()

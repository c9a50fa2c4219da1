"""`similar`, `search`, `related`, `keywords` and `explain`. All but `keywords` of a text replay the journal first."""

import argparse
import sys
from typing import Any

from streamtfidf.cli.figures import client_for
from streamtfidf.cli.report import differences_line
from streamtfidf.cli.terminal import cells, columns, print_json, print_table, shortened, shortened_id, wants_json
from streamtfidf.errors import BadQuery
from streamtfidf.records.document import MAX_RECORD_BYTES
from streamtfidf.records.match import Match
from streamtfidf.records.syntax import parse_text, too_large
from streamtfidf.settings import Settings


def similar(settings: Settings, arguments: argparse.Namespace) -> int:
    text, about = _text(arguments), {"id": arguments.id, "title": arguments.title}
    with client_for(settings) as client:
        return _show(client.live().similar(text, arguments.limit, **about, **_narrowing(arguments)), arguments)


def search(settings: Settings, arguments: argparse.Namespace) -> int:
    text = _text(arguments) or ""
    with client_for(settings) as client:
        found = client.live().search(text, arguments.limit, prefix=arguments.prefix, **_narrowing(arguments))
        return _show(found, arguments)


def related(settings: Settings, arguments: argparse.Namespace) -> int:
    text, about = _text(arguments), {"id": arguments.id, "title": arguments.title, "prefix": arguments.prefix}
    with client_for(settings) as client:
        return _show(client.live().related(text, arguments.limit, **about, **_narrowing(arguments)), arguments)


def keywords(settings: Settings, arguments: argparse.Namespace) -> int:
    text = _text(arguments)
    with client_for(settings) as client:
        if arguments.id is None:
            found = client.keywords(text or "", arguments.limit, title=arguments.title)
        else:
            about = {"id": arguments.id, "title": arguments.title, "scope": arguments.in_scope}
            found = client.live().keywords(text, arguments.limit, **about)
    if wants_json(arguments):
        print_json(found)
    else:
        print_table(["term", "weight"], list(found.items()))
    return 0


def explain(settings: Settings, arguments: argparse.Namespace) -> int:
    if arguments.other_id is None and arguments.text is None and not arguments.title:
        raise BadQuery("give a second id, or --text")
    about = {"text": arguments.text, "title": arguments.title, "scope": arguments.in_scope}
    with client_for(settings) as client:
        found = client.live().explain(arguments.id, arguments.other_id, **about)
    if wants_json(arguments):
        print_json(found._asdict() | {"terms": [term._asdict() for term in found.terms]})
    else:
        differences = differences_line(found.relation, found.added_terms, found.removed_terms)
        print(f"Similarity {found.similarity:.4f}, {shortened(differences, max(columns(), 60) - 19)}")
        parts = ", ".join(f"{name.replace('_', ' ')} {part:+.2f}" for name, part in found.score_parts.items())
        print(f"Score {found.score:.2f}: {parts}\n")
        print_table(["term", "adds", f"in {arguments.id}", f"in {arguments.other_id or 'the text'}"], found.terms)
    return 0


def _narrowing(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"scope": arguments.in_scope, "where": arguments.where, "min_similarity": arguments.min_similarity}


def _text(arguments: argparse.Namespace) -> str | None:
    if arguments.words not in ([], ["-"]):
        return " ".join(arguments.words)
    if not arguments.words and (getattr(arguments, "id", None) is not None or vars(arguments).get("title")):
        return None
    if not arguments.words and sys.stdin.isatty():
        raise BadQuery("give a text, or pipe one in")
    if len(piped := sys.stdin.buffer.read(MAX_RECORD_BYTES + 1)) > MAX_RECORD_BYTES:
        raise too_large()
    return parse_text(piped)


def _show(matches: list[Match], arguments: argparse.Namespace) -> int:
    if wants_json(arguments):
        for match in matches:
            print_json(match)
    elif matches:
        _print_matches(matches)
    else:
        print("No live document shares a term with that.")
    return 0


def _print_matches(matches: list[Match]) -> None:
    """Within the terminal's width. The shared terms get what the ids and titles leave."""
    figures = ["similarity"] if matches[0].score is None else ["score", "similarity"]
    width = max(columns(), 60) - len(figures) * len("similarity  ") - 2 * len("  ")
    ids = [shortened_id(match.id, width // 3) for match in matches]
    width -= max(map(cells, ["id", *ids]))
    titles = [shortened(match.title, width * 2 // 3) for match in matches]
    width -= max(map(cells, ["title", *titles]))
    rows = [
        (*(getattr(match, name) for name in figures), id, title, shortened(", ".join(match.shared_terms), width))
        for match, id, title in zip(matches, ids, titles, strict=True)
    ]
    print_table([*figures, "id", "title", "shared"], rows, widest=max(columns(), 60))

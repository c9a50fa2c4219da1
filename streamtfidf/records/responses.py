"""Finds the records in a JSON value that holds many: a saved API response, a JSON Feed, or a table from pandas."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from streamtfidf.records.advice import is_prose
from streamtfidf.records.feeds import Feed, Record, fitting_preset
from streamtfidf.records.fields import FieldNames, Plan, is_about_others

MAX_DEPTH = 5  # as in GraphQL's data.organization.repository.issues.nodes

Planner = Callable[[Iterable[str]], Plan]


def records_in(value: Record, plan_of: Planner, feed: Feed) -> list[Any] | None:
    """Return the records, which are none for an empty page. Return None if the value is rather one record itself."""
    if not any(isinstance(item, list | dict) for item in value.values()):
        return None
    if (rows := pandas_rows(value)) is not None:
        return rows
    plan, names = plan_of(value), FieldNames(value)
    has_words = bool(plan.title or plan.text)
    usual = feed.whole_lists if plan.id and has_words else feed.whole_lists + feed.lists
    candidates = [(True, value[path[0]]) for path in names.resolve(usual)]
    texts = (item for name, item in value.items() if isinstance(item, str) and not is_about_others(name, feed))
    if not plan.id and not any(map(is_prose, texts)):  # Otherwise a list is more likely one document's comments.
        candidates += ((False, found) for found in _lists(value, feed, MAX_DEPTH))
    best, best_rank = None, (0, 0, 0, 0)
    for is_usual, records in candidates:
        if isinstance(records, list) and records and isinstance(records[0], dict):
            inner = plan_of(unwrapped(records[0], plan_of, feed))
            readable = bool(inner.title or (inner.text and (is_usual or not plan.title)))
            rank = (readable, is_usual, inner.recognised, len(records))
            if (readable or not has_words) and rank > best_rank:
                best, best_rank = records, rank
    is_empty_page = not plan.id and any(records == [] for is_usual, records in candidates if is_usual)
    if best is None or (is_empty_page and not best_rank[0]):
        return [] if is_empty_page and not has_words else None
    return best


def pandas_rows(value: Record) -> list[Any] | None:
    """Return the rows of a table that pandas saved by columns, by index or split, or None for any other value."""
    if value.keys() - {"index"} == {"columns", "data"} and isinstance(names := value["columns"], list):
        rows = value["data"]
        if isinstance(rows, list) and all(isinstance(row, list) and len(row) == len(names) for row in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    parts = list(value.values())
    if not parts or not all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return None
    # Row labels have digits, which tells them from column names, and from the languages of one document.
    if _are_labels(parts[0]) and not (_are_labels(value) and len(value) > len(parts[0])):
        return [{name: column[label] for name, column in value.items()} for label in parts[0]]
    return parts if _are_labels(value) else None


def _are_labels(keys: Iterable[object]) -> bool:
    return all(any(map(str.isdigit, str(key))) for key in keys)


def _lists(value: Record, feed: Feed, depth: int) -> Iterator[list[Any]]:
    for name, item in value.items():
        if isinstance(item, list):
            if not is_about_others(name, feed):
                yield item
        elif depth > 1 and isinstance(item, Mapping):
            yield from _lists(item, feed, depth - 1)


def unwrapped(record: Any, plan_of: Planner, feed: Feed) -> Any:
    """Lay the fields of a wrapper, such as GraphQL's `node`, over the record's own, unless it reads as it is."""
    for name in feed.wrappers if isinstance(record, dict) else ():
        if isinstance(inner := record.get(name), dict):
            plan = plan_of(record)
            if plan.title or plan.text:
                break
            opened = {key: value for key, value in record.items() if key != name} | inner
            # Jira's `id` would otherwise win over the `key` by which people and its preset know an issue.
            return opened | {"id": record["key"]} if fitting_preset(record) == "jira" else opened
    return record

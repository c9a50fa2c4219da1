"""RSS and Atom feeds."""

import re
from calendar import timegm
from io import BytesIO
from typing import Any

import feedparser
from feedparser.encodings import convert_to_utf8

from streamtfidf.errors import BadRecord
from streamtfidf.records.items import Item, Origin

DECLARES_ENTITY = re.compile(rb"<!ENTITY\s")
CLOSED = re.compile(rb"</(?:\w+:)?(?:rss|feed|RDF)\s*>")


def read_feed(data: bytes, origin: Origin) -> list[Item]:
    """An item's line is its entry's number, counted from 1. Raises BadRecord if the data is no feed."""
    encoding = origin.decoder.settings.encoding
    data = convert_to_utf8({"content-type": f"application/xml; charset={encoding}"} if encoding else {}, data, {})
    if DECLARES_ENTITY.search(data):
        raise BadRecord("over_limit", "it declares XML entities, which could expand without limit")
    # Given anything but a stream, feedparser would open it as a path or a URL.
    feed = feedparser.parse(BytesIO(data), sanitize_html=False, resolve_relative_uris=False)
    if not feed.entries and not feed.get("version"):
        raise BadRecord("undecodable", "it is not an RSS or Atom feed")
    items = [origin.item(_record(entry), number, number) for number, entry in enumerate(feed.entries, 1)]
    if feed.bozo and not CLOSED.search(data):
        items.append(origin.refused(BadRecord("undecodable", "the feed is cut short"), len(items) + 1))
    return items


def _record(entry: Any) -> dict[str, Any]:
    fields = dict(entry)  # As a plain dict, it has none of feedparser's aliases.
    time = fields.get("published_parsed") or fields.get("updated_parsed")
    record = {name: value for name, value in fields.items() if isinstance(value, str) and name != "id"}
    return record | {
        "title": fields.get("title", ""),
        "content": "\n".join(part["value"] for part in fields.get("content", ())),
        "published": timegm(time) if time else fields.get("published") or fields.get("updated"),
        "tags": [tag["term"] for tag in fields.get("tags", ())],
        **({"guid": fields["id"]} if fields.get("id") else {}),
    }

"""Mail, as single messages or as mbox. A message gives its subject and body, and never its attachments."""

import email
import email.policy
import mailbox
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from streamtfidf.errors import BadRecord
from streamtfidf.records.items import Item, Origin
from streamtfidf.records.streams import MAX_WHOLE_BYTES

BATCH_MESSAGES = 500
HEADERS = ("subject", "from", "to", "cc", "list-id")


def read_mbox(path: str, origin: Origin) -> Iterator[list[Item]]:
    """An item's line is its message's number, counted from 1."""
    with closing(mailbox.mbox(path, create=False)) as box:
        keys = box.keys()
        if not keys:
            raise BadRecord("undecodable", 'it is not mbox: no line starts with "From "')
        for start in range(0, len(keys), BATCH_MESSAGES):
            numbered = enumerate(keys[start : start + BATCH_MESSAGES], start + 1)
            yield [mail_item(box.get_file(key).read(MAX_WHOLE_BYTES + 1), n, n, origin) for n, key in numbered]


def mail_item(data: bytes, line: int, place: int | str, origin: Origin) -> Item:
    try:
        return origin.item(_record(data, origin.decoder.settings.encoding or "utf-8"), line, place)
    except BadRecord as error:
        return origin.refused(error, line)


def _record(data: bytes, encoding: str) -> dict[str, Any]:
    """`encoding` serves a body that does not state its own."""
    if len(data) > MAX_WHOLE_BYTES:
        raise BadRecord("over_limit", f"the mail is over the size limit of {MAX_WHOLE_BYTES >> 20} MiB")
    try:
        message: Any = email.message_from_bytes(data.lstrip(b"\xef\xbb\xbf \r\n"), policy=email.policy.default)
        record: dict[str, Any] = {name: str(message.get(name, "")) for name in HEADERS}
        # The parser of Message-ID fails on many that are in use, so it is taken as it stands.
        ids = (value for name, value in message.raw_items() if name.lower() == "message-id")
        record["id"] = next(ids, "").strip().strip("<>").encode("ascii", "replace").decode()
        record["date"] = message["date"] and (message["date"].datetime or str(message["date"]))
        parts = filter(None, (message.get_body([kind]) for kind in ("plain", "html")))
        bodies = (part.get_payload(decode=True).decode(part.get_content_charset(encoding), "replace") for part in parts)
        record["body"] = next(filter(str.strip, bodies), "")
    except Exception as error:  # The email package has no common base for its errors.
        cause = "names an unknown character set" if type(error) is LookupError else "is malformed"
        raise BadRecord("undecodable", f"the mail {cause}") from None
    if not message.keys():
        raise BadRecord("undecodable", "it is not a mail, as it has no headers")
    return record

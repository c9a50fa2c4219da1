"""One record to one document."""

import logging
import re
from collections.abc import Iterable, Mapping
from time import monotonic
from typing import Any

from streamtfidf.errors import BadRecord
from streamtfidf.records.document import (
    DELETE,
    KEEP_TEXT,
    MAX_ID_BYTES,
    MAX_RECORD_BYTES,
    MAX_TIMESTAMP,
    PUT,
    Document,
)
from streamtfidf.records.feeds import Record, any_holds, fitting_preset, is_connect_envelope, preset
from streamtfidf.records.fields import MISSING, Plan, listed, plan_for
from streamtfidf.records.keys import id_of_key
from streamtfidf.records.registry import Registry, is_framed
from streamtfidf.records.syntax import parse_json, parse_text, too_large
from streamtfidf.records.timestamps import milliseconds
from streamtfidf.records.values import copy_of, is_true, kind_of, name_of, text_of
from streamtfidf.settings import Settings, flag

log = logging.getLogger(__name__)

MAX_PLANS = 512
MAX_PLAN_KEY_CHARACTERS = 32 * 1024
WARNING_INTERVAL_SECONDS = 60


class Decoder:
    """Reads records as the input settings say. Raises SettingError if those cannot be used."""

    def __init__(self, settings: Settings) -> None:
        self.feed = preset(settings.feed)
        self._settings = settings
        self._registry = Registry(settings.schema_registry_url)
        self._plans: dict[tuple[str, ...], Plan] = {}
        self._quiet_until: dict[str, float] = {}
        self._has_preset = bool(settings.feed)
        self._plain_text = settings.format == "text"
        self._unchanged = self.feed.unchanged
        self._key_first = self.feed.key_first and not settings.id_field
        self._key_paths = () if self._key_first else settings.id_field or self.feed.id
        self._has_extras = bool(settings.scope or settings.keep or self.feed.remove)

    def decode(
        self, value: bytes | None, key: bytes | None = None, position: str = "", timestamp: int | None = None
    ) -> Document | None:
        """A Kafka record or a JSON line as a document; None if the preset says that it is not one.

        `key` and then `position` stand in for a missing id, and `timestamp` for a missing time. A null value deletes.
        Raises BadRecord, whatever the bytes. Only with a schema registry can it block, or raise Unavailable.
        """
        if value is None:
            return self._deletion(None, key)
        if len(value) > MAX_RECORD_BYTES:
            raise too_large()
        if self._plain_text:
            record = self.text_record(value)
        elif value < b"\x02" and is_framed(value):
            record = self._registry.read(value)
        else:
            record = parse_json(value)
        return self.from_mapping(record, position, key, timestamp)

    def from_mapping(
        self, record: Record, position: str = "", key: bytes | None = None, timestamp: int | None = None
    ) -> Document | None:
        """As `decode`, for a record that is already parsed. Times may also be dates and datetimes."""
        deletes = False
        if self._has_preset and is_connect_envelope(record) and (record := record["payload"]) is None:
            return self._deletion(None, key)
        if type(record) is not dict and not isinstance(record, Mapping):
            raise BadRecord("undecodable", f"the record is {kind_of(record)}, not an object with fields")
        if self._has_preset:
            if any_holds(self.feed.skip, record):
                return None
            deletes = any_holds(self.feed.delete, record)
            record = self.feed.opened(record)

        # The ordinary record is all plain text, and passes each step below on one test of type.
        plan = self._plans.get(tuple(record)) or self._new_plan(record)
        id = (plan.id and plan.id(record)) if not (self._key_first and key) else None
        if deletes or (plan.deleted and _says_deleted(plan.deleted(record))):
            return self._deletion(id, key)

        title = plan.title(record) if plan.title else MISSING
        text = plan.text(record) if plan.text else MISSING
        if type(title) is not str or type(text) is not str:
            if title is MISSING and text is MISSING:
                raise self._no_text_field(record)
            title, text = self._words(title), self._words(text)
        if len(title) + len(text) > MAX_RECORD_BYTES:
            raise too_large()
        if title == self._unchanged:
            raise BadRecord("text_unavailable", "the source left out the title as unchanged")

        if type(id) is not str or not 0 < len(id) <= MAX_ID_BYTES or not id.isascii():
            id = self._id(id, key) or self._position_id(position)

        time = None
        if plan.timestamp and (spelled := plan.timestamp(record)) is not MISSING:
            try:
                time = milliseconds(spelled)
            except ValueError as error:
                self._unreadable_time(f"the time in {plan.timestamp_name} {error}")
        if time is None and timestamp is not None and 0 <= timestamp <= MAX_TIMESTAMP:  # Kafka writes -1 for none.
            time = timestamp

        if text == self._unchanged:
            document = Document(id, title, "", time, "", None, KEEP_TEXT)
        else:
            document = Document(id, title, text, time, "", None, PUT)
        if self._has_extras:
            self._add_extras(document, record, plan)
        return document

    def text_record(self, data: bytes) -> Record:
        """The record that holds plain text under these settings."""
        return {(self._settings.text_field or self.feed.text)[0]: parse_text(data)}

    def plan(self, names: Iterable[str]) -> Plan:
        """How a record with these field names would be read."""
        return plan_for(names, self._settings, self.feed)

    def _new_plan(self, record: Record) -> Plan:
        plan = self.plan(record)
        if plan.title or plan.text:
            self._warn_of_likely_mistakes(record, plan)
        if sum(len(str(name)) + 8 for name in record) <= MAX_PLAN_KEY_CHARACTERS:
            if len(self._plans) >= MAX_PLANS:
                self._plans.clear()
            self._plans[tuple(record)] = plan
        return plan

    def _warn_of_likely_mistakes(self, record: Record, plan: Plan) -> None:
        """These records give a document, but probably not the one intended."""
        settings = self._settings
        for part in ("id", "title", "text", "timestamp"):
            get = getattr(plan, part)
            if getattr(settings, f"{part}_field") and (get is None or get(record) is MISSING):
                self._warn(part, f"a record lacks the {flag(part + '_field')}; its fields are: {listed(record)}")
        if absent := [name for name in settings.keep if name not in plan.kept]:
            self._warn("keep", f"a record lacks {listed(absent)}, named by --keep; its fields are: {listed(record)}")
        if not (settings.feed or settings.title_field or settings.text_field) and (name := fitting_preset(record)):
            self._warn("feed", f"the records look as if they need --feed {name}")
        if cure := self._holds_many(record, plan):
            self._warn("many", f"a record seems to hold many documents, but is not split; {cure}")

    def _holds_many(self, record: Record, plan: Plan) -> str:
        """How to save a whole collection that passes for one document; empty for any other record."""
        parts = [get(record) for get in (plan.title, plan.text) if get]
        if any(isinstance(part, dict) and part and all(str(key).isdecimal() for key in part) for part in parts):
            return 'save a table row by row, as with pandas\' orient="records"'
        for name in () if plan.id else self.feed.lists:
            if isinstance(records := record.get(name), list) and records and isinstance(records[0], dict):
                inner = self.plan(records[0])
                if inner.title or inner.text:
                    return f"it has a title or text of its own, so give only its list, as with `jq .{name}`"
        return ""

    def _no_text_field(self, record: Record) -> BadRecord:
        name = fitting_preset(record)
        hint = f"; try --feed {name}" if name and name != self._settings.feed.lower() else ""
        return BadRecord("no_text_field", f"the record has no title or text field; it has: {listed(record)}{hint}")

    def _words(self, value: Any) -> str:
        if type(value) is tuple and self._unchanged in value:  # several fields, to be joined
            if any(part != self._unchanged for part in value):
                raise BadRecord("text_unavailable", "the source left out one of several joined fields as unchanged")
            return self._unchanged
        return "" if value is MISSING else text_of(value)

    def _id(self, value: Any, key: bytes | None) -> str:
        id = "" if value is MISSING else name_of(value, "id", "bad_id")
        return id or (id_of_key(key, self._key_paths, self._registry) if key else "")

    def _position_id(self, position: str) -> str:
        if not position:
            raise BadRecord("bad_id", "the record has no id")
        return name_of(position, "id", "bad_id")

    def _deletion(self, value: Any, key: bytes | None) -> Document:
        if not (id := self._id(value, key)):
            raise BadRecord("bad_id", "the record is a delete, but has neither an id nor a key")
        return Document(id, action=DELETE)

    def _unreadable_time(self, detail: str) -> None:
        if self._settings.match_within:
            raise BadRecord("bad_timestamp", f"{detail}, and --match-within needs it") from None
        self._warn("time", f"{detail}; such times are ignored")

    def _add_extras(self, document: Document, record: Record, plan: Plan) -> None:
        if self.feed.remove:
            document.text = re.sub(self.feed.remove, "", document.text)
        if self._settings.scope:
            scope = plan.scope(record) if plan.scope else MISSING
            document.scope = "" if scope is MISSING else name_of(scope, "scope", "no_scope")
            if not document.scope:
                detail = f"the record has no value in {listed([self._settings.scope])}; it has: {listed(record)}"
                raise BadRecord("no_scope", detail)
        kept = {name: copy_of(value) for name, get in plan.kept.items() if (value := get(record)) is not MISSING}
        document.kept = kept or None

    def _warn(self, subject: str, message: str) -> None:
        if (now := monotonic()) >= self._quiet_until.get(subject, 0):
            self._quiet_until[subject] = now + WARNING_INTERVAL_SECONDS
            log.warning("%s", message)


def _says_deleted(value: Any) -> bool:
    """A table may have a `deleted` column beside the `__deleted` that Debezium adds."""
    return any(map(is_true, value)) if type(value) is tuple else is_true(value)

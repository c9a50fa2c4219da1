"""One record to one document."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from time import monotonic
from typing import Any

from xxhash import xxh3_64_hexdigest

from streamtfidf.errors import BadRecord
from streamtfidf.records.advice import check_text_is_read, check_title_is_read, may_hold_words, no_text_field, option
from streamtfidf.records.document import (
    DELETE,
    KEEP_TEXT,
    MAX_ID_BYTES,
    MAX_RECORD_BYTES,
    MAX_TIMESTAMP,
    MOVE,
    PUT,
    TOMBSTONE,
    Document,
)
from streamtfidf.records.feeds import Record, any_holds, fitting_preset, is_connect_envelope, preset
from streamtfidf.records.fields import KAFKA_KEY, MISSING, NO_FIELD, Plan, listed, plan_for
from streamtfidf.records.keys import KeyReader
from streamtfidf.records.registry import Registry, is_framed, schema_ids
from streamtfidf.records.responses import pandas_rows, records_in
from streamtfidf.records.syntax import parse_json, parse_text, too_large
from streamtfidf.records.timestamps import DateOrder, milliseconds
from streamtfidf.records.values import copy_of, is_true, kind_of, name_of, text_of
from streamtfidf.settings import Settings, flag

log = logging.getLogger(__name__)

MAX_PLANS = 512
MAX_PLAN_KEY_CHARACTERS = 32 * 1024
WARNING_INTERVAL_SECONDS = 60
MAX_DAYS = 100_000  # As seconds, no number up to this is a likely time.
POSITION = re.compile(r"/|[A-Za-z]:\\|pipe:")  # how the ids start that records get from their place in a file

Key = tuple[str, str] | BadRecord  # the id and the scope that a Kafka key names, or why it cannot be read
NO_KEY = "", ""


class Decoder:
    """Reads records as the input settings say, without warnings if `quiet`. May raise SettingError."""

    def __init__(self, settings: Settings, quiet: bool = False) -> None:
        self.feed = preset(settings.feed)
        self.settings = settings
        self.dates = DateOrder(settings.date_order)
        self.quiet = quiet
        self._registry = Registry(settings.schema_registry_url)
        self._keys = KeyReader(settings, self.feed, self._registry)
        self._plans: dict[tuple[str, ...], Plan] = {}
        self._quiet_until: dict[str, float] = {}
        self._has_preset = bool(settings.feed)
        self._plain_text = settings.format == "text"
        self._unchanged = self.feed.unchanged
        self._has_extras = bool(settings.scope or settings.keep or self.feed.remove)

    def decode(
        self,
        value: bytes | None,
        key: bytes | None = None,
        position: str = "",
        timestamp: int | None = None,
        headers: Sequence[tuple[str, bytes | None]] = (),
    ) -> Document | None:
        """A Kafka record or a JSON line as a document; None if the preset says that it is not one.

        `key` and then `position` stand in for a missing id, and `timestamp` for a missing time. A null value deletes.
        `headers` matter only if they carry Schema Registry ids.
        Raises BadRecord, whatever the bytes. Only with a schema registry can it block, or raise Unavailable.
        """
        key_schema, value_schema = schema_ids(headers) if headers else (b"", b"")
        named: Key = NO_KEY
        if key:
            try:
                named = self._keys.read(key, key_schema)
            except BadRecord as error:  # This matters only to a record that has no id of its own.
                named = error
        if value is None:
            return self._tombstone(named)
        if len(value) > MAX_RECORD_BYTES:
            raise too_large()
        if value_schema:
            record = self._registry.read(value_schema + value)
        elif self._plain_text:
            record = self.text_record(value)
        elif value < b"\x02" and is_framed(value):
            record = self._registry.read(value)
        else:
            record = parse_json(value)
        document = self.from_mapping(record, position, named, timestamp)
        if key and document and document.action != MOVE:
            # A key that gives no id still differs from no key, and from the key of any tombstone.
            document.key = (named[0] if type(named) is tuple else "") or "#" + xxh3_64_hexdigest(key)
        return document

    def from_mapping(
        self, record: Record, position: str = "", key: Key = NO_KEY, timestamp: int | None = None
    ) -> Document | None:
        """As `decode`, for a record that is already parsed. Times may also be dates and datetimes."""
        deletes, before_move = False, None
        if self._has_preset and is_connect_envelope(record) and (record := record["payload"]) is None:
            return self._tombstone(key)
        if type(record) is not dict and not isinstance(record, Mapping):
            raise BadRecord("undecodable", f"the record is {kind_of(record)}, not an object with fields")
        if self._has_preset:
            if any_holds(self.feed.skip, record):
                return None
            deletes = any_holds(self.feed.delete, record)
            if self.feed.moves:
                before_move, record = self.feed.before_and_after_move(record)
            record = self.feed.opened(record)

        # The ordinary record is all plain text, and passes each step below on one test.
        plan = self._plans.get(tuple(record)) or self._new_plan(record)
        get_id, get_title, get_text, get_time = plan.id, plan.title, plan.text, plan.timestamp
        if deletes or (plan.deleted and _says_deleted(plan.deleted(record))):
            if not (id := self._id(record, plan, key)):
                raise BadRecord("bad_id", "the record is a delete, but has neither an id nor a key")
            return Document(id, scope=self._scope(record, plan, key), action=DELETE)

        title = get_title(record) if get_title else MISSING
        text = get_text(record) if get_text else MISSING
        if title is MISSING and type(text) is str and not (plan.unread and may_hold_words(record, plan)):
            title = ""
        if type(title) is not str or type(text) is not str or not text or plan.may_hold_many:
            title, text = self._title_and_text(record, plan, title, text)
        if len(title) + len(text) > MAX_RECORD_BYTES:
            raise too_large()
        if title == self._unchanged:
            raise BadRecord("text_unavailable", "the source left out the title as unchanged")

        id = get_id(record) if get_id and plan.sure_of_id and not self._keys.comes_first else ""
        if type(id) is not str or not 0 < len(id) <= MAX_ID_BYTES or not id.isascii():
            id = self._id(record, plan, key) or self._position_id(position)

        time = None
        if get_time and (spelled := get_time(record)) is not MISSING and spelled is not None:
            if type(spelled) is int and self.feed.counts_days and abs(spelled) < MAX_DAYS:
                spelled *= 86_400
            try:
                time = milliseconds(spelled, self.dates)
            except ValueError as error:
                self._unreadable_time(f"the time in {plan.shown('timestamp')} {error}")
        if time is None and timestamp is not None and 0 <= timestamp <= MAX_TIMESTAMP:  # Kafka writes -1 for none.
            time = timestamp

        if text == self._unchanged:
            document = Document(id, title, "", time, "", None, KEEP_TEXT)
        else:
            document = Document(id, title, text, time, "", None, PUT)
        if self._has_extras:
            self._add_extras(document, record, plan, key)
        if before_move is not None:
            former = self.feed.opened(before_move)
            if (former_id := self._id(former, self.plan(former), NO_KEY)) not in ("", id):
                document.action, document.key = MOVE, former_id
        return document

    def text_record(self, data: bytes) -> Record:
        """The record that holds plain text under these settings."""
        return {(self.settings.text_field or self.feed.text)[0]: parse_text(data)}

    def plan(self, names: Iterable[str]) -> Plan:
        """How a record with these field names would be read."""
        keys = tuple(names)
        return self._plans.get(keys) or plan_for(keys, self.settings, self.feed)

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
        settings = self.settings
        for part in ("id", "title", "text", "timestamp"):
            get, named = getattr(plan, part), getattr(settings, f"{part}_field")
            if named and named not in (NO_FIELD, KAFKA_KEY) and (get is None or get(record) is MISSING):
                self._warn(part, f"a record lacks the {flag(part + '_field')}; its fields are: {listed(record)}")
        if absent := [name for name in settings.keep if name not in plan.kept]:
            self._warn("keep", f"a record lacks {listed(absent)}, named by --keep; its fields are: {listed(record)}")
        if not (settings.feed or settings.title_field or settings.text_field) and (name := fitting_preset(record)):
            self._warn("feed", f"the records look as if they need --feed {name}")

    def _title_and_text(self, record: Record, plan: Plan, title: Any, text: Any) -> tuple[str, str]:
        """Turn the values into words, and refuse a record that they would misrepresent."""
        settings = self.settings
        if title is MISSING and text is MISSING:
            raise no_text_field(record, settings, self.feed)
        if (plan.may_hold_many and records_in(record, self.plan, self.feed) is not None) or (
            (type(title) is dict or type(text) is dict) and pandas_rows(record) is not None
        ):
            raise BadRecord("no_text_field", "the record holds many documents; send each by itself, as `feed` does")
        title_words, text_words = self._words(title), self._words(text)
        if not may_hold_words(record, plan):
            return title_words, text_words
        may_lack_text = settings.text_field != NO_FIELD and (text is MISSING or not settings.text_field)
        if not text_words and may_lack_text:
            check_text_is_read(record, plan, settings, title_words, has_field=text is not MISSING)
        if title is MISSING and settings.title_field != NO_FIELD:
            check_title_is_read(record, plan, self.feed, text_words)
        return title_words, text_words

    def _words(self, value: Any) -> str:
        if type(value) is tuple and self._unchanged in value:  # several fields, to be joined
            if any(part != self._unchanged for part in value):
                raise BadRecord("text_unavailable", "the source left out one of several joined fields as unchanged")
            return self._unchanged
        return "" if value is MISSING else text_of(value)

    def _id(self, record: Record, plan: Plan, key: Key) -> str:
        """Return the record's own id, or else its key's, or else "". A key never stands in for an id that it has."""
        if self._keys.comes_first and (key_id := _readable(key)[0]):
            return key_id
        value = plan.id(record) if plan.id else MISSING
        if value is not MISSING and (id := name_of(value, "id", "bad_id")):
            # The key `acme/shop#7` says more than the field `number: 7`, which is only unique within something.
            if not plan.sure_of_id and type(key) is tuple and id in re.split("[:#/|]", key[0]):
                return key[0]
            return id
        id = _readable(key)[0]
        if id and plan.other_ids and not POSITION.match(id):
            others = {name: record[name] for name in plan.other_ids if isinstance(record[name], str | int)}
            if others and set(map(str, others.values())).isdisjoint([id, *re.split("[:#/|]", id)]):
                detail = f"the Kafka key differs from {listed(others)}, which may be the id; pass "
                raise BadRecord("bad_id", f"{detail}{option('id', next(iter(others)))}, or --id-field kafka_key")
        return id

    def _scope(self, record: Record, plan: Plan, key: Key) -> str:
        value = plan.scope(record) if plan.scope else MISSING
        scope = "" if value is MISSING else name_of(value, "scope", "no_scope")
        return scope or (key[1] if type(key) is tuple else "")

    def _position_id(self, position: str) -> str:
        if not position:
            raise BadRecord("bad_id", "the record has no id")
        return name_of(position, "id", "bad_id")

    def _tombstone(self, key: Key) -> Document:
        id, scope = _readable(key)
        if not id:
            raise BadRecord("bad_id", "the record is a delete, but has no key that names a document")
        return Document(id, scope=scope, action=TOMBSTONE, key=id)

    def _unreadable_time(self, detail: str) -> None:
        if self.settings.match_within:
            raise BadRecord("bad_timestamp", f"{detail}, and --match-within needs it") from None
        self._warn("time", f"{detail}; such times are ignored")

    def _add_extras(self, document: Document, record: Record, plan: Plan, key: Key) -> None:
        if self.feed.remove:
            document.text = re.sub(self.feed.remove, "", document.text)
        if self.settings.scope:
            document.scope = self._scope(record, plan, key)
            if not document.scope:
                detail = f"the record has no value in {listed([self.settings.scope])}; it has: {listed(record)}"
                raise BadRecord("no_scope", detail)
        kept = {name: copy_of(value) for name, get in plan.kept.items() if (value := get(record)) is not MISSING}
        document.kept = kept or None

    def _warn(self, subject: str, message: str) -> None:
        if not self.quiet and (now := monotonic()) >= self._quiet_until.get(subject, 0):
            self._quiet_until[subject] = now + WARNING_INTERVAL_SECONDS
            log.warning("%s", message)


def _readable(key: Key) -> tuple[str, str]:
    if isinstance(key, BadRecord):
        raise key
    return key


def _says_deleted(value: Any) -> bool:
    """A table may have a `deleted` column beside the `__deleted` that Debezium adds."""
    return any(map(is_true, value)) if type(value) is tuple else is_true(value)

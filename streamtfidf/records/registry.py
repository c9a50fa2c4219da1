"""Records with a Schema Registry prefix: JSON as it is, and Avro by the schema that the registry holds."""

import math
from base64 import b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec
from time import monotonic
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from uuid import UUID

import msgspec

from streamtfidf.errors import BadRecord, SettingError, Unavailable
from streamtfidf.records.syntax import parse_json
from streamtfidf.settings import without_password

PREFIX_BYTES = (5, 17)  # by the first byte: 0 and a schema id, or 1 and a GUID
TIMEOUT_SECONDS = 10
NOT_FOUND_CODES = (40401, 40402, 40403)  # a subject, a version, a schema
REFUSING_STATUSES = (400, 403, 404, 405, 422)
UNKNOWN_SECONDS = 10
MAX_READERS = 1000
MAX_REFERENCES = 200


class SchemaReference(msgspec.Struct):
    subject: str
    version: int


class Registered(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[SchemaReference] | None = None


def is_framed(data: bytes) -> bool:
    """Schema ids start at 1, which tells a prefix from a small 64-bit integer."""
    return len(data) > 5 and data[0] < 2 and len(data) > PREFIX_BYTES[data[0]] and any(data[1:5])


def schema_ids(headers: Iterable[tuple[str, bytes | None]]) -> tuple[bytes, bytes]:
    """Return the prefixes of the key and of the value, for a record that carries them in headers; else empty ones."""
    found = {
        name: value
        for name, value in headers
        if name.endswith("_schema_id") and value and value[0] < 2 and len(value) == PREFIX_BYTES[value[0]]
    }
    return found.get("__key_schema_id", b""), found.get("__value_schema_id", b"")


class Registry:
    """Without a URL it reads JSON only. Credentials in the URL are sent as basic authentication."""

    def __init__(self, url: str) -> None:
        self._url = without_password(url).rstrip("/")
        self._authorization = ""
        self._readers: dict[bytes, tuple[Callable[[bytes], Any], float]] = {}
        if not url:
            return
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or urlsplit(self._url).hostname != parts.hostname:
            raise SettingError("--schema-registry-url must be http(s)://[USER:PASSWORD@]HOST[:PORT], percent-encoded")
        if find_spec("fastavro") is None:
            raise SettingError("--schema-registry-url needs the Avro extra: in a clone, pip install '.[avro]'")
        if parts.username:
            credentials = unquote(f"{parts.username}:{parts.password or ''}")
            self._authorization = "Basic " + b64encode(credentials.encode()).decode()

    def read(self, data: bytes) -> Any:
        """The value behind the prefix. Blocks to fetch a schema not seen before, and raises Unavailable if it can't."""
        size = PREFIX_BYTES[data[0]]
        body = data[size:]
        # A short Avro number can pass for a JSON one, so only an object is trusted without asking.
        if not self._url or body.startswith(b"{"):
            try:
                return parse_json(body)
            except BadRecord:
                if not self._url and body.startswith(b"{"):
                    raise
        if not self._url:
            raise BadRecord(
                "undecodable", "a Schema Registry record that is not JSON; Avro needs --schema-registry-url"
            )
        return self._reader_for(data[1:size])(body)

    def _reader_for(self, schema_id: bytes) -> Callable[[bytes], Any]:
        """A schema that the registry lacks is asked for again after a while, as it may have been on its way."""
        reader, expires = self._readers.get(schema_id, (None, 0.0))
        if reader is None or monotonic() >= expires:
            from streamtfidf.records.avro import refusal

            try:
                reader, expires = self._new_reader(schema_id), math.inf
            except BadRecord as error:
                reader, expires = refusal(error.detail), monotonic() + UNKNOWN_SECONDS
            if len(self._readers) >= MAX_READERS:
                self._readers.clear()
            self._readers[schema_id] = reader, expires
        return reader

    def _new_reader(self, schema_id: bytes) -> Callable[[bytes], Any]:
        from streamtfidf.records.avro import avro_reader, refusal

        if len(schema_id) == 4 and int.from_bytes(schema_id, signed=True) < 0:
            return refusal("the record starts like a Schema Registry record, but its schema id is negative")
        path = f"ids/{int.from_bytes(schema_id)}" if len(schema_id) == 4 else f"guids/{UUID(bytes=schema_id)}"
        registered = self._schema(f"schemas/{path}")
        if registered.schema_type == "JSON":
            return parse_json
        if registered.schema_type != "AVRO":
            return refusal("the record's schema is neither JSON nor Avro; Protobuf is not supported")
        return avro_reader(self._with_references(registered, set()))

    def _with_references(self, registered: Registered, seen: set[str]) -> list[str]:
        """The schema, after those that it refers to."""
        schemas = []
        for reference in registered.references or ():
            # Records still use a schema whose subject has been soft-deleted.
            path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}?deleted=true"
            if path not in seen:
                seen.add(path)
                if len(seen) > MAX_REFERENCES:
                    raise BadRecord("over_limit", f"the schema is over the limit of {MAX_REFERENCES} references")
                schemas += self._with_references(self._schema(path), seen)
        return [*schemas, registered.schema]

    def _schema(self, path: str) -> Registered:
        """Raises BadRecord if the registry works but will not give this schema, and otherwise Unavailable."""
        status, answer = self._get(path)
        if status == 200:
            try:
                return msgspec.convert(answer, Registered)
            except msgspec.ValidationError:
                raise self._outage("the answer is not a schema") from None
        if isinstance(answer, dict) and answer.get("error_code") in NOT_FOUND_CODES:
            raise BadRecord("undecodable", f"the schema registry does not have {path}")
        # A proxy's 404 or a wrong password would condemn every record, so the registry must show that it works.
        if status in REFUSING_STATUSES and self._works():
            raise BadRecord("undecodable", f"the schema registry answers HTTP {status} for {path}")
        raise self._outage(f"HTTP {status}")

    def _works(self) -> bool:
        answers = map(self._get, ("schemas/types", "subjects"))  # Older registries lack the first.
        return any(status == 200 and isinstance(answer, list) for status, answer in answers)

    def _get(self, path: str) -> tuple[int, Any]:
        """Return the status and the JSON of the answer, or None in place of anything but JSON."""
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import Request, urlopen

        request = Request(f"{self._url}/{path}")
        if self._authorization:
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            try:
                response = urlopen(request, timeout=TIMEOUT_SECONDS)
            except HTTPError as error:
                response = error
            with response:
                body = response.read()
        except (OSError, HTTPException, UnicodeError) as error:
            raise self._outage(str(getattr(error, "reason", error))) from None
        with suppress(BadRecord):
            return response.status, parse_json(body)
        return response.status, None

    def _outage(self, cause: str) -> Unavailable:
        return Unavailable(f"cannot get a schema from the registry at {self._url}: {cause}")

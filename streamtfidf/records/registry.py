"""Records with a Schema Registry prefix: JSON as it is, and Avro by the schema that the registry holds."""

from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from uuid import UUID

import msgspec

from streamtfidf.errors import BadRecord, SettingError, Unavailable
from streamtfidf.records.syntax import parse_json
from streamtfidf.settings import without_password

PREFIX_BYTES = (5, 17)  # by the first byte: 0 and a schema id, or 1 and a GUID
TIMEOUT_SECONDS = 10
SCHEMA_NOT_FOUND = 40403


class Reference(msgspec.Struct):
    subject: str
    version: int


class Registered(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[Reference] | None = None


def is_framed(data: bytes) -> bool:
    """Schema ids start at 1, which tells a prefix from a small 64-bit integer."""
    return len(data) > 5 and data[0] < 2 and len(data) > PREFIX_BYTES[data[0]] and any(data[1:5])


class Registry:
    """Without a URL it reads JSON only. Credentials in the URL are sent as basic authentication."""

    def __init__(self, url: str) -> None:
        self._url = without_password(url).rstrip("/")
        self._authorization = ""
        self._reader = lru_cache(maxsize=1000)(self._new_reader)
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
        return self._reader(data[1:size])(body)

    def _new_reader(self, schema_id: bytes) -> Callable[[bytes], Any]:
        from streamtfidf.records.avro import avro_reader, refusal

        path = f"ids/{int.from_bytes(schema_id)}" if len(schema_id) == 4 else f"guids/{UUID(bytes=schema_id)}"
        registered = self._fetch(f"schemas/{path}")
        if registered.schema_type == "JSON":
            return parse_json
        if registered.schema_type != "AVRO":
            return refusal("the record's schema is neither JSON nor Avro; Protobuf is not supported")
        return avro_reader(self._with_references(registered, set()))

    def _with_references(self, registered: Registered, seen: set[str]) -> list[str]:
        """The schema, after those that it refers to."""
        schemas = []
        for reference in registered.references or ():
            path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
            if path not in seen:
                seen.add(path)
                schemas += self._with_references(self._fetch(path), seen)
        return [*schemas, registered.schema]

    def _fetch(self, path: str) -> Registered:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import Request, urlopen

        request = Request(f"{self._url}/{path}")
        if self._authorization:
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                return msgspec.json.decode(response.read(), type=Registered)
        except HTTPError as error:
            # Only the registry's own verdict condemns a record. A proxy's 404 or a wrong password would condemn all.
            code = None
            with error, suppress(OSError, HTTPException, ValueError, AttributeError):
                code = parse_json(error.read()).get("error_code")
            if code == SCHEMA_NOT_FOUND:
                raise BadRecord("undecodable", f"the schema registry does not have {path}") from None
            cause = f"HTTP {error.code}"
        except msgspec.DecodeError:
            cause = "the answer is not a schema"
        except (OSError, HTTPException, UnicodeError) as error:
            cause = str(getattr(error, "reason", error))
        raise Unavailable(f"cannot get a schema from the registry at {self._url}: {cause}")

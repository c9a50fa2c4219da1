"""What a Redis server must be like to keep a corpus. A worker refuses, and `doctor` reports, the same faults."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from streamtfidf.state.connection import Connection, node_of
from streamtfidf.state.scripts import FOLDER


class Fault(NamedTuple):
    detail: str  # It reads on from the server's address.
    mend: str


def server_info(connection: Connection, key: str) -> dict[str, Any]:
    """INFO from the server that holds this key, as managed servers forbid CONFIG. Empty if INFO is refused too."""
    with connection.using() as client:
        try:
            return dict(node_of(client, key).info())
        except ResponseError:
            return {}


def server_faults(info: Mapping[str, Any]) -> dict[str, Fault]:
    """The faults that waiting will not mend, under the keys `version` and `eviction`."""
    faults = {}
    if int(str(info.get("redis_version", 7)).split(".")[0]) < 7:
        faults["version"] = Fault(f"is version {info['redis_version']}", "upgrade to 7 or later")
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        detail = f"has maxmemory-policy {policy}, which could drop the corpus"
        faults["eviction"] = Fault(detail, "set maxmemory-policy noeviction")
    return faults


def load_idf_function(connection: Connection, key: str) -> str:
    """Installs the function that gives IDFs to programs in other languages. Returns the server's refusal, if any."""
    with connection.using() as client:
        try:
            node_of(client, key).function_load((FOLDER / "idf_function.lua").read_text(), replace=True)
        except ResponseError as error:
            return str(error).partition(", with args")[0]
    return ""

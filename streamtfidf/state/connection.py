"""Connects to Redis in any of its shapes, and says what its errors mean."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from streamtfidf.errors import SettingError, SetupError, Unavailable
from streamtfidf.settings import Settings, without_password

SHAPED = re.compile(r"(rediss?)\+(sentinel|cluster)://([^/]*@)?([^/?@]+)(?:/([^/?]*))?(.*)")
PASSING = ("BUSY", "MISCONF", "NOREPLICAS", "UNBLOCKED", "LOADING", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN")


class Connection:
    """Connects on first use. Every call belongs inside `with connection.using() as client`."""

    def __init__(self, settings: Settings) -> None:
        self.address = without_password(settings.redis_url)
        self._client: Any = None
        url, self._shape, self._service, hosts = settings.redis_url, "", "", ""
        try:
            if "+" in url.partition(":")[0]:
                if not (parts := SHAPED.fullmatch(url)):
                    raise ValueError
                scheme, self._shape, credentials, hosts, service, rest = parts.groups("")
                url, self._service = f"{scheme}://{credentials}any{rest}", unquote(service)
            default = 26379 if self._shape == "sentinel" else 6379
            nodes = [_parse(f"redis://{host}") for host in hosts.split(",") if host]
            self._nodes = [(node["host"], node.get("port", default)) for node in nodes]
            self._options = _parse(url)
        except (ValueError, KeyError):
            raise SettingError("--redis-url cannot be read; percent-encode any / ? # or @ in a password") from None
        if self._shape == "sentinel" and not self._service:
            raise SettingError("--redis-url needs the service's name, as in redis+sentinel://HOST:26379/SERVICE")
        if settings.redis_password:
            self._options["password"] = settings.redis_password
        self._options = {"socket_timeout": 10, "socket_connect_timeout": 5, **self._options}
        # A retry after a lost reply would hide that the outcome is unknown. Other protocols change replies' shapes.
        self._options.update(retry=Retry(NoBackoff(), 0), protocol=2, decode_responses=False)

    @contextmanager
    def using(self) -> Iterator[Any]:
        """Raises `Unavailable` where waiting may help, and `SetupError` where it will not."""
        try:
            self._client = self._client or self._connect()
            yield self._client
        except (exceptions.RedisError, exceptions.RedisClusterException) as error:
            self.close()  # after a failover the next client finds the new primary
            raise self._explained(error) from None

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()

    def _connect(self) -> Any:
        options = dict(self._options)
        if not self._shape:
            pool = redis.ConnectionPool(**options)
            try:
                pool.connection_class(**pool.connection_kwargs)
            except TypeError as error:
                raise SettingError(f"--redis-url has an unknown option: {str(error).split()[-1]}") from None
            return redis.Redis.from_pool(pool)
        del options["host"]
        if options.pop("connection_class", None):
            options["ssl"] = True
        if self._shape == "cluster":
            options.pop("db", None)
            nodes = [redis.cluster.ClusterNode(*node) for node in self._nodes]  # type: ignore[no-untyped-call]
            return redis.RedisCluster(startup_nodes=nodes, require_full_coverage=False, **options)
        asking = {name: value for name, value in options.items() if name.startswith(("ssl", "socket_", "retry"))}
        asking.update((name, options.pop(f"sentinel_{name}", None)) for name in ("username", "password"))
        sentinel = redis.Sentinel(self._nodes, sentinel_kwargs=asking, **options)
        return sentinel.master_for(self._service)

    def _explained(self, error: BaseException) -> Exception:
        where, said = f"Redis at {self.address}", str(error).partition(" script: ")[0]
        if isinstance(error, redis.sentinel.MasterNotFoundError):  # its text shows each sentinel's options
            if "AuthenticationError" in said:
                return SetupError(f"{where} refused sentinel_username or sentinel_password")
            return Unavailable(f"cannot reach {where}: no sentinel knows a primary named {self._service}")
        if any(isinstance(cause, exceptions.AuthenticationError) for cause in _causes(error)):
            return SetupError(f"{where} refused the user name or password")
        if "CERTIFICATE" in said.upper():
            return SetupError(f"TLS to {where} failed; check ssl_ca_certs and ssl_certfile in the URL: {said}")
        if isinstance(error, exceptions.OutOfMemoryError):
            return Unavailable(f"{where} is out of memory; raise maxmemory or lower --window")
        if isinstance(error, exceptions.MovedError) and self._shape != "cluster":
            return SetupError(f"{where} is a cluster; use redis+cluster:// in --redis-url")
        if "Cluster mode is not enabled" in said:  # The client says so of any refusal of CLUSTER SLOTS.
            if any(isinstance(cause, exceptions.NoPermissionError) for cause in _causes(error)):
                return SetupError(f"{where} does not let this user find its nodes; grant +cluster|slots +command")
            return SetupError(f"{where} is not a cluster; use redis:// in --redis-url")
        if type(error) in (exceptions.ResponseError, exceptions.NoPermissionError) and not said.startswith(PASSING):
            if "READONLY" in said:
                return Unavailable(f"{where} is a read-only replica")
            return SetupError(f"{where} refused a command: {said.partition(', with args')[0]}")
        if isinstance(error, exceptions.ResponseError):
            return Unavailable(f"{where} cannot serve now: {said}")
        return Unavailable(f"cannot reach {where}: {said}")


def node_of(client: Any, key: str) -> Any:
    """The client of the one server that holds this key."""
    return client.get_redis_connection(client.get_node_from_key(key)) if hasattr(client, "get_nodes") else client


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _parse(url: str) -> dict[str, Any]:
    return dict(parse_url(url))  # type: ignore[no-untyped-call]

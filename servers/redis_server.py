"""Redis or Valkey: alone, behind Sentinel, or as a cluster."""

from contextlib import ExitStack

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from servers.certificates import Certificates
from servers.programs import redis_program, use_docker
from servers.running import Container, Process
from servers.server import Server
from servers.waiting import free_port, wait_until

IMAGE = "redis:8.8.0"


class RedisServer(Server):
    """One server. Without `append_only` it comes back empty.

    `binary` is `redis8`, `valkey`, or a program's name or path; naming one rules out Docker.
    `config` is extra lines of redis.conf. `users` maps names to ACL rules, such as `on >secret ~* +@all`.
    With `tls`, `url` is a TLS port that asks for no client certificate, and `address` stays plain for `client()`.
    """

    def __init__(self, binary=None, append_only=False, config=(), tls=False, users=None):
        super().__init__()
        self._binary = binary
        self._ports = [self.port]
        self._arguments = []
        self._config = [f"port {self.port}", f'dir "{self.folder}"', 'save ""', "repl-diskless-sync-delay 0"]
        self._config += ["appendonly yes"] if append_only else []
        self._config += [f"user {name} {rules}" for name, rules in (users or {}).items()]
        self.url = f"redis://{self.address}"
        if tls:
            self.tls_port = free_port()
            self._ports.append(self.tls_port)
            self.certificates = files = Certificates(self.folder)
            self._config += [f"tls-port {self.tls_port}", "tls-auth-clients no", f'tls-ca-cert-file "{files.ca}"']
            self._config += [f'tls-cert-file "{files.server_cert}"', f'tls-key-file "{files.server_key}"']
            self.url = f"rediss://127.0.0.1:{self.tls_port}?ssl_ca_certs={files.ca}"
        self._config += config

    def client(self, **options):
        """A client of the default user that never retries."""
        return redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0), **options)

    def _launch(self):
        docker = self._binary is None and use_docker()
        config = self.folder / "redis.conf"
        if not config.exists():  # Sentinel records its decisions in this file.
            bind = ["bind 0.0.0.0", "protected-mode no"] if docker else ["bind 127.0.0.1"]
            config.write_text("\n".join([*bind, *self._config, ""]))
        if docker:
            return Container(["redis-server", str(config)], self.log, IMAGE, self._ports)
        return Process([redis_program(self._binary or "redis-server"), str(config), *self._arguments], self.log)

    def _ready(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.AuthenticationError:
            return True
        except (redis.ConnectionError, redis.TimeoutError):
            return False


class _Sentinel(RedisServer):
    def __init__(self, binary, config):
        super().__init__(binary)
        self._config = [f"port {self.port}", *config]
        self._arguments = ["--sentinel"]


class _Group:
    """Servers that find each other on loopback, and so always run as local processes."""

    def start(self):
        for node in self.nodes:
            node.start()
        wait_until(self._formed, 60, f"{type(self).__name__} to form")
        return self

    def stop(self):
        for node in reversed(self.nodes):
            node.stop()

    def kill(self):
        for node in reversed(self.nodes):
            node.kill()

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        with ExitStack() as stack:
            for node in self.nodes:
                stack.callback(node.close)

    __enter__ = Server.__enter__
    __exit__ = Server.__exit__


class RedisSentinel(_Group):
    """A master, a replica and one sentinel, which promotes the replica about a second after the master dies."""

    service = "main"

    def __init__(self, binary="redis-server", **options):
        first = RedisServer(binary, **options)
        follow = [*options.pop("config", ()), f"replicaof 127.0.0.1 {first.port}"]
        watch = [
            f"sentinel monitor {self.service} 127.0.0.1 {first.port} 1",
            f"sentinel down-after-milliseconds {self.service} 1000",
            f"sentinel failover-timeout {self.service} 3000",
        ]
        self._pair = [first, RedisServer(binary, config=follow, **options)]
        self.sentinel = _Sentinel(binary, watch)
        self.nodes = [*self._pair, self.sentinel]
        self.url = f"redis+sentinel://{self.sentinel.address}/{self.service}"

    @property
    def master(self):
        """The server that the sentinel names at this moment."""
        with self.sentinel.client() as client:
            port = client.sentinel_master(self.service)["port"]
        return next(node for node in self._pair if node.port == port)

    @property
    def replica(self):
        master = self.master
        return next(node for node in self._pair if node is not master)

    def start(self):
        for node in self._pair:
            node.start()
        # A sentinel that starts before the replica is attached learns of it only ten seconds later.
        wait_until(self._replicating, 60, "the replica to attach")
        return super().start()

    def _replicating(self):
        with self._pair[0].client() as first, self._pair[1].client() as second:
            return any(client.info("replication").get("master_link_status") == "up" for client in (first, second))

    def _formed(self):
        with self.sentinel.client() as client:
            return any(replica["master-link-status"] == "ok" for replica in client.sentinel_slaves(self.service))


class RedisCluster(_Group):
    """Masters that share the slots evenly, without replicas."""

    def __init__(self, binary="redis-server", size=3, config=(), **options):
        self._bus_ports = [free_port() for _ in range(size)]
        self.nodes = [
            RedisServer(binary, config=["cluster-enabled yes", f"cluster-port {port}", *config], **options)
            for port in self._bus_ports
        ]
        self.url = f"redis+cluster://{self.nodes[0].address}"

    def start(self):
        for number, node in enumerate(self.nodes):
            is_new = not (node.folder / "nodes.conf").exists()
            with node.start().client() as client:
                if is_new:
                    first, end = (16384 * edge // len(self.nodes) for edge in (number, number + 1))
                    client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
                    client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
                    client.execute_command("CLUSTER", "MEET", "127.0.0.1", self.nodes[0].port, self._bus_ports[0])
        return super().start()

    def _formed(self):
        for node in self.nodes:
            with node.client() as client:
                if client.execute_command("CLUSTER INFO")["cluster_state"] != "ok":
                    return False
        return True

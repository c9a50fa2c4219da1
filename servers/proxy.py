"""A TCP proxy on loopback that breaks connections on request."""

import re
import socket
import threading
from contextlib import contextmanager, suppress

from servers.waiting import free_port

TRANSACTIONAL_ID = re.compile(rb"-[0-9a-f]{16}")


class Proxy:
    """Listens on `port`, and forwards to the loopback port `target`."""

    def __init__(self, target=None):
        self.target = target
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._lock = threading.Lock()
        self._sockets = set()
        self._refusing = False
        self._marker = None
        self._to_delay = self._delayed = None
        self.late_deliveries = 0
        self._stall = None

    def start(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._closing = False
        self._acceptor = threading.Thread(target=self._accept, name="proxy", daemon=True)
        self._acceptor.start()
        return self

    def drop(self):
        """Cut every open connection. New ones are served."""
        with self._lock:
            _cut(*self._sockets)

    @contextmanager
    def down(self):
        """Cut every connection, old or new, for the length of the block."""
        self._refusing = True
        self.drop()
        try:
            yield
        finally:
            self._refusing = False

    def lose_reply(self, marker=b""):
        """Deliver the next request that contains `marker`, then cut its connection in place of the reply."""
        self._marker = marker

    def delay(self, kind, until):
        """Hold back a worker's next Kafka request of one `ApiKey`, and cut the worker's connection.

        The request reaches the broker just before that worker's next one of the kind `until`.
        """
        self._to_delay, self._delayed = (kind, until), None

    @contextmanager
    def stalling(self, kind):
        """Keep workers' Kafka requests of one `ApiKey` waiting until the block ends. Yields an event for the first."""
        arrived, over = threading.Event(), threading.Event()
        self._stall = kind, arrived, over
        try:
            yield arrived
        finally:
            self._stall = None
            over.set()

    def close(self):
        self._closing = self._refusing = True
        socket.create_connection(("127.0.0.1", self.port)).close()  # Wakes the acceptor.
        self._acceptor.join()
        self._listener.close()
        self.drop()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            if self._closing:
                return client.close()
            threading.Thread(target=self._serve, args=(client,), name="proxy", daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self.target)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                if self._refusing:
                    return
                self._sockets |= {client, server}
            doomed = threading.Event()
            replies = threading.Thread(target=_relay_replies, args=(server, client, doomed), name="proxy", daemon=True)
            replies.start()
            self._relay_requests(client, server, doomed)
            replies.join()
            with self._lock:
                self._sockets -= {client, server}

    def _relay_requests(self, client, server, doomed):
        with suppress(OSError):
            while data := client.recv(1 << 18):
                with self._lock:
                    if self._marker is not None and self._marker in data:
                        self._marker = None
                        doomed.set()
                if self._hold_back(data):
                    break
                if (stall := self._stall) and _worker_of(data, stall[0]):
                    stall[1].set()
                    stall[2].wait()
                self._deliver_late(data)
                server.sendall(data)
        _cut(client, server)

    def _hold_back(self, data):
        with self._lock:
            if self._to_delay and (worker := _worker_of(data, self._to_delay[0])):
                self._delayed, self._to_delay = (data, worker, self._to_delay[1]), None
                return True

    def _deliver_late(self, data):
        with self._lock:
            if not self._delayed or _worker_of(data, self._delayed[2]) != self._delayed[1]:
                return
            late, self._delayed = self._delayed[0], None
        with socket.create_connection(("127.0.0.1", self.target), timeout=10) as server:
            server.sendall(late)
            server.recv(1 << 16)
        self.late_deliveries += 1


def _worker_of(data, kind):
    """The random part of its transactional id, if the data is one whole Kafka request of that kind."""
    if int.from_bytes(data[:4]) == len(data) - 4 and int.from_bytes(data[4:6]) == kind:
        return (found := TRANSACTIONAL_ID.search(data)) and found[0]


def _relay_replies(server, client, doomed):
    with suppress(OSError):
        while (data := server.recv(1 << 18)) and not doomed.is_set():
            client.sendall(data)
    _cut(client, server)


def _cut(*sockets):
    for end in sockets:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)

"""A TCP proxy on loopback that breaks connections on request."""

import socket
import threading
from contextlib import contextmanager, suppress

from servers.waiting import free_port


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
                server.sendall(data)
        _cut(client, server)


def _relay_replies(server, client, doomed):
    with suppress(OSError):
        while (data := server.recv(1 << 18)) and not doomed.is_set():
            client.sendall(data)
    _cut(client, server)


def _cut(*sockets):
    for end in sockets:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)

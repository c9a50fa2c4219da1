"""The listening socket. It closes connections that stay silent, which uvicorn does only after a first reply."""

import asyncio
import os
import socket
from contextlib import suppress
from typing import Any

REQUEST_SECONDS = 20.0
MAX_CONNECTIONS = 1000
Peer = tuple[str, int]


class Listener(socket.socket):
    """Gives each connection `REQUEST_SECONDS` to send a request, and as long again to finish it and take the reply.

    Connections may use half of the process's file descriptors. At that limit, the one that has waited longest makes
    way for a new one, so that a probe is always answered. All methods belong to the event loop's thread.
    """

    def __init__(self, listening: socket.socket) -> None:
        super().__init__(fileno=listening.detach())
        self._limit = min(MAX_CONNECTIONS, os.sysconf("SC_OPEN_MAX") // 2)
        self._open: dict[Peer, tuple[socket.socket, asyncio.TimerHandle]] = {}  # The first has waited longest.

    def accept(self) -> tuple[socket.socket, Any]:
        if len(self._open) >= self._limit:
            for peer in [peer for peer, (connection, _) in self._open.items() if connection.fileno() < 0]:
                self._drop(peer)
        if len(self._open) >= self._limit:
            self._drop(next(iter(self._open)))
            raise BlockingIOError  # The loop closes that connection's descriptor, and then calls again.
        connection, address = super().accept()
        self._time(address[:2], connection)
        return connection, address

    def renew(self, peer: Peer) -> None:
        """Restarts the time of a connection on which a request has arrived."""
        if peer in self._open:
            self._time(peer, self._open[peer][0])

    def _time(self, peer: Peer, connection: socket.socket) -> None:
        if peer in self._open:
            self._open.pop(peer)[1].cancel()
        self._open[peer] = connection, asyncio.get_running_loop().call_later(REQUEST_SECONDS, self._drop, peer)

    def _drop(self, peer: Peer) -> None:
        connection, timer = self._open.pop(peer)
        timer.cancel()
        with suppress(OSError):  # It is closed already.
            connection.shutdown(socket.SHUT_RDWR)

"""Runs the application on a socket until it is told to stop."""

import logging
import signal
import socket

import msgspec
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from streamtfidf.settings import Settings
from streamtfidf.web.app import MAX_HEAD_BYTES, App
from streamtfidf.web.shapes import Error
from streamtfidf.web.watched import Source


class _Protocol(H11Protocol):
    """h11, unlike httptools, bounds the size of a request's headers."""

    def send_400_response(self, msg: str) -> None:
        cause = f"the request is not HTTP, or its URL and headers are over {MAX_HEAD_BYTES:,} bytes"
        body = msgspec.json.encode(Error("bad_request", cause))
        head = "HTTP/1.1 400 Bad Request", "content-type: application/json", f"content-length: {len(body)}"
        self.transport.write("\r\n".join([*head, "connection: close", "", ""]).encode() + body)
        self.transport.close()


class Server:
    """Belongs to the main thread. From its creation on, SIGTERM and SIGINT stop it once open requests are answered."""

    def __init__(self, settings: Settings, source: Source, listener: socket.socket) -> None:
        config = uvicorn.Config(
            App(settings, source),
            http=_Protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # URLs hold users' text
            server_header=False,
            proxy_headers=False,
            h11_max_incomplete_event_size=MAX_HEAD_BYTES,
            timeout_graceful_shutdown=5,
        )
        logging.getLogger("uvicorn").setLevel(logging.ERROR)  # its warnings are about clients, who are told directly
        self._server, self._listener = uvicorn.Server(config), listener
        # uvicorn raises the signal again when it is done, which by default would make the exit status a failure.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop())

    def run(self) -> None:
        self._server.run([self._listener])

    def stop(self) -> None:
        """From any thread."""
        self._server.should_exit = True

"""Runs the application on a socket until it is told to stop."""

import logging

import uvicorn
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from streamtfidf.settings import Settings
from streamtfidf.web.app import MAX_HEAD_BYTES, App
from streamtfidf.web.connections import Listener
from streamtfidf.web.served import CorpusSource


class Server:
    """Answers requests on `listener` from `source`."""

    def __init__(self, settings: Settings, source: CorpusSource, listener: Listener) -> None:
        app: ASGIApp = App(settings, source)
        if settings.allow_origin:
            app = CORSMiddleware(app, settings.allow_origin, ("GET", "POST"), ("Authorization", "Content-Type"))

        async def timed(scope: Scope, receive: Receive, send: Send) -> None:
            listener.renew(scope["client"])
            await app(scope, receive, send)

        config = uvicorn.Config(
            timed,
            loop="asyncio",  # uvloop would not call the listener's `accept`.
            http="h11",  # httptools does not bound the size of a request's headers.
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # URLs hold users' text.
            server_header=False,
            proxy_headers=False,
            h11_max_incomplete_event_size=MAX_HEAD_BYTES,
            timeout_graceful_shutdown=5,
        )
        logging.getLogger("uvicorn").setLevel(logging.ERROR)  # Its warnings are about clients, who are told directly.
        self._server, self._listener = uvicorn.Server(config), listener

    def run(self) -> None:
        """Returns after `stop`, once open requests are answered."""
        self._server.run([self._listener])

    def stop(self, *_: object) -> None:
        """May be called from any thread, or as a signal's handler."""
        self._server.should_exit = True

"""/healthz, /readyz and /metrics."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from streamtfidf.errors import SetupError
from streamtfidf.settings import Settings
from streamtfidf.worker.monitor import Monitor

log = logging.getLogger(__name__)


@contextmanager
def serving_probes(settings: Settings, monitor: Monitor) -> Iterator[None]:
    """Serves on `metrics_port` during the block, if that is set."""
    if not settings.metrics_port:
        yield
        return

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, content_type, body = _reply(self.path.partition("?")[0], settings, monitor)
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            """Probes would flood the log."""

    with _listen(settings.metrics_host, settings.metrics_port, Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="probes", daemon=True).start()
        log.info("health and metrics on %s, port %d", settings.metrics_host, server.server_port)
        try:
            yield
        finally:
            server.shutdown()


def _reply(path: str, settings: Settings, monitor: Monitor) -> tuple[int, str, bytes]:
    if path == "/metrics":
        return 200, CONTENT_TYPE_LATEST, generate_latest(monitor.metrics.registry)
    # Liveness ignores Kafka and Redis, or their outage would become a storm of restarts.
    stuck = time.monotonic() - monitor.last_beat > settings.liveness_timeout
    if path == "/healthz":
        status, word = (503, "stuck") if stuck else (200, "live")
    elif path == "/readyz":
        word = "stuck" if stuck else monitor.state
        status = 200 if word == "ready" else 503
    else:
        status, word = 404, "try /healthz, /readyz or /metrics"
    return status, "text/plain", f"{word}\n".encode()


def _listen(host: str, port: int, handler: type[BaseHTTPRequestHandler]) -> ThreadingHTTPServer:
    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_port = False  # or two workers would share a port, and each answer half of its probes

        def handle_error(self, *_: Any) -> None:
            """Mostly a prober that hung up. The default prints a traceback among the log lines."""
            log.debug("a probe was not answered", exc_info=True)

    try:
        return Server((host, port), handler)
    except OSError as error:
        raise SetupError(f"cannot listen on --metrics-host {host}, --metrics-port {port}: {error.strerror}") from None

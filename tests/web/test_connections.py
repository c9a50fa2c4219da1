"""Clients that connect and say nothing, and pages of other sites."""

import socket
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection

import pytest

from streamtfidf.errors import SettingError
from streamtfidf.settings import Settings
from streamtfidf.web import connections
from tests.web.serving import running


@contextmanager
def listening(**given):
    """A server that follows no corpus, so it needs no Redis."""
    with running(Settings(**given), follow=False) as caller:
        yield "127.0.0.1", caller.port


def ask(address, method, path, headers=None):
    connection = HTTPConnection(*address, timeout=10)
    connection.request(method, path, headers=headers or {})
    with connection.getresponse() as response:
        connection.close()
        return response


@pytest.mark.parametrize(
    "sent", [b"", b"GET /healthz HT", b"POST /search HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"]
)
def test_a_connection_that_falls_silent_is_closed(monkeypatch, sent):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.1)
    with listening() as address, socket.create_connection(address, timeout=10) as connection:
        connection.sendall(sent)
        assert connection.recv(1) == b""


def test_silent_connections_make_way_for_a_probe_and_are_not_logged(monkeypatch, caplog):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 20)
    with listening() as address, ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection(address, timeout=10)) for _ in range(100)]
        assert ask(address, "GET", "/healthz").status == 200
        assert {connection.recv(1) for connection in silent[:80]} == {b""}
    assert not caplog.records


def test_only_a_named_site_may_call_from_a_browser():
    def allowed(origin, method):
        asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        response = ask(address, method, "/similar", {"Origin": origin, **(asks if method == "OPTIONS" else {})})
        return response.headers["Access-Control-Allow-Origin"]

    with listening(token="open-sesame", allow_origin="HTTPS://Help.example:443/") as address:
        for method in ("OPTIONS", "GET"):
            assert allowed("https://help.example", method) == "https://help.example"
            assert allowed("https://other.example", method) is None
    with listening() as address:
        assert allowed("https://help.example", "GET") is None
    for wrong in ("*", "null", "help.example", "https://help.example/desk", "https://*.example"):
        with pytest.raises(SettingError, match="no path or wildcard"):
            Settings(allow_origin=wrong)

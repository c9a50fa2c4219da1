"""Turns a request into a reply: the guards in order, then a file of the page, a probe or a route."""

import logging
from pathlib import Path
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from streamtfidf.errors import BadQuery, SetupError, Unavailable, UnknownDocument
from streamtfidf.library.queries import check_scope
from streamtfidf.settings import Settings
from streamtfidf.web.access import Grant, granted, host_allowed
from streamtfidf.web.context import Context
from streamtfidf.web.openapi import PROBES, description
from streamtfidf.web.replies import ErrorReply, ProbeReply
from streamtfidf.web.routes import ROUTES, Route
from streamtfidf.web.served import CorpusSource

MAX_BODY_BYTES, MAX_HEAD_BYTES = 1 << 20, 1 << 16
PAGE = Path(__file__).parent / "page"
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
RETRY = {"Retry-After": "1"}
log = logging.getLogger(__name__)


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str, headers: dict[str, str] | None = None) -> None:
        self.response = _json(ErrorReply(code, message), status, headers)


class App:
    """An ASGI application. The page, the description and the probes hold no data, and need no token."""

    def __init__(self, settings: Settings, source: CorpusSource) -> None:
        self._settings, self._source = settings, source
        self.routes = {route.path: route for route in ROUTES}
        self.files = {
            "/" if file.suffix == ".html" else f"/page/{file.name}": (file.read_bytes(), MEDIA_TYPES[file.suffix])
            for file in PAGE.iterdir()
            if file.suffix in MEDIA_TYPES
        }
        self.files["/openapi.json"] = msgspec.json.encode(description()), "application/json"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, receive))
        except Refusal as refusal:
            response = refusal.response
        except ClientDisconnect:
            return
        except Exception:
            log.exception("a request failed")
            response = _json(ErrorReply("internal", "the server failed; its log has the cause"), 500)
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        path, method = request.scope["path"], "GET" if request.method == "HEAD" else request.method
        if len(request.scope["query_string"]) > MAX_HEAD_BYTES:
            raise Refusal(414, "too_large", f"the URL is over {MAX_HEAD_BYTES:,} bytes; send a long text by POST")
        if not host_allowed(request.headers.get("host", ""), self._settings):
            raise Refusal(403, "foreign_host", "without --token, the Host header must name a loopback address")
        route = self.routes.get(path)
        if not route and path not in self.files and path not in PROBES:
            raise Refusal(404, "not_found", f"no such path; try {', '.join(self.routes)} or /openapi.json")
        if method not in (methods := route.methods if route else ("GET",)):
            allow = {"Allow": ", ".join([*methods, "HEAD"])}
            raise Refusal(405, "method_not_allowed", f"{path} takes {' or '.join(methods)}", allow)
        if not route:
            if path in PROBES:
                return self._probe(path)
            content, media_type = self.files[path]
            return Response(content, headers=HEADERS, media_type=media_type)
        if not (grant := granted(request.headers.get("authorization", ""), self._settings)):
            message = "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`"
            raise Refusal(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
        try:
            query = await _from_body(request, route) if method == "POST" else _from_url(request, route)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise Refusal(400, "bad_request", str(error)[:300]) from None
        return await run_in_threadpool(self._answer, route, query, grant)

    def _answer(self, route: Route, query: Any, grant: Grant) -> Response:
        """It may wait for the corpus's lock or for Redis, so it never runs on the event loop."""
        try:
            context = self._context(getattr(query, "scope", None), grant)
            with context.corpus.lock:
                reply = route.handler(context, query)
        except BadQuery as error:
            raise Refusal(400, "bad_request", str(error)) from None
        except UnknownDocument as error:
            raise Refusal(404, "unknown_document", str(error)) from None
        reply.stale = context.status.state == "stale"
        try:
            if not reply.stale:
                context.fetch_texts()
        except (Unavailable, SetupError):
            reply.stale = True
        return _json(reply)

    def _context(self, asked: str | int | None, grant: Grant) -> Context:
        """A scoped token gets a corpus that holds nothing but its scope, so no route can show it another."""
        status, scope = self._source.status(), None if asked is None else str(asked)
        if grant.scope is not None:
            if scope not in (None, grant.scope):
                raise Refusal(403, "forbidden_scope", "the token is for another scope")
            # The reason may name Redis's address.
            scope, status = grant.scope, status._replace(reason=status.reason and f"the server is {status.state}")
        if status.corpus is None:
            raise Refusal(503, status.state, status.reason, RETRY)
        check_scope(status.corpus.settings, scope)
        corpus = status.corpus if grant.scope is None else status.corpus.confined(grant.scope)
        if corpus is None:
            raise Refusal(503, "replaying", "gathering the documents of the token's scope", RETRY)
        return Context(corpus, self._source.kind, status, scope, grant.scope is not None)

    def _probe(self, path: str) -> Response:
        if path == "/healthz":
            if not self._source.alive():
                raise Refusal(503, "stuck", "the loop that follows the journal has stopped turning")
            return _json(ProbeReply("alive"))
        # The reason stays out, as it may name Redis's address.
        if (state := self._source.status().state) != "ready":
            raise Refusal(503, state, f"the server is {state}; /stats has the reason", RETRY)
        return _json(ProbeReply(state))


def _from_url(request: Request, route: Route) -> Any:
    given: dict[str, Any] = {}
    for name in request.query_params:
        values = request.query_params.getlist(name)
        if name == "where":
            given[name] = {field: value for field, _, value in (condition.partition("=") for condition in values)}
            if len(given[name]) < len(values) or not all("=" in condition for condition in values):
                raise Refusal(400, "bad_request", "each `where` must be FIELD=VALUE, and name another field")
        elif (route.path, name) == ("/weights", "term"):
            given[name] = values
        elif len(values) > 1:
            raise Refusal(400, "bad_request", f"the parameter {name[:100]!r} is given more than once")
        else:
            given[name] = values[0]
    return msgspec.convert(given, route.query, strict=False)


async def _from_body(request: Request, route: Route) -> Any:
    if request.query_params:
        raise Refusal(400, "bad_request", "a POST takes all its parameters in the JSON body")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise Refusal(413, "too_large", f"the body is over the limit of {MAX_BODY_BYTES:,} bytes")
    return msgspec.json.decode(body, type=route.query)


def _json(reply: msgspec.Struct, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(reply), status, {**HEADERS, **(headers or {})}, "application/json")

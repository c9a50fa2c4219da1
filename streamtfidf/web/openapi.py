"""The OpenAPI description, made from the routes and their shapes."""

from importlib.metadata import version
from typing import Any

import msgspec

from streamtfidf.web.replies import ErrorReply, ProbeReply
from streamtfidf.web.routes import ROUTES, Route

PROBES = {
    "/healthz": "Whether the server's loop has turned lately, whatever the health of Redis.",
    "/readyz": "Whether the server is compiled, replayed and connected.",
}


def description() -> dict[str, Any]:
    types = [ErrorReply, ProbeReply, *(shape for route in ROUTES for shape in (route.query, route.reply))]
    _, schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    paths = {
        route.path: {method.lower(): _operation(route, method, schemas) for method in route.methods} for route in ROUTES
    }
    for path, summary in PROBES.items():
        probe = {"operationId": path[1:], "summary": summary, "security": [], "responses": _responses(ProbeReply)}
        paths[path] = {"get": probe}
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamtfidf", "version": version("streamtfidf"), "summary": "Ask a live TF-IDF corpus."},
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: Route, method: str, schemas: dict[str, Any]) -> dict[str, Any]:
    operation: dict[str, Any] = {
        "operationId": f"{method.lower()}_{route.path[1:]}",
        "summary": route.handler.__doc__,
        "responses": _responses(route.reply),
    }
    if method == "POST":
        return {**operation, "requestBody": {"required": True, "content": _content(route.query)}}
    query = schemas[route.query.__name__]
    parameters = [
        {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
        for name, schema in query["properties"].items()
    ]
    return {**operation, "parameters": parameters}


def _responses(reply: type) -> dict[str, Any]:
    return {
        "200": {"description": "The answer.", "content": _content(reply)},
        "default": {"description": "An error and its cause.", "content": _content(ErrorReply)},
    }


def _content(shape: type) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{shape.__name__}"}}}

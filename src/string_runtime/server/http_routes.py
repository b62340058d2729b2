"""Every route of the loopback door. A handler may raise a `StringError`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.requests import Request
from starlette.types import ASGIApp

from string_runtime.server import http_admin, http_events
from string_runtime.server.daemon import Daemon
from string_runtime.server.http_exec import execute
from string_runtime.server.loading import load


@dataclass(frozen=True, slots=True)
class Endpoint:
    path: str
    methods: tuple[str, ...]
    handler: Callable[[Daemon, Request], Awaitable[ASGIApp]]
    needs_token: bool = True


async def _mcp(daemon: Daemon, request: Request) -> ASGIApp:
    app: ASGIApp = await (await load("server.mcp_http")).transport(daemon)
    return app


ENDPOINTS = (
    Endpoint("/webhook/{token}", ("POST",), http_events.receive, needs_token=False),
    Endpoint("/health", ("GET",), http_admin.health, needs_token=False),
    Endpoint("/exec", ("POST",), execute),
    Endpoint("/mcp", ("POST", "GET", "DELETE"), _mcp),
    Endpoint("/events/stream", ("GET",), http_events.stream),
    Endpoint("/events/count", ("GET",), http_events.count),
    Endpoint("/events/{id}/ack", ("POST",), http_events.ack),
    Endpoint("/describe", ("GET",), http_admin.describe),
    Endpoint("/shutdown", ("POST",), http_admin.shutdown),
    Endpoint("/agents", ("GET", "POST"), http_admin.agents),
    Endpoint("/agents/{id}", ("DELETE",), http_admin.remove_agent),
    Endpoint("/agents/{id}/webhook", ("GET", "POST"), http_admin.webhook),
    Endpoint("/sessions", ("GET", "POST"), http_admin.sessions),
    Endpoint("/sessions/{id}/{topic}", ("DELETE",), http_admin.close_session),
)

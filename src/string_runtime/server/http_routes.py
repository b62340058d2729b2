"""Every route of the loopback door. A handler may raise a `StringError`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp

from string_runtime import wire
from string_runtime.server.daemon import Daemon
from string_runtime.server.http_exec import execute
from string_runtime.server.loading import load


@dataclass(frozen=True, slots=True)
class Endpoint:
    path: str
    methods: tuple[str, ...]
    handler: Callable[[Daemon, Request], Awaitable[ASGIApp]]
    needs_token: bool = True


async def _health(daemon: Daemon, request: Request) -> ASGIApp:
    topics = (await daemon.runtime()).services.topics
    agents = {agent for agent, _ in topics.sessions()}
    agents.update(home.name for home in daemon.root.glob("agents/*/"))
    counts = {"agents": len(agents), "sessions": topics.count()}
    return JSONResponse({"ok": True, "version": wire.VERSION, **counts})


async def _mcp(daemon: Daemon, request: Request) -> ASGIApp:
    app: ASGIApp = await (await load("server.mcp_http")).transport(daemon)
    return app


ENDPOINTS = (
    Endpoint("/health", ("GET",), _health, needs_token=False),
    Endpoint("/exec", ("POST",), execute),
    Endpoint("/mcp", ("POST", "GET", "DELETE"), _mcp),
)

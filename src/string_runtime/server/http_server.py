"""The loopback HTTP server: its guards, and its routes for the daemon, the webhook and events.

A handler may raise a `StringError`. Every change runs as a command, under the policy.
"""

import asyncio
import hmac
import re
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from string_runtime import wire
from string_runtime.errors import InvalidPayload, StringError
from string_runtime.events.event import LARGEST_BODY, SOURCE, Event
from string_runtime.events.inbox import Inbox
from string_runtime.events.notice import inbox
from string_runtime.phrases import iso_time
from string_runtime.server.daemon import Daemon
from string_runtime.server.http_exec import execute
from string_runtime.server.http_messages import (
    caller_of,
    read_body,
    read_object,
    run_command,
    sse_frame,
)
from string_runtime.server.loading import load
from string_runtime.store.database import STATE_FILE, store_error
from string_runtime.store.topics import topic_name

_Handler = Callable[[Daemon, Request], Awaitable[ASGIApp]]

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_STATUS_OF_CODE = {
    "DENIED": 403,
    "APPROVAL_REQUIRED": 403,
    "CONFLICT": 409,
    "NOT_FOUND": 404,
    "TOO_LARGE": 413,
    "QUEUE_FULL": 429,
    "STORE_ERROR": 503,
}

_CAPABILITIES: dict[str, dict[str, object]] = {
    **{name: {} for name in ("describe", "agents", "agent-webhooks", "event-stream", "sessions")},
    "events": {"max_webhook_text_bytes": LARGEST_BODY, "ack": True, "count": True},
    "exec": {"max_request_body_bytes": wire.COMMAND_LIMIT},
    "mcp": {},
}

_PING_SECONDS = 30
_AT_ONCE = 100


class HttpServer(uvicorn.Server):
    def __init__(self, daemon: Daemon, token: str) -> None:
        self._daemon = daemon
        self._token = token
        app = Starlette(
            routes=[self._route(path, *route) for path, route in _ROUTES.items()],
            exception_handlers={HTTPException: _http_error, StringError: _string_error},
        )
        # No access log: the URL of a webhook is its token.
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the daemon handles them

    async def main_loop(self) -> None:
        await self._daemon.closing.wait()

    def _route(self, path: str, handler: _Handler, methods: list[str]) -> Route:
        async def guarded(request: Request) -> ASGIApp:
            _check_addressing(request)
            if path not in _OPEN_PATHS:
                self._check_token(request)
            self._daemon.last_active = time.monotonic()
            try:
                return await handler(self._daemon, request)
            except sqlite3.Error as error:
                raise store_error(error, self._daemon.root / STATE_FILE) from error
            except ClientDisconnect:
                return Response(status_code=400)

        return Route(path, guarded, methods=methods)

    def _check_token(self, request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), self._token.encode())
        if scheme.lower() != "bearer" or not matches:
            message = "Send the token in STRING_ROOT/daemon/token as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _check_addressing(request: Request) -> None:
    """Keeps out web pages: other origins, and names that were made to resolve to loopback."""
    host = _LOOPBACK.fullmatch(request.headers.get("host", ""))
    if not host:
        raise HTTPException(403, "Host must be 127.0.0.1 or localhost.")
    for header in request.headers.getlist("origin"):
        origin = _LOOPBACK.fullmatch(header.removeprefix("http://"))
        if not origin or origin[1] != host[1]:
            raise HTTPException(403, "Requests from other origins are refused.")


async def _http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _string_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, StringError)
    body = {"error": error.code, "message": error.message}
    return JSONResponse(body, _STATUS_OF_CODE.get(error.code, 400))


async def health(daemon: Daemon, request: Request) -> Response:
    services = await daemon.services()
    counts = {"agents": len(services.agents.all()), "sessions": services.topics.count()}
    return JSONResponse({"ok": True, "version": wire.VERSION, **counts})


async def describe(daemon: Daemon, request: Request) -> Response:
    about = {"name": "stringd", "version": wire.VERSION, "api": "string-daemon/v2"}
    return JSONResponse({**about, "capabilities": _CAPABILITIES})


async def shutdown(daemon: Daemon, request: Request) -> Response:
    await run_command(daemon, caller_of(request), "system", "/stop")
    return JSONResponse({"ok": True, "message": "The daemon is stopping."})


async def agents(daemon: Daemon, request: Request) -> Response:
    known = (await daemon.services()).agents
    if request.method != "POST":
        rows = [
            {"id": each.id, "home": str(known.home(each.id)), "createdAt": iso_time(each.created)}
            for each in known.all()
        ]
        return JSONResponse({"agents": rows})
    fields = await read_object(request)
    id, home = _text(fields, "agent_id"), _text(fields, "home", "")
    created = known.find(id) is None
    flags = ("--home", home) if home else ()
    await run_command(daemon, caller_of(request), "agent", "/add", *flags, "--", id)
    reply = {"agent_id": id, "home": str(known.home(id)), "created": created}
    if fields.get("webhook"):
        reply["webhook_url"] = await _webhook_url(daemon, request, id, "show")
    return JSONResponse(reply)


async def remove_agent(daemon: Daemon, request: Request) -> Response:
    id = request.path_params["id"]
    deleted = bool((await daemon.services()).agents.find(id))
    if deleted:
        await run_command(daemon, caller_of(request), "agent", "/rm", id)
    return JSONResponse({"agent_id": id, "deleted": deleted})


async def webhook(daemon: Daemon, request: Request) -> Response:
    id = (await daemon.services()).agents.require(request.path_params["id"]).id
    url = await _webhook_url(daemon, request, id, "rotate" if request.method == "POST" else "show")
    return JSONResponse({"agent_id": id, "webhook_url": url})


async def sessions(daemon: Daemon, request: Request) -> Response:
    """What these routes call a session is a topic."""
    services = await daemon.services()
    if request.method != "POST":
        rows = [
            {"agent_id": agent, "session_id": session, "topic": each.name, "topic_type": each.kind}
            for agent, session in services.topics.sessions()
            if request.query_params.get("agent_id", agent) == agent
            for each in services.topics.of(agent, session)
        ]
        return JSONResponse({"sessions": rows})
    fields = await read_object(request)
    agent = services.agents.require(_text(fields, "agent_id")).id
    session, name = caller_of(request).session, topic_name(_text(fields, "topic", ""))
    created = services.topics.find(agent, session, name) is None
    kind = services.topics.get(agent, session, name).kind
    return JSONResponse({"agent_id": agent, "topic": name, "topic_type": kind, "created": created})


async def close_session(daemon: Daemon, request: Request) -> Response:
    caller = replace(caller_of(request), agent=request.path_params["id"])
    name = topic_name(request.path_params["topic"])
    topics = (await daemon.services()).topics
    deleted = bool(topics.find(caller.agent, caller.session, name))
    if deleted:
        await run_command(daemon, caller, name, "/topics close")
    return JSONResponse({"agent_id": caller.agent, "topic": name, "deleted": deleted})


async def _webhook_url(daemon: Daemon, request: Request, id: str, verb: str) -> str:
    await run_command(daemon, replace(caller_of(request), agent=id), "event", "/webhook", verb)
    return f"{daemon.http.url}/webhook/{(await daemon.services()).agents.require(id).webhook}"


def _text(fields: dict[str, Any], name: str, default: str | None = None) -> str:
    value = fields.get(name) or default
    if not isinstance(value, str) or not value.isprintable():
        raise InvalidPayload(f"{name} must be a line of text.")
    return value.strip()


async def receive(daemon: Daemon, request: Request) -> Response:
    services = await daemon.services()
    body = await read_body(request, LARGEST_BODY)
    if not (agent := services.agents.with_webhook(request.path_params["token"])):
        raise HTTPException(401, "No such webhook. It may have been rotated.")
    id = await inbox(services).add(agent.id, body, request.headers.get("idempotency-key", ""))
    return JSONResponse({"ok": True, "agent_id": agent.id, "event_id": id}, 202)


async def count(daemon: Daemon, request: Request) -> Response:
    box, agent = await _inbox_of(daemon, request)
    unacked, delivered, _ = await box.delivery(agent)
    first = box.after(agent, 0, 1)
    oldest = iso_time(first[0].received) if first else None
    counts = {"pending": unacked - delivered, "delivered": delivered, "unacked": unacked}
    return JSONResponse({"ok": True, "agent_id": agent, **counts, "oldest_unacked_at": oldest})


async def ack(daemon: Daemon, request: Request) -> Response:
    box, agent = await _inbox_of(daemon, request)
    id = box.get(agent, request.path_params["id"]).id
    await run_command(daemon, caller_of(request), "event", "/ack", id)
    acked_at = iso_time(box.get(agent, id).acked or time.time())
    outcome = {"event_id": id, "status": "ack", "acked_at": acked_at}
    return JSONResponse({"ok": True, "agent_id": agent, **outcome})


async def stream(daemon: Daemon, request: Request) -> Response:
    frames = _frames(daemon, *await _inbox_of(daemon, request))
    headers = {"Cache-Control": "no-store"}
    return StreamingResponse(frames, media_type="text/event-stream", headers=headers)


async def _inbox_of(daemon: Daemon, request: Request) -> tuple[Inbox, str]:
    """The inboxes, and the id of the agent that is calling."""
    services = await daemon.services()
    agent = services.agents.require(caller_of(request).agent)
    return inbox(services), agent.id


async def _frames(daemon: Daemon, box: Inbox, agent: str) -> AsyncIterator[str]:
    """Read from the disk as the client takes them, so one that stalls costs no memory."""
    last = 0
    yield sse_frame("ready", {"agent_id": agent})
    while not daemon.stopping.is_set():
        if events := box.after(agent, last, _AT_ONCE):
            last = events[-1].number
            yield "".join(sse_frame("event", _record(daemon, event)) for event in events)
            await box.mark_delivered(agent, events[0].number, last)
            continue
        waits = (box.wait(agent, last, _PING_SECONDS), daemon.stopping.wait())
        tasks = [asyncio.create_task(each) for each in waits]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        if not done.pop().result():
            yield sse_frame("ping", {"t": int(1000 * time.time())})


def _record(daemon: Daemon, event: Event) -> dict[str, object]:
    record: dict[str, object] = {
        "id": event.id,
        "agentId": event.agent,
        "receivedAt": iso_time(event.received),
        "source": SOURCE,
        "text": daemon.mask(event.text),
        "status": "pending",
    }
    if event.delivered:
        record.update(status="delivered", deliveredAt=iso_time(event.delivered), replay=True)
    return record


async def _mcp(daemon: Daemon, request: Request) -> ASGIApp:
    mcp_server = await load("server.mcp_server")
    app: ASGIApp = await mcp_server.http_transport(daemon, caller_of).started()
    return app


_ROUTES: dict[str, tuple[_Handler, list[str]]] = {
    "/webhook/{token}": (receive, ["POST"]),
    "/health": (health, ["GET"]),
    "/exec": (execute, ["POST"]),
    "/mcp": (_mcp, ["POST", "GET", "DELETE"]),
    "/events/stream": (stream, ["GET"]),
    "/events/count": (count, ["GET"]),
    "/events/{id}/ack": (ack, ["POST"]),
    "/describe": (describe, ["GET"]),
    "/shutdown": (shutdown, ["POST"]),
    "/agents": (agents, ["GET", "POST"]),
    "/agents/{id}": (remove_agent, ["DELETE"]),
    "/agents/{id}/webhook": (webhook, ["GET", "POST"]),
    "/sessions": (sessions, ["GET", "POST"]),
    "/sessions/{id}/{topic}": (close_session, ["DELETE"]),
}
# Every other route needs the bearer token.
_OPEN_PATHS = ("/webhook/{token}", "/health")

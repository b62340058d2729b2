"""The inbox over HTTP: the webhook, and the routes of a program that consumes events."""

import asyncio
import time
from collections.abc import AsyncIterator

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from string_runtime.commands.calls.services import Services
from string_runtime.commands.hubs.events import inbox
from string_runtime.events.event import LARGEST_BODY, SOURCE, Event
from string_runtime.phrases import iso_time
from string_runtime.server.daemon import Daemon
from string_runtime.server.http_messages import caller_of, read_body, run_command, sse_frame

_PING_SECONDS = 30
_AT_ONCE = 100


async def receive(daemon: Daemon, request: Request) -> Response:
    services = await daemon.services()
    body = await read_body(request, LARGEST_BODY)
    if not (agent := services.agents.with_webhook(request.path_params["token"])):
        raise HTTPException(401, "No such webhook. It may have been rotated.")
    id = await inbox(services).add(agent.id, body, request.headers.get("idempotency-key", ""))
    return JSONResponse({"ok": True, "agent_id": agent.id, "event_id": id}, 202)


async def count(daemon: Daemon, request: Request) -> Response:
    services, agent = await _inbox_owner(daemon, request)
    unacked, delivered, _ = await inbox(services).delivery(agent)
    oldest = [iso_time(event.received) for event in inbox(services).after(agent, 0, 1)]
    counts = {"pending": unacked - delivered, "delivered": delivered, "unacked": unacked}
    return JSONResponse(
        {"ok": True, "agent_id": agent, **counts, "oldest_unacked_at": next(iter(oldest), None)}
    )


async def ack(daemon: Daemon, request: Request) -> Response:
    services, agent = await _inbox_owner(daemon, request)
    id = inbox(services).get(agent, request.path_params["id"]).id
    await run_command(daemon, caller_of(request), "event", "/ack", id)
    acked_at = iso_time(inbox(services).get(agent, id).acked or time.time())
    return JSONResponse(
        {"ok": True, "agent_id": agent, "event_id": id, "status": "ack", "acked_at": acked_at}
    )


async def stream(daemon: Daemon, request: Request) -> Response:
    frames = _frames(daemon, *await _inbox_owner(daemon, request))
    headers = {"Cache-Control": "no-store"}
    return StreamingResponse(frames, media_type="text/event-stream", headers=headers)


async def _inbox_owner(daemon: Daemon, request: Request) -> tuple[Services, str]:
    services = await daemon.services()
    return services, services.agents.require(caller_of(request).agent).id


async def _frames(daemon: Daemon, services: Services, agent: str) -> AsyncIterator[str]:
    """Read from the disk as the client takes them, so one that stalls costs no memory."""
    box, last = inbox(services), 0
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
    return {
        "id": event.id,
        "agentId": event.agent,
        "receivedAt": iso_time(event.received),
        "source": SOURCE,
        "text": daemon.mask(event.text),
        "status": "delivered" if event.delivered else "pending",
        **({"deliveredAt": iso_time(event.delivered), "replay": True} if event.delivered else {}),
    }

"""Routes that describe and manage the daemon. Every change runs as a command, under the policy."""

from dataclasses import replace
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from string_runtime import wire
from string_runtime.errors import InvalidPayload
from string_runtime.events.event import LARGEST_BODY
from string_runtime.phrases import iso_time
from string_runtime.server.daemon import Daemon
from string_runtime.server.http_messages import caller_of, read_object, run_command
from string_runtime.store.topics import topic_name

_CAPABILITIES: dict[str, dict[str, object]] = {
    **{name: {} for name in ("describe", "agents", "agent-webhooks", "event-stream", "sessions")},
    "events": {"max_webhook_text_bytes": LARGEST_BODY, "ack": True, "count": True},
    "exec": {"max_request_body_bytes": wire.COMMAND_LIMIT},
    "mcp": {},
}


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
    if deleted := bool((await daemon.services()).agents.find(id)):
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
    key = (agent, caller_of(request).session, topic_name(_text(fields, "topic", "")))
    created = services.topics.find(*key) is None
    kind = services.topics.get(*key).kind
    return JSONResponse(
        {"agent_id": agent, "topic": key[2], "topic_type": kind, "created": created}
    )


async def close_session(daemon: Daemon, request: Request) -> Response:
    caller = replace(caller_of(request), agent=request.path_params["id"])
    name = topic_name(request.path_params["topic"])
    topics = (await daemon.services()).topics
    if deleted := bool(topics.find(caller.agent, caller.session, name)):
        await run_command(daemon, caller, name, "/topics close")
    return JSONResponse({"agent_id": caller.agent, "topic": name, "deleted": deleted})


async def _webhook_url(daemon: Daemon, request: Request, id: str, verb: str) -> str:
    await run_command(daemon, replace(caller_of(request), agent=id), "event", "/webhook", verb)
    return f"{daemon.http.url}/webhook/{(await daemon.services()).agents.require(id).webhook}"


def _text(fields: dict[str, Any], name: str, default: str | None = None) -> str:
    if not isinstance(value := fields.get(name) or default, str) or not value.isprintable():
        raise InvalidPayload(f"{name} must be a line of text.")
    return value.strip()

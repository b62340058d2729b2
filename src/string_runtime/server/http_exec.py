"""`POST /exec`: one command, answered with the server-sent events `head`, `content` and `done`."""

import json
import re
import sqlite3
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from string_runtime import wire
from string_runtime.api.runtime import Runtime
from string_runtime.calls.caller import Caller
from string_runtime.documents.page import require_page
from string_runtime.errors import InvalidPayload, StringError
from string_runtime.server.daemon import Daemon
from string_runtime.server.http_messages import caller_of, read_body, sse_frame
from string_runtime.store.topics import Topic, topic_name
from string_runtime.trust.origin import Kind

_ECHO_LENGTH = 80
_SETTING = re.compile(r"(?i)^(/set\b[^$]*\$\w*).*")


async def execute(daemon: Daemon, request: Request) -> Response:
    caller = caller_of(request)
    name, cmd, request_id = _read_request(await read_body(request, wire.MESSAGE_LIMIT))
    runtime = await daemon.runtime()
    reply = await daemon.execute(name, cmd, caller)
    if reply.code == "QUEUE_FULL":
        raise StringError(reply.content, code=reply.code)
    echo = _echo(daemon.mask(cmd.lstrip()[:65536]))
    head = {
        "ok": reply.ok,
        "code": reply.code,
        "cmd": echo,
        "request_id": request_id,
        "agent_id": caller.agent,
        "topic": name,
        "topic_type": Topic(0, caller.agent, caller.session, name).kind,
        "meta": await _open_document(runtime, caller, name),
    }
    label = "" if request_id is None else f"[{' '.join(str(request_id).split())}] "
    frames = {"head": head, "content": f"re: {label}{echo}\n{reply.content}", "done": {}}
    return Response(
        "".join(sse_frame(*frame) for frame in frames.items()),
        media_type="text/event-stream",
        headers={"Cache-Control": "no-store"},
    )


def _read_request(body: bytes) -> tuple[str, str, Any]:
    try:
        fields = json.loads(body)
        cmd, topic = fields["cmd"], fields.get("topic") or ""
        # Encoding fails for anything but text, half of a surrogate pair included.
        if str.encode(topic + cmd) and cmd.strip():
            return topic_name(topic), cmd, fields.get("request_id")
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise InvalidPayload('Send JSON such as {"cmd": "/help", "topic": "main"}.')


def _echo(cmd: str) -> str:
    """Its first line, less the value of a `/set $NAME`, which may be too short to be masked."""
    line = _SETTING.sub(r"\1", cmd.lstrip().partition("\n")[0].rstrip())
    return line if len(line) <= _ECHO_LENGTH else line[: _ECHO_LENGTH - 3] + "..."


async def _open_document(runtime: Runtime, caller: Caller, name: str) -> dict[str, object] | None:
    try:
        topic = runtime.services.topics.find(caller.agent, caller.session, name)
        if not topic or not topic.place:
            return None
        page = await require_page(runtime.call_for(name, caller))
    except (StringError, OSError, sqlite3.Error):
        return None
    document, mask = page.document, runtime.services.secrets.mask
    directives = document.directives if document else ()
    return {
        "uri": mask(page.source.uri),
        "title": mask(document.title) or None if document else None,
        "menus": [directive.id for directive in directives if directive.kind == "nav"],
        "actions": list(document.actions) if document else [],
        "history_length": len(topic.history),
        "block_id": page.block or None,
        "converted": bool(document) and page.origin.kind is Kind.DATA,
        "warnings": [mask(problem.describe(page.label)) for problem in document.problems]
        if document
        else [],
    }

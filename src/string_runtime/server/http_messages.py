"""What the HTTP routes share: who is calling, a bounded body, and server-sent events."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from starlette.requests import Request

from string_runtime.body import describe_size
from string_runtime.calls.caller import Caller
from string_runtime.errors import InvalidPayload, InvalidTarget, StringError, TooLarge
from string_runtime.server.daemon import Daemon
from string_runtime.sfmd.words import quote
from string_runtime.store.surroundings import DEFAULT

# These describe whichever client happened to start the daemon, not an HTTP caller.
_PERSONAL = ("STRING_AGENT_ID", "STRING_SESSION", "STRING_PROJECT_DIR", "CLAUDE_PROJECT_DIR")


def caller_of(request: Request) -> Caller:
    """HTTP carries no environment, so commands get the daemon's."""

    def header(name: str) -> str:
        return request.headers.get(name, "").encode("latin-1").decode(errors="replace").strip()

    workspace = header("x-workspace")
    if workspace and not (os.path.isabs(workspace) and os.path.isdir(workspace)):
        raise InvalidTarget("X-Workspace must be the absolute path of a folder.")
    return Caller(
        agent=header("x-agent-id") or DEFAULT,
        session=header("x-session-id") or DEFAULT,
        workspace=Path(workspace) if workspace else None,
        env={name: value for name, value in os.environ.items() if name not in _PERSONAL},
        mode=header("x-string-mode") or "open",
    )


async def read_body(request: Request, limit: int) -> bytes:
    too_large = TooLarge(f"The body can be at most {describe_size(limit)}.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


async def read_object(request: Request) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(await read_body(request, 65536)), dict):
            return fields
    raise InvalidPayload("Send a JSON object.")


async def run_command(daemon: Daemon, caller: Caller, topic: str, verb: str, *words: str) -> None:
    reply = await daemon.execute(topic, " ".join([verb, *map(quote, words)]), caller)
    if reply.code:
        raise StringError(reply.content.partition(": ")[2].partition("\n")[0], code=reply.code)


def sse_frame(name: str, data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data, separators=(',', ':'))}\n\n"

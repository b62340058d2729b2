"""MCP on the connection of a `string --mcp` relay, with events pushed to the host.

Events go as Claude Code's channels take them. A host that has no channels drops them unseen, so a
push never acknowledges an event.
"""

import asyncio
import json
import re
from typing import Self

from mcp import types
from mcp.server.runner import serve_dual_era_loop
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from string_runtime.body import MIB, give_way
from string_runtime.calls.caller import Caller
from string_runtime.client.relay import refusal
from string_runtime.errors import StringError
from string_runtime.events.event import SOURCE, Event
from string_runtime.events.notice import inbox
from string_runtime.phrases import iso_time
from string_runtime.reply import defuse
from string_runtime.server.daemon import Daemon
from string_runtime.server.log import log
from string_runtime.server.mcp_direct import DirectCalls
from string_runtime.server.mcp_roots import HostRoots
from string_runtime.server.mcp_server import Attachment, make_server

_CAPABILITY = "claude/channel"
_SERVER = make_server(_CAPABILITY)
_HANDSHAKE = ("initialize", "server/discover", "ping")

_ONE_BY_ONE = 10
_LONGEST_PUSH = 4000
_TAG = re.compile(r"<(?=\s*/?\s*channel)", re.IGNORECASE)


async def serve(
    daemon: Daemon, caller: Caller, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Returns once the relay has gone, and the calls that it left running are cancelled."""
    messages = _Messages(reader, writer)
    attachment = Attachment(daemon, lambda _: caller, HostRoots(), messages.direct.note_accepted)

    async def push() -> None:
        await messages.past_handshake.wait()
        await _push_events(daemon, caller.agent, writer)

    pushing = asyncio.create_task(push())
    try:
        await serve_dual_era_loop(_SERVER, messages, messages, lifespan_state=attachment)
    finally:
        pushing.cancel()
        await messages.direct.close()


class _Messages:
    """The SDK's read stream and write stream, straight on the socket.

    Its own stdio transport would pass each message through two more tasks, which is a third of
    what a call costs in the SDK.
    """

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._greeted = self._answered = False
        self.past_handshake = asyncio.Event()
        self.direct = DirectCalls(self._write, _SERVER.server_info_stamp)

    async def receive(self) -> SessionMessage:
        while True:
            try:
                line = await self._reader.readuntil()
                message = await _parsed(line)
                if self.direct.take(message):
                    continue
                if getattr(message, "method", "") not in _HANDSHAKE:
                    self._greeted = True
                self._note_progress()
                return SessionMessage(message)
            except (EOFError, ConnectionError):
                raise StopAsyncIteration from None
            except ValidationError as error:
                reason = f"Invalid request: {error.errors()[0]['msg']}"
                self._write(refusal(line, reason, types.INVALID_REQUEST))

    async def send(self, item: SessionMessage, /) -> None:
        dump = types.jsonrpc_message_adapter.dump_json
        self._write(dump(item.message, by_alias=True, exclude_unset=True) + b"\n")
        self._answered = True
        self._note_progress()

    def _note_progress(self) -> None:
        # A relay that reconnects sends `initialized` at once, and drops the first line it gets.
        if self._greeted and self._answered:
            self.past_handshake.set()

    def _write(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    __anext__ = receive

    def __aiter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object, **__: object) -> None:
        """The connection is closed by its door, after the session has ended."""

    aclose = __aexit__


async def _push_events(daemon: Daemon, agent: str, writer: asyncio.StreamWriter) -> None:
    """From the first event that no consumer has had, until cancelled."""
    try:
        box = inbox(await daemon.services())
        *_, last = await box.delivery(agent)
        while await box.wait(agent, last, None):
            events = box.after(agent, last, _ONE_BY_ONE + 1)
            first, last = last + 1, box.newest(agent)
            if len(events) > _ONE_BY_ONE:
                writer.write(_notification(f"{box.unacked(agent):,} unread events: /events", agent))
            else:
                writer.writelines([_event_notification(daemon, event) for event in events])
            await writer.drain()
            await box.mark_delivered(agent, first, last)
    except (StringError, ConnectionError) as error:
        log.warning("Stopped pushing events to a host: %s", error)


def _event_notification(daemon: Daemon, event: Event) -> bytes:
    text = daemon.mask(event.text)
    if len(text) > _LONGEST_PUSH:
        text = f"{text[:_LONGEST_PUSH]}\n… the rest: /events.read {event.id}"
    content = _TAG.sub(r"<\\", defuse(text))
    received = iso_time(event.received)
    return _notification(content, event.agent, event_id=event.id, received_at=received)


def _notification(content: str, agent: str, **meta: str) -> bytes:
    meta = {"source": "string", "agent_id": agent, **meta, "event": SOURCE}
    params = {"content": content, "meta": meta}
    message = {"jsonrpc": "2.0", "method": f"notifications/{_CAPABILITY}", "params": params}
    return f"{json.dumps(message)}\n".encode()


async def _parsed(line: bytes) -> types.JSONRPCMessage:
    """Parsing stops every thread. Around that of a long line, other commands get their turn."""
    parse = types.jsonrpc_message_adapter.validate_json
    if len(line) <= MIB:
        return parse(line)
    await give_way()
    message = parse(line)
    await give_way()
    return message

"""MCP on the connection of a `string --mcp` relay."""

import asyncio
from typing import Self

from mcp import types
from mcp.server.runner import serve_dual_era_loop
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from string_runtime.client.ledger import refusal
from string_runtime.commands.calls.caller import Caller
from string_runtime.server.channel import CAPABILITY, push_events
from string_runtime.server.daemon import Daemon
from string_runtime.server.mcp_server import Attachment, make_server

_SERVER = make_server(CAPABILITY)
_HANDSHAKE = ("initialize", "server/discover", "ping")


async def serve(
    daemon: Daemon, caller: Caller, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Returns once the relay has gone, and the calls that it left running are cancelled."""
    messages = _Messages(reader, writer)
    attachment = Attachment(daemon, lambda _: caller)

    async def push() -> None:
        await messages.past_handshake.wait()
        await push_events(daemon, caller.agent, writer)

    pushing = asyncio.create_task(push())
    try:
        await serve_dual_era_loop(_SERVER, messages, messages, lifespan_state=attachment)
    finally:
        pushing.cancel()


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

    async def receive(self) -> SessionMessage:
        while True:
            try:
                line = await self._reader.readuntil()
                message = types.jsonrpc_message_adapter.validate_json(line)
                self._greeted |= getattr(message, "method", "") not in _HANDSHAKE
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

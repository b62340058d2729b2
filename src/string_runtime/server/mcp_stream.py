"""MCP on the connection of a `string --mcp` relay."""

import asyncio
from typing import Any, cast

from mcp.server.runner import serve_dual_era_loop
from mcp.server.stdio import stdio_server

from string_runtime.commands.caller import Caller
from string_runtime.server.daemon import Daemon
from string_runtime.server.mcp_server import Attachment, make_server

_SERVER = make_server()


async def serve(
    daemon: Daemon, caller: Caller, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Returns once the relay has gone, and the calls that it left running are cancelled."""
    lines = cast(Any, _Lines(reader, writer))
    async with stdio_server(lines, lines) as (incoming, outgoing):
        attachment = Attachment(daemon, lambda _: caller)
        await serve_dual_era_loop(_SERVER, incoming, outgoing, lifespan_state=attachment)


class _Lines:
    """As much of a text file as the SDK's stdio transport uses."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    def __aiter__(self) -> "_Lines":
        return self

    async def __anext__(self) -> str:
        try:
            return (await self._reader.readuntil()).decode(errors="replace")
        except (EOFError, ConnectionError):
            raise StopAsyncIteration from None

    async def write(self, text: str) -> None:
        if not self._writer.is_closing():
            self._writer.write(text.encode())

    async def flush(self) -> None:
        pass

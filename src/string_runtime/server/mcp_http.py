"""MCP's Streamable HTTP. It keeps no transport sessions, so a host carries on over a restart."""

import asyncio
from contextlib import nullcontext
from functools import cache

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp

from string_runtime import wire
from string_runtime.server.daemon import Daemon
from string_runtime.server.http_messages import caller_of
from string_runtime.server.mcp_server import Attachment, make_server


async def transport(daemon: Daemon) -> ASGIApp:
    door = _door(daemon)
    await door.started.wait()
    return door.manager.handle_request


class _Door:
    def __init__(self, daemon: Daemon) -> None:
        server = make_server(lifespan=lambda _: nullcontext(Attachment(daemon, caller_of)))
        self.manager = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=wire.MESSAGE_LIMIT
        )
        self.started = asyncio.Event()
        self._task = asyncio.create_task(self._run(daemon))

    async def _run(self, daemon: Daemon) -> None:
        async with self.manager.run():
            self.started.set()
            await daemon.closing.wait()


_door = cache(_Door)

"""The two ways to a server, as a program or at a URL, and what each knows of a failure."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from yarl import URL

from string_runtime.body import KIB, PAGE_LIMIT
from string_runtime.effects.http.environment import load_authorities, named_authorities, proxy_for
from string_runtime.effects.mcp.server import Server
from string_runtime.effects.sandbox.enclosure import Enclosure
from string_runtime.effects.shell import watchdog
from string_runtime.effects.shell.child import new_mark
from string_runtime.effects.shell.family import MARK, Family, end
from string_runtime.effects.shell.terminal import Stream
from string_runtime.errors import LoadError, NotFound

_STDERR_KEPT = 64 * KIB
# A tool may work for as long as it likes: `/kill` or the action's timeout ends the wait.
_TIMEOUT = httpx2.Timeout(30, read=None)


@dataclass(slots=True)
class Program:
    """`env` is what the server inherits, and `stderr` the end of what it wrote there."""

    server: Server
    workspace: Path
    env: Mapping[str, str]
    enclosure: Enclosure | None
    stderr: bytearray = field(default_factory=bytearray)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        server, family = self.server, Family(new_mark())
        cwd = self.workspace / server.cwd
        env = {**self.env, **server.env, "PWD": str(cwd), MARK: family.mark}
        if not cwd.is_dir():
            raise NotFound(f"The MCP server's folder {cwd} does not exist.")
        named = str(cwd / server.command) if "/" in server.command else server.command
        if not (program := shutil.which(named, path=env["PATH"])):
            raise NotFound(f"The MCP server's program {server.command} is not installed.")
        words = [program, *server.args]
        reader, writer = os.pipe()
        with ExitStack() as stack:
            stream = Stream(reader, self._keep)
            stack.callback(stream.close)
            stack.callback(stream.drain)
            log = stack.enter_context(open(writer, "w", encoding="utf-8"))
            if self.enclosure:
                words = [*self.enclosure.start(env), *words]
                stack.callback(self.enclosure.release)
            watchdog.watch(family)
            stack.callback(watchdog.release, family)
            try:
                parameters = StdioServerParameters(
                    command=words[0], args=words[1:], env=env, cwd=cwd
                )
                async with stdio_client(parameters, log) as streams:
                    yield streams
            finally:
                with anyio.CancelScope(shield=True):
                    await asyncio.to_thread(end, [family])

    def _keep(self, data: bytes) -> None:
        self.stderr += data
        del self.stderr[:-_STDERR_KEPT]


@dataclass(slots=True)
class Endpoint:
    """`status` is that of the last message sent, which the SDK's errors do not tell."""

    server: Server
    env: Mapping[str, str]
    auth: httpx2.Auth | None
    is_sse: bool
    status: int = 0

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        url = self.server.url
        if self.is_sse:
            async with sse_client(url, httpx_client_factory=self._client) as streams:
                yield streams
            return
        async with (
            self._client() as client,
            streamable_http_client(
                url,
                http_client=client,
                max_sse_event_size=PAGE_LIMIT,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    def _client(self, *_: object, **__: object) -> httpx2.AsyncClient:
        client = http_client(self.server.url, self.env, auth=self.auth, headers=self.server.headers)
        client.event_hooks["response"].append(self._note)
        return client

    async def _note(self, response: httpx2.Response) -> None:
        if response.request.method == "POST" or self.is_sse:
            self.status = response.status_code


def http_client(url: str, env: Mapping[str, str], **options: Any) -> httpx2.AsyncClient:
    """One that takes its proxy and certificates from the caller's environment, not the daemon's."""
    proxy, named = proxy_for(URL(url), env), named_authorities(env)
    if proxy and proxy.scheme.startswith("socks"):
        raise LoadError("An MCP server cannot be reached through a SOCKS proxy. Set no_proxy.")
    if any(named) and URL(url).scheme == "https":
        options["verify"] = load_authorities(*named)
    return httpx2.AsyncClient(
        proxy=str(proxy) if proxy else None, trust_env=False, timeout=_TIMEOUT, **options
    )

"""A server that has answered the handshake: all that can be asked of it, in either era of MCP."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from mcp import Client, MCPError, types
from mcp.client.subscriptions import SubscriptionLost
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from string_runtime.effects.mcp.offers import Listings

_LOG_LEVEL = "io.modelcontextprotocol/logLevel"


class Session:
    """`spawn` runs a function for as long as the connection lasts.

    log:  The server's latest log messages.
    meta: What each request carries beside its parameters.
    """

    def __init__(
        self,
        client: Client,
        listings: Listings,
        log: Sequence[str],
        spawn: Callable[[Callable[[], Coroutine[Any, Any, None]]], object],
    ) -> None:
        self.client, self.listings, self.log = client, listings, log
        self.meta: Any = None
        self.watched: dict[str, asyncio.Event] = {}
        self._spawn = spawn

    @property
    def is_modern(self) -> bool:
        return self.client.protocol_version in MODERN_PROTOCOL_VERSIONS

    @property
    def changing_lists(self) -> list[str]:
        declared, lists = self.listings.capabilities, ("tools", "prompts", "resources")
        return [each for each in lists if (declared.get(each) or {}).get("listChanged")]

    async def list_offers(self) -> dict[str, Any]:
        return await self.listings.list_offers(self.client)

    async def set_log_level(self, level: Any) -> None:
        if self.is_modern:
            self.meta = {_LOG_LEVEL: level}
        else:
            await self._send(types.SetLevelRequest(params=types.SetLevelRequestParams(level=level)))

    async def watch(self, uri: str) -> None:
        if uri in self.watched:
            return
        stop = asyncio.Event()
        if self.is_modern:
            await self._listen(stop, resource_subscriptions=[uri])
        else:
            await self._send(types.SubscribeRequest(params=types.SubscribeRequestParams(uri=uri)))
        self.watched[uri] = stop

    async def unwatch(self, uri: str) -> None:
        if stop := self.watched.pop(uri, None):
            stop.set()
            if not self.is_modern:
                params = types.UnsubscribeRequestParams(uri=uri)
                await self._send(types.UnsubscribeRequest(params=params))

    async def listen_for_changes(self) -> None:
        """From 2026 a server tells of changes to its lists only when it is asked to."""
        changing = self.changing_lists
        if self.is_modern and changing:
            await self._listen(
                asyncio.Event(), **{f"{each}_list_changed": True for each in changing}
            )

    async def _listen(self, stop: asyncio.Event, **wanted: Any) -> None:
        """Returns once the server has agreed. `Incoming` hears what then comes."""
        agreed: asyncio.Future[None] = asyncio.Future()

        async def hold() -> None:
            try:
                async with self.client.listen(**wanted) as events:
                    if not agreed.done():
                        agreed.set_result(None)
                    draining = asyncio.create_task(_drain(events))
                    try:
                        await stop.wait()
                    finally:
                        draining.cancel()
            except Exception as error:
                if not agreed.done():
                    agreed.set_exception(error)

        self._spawn(hold)
        await agreed

    async def _send(self, request: types.ClientRequest) -> None:
        await self.client.session.send_request(request, types.EmptyResult)


async def _drain(events: Any) -> None:
    with suppress(MCPError, SubscriptionLost):
        async for _ in events:
            pass

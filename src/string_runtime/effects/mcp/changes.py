"""Following a running server's changes: to what it offers, and to watched resources."""

import asyncio
import time
from contextlib import suppress
from typing import Any, Protocol

from string_runtime.effects.mcp.session import Session

_WAIT_SECONDS = 5
_POLL_SECONDS = 2
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 300


class Watcher(Protocol):
    """Keeps an installed app in step with its server."""

    async def lacks(self, tools: list[str]) -> bool:
        """Whether the app is without any of these."""

    async def offered(self, offers: dict[str, Any]) -> list[str]:
        """Takes in what the server offers now. Returns what its caller should be told."""

    async def updated(self, uri: str) -> None: ...


class Changes:
    """
    news:      Waits for the end of a call, which passes it on.
    is_polled: The server is asked for its changes. A stateless one at a URL would need a stream
               held open to it all day, which also keeps it from shutting down.
    """

    def __init__(self, watcher: Watcher | None) -> None:
        self.watcher = watcher
        self.news: list[str] = []
        self.is_polled = False
        self._next_poll = 0.0
        self._announced = self._handled = 0
        self._updated: dict[str, None] = {}
        self._has_work = asyncio.Event()
        self._progress = asyncio.Condition()

    def lists_changed(self) -> None:
        if self.watcher:
            self._announced += 1
            self._has_work.set()

    def resource_updated(self, uri: str) -> None:
        if self.watcher:
            self._updated[uri] = None
            self._has_work.set()

    async def after_a_call(self, session: Session) -> None:
        if self.is_polled and time.monotonic() >= self._next_poll:
            before = session.listings.tools
            with suppress(Exception):  # The call has been made, and its result must not be lost.
                await asyncio.wait_for(session.listings.list_tools(session.client), _WAIT_SECONDS)
            self._next_poll = time.monotonic() + _POLL_SECONDS
            if session.listings.tools != before:
                self.lists_changed()
        await self._caught_up()

    async def before_a_miss(self) -> None:
        if self.is_polled:
            self.lists_changed()
        await self._caught_up()

    async def _caught_up(self) -> None:
        """Waits a little for the app to take in all that has been announced so far."""
        announced = self._announced
        if self._handled < announced:
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS), self._progress:
                    await self._progress.wait_for(lambda: self._handled >= announced)

    async def follow(self, session: Session) -> None:
        """Runs for as long as the connection does."""
        pause = _FIRST_PAUSE
        while self.watcher:
            await self._has_work.wait()
            self._has_work.clear()
            try:
                await self._take_in(self.watcher, session)
            except Exception as error:
                cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
                self.news.append(f"A change of its server could not be taken in: {cause}.")
            async with self._progress:
                self._progress.notify_all()
            # A server that announces a change whenever it is listed must not keep both busy.
            is_restless = self._handled < self._announced
            await asyncio.sleep(pause if is_restless else 0)
            pause = min(2 * pause, _LONGEST_PAUSE) if is_restless else _FIRST_PAUSE

    async def _take_in(self, watcher: Watcher, session: Session) -> None:
        announced, updated, self._updated = self._announced, self._updated, {}
        try:
            for uri in updated if session.watched else ():
                await watcher.updated(uri)
            if self._handled < announced:
                self.news += await watcher.offered(await session.list_offers())
        finally:
            self._handled = announced

"""One connection to a server, from its start to its end.

The SDK's client must be left in the task that entered it, so each connection has a task of its
own. Callers only wait for it, and none waits for a server that it did not ask for.
"""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, types
from mcp.client.extension import advertise
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage

from string_runtime.effects.mcp.changes import Changes, Watcher
from string_runtime.effects.mcp.incoming import Incoming, Listener
from string_runtime.effects.mcp.offers import Listings
from string_runtime.effects.mcp.server import TASKS_EXTENSION
from string_runtime.effects.mcp.session import Session
from string_runtime.effects.mcp.tasks import HostedTasks, ServerTasks
from string_runtime.effects.mcp.transports import Endpoint, Program
from string_runtime.errors import LoadError, StringError
from string_runtime.phrases import clip
from string_runtime.sfmd.values import compact_json
from string_runtime.wire import VERSION

T = TypeVar("T")

START_SECONDS = 180
_GREETING_SECONDS = 10
_ROOTS_SECONDS = 0.2
_PROBE_SECONDS = 3
_MOST_ABANDONED = 2
_STDERR_SHOWN = 600
_DATA_SHOWN = 2000
_NOT_STREAMABLE = (400, 404, 405)


class ServerRefusal(StringError):
    """A server's JSON-RPC error."""

    default_code = "TOOL_ERROR"

    def __init__(self, error: MCPError, mask: Callable[[str], str]) -> None:
        self.cause = f"The MCP server refused: {error}"
        self.number, self.data = error.code, error.data
        data = "" if error.data is None else clip(mask(compact_json(error.data)), _DATA_SHOWN)
        super().__init__(f"{self.cause}\n{data}".strip())


class Hung(Exception):
    """The server had stopped answering and has been ended, before the work was sent."""


class Connection:
    """`hung` says that it was ended because it no longer answered."""

    def __init__(
        self,
        way: Program | Endpoint,
        roots: Sequence[Path],
        mask: Callable[[str], str],
        watcher: Watcher | None,
    ) -> None:
        # The SDK logs a traceback for each line of noise that a server prints.
        logging.getLogger("mcp.client").setLevel(logging.CRITICAL)
        self.way = way
        self.alive, self.hung = True, False
        self.changes = Changes(watcher)
        self.listings = Listings()
        self.incoming = Incoming(roots, self.changes.lists_changed, self.changes.resource_updated)
        self._mask = mask
        self._abandoned = 0
        self._probe: asyncio.Task[None] | None = None
        self._scope = anyio.CancelScope()
        self._ready: asyncio.Future[Session] = asyncio.get_running_loop().create_future()
        self._fault: BaseException = LoadError("The MCP server was stopped.")
        # It outlives the call that starts it, so it takes nothing from that call's context.
        self.task = asyncio.create_task(self._live(), context=contextvars.Context())

    async def use(self, work: Callable[[Session], Awaitable[T]], listener: Listener) -> T:
        """An `OAuthError` passes as it is, and so do `Hung` and `SessionNotFoundError`, which say
        that the work was not done."""
        if self._probe:
            await asyncio.wait([self._probe])
        if self.hung:
            raise Hung
        try:
            with self.incoming.heard_by(listener):
                result = await self._do(work)
        except asyncio.CancelledError:
            self._abandoned += 1
            raise
        else:
            self._abandoned = 0
        finally:
            if not self.incoming.listeners:
                self._after_last_call()
        await self.changes.after_a_call(self._ready.result())
        listener.notices += self.changes.news
        self.changes.news.clear()
        return result

    def stop(self) -> None:
        self.alive = False
        self._scope.cancel()

    async def _do(self, work: Callable[[Session], Awaitable[T]]) -> T:
        try:
            if not self._ready.done():
                waited: list[asyncio.Future[Any]] = [self._ready, self.task]
                await asyncio.wait(waited, return_when=asyncio.FIRST_COMPLETED)
            if not self._ready.done():
                raise self._fault
            return await work(self._ready.result())
        except (StringError, OAuthError):
            raise
        except SessionNotFoundError:
            self.stop()
            raise
        except Exception as error:
            lost = isinstance(error, ConnectionClosedError) or self._status >= 400
            if lost and (len(self.incoming.listeners) == 1 or isinstance(self.way, Program)):
                self.stop()
                await asyncio.wait([self.task])
            raise self._explain(error) from error

    def _after_last_call(self) -> None:
        if not self._ready.done():
            self.stop()
        elif self._abandoned and self.alive:
            self._probe = asyncio.create_task(self._end_if_hung(self._ready.result()))

    async def _end_if_hung(self, session: Session) -> None:
        """A call was killed. The server keeps its state if it still answers, unless no call has
        ended since the kill before."""
        self.hung = self._abandoned >= _MOST_ABANDONED
        try:
            if not self.hung:
                # Not every server answers a ping, and 2026 has none.
                await asyncio.wait_for(session.client.list_tools(), _PROBE_SECONDS)
        except Exception as error:
            self.hung = isinstance(error, TimeoutError)
        if self.hung:
            self.stop()
            await asyncio.wait([self.task])

    @property
    def _status(self) -> int:
        return self.way.status if isinstance(self.way, Endpoint) else 0

    async def _live(self) -> None:
        with self._scope:
            try:
                if isinstance(self.way, Program):
                    await self._start_program()
                else:
                    await self._reach(self.way)
            except Exception as error:
                self._fault = _innermost(error)
        self.alive = False

    async def _start_program(self) -> None:
        # Many programs exit, or never answer, when anything but `initialize` comes first.
        try:
            await self._hold("legacy", START_SECONDS)
        except Exception as error:
            cause = _innermost(error)
            if isinstance(cause, ConnectionClosedError) or not isinstance(cause, MCPError):
                raise
            await self._hold("auto", START_SECONDS)

    async def _reach(self, endpoint: Endpoint) -> None:
        """A URL that refuses a POST may have the older transport."""
        try:
            await self._hold("auto", START_SECONDS)
        except Exception:
            status = endpoint.status
            if self._ready.done() or endpoint.is_sse or status not in _NOT_STREAMABLE:
                raise
            endpoint.is_sse = True
            with suppress(Exception):
                await self._hold("legacy", _GREETING_SECONDS)
            if not self._ready.done():
                endpoint.status = status
                raise

    async def _hold(self, mode: str, seconds: float) -> None:
        ended = asyncio.Event()
        client = Client(
            self._watched(ended),
            mode=mode,
            client_info=types.Implementation(name="String", version=VERSION),
            validate_tool_results=False,
            cache=None,
            list_roots_callback=self.incoming.list_roots,
            elicitation_callback=self.incoming.elicit,
            extensions=[advertise(TASKS_EXTENSION)],
            middleware=[self.listings, ServerTasks(self.listings, self.incoming)],
        )
        with anyio.fail_after(seconds) as starting:
            async with client, anyio.create_task_group() as group:
                starting.deadline = float("inf")
                session = Session(client, self.listings, self.incoming.log, group.start_soon)
                await self._greet(session)
                group.start_soon(self.changes.follow, session)
                self._ready.set_result(session)
                await ended.wait()
                group.cancel_scope.cancel()

    async def _greet(self, session: Session) -> None:
        """Learn which tools need a task, and which are new. A call can do without either."""
        with suppress(MCPError, StringError, ValueError), anyio.move_on_after(_GREETING_SECONDS):
            if watcher := self.changes.watcher:
                await self.listings.list_tools(session.client)
                if await watcher.lacks(list(self.listings.tools)):
                    self.changes.lists_changed()
                if isinstance(self.way, Endpoint) and session.is_modern:
                    self.changes.is_polled = bool(session.changing_lists)
                else:
                    await session.listen_for_changes()
        # A server asks for roots as it starts, and the first call must not overtake the answer.
        if self.incoming.asked_for_roots:
            await asyncio.sleep(_ROOTS_SECONDS)

    @asynccontextmanager
    async def _watched(self, ended: asyncio.Event) -> AsyncIterator[Any]:
        """The transport. The SDK would tell of a crash only by failing the next call."""
        deliver, delivered = anyio.create_memory_object_stream[Any]()
        hosted = HostedTasks(self.incoming)

        async def relay() -> None:
            with deliver, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for item in arriving:
                    message = getattr(item, "message", None)
                    if isinstance(message, types.JSONRPCRequest | types.JSONRPCNotification):
                        self.incoming.hear(message.method, params := message.params or {})
                        if isinstance(message, types.JSONRPCRequest) and hosted.takes(
                            message.method, params
                        ):
                            group.start_soon(_respond, hosted, message, outgoing)
                            continue
                    await deliver.send(item)
            self.alive = self.alive and not self._ready.done()
            ended.set()

        with deliver, delivered:
            async with self.way.open() as (arriving, outgoing), anyio.create_task_group() as group:
                group.start_soon(relay)
                yield delivered, outgoing
                group.cancel_scope.cancel()

    def _explain(self, error: Exception) -> StringError:
        way, began = self.way, self._ready.done()
        closed = isinstance(error, ConnectionClosedError)
        doubt = " The call may have taken effect: check first." * began
        if isinstance(error, TimeoutError):
            cause = f"The MCP server did not start within {START_SECONDS} s."
        elif isinstance(way, Program) and closed:
            when = "; the next call starts it again" if began else " before it was ready"
            cause = f"The MCP server exited{when}.{doubt}"
        elif isinstance(way, Endpoint) and (closed or isinstance(error, httpx2.TransportError)):
            why = str(error.__cause__ or error).rstrip(".")
            cause = f"The connection to {httpx2.URL(way.server.url).host} failed: {why}.{doubt}"
        elif isinstance(error, MCPError) and (self._status < 400 or error.data is not None):
            return ServerRefusal(error, self._mask)
        elif self._status >= 400:
            said = f": {error}" if isinstance(error, MCPError) else "."
            return LoadError(f"The MCP server answered HTTP {self._status}{said}")
        else:
            cause = f"The MCP server cannot be used: {str(error).partition(chr(10))[0]}"
        written = way.stderr.decode(errors="replace") if isinstance(way, Program) else ""
        return LoadError(f"{cause}\n{self._mask(written).strip()[-_STDERR_SHOWN:]}".strip())


async def _respond(hosted: HostedTasks, request: types.JSONRPCRequest, outgoing: Any) -> None:
    response: types.JSONRPCResponse | types.JSONRPCError
    try:
        result = await hosted.answer(request.method, request.params or {})
        response = types.JSONRPCResponse(jsonrpc="2.0", id=request.id, result=result)
    except MCPError as error:
        response = types.JSONRPCError(jsonrpc="2.0", id=request.id, error=error.error)
    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
        await outgoing.send(SessionMessage(response))


def _innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error

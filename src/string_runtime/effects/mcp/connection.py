"""One connection to a server, from its start to its end, and asking what it offers.

The SDK's client must be left in the task that entered it, so each connection has a task of its
own. Callers only wait for it, and none waits for a server that it did not ask for.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import METHOD_NOT_FOUND, Implementation, ListRootsResult

from string_runtime.effects.mcp.transports import Endpoint, Program
from string_runtime.errors import LoadError, StringError, TooLarge
from string_runtime.wire import VERSION

T = TypeVar("T")

START_SECONDS = 180
_ROOTS_SECONDS = 0.2
_STDERR_SHOWN = 600
_MOST_PAGES = 1000


class Connection:
    def __init__(
        self, way: Program | Endpoint, roots: Sequence[Path], mask: Callable[[str], str]
    ) -> None:
        # The SDK logs a traceback for each line of noise that a server prints.
        logging.getLogger("mcp.client").setLevel(logging.CRITICAL)
        self.way = way
        self.alive = True
        self._roots = roots
        self._asked_for_roots = False
        self._mask = mask
        self._users = 0
        self._scope = anyio.CancelScope()
        self._ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._fault: BaseException = LoadError("The MCP server was stopped.")
        self.task = asyncio.create_task(self._live())

    async def use(self, work: Callable[[Client], Awaitable[T]]) -> T:
        """An `OAuthError`, and a `SessionNotFoundError` for work not done, pass as they are."""
        self._users += 1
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
            if lost and (self._users == 1 or isinstance(self.way, Program)):
                self.stop()
                await asyncio.wait([self.task])
            raise self._explain(error) from error
        finally:
            self._users -= 1
            if not self._users and not self._ready.done():
                self.stop()

    def stop(self) -> None:
        self.alive = False
        self._scope.cancel()

    @property
    def _status(self) -> int:
        return self.way.status if isinstance(self.way, Endpoint) else 0

    async def _live(self) -> None:
        with self._scope:
            try:
                await self._connect()
            except Exception as error:
                self._fault = _innermost(error)
        self.alive = False

    async def _connect(self) -> None:
        # Many programs exit, or never answer, when anything but `initialize` comes first.
        if isinstance(self.way, Program):
            try:
                await self._hold("legacy")
                return
            except Exception as error:
                cause = _innermost(error)
                if isinstance(cause, ConnectionClosedError) or not isinstance(cause, MCPError):
                    raise
        await self._hold("auto")

    async def _hold(self, mode: str) -> None:
        ended = asyncio.Event()
        client = Client(
            self._watched(ended),
            mode=mode,
            client_info=Implementation(name="String", version=VERSION),
            validate_tool_results=False,
            cache=None,
            list_roots_callback=self._list_roots,
        )
        with anyio.fail_after(START_SECONDS) as starting:
            async with client:
                await self._let_it_take_roots(client)
                starting.deadline = float("inf")
                self._ready.set_result(client)
                await ended.wait()

    async def _let_it_take_roots(self, client: Client) -> None:
        """A server asks for them as it starts, and the first call must not overtake the answer."""
        with suppress(MCPError, ValueError):
            await client.list_tools()
        if self._asked_for_roots:
            await asyncio.sleep(_ROOTS_SECONDS)

    async def _list_roots(self, context: object) -> ListRootsResult:
        self._asked_for_roots = True
        roots = [{"uri": path.as_uri(), "name": path.name} for path in self._roots]
        return ListRootsResult.model_validate({"roots": roots})

    @asynccontextmanager
    async def _watched(self, ended: asyncio.Event) -> AsyncIterator[Any]:
        """The transport. The SDK would tell of a crash only by failing the next call."""
        deliver, delivered = anyio.create_memory_object_stream[Any]()

        async def relay(incoming: Any) -> None:
            with deliver, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in incoming:
                    await deliver.send(message)
            self.alive = self.alive and not self._ready.done()
            ended.set()

        with deliver, delivered:
            async with self.way.open() as (incoming, outgoing), anyio.create_task_group() as group:
                group.start_soon(relay, incoming)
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
        elif self._status >= 400:
            said = f": {error}" if isinstance(error, MCPError) else "."
            return LoadError(f"The MCP server answered HTTP {self._status}{said}")
        elif isinstance(error, MCPError):
            return StringError(f"The MCP server refused: {error}", code="TOOL_ERROR")
        else:
            cause = f"The MCP server cannot be used: {str(error).partition(chr(10))[0]}"
        written = way.stderr.decode(errors="replace") if isinstance(way, Program) else ""
        return LoadError(f"{cause}\n{self._mask(written).strip()[-_STDERR_SHOWN:]}".strip())


def _innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


async def list_offers(client: Client) -> dict[str, Any]:
    """The server's answers as one JSON object, under the protocol's own names."""
    able, info = client.server_capabilities, client.server_info
    asked: dict[str, tuple[object, Callable[..., Awaitable[Any]]]] = {
        # Some servers have tools, and forget to say so.
        "tools": (able.tools or not (able.resources or able.prompts), client.list_tools),
        "resources": (able.resources, client.list_resources),
        "resourceTemplates": (able.resources, client.list_resource_templates),
        "prompts": (able.prompts, client.list_prompts),
    }
    offers: dict[str, Any] = {"serverInfo": _plain(info) if info else {}}
    offers["instructions"] = client.instructions
    for key, (declared, ask) in asked.items():
        offers[key] = await _all_pages(key, ask) if declared else []
    return offers


async def _all_pages(key: str, ask: Callable[..., Awaitable[Any]]) -> list[Any]:
    found: list[Any] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        try:
            page = _plain(await ask(cursor=cursor))
        except MCPError as error:
            if error.code != METHOD_NOT_FOUND:
                raise
            return found
        found += page[key]
        if not (cursor := page.get("nextCursor")):
            return found
    raise TooLarge(f"The MCP server lists its {key} on over {_MOST_PAGES:,} pages.")


def _plain(model: Any) -> Any:
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)

"""The servers that are warm: one for each session, workspace and app."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

from mcp import Client
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import SessionNotFoundError

from string_runtime.actions.shell import inherited_environment
from string_runtime.effects.mcp.connection import Connection
from string_runtime.effects.mcp.oauth import Account
from string_runtime.effects.mcp.server import Server
from string_runtime.effects.mcp.transports import Endpoint, Program
from string_runtime.errors import LoadError
from string_runtime.trust.guard import Guard
from string_runtime.trust.secrets import Owner, Secrets

T = TypeVar("T")


class Seat(NamedTuple):
    """Who has a server to itself. A page that is not installed has an `owner` with no `app`."""

    owner: Owner
    config: str
    session: str
    workspace: Path
    sandbox: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Visit:
    """One use of a server, whose values are filled in and which `guard` has allowed."""

    seat: Seat
    server: Server
    guard: Guard
    env: Mapping[str, str]


class Pool:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._warm: dict[Seat, Connection] = {}
        self._running: dict[Connection, Seat] = {}
        self._accounts: dict[tuple[Owner, str, str], Account] = {}

    async def use(self, visit: Visit, work: Callable[[Client], Awaitable[T]]) -> T:
        for _ in range(2):
            try:
                return await self._connection(visit).use(work)
            except SessionNotFoundError:
                continue  # The server restarted, and ran nothing.
            except OAuthError as error:
                raise await self._account(visit).explain(error) from error
        raise LoadError("The MCP server forgets each session that it starts.")

    async def stop(self, chosen: Callable[[Seat], bool]) -> None:
        stopped = [connection for connection, seat in self._running.items() if chosen(seat)]
        for connection in stopped:
            connection.stop()
        if stopped:
            await asyncio.wait([connection.task for connection in stopped])

    def busy(self) -> bool:
        return bool(self._sign_ins())

    async def end_session(self, agent: str, session: str) -> None:
        await self.stop(lambda seat: (seat.owner.agent, seat.session) == (agent, session))

    async def package_changed(self, agent: str, name: str) -> None:
        await self.stop(lambda seat: seat.owner[:2] == (agent, name))

    async def close(self) -> None:
        for task in (waiting := self._sign_ins()):
            task.cancel()
        await asyncio.gather(*waiting, self.stop(lambda _: True), return_exceptions=True)

    def _sign_ins(self) -> list[asyncio.Task[None]]:
        tasks = (account.signing_in for account in self._accounts.values())
        return [task for task in tasks if task and not task.done()]

    def _connection(self, visit: Visit) -> Connection:
        seat, server = visit.seat, visit.server
        if old := self._warm.get(seat):
            if old.alive and old.way.server == server:
                return old
            if old.alive:
                old.stop()
        way: Program | Endpoint
        if server.command:
            way = Program(server, seat.workspace, inherited_environment(visit.env), seat.sandbox)
        elif "authorization" in map(str.lower, server.headers) or urlsplit(server.url).username:
            way = Endpoint(server, visit.env, None)
        else:
            way = Endpoint(server, visit.env, self._account(visit).auth(visit.guard, visit.env))
        connection = self._warm[seat] = Connection(way, self._secrets.mask)
        self._running[connection] = seat
        connection.task.add_done_callback(lambda _: self._forget(connection))
        return connection

    def _forget(self, connection: Connection) -> None:
        if self._warm.get(seat := self._running.pop(connection)) is connection:
            del self._warm[seat]

    def _account(self, visit: Visit) -> Account:
        owner, config, url = key = (visit.seat.owner, visit.seat.config, visit.server.url)
        if key not in self._accounts:
            self._accounts[key] = Account(self._secrets, owner if owner.app else None, config, url)
        return self._accounts[key]

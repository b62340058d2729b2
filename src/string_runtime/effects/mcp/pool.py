"""The servers that are warm: one for each session, workspace and app."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import SessionNotFoundError

from string_runtime.effects.gate import Gate, Permit
from string_runtime.effects.mcp.changes import Watcher
from string_runtime.effects.mcp.connection import Connection, Hung
from string_runtime.effects.mcp.incoming import Listener
from string_runtime.effects.mcp.oauth import Account
from string_runtime.effects.mcp.roots import roots_of
from string_runtime.effects.mcp.server import Server
from string_runtime.effects.mcp.session import Session
from string_runtime.effects.mcp.transports import Endpoint, Program
from string_runtime.effects.sandbox.enclosure import Enclosure
from string_runtime.effects.shell.process import inherited_environment
from string_runtime.errors import LoadError
from string_runtime.trust.effects import Send, Spawn
from string_runtime.trust.sandbox import Sandbox
from string_runtime.trust.secrets import Owner, Secrets

T = TypeVar("T")

_TRIES = 3


class ServerKey(NamedTuple):
    """The key under which a bridged server is kept running.

    A page that is not installed has an `owner` with no `app`.

    host_roots: The folders that the caller's host has open.
    variables:  Patterns for what it gets of the caller's environment, beyond the usual.
    """

    owner: Owner
    config: str
    session: str
    workspace: Path
    sandbox: Sandbox | None
    host_roots: tuple[Path, ...] = ()
    variables: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ServerAccess:
    """All that it takes to reach a server. `declared` names the values that `server` holds."""

    key: ServerKey
    declared: Server
    server: Server
    gate: Gate
    env: Mapping[str, str]
    watcher: Watcher | None = None

    def effect(self, message: str) -> Spawn | Send:
        """What the policy judges, and a person reads, when `message` is to be sent."""
        if self.declared.command:
            return Spawn(f"{self.declared.command_line}\n{message}")
        return Send("POST", self.server.url, tuple(self.declared.headers.items()), message.encode())


class Pool:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._warm: dict[ServerKey, Connection] = {}
        self._running: dict[Connection, ServerKey] = {}
        self._hung: set[ServerKey] = set()
        self._accounts: dict[tuple[Owner, str, str], Account] = {}

    async def use(
        self,
        permit: Permit,
        access: ServerAccess,
        work: Callable[[Session], Awaitable[T]],
        listener: Listener,
    ) -> T:
        """Do `work` with the server. `permit` is the gate's, for `access.effect`."""
        assert bool(permit.sandbox) == bool(access.key.sandbox)
        for _ in range(_TRIES):
            if self._has_hung(access.key):
                listener.notices.append("The MCP server had hung, and was started again.")
            try:
                return await self._connection(access).use(work, listener)
            except (SessionNotFoundError, Hung):
                continue  # The server restarted, and ran nothing.
            except OAuthError as error:
                raise await self._account(access).explain(error) from error
        raise LoadError("The MCP server forgets each session that it starts.")

    async def stop(self, chosen: Callable[[ServerKey], bool]) -> None:
        stopped = [connection for connection, key in self._running.items() if chosen(key)]
        for connection in stopped:
            connection.stop()
        if stopped:
            await asyncio.wait([connection.task for connection in stopped])

    def running_tools(self, owner: Owner) -> dict[str, Any]:
        """Those that any running server of the app has, by name."""
        servers = (each for key, each in self._warm.items() if key.owner == owner)
        return {name: tool for each in servers for name, tool in each.listings.tools.items()}

    async def catch_up(self, app: str) -> None:
        """Before an action is said to be unknown: its server may just have announced it."""
        for key, connection in list(self._warm.items()):
            if key.owner.app == app:
                await connection.changes.before_a_miss()

    def busy(self) -> bool:
        return bool(self._sign_ins())

    async def end_session(self, agent: str, session: str) -> None:
        await self.stop(lambda key: (key.owner.agent, key.session) == (agent, session))

    async def package_changed(self, holder: str, name: str) -> None:
        await self.stop(lambda key: key.owner[:2] == (holder, name))

    async def close(self) -> None:
        for task in (waiting := self._sign_ins()):
            task.cancel()
        await asyncio.gather(*waiting, self.stop(lambda _: True), return_exceptions=True)

    def _sign_ins(self) -> list[asyncio.Task[None]]:
        tasks = (account.signing_in for account in self._accounts.values())
        return [task for task in tasks if task and not task.done()]

    def _has_hung(self, key: ServerKey) -> bool:
        """True once for each time that the server was ended for it."""
        has_hung = key in self._hung
        self._hung.discard(key)
        return has_hung

    def _connection(self, access: ServerAccess) -> Connection:
        key, server = access.key, access.server
        if old := self._warm.get(key):
            if old.alive and old.way.server == server:
                if isinstance(old.way, Program) and old.way.enclosure:
                    old.way.enclosure.work_for(access.gate)
                return old
            if old.alive:
                old.stop()
        way: Program | Endpoint
        if server.command:
            env = inherited_environment(access.env, key.variables)
            enclosure = Enclosure(key.sandbox, access.gate, access.env) if key.sandbox else None
            way = Program(server, key.workspace, env, enclosure)
        elif "authorization" in map(str.lower, server.headers) or urlsplit(server.url).username:
            way = Endpoint(server, access.env, None, server.transport == "sse")
        else:
            auth = self._account(access).auth(access.gate, access.env, server.oauth)
            way = Endpoint(server, access.env, auth, server.transport == "sse")
        roots = roots_of(server, key.workspace, key.host_roots)
        connection = self._warm[key] = Connection(way, roots, self._secrets.mask, access.watcher)
        self._running[connection] = key
        connection.task.add_done_callback(lambda _: self._forget(connection))
        return connection

    def _forget(self, connection: Connection) -> None:
        if self._warm.get(key := self._running.pop(connection)) is connection:
            del self._warm[key]
            if connection.hung:
                self._hung.add(key)

    def _account(self, access: ServerAccess) -> Account:
        owner, config, url = key = (access.key.owner, access.key.config, access.server.url)
        if key not in self._accounts:
            self._accounts[key] = Account(self._secrets, owner if owner.app else None, config, url)
        return self._accounts[key]

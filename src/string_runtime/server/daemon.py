"""What the doors share: the one runtime, and the count of who is using it."""

import asyncio
import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from string_runtime import wire
from string_runtime.calls.caller import Caller
from string_runtime.client.failure import unusable_root
from string_runtime.errors import StringError, own_fault
from string_runtime.reply import Reply, refusal
from string_runtime.server.http_listener import HttpListener
from string_runtime.server.loading import load
from string_runtime.server.log import log

if TYPE_CHECKING:
    from uvicorn import Server

    from string_runtime.api.runtime import Runtime
    from string_runtime.calls.services import Services


class Daemon:
    """It is also the runtime's `Control`.

    lock:       The descriptor by which this process holds `daemon/lock`.
    supervised: Run in the foreground. Such a daemon neither idles out nor yields to a newer one.
    """

    def __init__(self, root: Path, lock: int, *, supervised: bool) -> None:
        self.root = root
        self.lock = lock
        self.supervised = supervised
        self.build = wire.build()
        self.log_path = self.path("logs/daemon.log")
        self.http = HttpListener(root, self._http_server)
        self.stopping = asyncio.Event()  # no new client is let in
        self.closing = asyncio.Event()  # the last replies are out
        self.clients: dict[asyncio.Task[None], asyncio.StreamWriter] = {}
        self.commands_running = 0
        self.worked = asyncio.Event()  # a command has ended since the last upkeep
        self.started = self.last_active = time.monotonic()
        self._runtime: Runtime | None = None

    async def _http_server(self, token: str) -> "Server":
        server: Server = (await load("server.http_server")).HttpServer(self, token)
        return server

    def path(self, name: str) -> Path:
        return Path(wire.daemon_path(str(self.root), name))

    @property
    def open_runtime(self) -> "Runtime | None":
        return self._runtime

    async def runtime(self) -> "Runtime":
        """Opened on first use. When the state cannot be opened, each use says so and tries anew."""
        module = await load("api.runtime")
        if self._runtime is None:
            try:
                self._runtime = opened = module.Runtime(self.root, control=self)
            except OSError as error:
                raise StringError(
                    str(unusable_root(self.root, error)), code="STORE_ERROR"
                ) from error
            await opened.end_abandoned_sessions()
        return self._runtime

    async def services(self) -> "Services":
        services = (self._runtime or await self.runtime()).services
        services.refresh()
        return services

    async def has_webhook(self) -> bool:
        try:
            return (await self.services()).agents.any_webhook()
        except StringError:
            return False

    async def execute(self, topic: str, cmd: str, caller: Caller) -> Reply:
        with self.working():
            began = time.monotonic()
            try:
                runtime = self._runtime or await self.runtime()
            except StringError as error:
                return refusal(error)
            except Exception as error:
                log.exception("The runtime did not start.")
                return refusal(own_fault(error, str(self.log_path)))
            reply = await runtime.execute(topic, cmd, caller)
        if log.isEnabledFor(logging.DEBUG):
            outcome = reply.code or "ok", 1000 * (self.last_active - began), len(reply.content)
            log.debug("%r %s %s %.1f ms %d chars", caller.agent, reply.topic, *outcome)
        return reply

    @contextmanager
    def working(self) -> Iterator[None]:
        self.commands_running += 1
        try:
            yield
        finally:
            self.commands_running -= 1
            self.worked.set()
            self.last_active = time.monotonic()

    async def end_session(self, caller: Caller) -> None:
        if self._runtime is not None:
            await self._runtime.end_session(caller.agent, caller.session)

    def busy(self) -> bool:
        """Whether stopping now would kill a command, a shell or a job."""
        return self.commands_running > 0 or (self._runtime is not None and self._runtime.busy())

    def mask(self, text: str) -> str:
        return self._runtime.services.secrets.mask(text) if self._runtime else text

    async def close_runtime(self) -> None:
        if self._runtime is not None:
            await self._runtime.close()
            self._runtime = None

    def status(self) -> Mapping[str, str]:
        minutes, seconds = divmod(int(time.monotonic() - self.started), 60)
        return {
            "version": wire.VERSION,
            "pid": str(os.getpid()),
            "uptime": f"{minutes // 60}h {minutes % 60}m {seconds}s",
            "clients": str(len(self.clients)),
            "http": self.http.url or f"off: {self.http.problem}",
            "log": str(self.log_path),
        }

    def stop(self) -> None:
        self.stopping.set()

    async def http_url(self) -> str:
        return self.http.lasting_url()

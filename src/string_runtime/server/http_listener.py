"""The loopback port. It is taken at once, but its server loads only when someone connects."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from string_runtime import wire
from string_runtime.effects.disk.atomic import write_atomically
from string_runtime.errors import LoadError
from string_runtime.server.log import log

if TYPE_CHECKING:
    from uvicorn import Server


class HttpListener:
    """Either `url` is set or `problem` says why not. No other door depends on this one."""

    def __init__(self, root: Path, make_server: Callable[[str], Awaitable["Server"]]) -> None:
        """`make_server` is given the token that its callers must show."""
        self.url = ""
        self.problem = ""
        self._root = str(root)
        self._make_server = make_server
        self._server: Server | None = None
        self._serving: asyncio.Task[None] | None = None

    def open(self) -> None:
        if self.url:
            return
        try:
            port = wire.http_port(self._root)
            token = self._token()
            listener = socket.create_server(("127.0.0.1", port), backlog=socket.SOMAXCONN)
        except ValueError as error:
            self.problem = f"STRING_PORT is wrong. {error}"
        except OSError as error:
            reason = os.strerror(error.errno or 0).lower()
            self.problem = f"{error.filename or f'port {port}'}: {reason}."
        else:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            asyncio.get_running_loop().add_reader(listener.fileno(), self._wake, listener, token)

    def lasting_url(self) -> str:
        self.open()
        if not self.url:
            raise LoadError(
                f"HTTP is off: {self.problem} In a terminal, run `string --daemon stop`, "
                "then `string --daemon start PORT`."
            )
        path, port = (
            Path(wire.daemon_path(self._root, "port")),
            self.url.rpartition(":")[2].encode(),
        )
        if not path.exists() or path.read_bytes() != port:
            write_atomically(path, port, mode=0o600)
        return self.url

    def in_use(self) -> bool:
        return self._server is not None and bool(self._server.server_state.connections)

    async def close(self) -> None:
        if self._serving is not None:
            await self._serving  # it ends when the daemon is closing

    def _wake(self, listener: socket.socket, token: str) -> None:
        asyncio.get_running_loop().remove_reader(listener.fileno())
        self._serving = asyncio.create_task(self._serve(listener, token))

    async def _serve(self, listener: socket.socket, token: str) -> None:
        try:
            self._server = await self._make_server(token)
            await self._server.serve([listener])
        except Exception:
            log.exception("The HTTP server failed.")
            listener.close()
            self.url, self.problem = "", "its server failed; see the log."

    def _token(self) -> str:
        """Made once and then kept, so that a host's configuration outlives the daemon."""
        path = Path(wire.daemon_path(self._root, "token"))
        path.touch(mode=0o600)
        token = path.read_bytes().strip().decode("latin-1")
        if not token:
            token = os.urandom(24).hex()
            path.write_text(token, encoding="ascii")
        return token

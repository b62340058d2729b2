"""String's end of one sandbox's network: the port that `launcher.py` hands over, while it lasts."""

import asyncio
import logging
import os
import secrets
import socket
import struct
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from string_runtime.trust.network import LOOPBACK, Network

log = logging.getLogger(__name__)

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_INSIDE = "/dev/string-proxy"
_LAUNCHER = os.path.realpath(Path(__file__).with_name("launcher.py"))
_CREDENTIALS = struct.Struct("3i")  # pid, uid and gid
_COUNTERS_BYTES = 16_384
_LOOK_EVERY_SECONDS = 0.25
_OWN_SECONDS = 5
# Each takes two of the daemon's descriptors. Further ones wait in the port's backlog.
_MOST_CONNECTIONS = 128


class ProxyPort:
    """`serve` is given each connection to the proxy's port.

    mount:    Bubblewrap's options that let the launcher reach this.
    launcher: What goes before the program.
    """

    def __init__(
        self, folder: Path, network: Network, serve: Callable[[Streams], Awaitable[None]]
    ) -> None:
        self._serve = serve
        self._loop = asyncio.get_running_loop()
        self._resources = ExitStack()
        self._released = asyncio.Event()
        self._making = asyncio.Lock()
        self._channel: socket.socket | None = None
        self._counters_file: int | None = None
        self._counts: Counter[str] = Counter()
        self._number = self._own_refusals = 0
        self._path = folder / f"{secrets.token_hex(8)}.sock"
        exempt = ",".join(LOOPBACK) if network is Network.PROXY else ""
        self.mount = ("--ro-bind", str(self._path), _INSIDE)
        self.launcher = (os.path.realpath(sys.executable), "-I", "-S", _LAUNCHER, _INSIDE, exempt)
        self._task = self._loop.create_task(self._live(self._listen()))
        self._task.add_done_callback(lambda _: self._close())

    def release(self) -> None:
        """The program has ended. The proxy stays for as long as any job that it left."""
        self._released.set()
        if not self._channel:
            self._task.cancel()

    def counts(self) -> Counter[str]:
        """The kernel's counters for the sandbox's network, as RFC 1213 names them."""
        if self._counters_file is not None:
            lines = os.pread(self._counters_file, _COUNTERS_BYTES, 0).decode().splitlines()
            for names, values in zip(lines[::2], lines[1::2], strict=False):
                for name, value in zip(names.split()[1:], values.split()[1:], strict=False):
                    self._counts[name] = int(value)
            for name in ("ActiveOpens", "AttemptFails"):
                self._counts[name] -= self._own_refusals
        return self._counts.copy()

    async def reach_own(self, host: str, port: int) -> Streams | None:
        """A connection to a server inside the sandbox, if one listens there."""
        if host not in LOOPBACK or port == self._number:
            return None
        for address in ("127.0.0.1", "::1") if host == "localhost" else (host,):
            made = await self._socket_inside(socket.AF_INET6 if ":" in address else socket.AF_INET)
            if not made:
                continue
            with ExitStack() as unused, suppress(OSError):
                unused.enter_context(made)
                try:
                    await self._loop.sock_connect(made, (address, port))
                except ConnectionRefusedError:
                    self._own_refusals += 1
                    continue
                unused.pop_all()
                return await asyncio.open_connection(sock=made)
        return None

    def _listen(self) -> socket.socket:
        door = self._resources.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        # The folder's own path may be longer than a socket's address can be.
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            door.bind(f"/proc/self/fd/{folder}/{self._path.name}")
        finally:
            os.close(folder)
        self._resources.callback(self._path.unlink, missing_ok=True)
        door.listen()
        door.setblocking(False)
        return door

    async def _live(self, door: socket.socket) -> None:
        with suppress(OSError, ValueError, psutil.Error):  # It was killed as it started.
            listener, first_process = await self._meet_launcher(door)
            async with asyncio.TaskGroup() as group:
                accepting = group.create_task(self._accept(listener))
                await self._released.wait()
                while _is_alive(first_process):
                    await asyncio.sleep(_LOOK_EVERY_SECONDS)
                accepting.cancel()

    async def _meet_launcher(self, door: socket.socket) -> tuple[socket.socket, psutil.Process]:
        """The proxy's port, and the process that lasts as long as any other in the sandbox."""
        channel = self._resources.enter_context((await self._loop.sock_accept(door))[0])
        door.close()
        self._path.unlink(missing_ok=True)
        port, counters = await self._receive(channel, 2)
        self._resources.callback(os.close, counters)
        listener = self._resources.enter_context(socket.socket(fileno=port))
        listener.setblocking(False)
        peer = channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        first_process = psutil.Process(psutil.Process(_CREDENTIALS.unpack(peer)[0]).ppid())
        self._channel, self._counters_file = channel, counters
        self._number = listener.getsockname()[1]
        channel.send(b".")
        return listener, first_process

    async def _accept(self, listener: socket.socket) -> None:
        room = asyncio.Semaphore(_MOST_CONNECTIONS)

        async def serve(client: socket.socket) -> None:
            try:
                await self._serve(await asyncio.open_connection(sock=client))
            except Exception:  # The other connections go on.
                log.exception("The sandbox's proxy dropped a connection.")

        async with asyncio.TaskGroup() as group:
            while await room.acquire():
                try:
                    client, _ = await self._loop.sock_accept(listener)
                except OSError:  # No descriptor is free just now.
                    room.release()
                    await asyncio.sleep(_LOOK_EVERY_SECONDS)
                else:
                    group.create_task(serve(client)).add_done_callback(lambda _: room.release())

    async def _socket_inside(self, family: int) -> socket.socket | None:
        assert self._channel
        with suppress(OSError, ValueError):  # There is no maker, or no such family.
            async with self._making, asyncio.timeout(_OWN_SECONDS):
                self._channel.send(bytes([family]))
                (descriptor,) = await self._receive(self._channel, 1)
            made = socket.socket(fileno=descriptor)
            made.setblocking(False)
            return made
        return None

    async def _receive(self, channel: socket.socket, most: int) -> list[int]:
        """The descriptors of the next message."""
        readable = asyncio.Event()
        self._loop.add_reader(channel.fileno(), readable.set)
        try:
            await readable.wait()
        finally:
            self._loop.remove_reader(channel.fileno())
        descriptors = socket.recv_fds(channel, 1, most)[1]
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return descriptors

    def _close(self) -> None:
        with self._resources:
            self.counts()
            self._counters_file = None


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False

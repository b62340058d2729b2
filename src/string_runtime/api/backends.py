"""Where a `String` sends its commands: to the daemon, or to a runtime in this process."""

import asyncio
import itertools
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from string_runtime import wire
from string_runtime.calls.caller import identify
from string_runtime.client.failure import ClientError, unusable_root
from string_runtime.client.link import attach, lost
from string_runtime.errors import StringError
from string_runtime.reply import Image, Reply, WholeData
from string_runtime.scripting.frames import Frame

Progress = Callable[[float, str], None]

_PARTING_SECONDS = 5


class Backend(Protocol):
    async def execute(self, topic: str, cmd: str, progress: Progress | None) -> Reply: ...

    async def request(self, request: str) -> Frame:
        """Answers an app object. `request` is JSON."""

    async def close(self) -> None: ...


class Embedded:
    def __init__(self, root: str, hello: dict[str, Any]) -> None:
        from string_runtime.api.runtime import Runtime

        try:
            self._caller = identify(Path(root), hello)
            self._runtime = Runtime(Path(root))
        except StringError as error:
            raise ClientError(error.message) from error
        except OSError as error:
            raise unusable_root(root, error) from error
        self._private = self._caller.session == hello["private"]
        self._tidied = False

    async def execute(self, topic: str, cmd: str, progress: Progress | None) -> Reply:
        if not self._tidied:
            self._tidied = True
            await self._runtime.end_abandoned_sessions()
        return await self._runtime.execute(topic, cmd, replace(self._caller, progress=progress))

    async def request(self, request: str) -> Frame:
        return await self._runtime.request(json.loads(request), self._caller)

    async def close(self) -> None:
        async with self._runtime:
            if self._private:
                await self._runtime.end_session(self._caller.agent, self._caller.session)


class Attached:
    """Any number of commands share one connection, which is opened again after a restart."""

    def __init__(self, root: str, hello: dict[str, Any]) -> None:
        self._root = root
        self._hello = hello
        self._numbers = itertools.count()
        self._waiting: dict[int, tuple[asyncio.Future[Any], Progress | None]] = {}
        self._connecting = asyncio.Lock()
        self._connection: tuple[asyncio.StreamWriter, asyncio.Task[None]] | None = None

    async def execute(self, topic: str, cmd: str, progress: Progress | None) -> Reply:
        number, loop = next(self._numbers), asyncio.get_running_loop()
        fields = await self._ask(("run", number, str(topic), str(cmd), "fields"), progress)
        name, content, code, images, notices, data = fields

        def pieces() -> list[bytes]:
            return [self._large_data(number, loop) if data is None else data]

        shown = tuple(itertools.starmap(Image, images))
        return Reply(name, content, code, shown, notices, WholeData(len(data or b""), pieces))

    async def request(self, request: str) -> Frame:
        return Frame(*await self._ask(("request", next(self._numbers), request)))

    def _large_data(self, of_reply: int, loop: asyncio.AbstractEventLoop) -> bytes:
        """Called in the thread that reads a reply's data, which is not that of `loop`."""
        data: bytes | None = None
        if loop.is_running():
            asking = self._ask(("data", next(self._numbers), of_reply))
            data = asyncio.run_coroutine_threadsafe(asking, loop).result()
        if data is None:
            raise ClientError("Large data is kept for the last 16 such replies of an open String.")
        return data

    async def _ask(self, frame: tuple[Any, ...], progress: Progress | None = None) -> Any:
        async with self._connecting:
            writer = self._connection[0] if self._connection else await self._connect()
        number, answer = frame[1], asyncio.Future[Any]()
        self._waiting[number] = answer, progress
        try:
            writer.write(wire.pack(frame))
            return await answer
        except asyncio.CancelledError:
            if not writer.is_closing():
                writer.write(wire.pack(("cancel", number)))
            raise
        finally:
            del self._waiting[number]

    async def close(self) -> None:
        """The daemon hangs up once it has ended the session."""
        if self._connection:
            writer, listening = self._connection
            with suppress(OSError):
                writer.write_eof()
                await asyncio.wait_for(listening, _PARTING_SECONDS)

    async def _connect(self) -> asyncio.StreamWriter:
        link = await asyncio.to_thread(attach, self._root, self._hello)
        link.refuse_if_outdated()
        self._hello["agent"] = link.facts["agent"]
        channel = socket.socket(fileno=link.channel.detach())
        link.close()
        reader, writer = await asyncio.open_unix_connection(sock=channel)
        self._connection = writer, asyncio.create_task(self._listen(reader, writer))
        return writer

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(EOFError, ConnectionError):
                while True:
                    self._deliver(*await wire.receive_frame(reader))
        finally:
            self._connection = None
            writer.close()
            for answer, _ in self._waiting.values():
                if not answer.done():
                    answer.set_exception(ClientError(lost(self._root)))

    def _deliver(self, kind: str, number: int, *values: Any) -> None:
        answer, progress = self._waiting.get(number, (None, None))
        if kind == "progress" and progress:
            asyncio.get_running_loop().call_soon(progress, *values)
        elif kind == "reply" and answer and not answer.done():
            answer.set_result(values[0])

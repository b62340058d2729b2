"""The Python process of a topic, and the pool of them. `scripting/child.py` is its other end."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from string_runtime.body import PAGE_LIMIT, Spool
from string_runtime.effects.gate import Permit
from string_runtime.effects.shell.child import Child
from string_runtime.effects.shell.terminal import Stream
from string_runtime.errors import StringError
from string_runtime.scripting.frames import LENGTHS, Frame
from string_runtime.store.database import Database
from string_runtime.store.topics import Topic

Serve = Callable[[Mapping[str, Any]], Awaitable[Frame]]

# Each one takes about 15 MiB. Past this many, the one that has been idle longest is ended.
MOST_IDLE = 32
_SECONDS_TO_STOP = 1
_PROGRAM = (sys.executable, "-P", "-m", "string_runtime.scripting.child")


class Ending(NamedTuple):
    """What went wrong, if anything, and the text of what was given back."""

    error: str
    returned: str


class InterpreterEnded(StringError):
    default_code = "SCRIPT_ERROR"


class Interpreter:
    """`output` gathers what it prints. It is replaced as each script begins."""

    def __init__(self, permit: Permit, folder: Path, env: Mapping[str, str]) -> None:
        self.sandbox = permit.sandbox
        self.output = Spool()
        self.is_running = False
        self._folder = folder
        self._stopping = self._closed = False
        self._request: asyncio.Future[Frame] | None = None
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._channel, theirs = socket.socketpair()
        self._interrupts, listening = socket.socketpair()
        printed, printing = os.pipe()
        kept = (theirs.fileno(), listening.fileno())
        try:
            self._child = Child(
                ["-c", 'exec "$@"', "python", *_PROGRAM, *map(str, kept)],
                folder,
                env,
                (subprocess.DEVNULL, printing, printing),
                permit,
                keep=kept,
            )
        except BaseException:
            os.close(printed)
            self._channel.close()
            self._interrupts.close()
            raise
        finally:
            os.close(printing)
            theirs.close()
            listening.close()
        self._printed = Stream(printed, lambda data: self.output.write(data))
        # Something that it started may keep the channel open after its death.
        self._child.status.add_done_callback(lambda _: self._hang_up())

    @property
    def mark(self) -> str:
        return self._child.family.mark

    @property
    def alive(self) -> bool:
        return not self._closed and not self._child.status.done()

    def work_for(self, permit: Permit) -> None:
        """It is to run a further script."""
        self._child.work_for(permit)

    async def run(self, order: Mapping[str, Any], folder: Path, serve: Serve) -> Ending:
        """Have `order` carried out. `serve` answers the requests that it makes.

        Cancelling this interrupts the script, and ends the process if that is not enough.
        """
        moved_to = str(folder) if folder != self._folder else ""
        self._folder, self.is_running, self._stopping = folder, True, False
        script = Frame({**order, "folder": moved_to})
        conversation = asyncio.create_task(self._converse(script, serve))
        try:
            return await asyncio.shield(conversation)
        except asyncio.CancelledError:
            await asyncio.shield(asyncio.create_task(self._stop(conversation)))
            raise
        finally:
            self.is_running = False
            self._request = None  # Its answer may be large.
            self._printed.drain()

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        await self._child.end()
        self._child.release()
        self._printed.drain()
        self._printed.close()
        self._interrupts.close()
        (self._streams[1] if self._streams else self._channel).close()

    async def _converse(self, script: Frame, serve: Serve) -> Ending:
        try:
            if not self._streams:
                self._streams = await asyncio.open_unix_connection(sock=self._channel)
                await _receive(self._streams[0])  # It says that it is ready.
            reader, writer = self._streams
            answer = script
            while True:
                writer.writelines((answer.head(), answer.data))
                request = await _receive(reader)
                if request.get("op") == "done":
                    return Ending(str(request.get("error", "")), str(request.get("returned", "")))
                answer = await self._answer(request, serve)
        except (EOFError, ConnectionError, ValueError):
            await asyncio.wait([self._child.status], timeout=_SECONDS_TO_STOP)
            await self.close()
            status = self._child.status.result() if self._child.status.done() else "unknown"
            cause = f"Python ended with status {status}, so its variables are gone."
            raise InterpreterEnded(cause) from None

    async def _answer(self, request: Mapping[str, Any], serve: Serve) -> Frame:
        if not self._stopping:
            self._request = asyncio.ensure_future(serve(request))
            with suppress(asyncio.CancelledError):
                return await self._request
        return Frame({"interrupted": True})

    async def _stop(self, conversation: "asyncio.Task[Ending]") -> None:
        self._stopping = True
        if self._request:
            self._request.cancel()
        with suppress(OSError):
            self._interrupts.send(b"!")
        await asyncio.wait([conversation], timeout=_SECONDS_TO_STOP)
        if not conversation.done():
            await self.close()
        await asyncio.gather(conversation, return_exceptions=True)

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)


async def _receive(reader: asyncio.StreamReader) -> dict[str, Any]:
    size, extra = LENGTHS.unpack(await reader.readexactly(LENGTHS.size))
    if size > 2 * PAGE_LIMIT or extra:
        raise ValueError("The request is too large.")
    request = json.loads(await reader.readexactly(size))
    if not isinstance(request, dict):
        raise ValueError("The request is not an object.")
    return request


class Interpreters:
    """One for each topic that has run a script, the longest idle first.

    The topics that have had one are written down, so that its loss is told after a restart too.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_topic: dict[int, Interpreter] = {}

    def of(self, topic: Topic) -> Interpreter | None:
        found = self._by_topic.pop(topic.id, None)
        if found:
            self._by_topic[topic.id] = found
        return found

    async def start(self, topic: Topic, interpreter: Interpreter) -> bool:
        """Make `interpreter` the topic's. True if it had another, whose loss was not yet told."""
        select = "SELECT 1 FROM interpreters WHERE topic = ?"
        had_one = bool(self._database.value(select, topic.id))
        replaced = self._by_topic.pop(topic.id, None)
        idle = [number for number, each in self._by_topic.items() if not each.is_running]
        self._by_topic[topic.id] = interpreter
        insert = "INSERT OR IGNORE INTO interpreters SELECT id FROM topics WHERE id = ?"
        self._database.later(insert, (topic.id,))
        if len(idle) >= MOST_IDLE:
            await self.close_topic(idle[0])
        if replaced:
            await replaced.close()
        return had_one

    async def forget(self, topic: Topic) -> None:
        """End the topic's, when its caller has been told so."""
        self._database.later("DELETE FROM interpreters WHERE topic = ?", (topic.id,))
        await self.close_topic(topic.id)

    async def close_topic(self, topic_id: int) -> None:
        if interpreter := self._by_topic.pop(topic_id, None):
            await interpreter.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_topic, list(self._by_topic)))

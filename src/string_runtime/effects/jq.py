"""Running jq filters.

The binding holds the interpreter's lock, reads the environment and aborts when memory runs out, so
filters run in worker processes with no environment. A worker runs one filter at a time, and is kept
for the next while it stays small. `jq_child.py` is its program and describes what the two exchange.
"""

import asyncio
import json
import signal
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from string_runtime.body import MIB, RESULT_LIMIT, Body, Spool, describe_size
from string_runtime.errors import InvalidPayload, LoadError, StringError, TooLarge

_CHILD = Path(__file__).with_name("jq_child.py")
_SECONDS = 5
# More for each MiB of CSV, which is read twice: for its types, and then for its records.
_TABLE_SECONDS = 2
_MEMORY = 1024 * MIB
# jq's values take up to this many times the room of their text.
_GROWTH = 30
_IDLE_SECONDS = 60
_MOST_IDLE = 4
_LARGEST_IDLE = 40 * MIB
_REMEMBERED_CHECKS = 32


@dataclass(frozen=True, slots=True)
class JqProgram:
    """`variables` are JSON texts by name; `flags` are jq's one-letter options."""

    source: str
    variables: Mapping[str, str]
    flags: str = ""
    indent: str = ""


class JqOutput(NamedTuple):
    """The results, one a line, and the notices of a table that was read for them."""

    body: Body
    notices: tuple[str, ...]


class _JqWorker:
    """One process. Nothing is written to its stdin: it ends when that closes, as when we die."""

    def __init__(self) -> None:
        import psutil

        self._socket, theirs = socket.socketpair()
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", str(_CHILD), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                env={},
                cwd="/",
                start_new_session=True,
            )
        self._usage = psutil.Process(self.process.pid)

    async def ask(
        self, program: JqProgram, body: Body | None, is_csv: bool
    ) -> tuple[JqOutput, str]:
        """The output and jq's complaint, if any. Without a body the filter is only compiled."""
        data = body or Body.of(b"")
        seconds, memory = _SECONDS + data.size // MIB, _MEMORY + _GROWTH * data.size
        if is_csv:
            seconds += _TABLE_SECONDS * (data.size // MIB)
        order = {name: getattr(program, name) for name in ("source", "flags", "indent")}
        order |= {"variables": dict(program.variables), "seconds": seconds, "memory": memory}
        order |= {"size": data.size, "run": body is not None, "csv": is_csv}
        if not self._streams:
            self._streams = await asyncio.open_unix_connection(sock=self._socket)
        reader, writer = self._streams
        output = Spool()
        try:
            writer.write(json.dumps(order).encode() + b"\n" + data.read(0, MIB))
            for chunk in data.chunks(MIB):
                writer.write(chunk)
                await writer.drain()
            while isinstance(header := json.loads(await reader.readuntil()), int):
                if output.size + header > RESULT_LIMIT:
                    raise TooLarge(f"jq: the output is over {RESULT_LIMIT // MIB} MiB.")
                output.write(await reader.readexactly(header))
        except (asyncio.IncompleteReadError, ConnectionError):
            raise _death(await asyncio.to_thread(self.process.wait), seconds, memory) from None
        complaint, *notices = header
        return JqOutput(output.body(), tuple(notices)), complaint

    def is_worth_keeping(self) -> bool:
        return self.process.poll() is None and self._usage.memory_info().rss <= _LARGEST_IDLE

    def kill(self) -> None:
        self.process.kill()
        if self.process.stdin:
            self.process.stdin.close()
        if self._streams:
            self._streams[1].transport.abort()
        else:
            self._socket.close()


class Jq:
    """The workers of one runtime. A filter never waits for one: if all are busy, another starts."""

    def __init__(self) -> None:
        self._idle: dict[_JqWorker, asyncio.TimerHandle] = {}
        self._busy: set[_JqWorker] = set()
        self._ending: set[asyncio.Future[int]] = set()
        self._checked: deque[JqProgram] = deque(maxlen=_REMEMBERED_CHECKS)

    async def check(self, program: JqProgram) -> None:
        """Raises `InvalidPayload` for a filter that does not compile."""
        if program not in self._checked:
            await self._ask(program, None, is_csv=False)
            self._checked.append(program)

    async def run(self, program: JqProgram, body: Body, *, is_csv: bool = False) -> JqOutput:
        """JSON Lines and CSV are given to the filter a row at a time."""
        return await self._ask(program, body, is_csv=is_csv)

    async def close(self) -> None:
        for worker in [*self._idle, *self._busy]:
            self._end(worker)
        await asyncio.gather(*self._ending)

    async def _ask(self, program: JqProgram, body: Body | None, *, is_csv: bool) -> JqOutput:
        worker = self._take()
        self._busy.add(worker)
        try:
            output, complaint = await worker.ask(program, body, is_csv)
        except BaseException:
            self._end(worker)
            raise
        finally:
            self._busy.remove(worker)
        if len(self._idle) < _MOST_IDLE and worker.is_worth_keeping():
            loop = asyncio.get_running_loop()
            self._idle[worker] = loop.call_later(_IDLE_SECONDS, self._end, worker)
        else:
            self._end(worker)
        if complaint:
            raise InvalidPayload(f"jq: {complaint}")
        return output

    def _take(self) -> _JqWorker:
        """The worker used last, which is the one that has just compiled a checked filter."""
        while self._idle:
            worker, timer = self._idle.popitem()
            timer.cancel()
            if worker.process.poll() is None:
                return worker
            self._end(worker)
        return _JqWorker()

    def _end(self, worker: _JqWorker) -> None:
        if worker in self._idle:
            self._idle.pop(worker).cancel()
        worker.kill()
        # A large process takes a while to go.
        ending = asyncio.get_running_loop().run_in_executor(None, worker.process.wait)
        self._ending.add(ending)
        ending.add_done_callback(self._ending.discard)


def _death(status: int, seconds: int, memory: int) -> StringError:
    if status in (-signal.SIGPROF, -signal.SIGALRM):
        return StringError(f"jq: stopped at its limit of {seconds} s.", code="TIMEOUT")
    if status in (-signal.SIGABRT, -signal.SIGSEGV):
        return TooLarge(f"jq: the filter needs more than its {describe_size(memory)} of memory.")
    return LoadError(f"jq: its process ended with status {status}.")

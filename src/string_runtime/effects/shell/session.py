"""A persistent bash, which runs one message at a time."""

import asyncio
import os
import signal
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from string_runtime.body import Body, Spool
from string_runtime.effects.gate import Permit
from string_runtime.effects.shell import driver, watchdog
from string_runtime.effects.shell.child import Child, new_mark
from string_runtime.effects.shell.family import MARK, Family, end, inner_group
from string_runtime.effects.shell.terminal import Stream, Terminal
from string_runtime.effects.shell.waiting import Waiting, waiting
from string_runtime.trust.effects import Spawn
from string_runtime.trust.shell.reading import SimpleCommand
from string_runtime.trust.shell.wrappers import alterations

_FIRST_LOOK = 0.02
_RAREST_LOOK = 0.25
_PATIENCE = 1.0
_START_SECONDS = 5.0
_CLOCK_TICK = 0.01
_EARLIER = b"[above: earlier output of background jobs]\n"


@dataclass(frozen=True, slots=True)
class ShellOutcome:
    """
    status:  None while the command waits for input.
    ended:   The shell itself is gone.
    replaced: The shell that the command started with `exec`. A new bash has taken over from it.
    unread:  Bytes of input that nothing read.
    """

    status: int | None
    output: Body
    ended: bool = False
    replaced: str = ""
    unread: int = 0


class Shell:
    """
    pending:  Holds from `start` until a `settle` hands over the command's status.
    turn:     Held by whoever is going to `settle`.
    altered:  The commands so far that may have changed what later ones mean.
    """

    def __init__(self, permit: Permit, cwd: Path, env: Mapping[str, str]) -> None:
        self.cwd = cwd
        self.sandbox = permit.sandbox
        self.pending = False
        self.altered: tuple[SimpleCommand, ...] = ()
        self.turn = asyncio.Lock()
        self.output = Spool()
        # No command starts while one is being stopped, or it could be taken for that one.
        self._stopping = asyncio.Lock()
        self._last_output = b""
        self._received = bytearray()
        self._mark = new_mark()
        # The mark that the running bash was started with. `exec` gives the process another.
        self._mark_at_start: str | None = self._mark
        self._number = 0
        self._jobs: frozenset[int] = frozenset()
        self._earlier_jobs = self._jobs
        self._finished: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._closing: asyncio.Task[None] | None = None
        with ExitStack() as kept, ExitStack() as handed:
            self._terminal = Terminal(self._show)
            kept.callback(self._terminal.close)
            self._message = kept.enter_context(tempfile.TemporaryFile()).fileno()
            lines, self._lines = os.pipe()
            handed.callback(os.close, lines)
            kept.callback(os.close, self._lines)
            reader, reports = os.pipe()
            handed.callback(os.close, reports)
            self._reports = Stream(reader, self._receive)
            kept.callback(self._reports.close)
            streams = (lines, reports, self._terminal.device)
            env = driver.unattended(env)
            self._child = Child(
                driver.arguments(self._terminal.path, is_confined=bool(self.sandbox)),
                cwd,
                env,
                streams,
                permit,
                keep=[self._message],
                mark=self._mark,
                terminal=self._terminal.path,
            )
            kept.callback(self._child.release)
            self._resources = kept.pop_all()
        self.pid = self._child.pid
        self._born = self._began = time.monotonic()
        self._child.status.add_done_callback(self._exited)
        self._tell(driver.setup(self._message))

    @property
    def alive(self) -> bool:
        return not self._child.status.done() and self._closing is None

    @property
    def running(self) -> bool:
        return self.pending and not self._finished.done()

    async def ready(self) -> None:
        """Wait for the shell to start, and drop its greeting."""
        await asyncio.shield(self._ask(b""))
        self._terminal.output.drain()
        if self.alive:
            self.output = Spool()
            # In a sandbox the child is bubblewrap, and the shell is whoever has the terminal.
            self.pid = self._terminal.foreground() or self.pid

    def start(self, permit: Permit) -> None:
        """Begin the command that `permit` is for."""
        self._child.work_for(permit)
        self._terminal.output.drain()
        if self.output.size:
            self._show(b"\n" * (not self._last_output.endswith(b"\n")) + _EARLIER)
        script = _text_of(permit) + b"\n"
        self.altered = tuple(dict.fromkeys((*self.altered, *alterations(script.decode()))))
        os.pwrite(self._message, script, 0)
        os.ftruncate(self._message, len(script))
        # On macOS the shell reads from this offset.
        os.lseek(self._message, 0, os.SEEK_SET)
        self.pending = True
        self._ask(driver.run_message())

    def answer(self, permit: Permit) -> None:
        """Type the text that `permit` is for, as a line."""
        self._child.work_for(permit)
        if self.alive:
            self._terminal.type(_text_of(permit).removesuffix(b"\n") + b"\n")

    def end_input(self) -> None:
        if self.running and self.alive:
            self._terminal.end_input()

    async def settle(self) -> ShellOutcome:
        """Wait until the command ends or wants input, and hand over its output so far."""
        await self._quiet()
        replaced = await self._take_over() if self.running else ""
        async with self._stopping:
            if self.running:
                return ShellOutcome(None, self._take())
        self.pending = False
        if not self.alive:
            await self.close()
            return ShellOutcome(self._finished.result(), self._take(), ended=True)
        status, output = self._finished.result(), self._take()
        return ShellOutcome(status, output, replaced=replaced, unread=self._terminal.reset())

    async def interrupt(self, *, insist: bool) -> None:
        """Ctrl-C. A program that then asks for input is spared, unless we `insist`."""
        async with self._stopping:
            if not (self.running and self.alive):
                return
            self._terminal.drop_input()
            self._abandon()
            with suppress(OSError):
                os.killpg(self._terminal.foreground() or self.pid, signal.SIGINT)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._quiet(), _PATIENCE)
                if self.running and not insist:
                    os.pwrite(self._message, b"\n", 0)
                    return
            await self._kill()

    async def kill(self) -> None:
        """End the command and what it started; earlier jobs go on. The shell too, if it must."""
        async with self._stopping:
            await self._kill()

    async def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    @property
    def _command_mark(self) -> str:
        return f"{self._mark}.{self._number}"

    @property
    def _next_mark(self) -> str:
        return f"{self._mark}.{self._number + 1}"

    async def _take_over(self) -> str:
        """If `exec` has put another shell in this one's place, go on from there, and name it.

        Only bash can report to us, so any other hands its folder and environment on to one.
        """
        try:
            process = psutil.Process(self.pid)
            mark, arguments = process.environ().get(MARK), process.cmdline()
        except psutil.Error:
            return ""
        name = driver.shell_at_prompt(arguments)
        if mark == self._mark_at_start or not name:
            return ""
        if self._terminal.foreground() != self.pid:  # its start-up file runs a program that waits
            return ""
        self._mark_at_start = mark
        printed = self._take().read()
        if name != "bash":
            self._terminal.type(driver.hand_back(watchdog.BASH))
            await self._quiet()
        self._terminal.type(driver.take_over())
        self._tell(driver.setup() + driver.report(self._number, self._next_mark))
        await asyncio.wait([self._finished], timeout=_START_SECONDS)
        self._take()
        self._show(printed[: printed.rfind(b"\n") + 1])  # without the prompt
        return "" if self.running else name

    async def _kill(self) -> None:
        group = inner_group if self.sandbox else os.getpgid

        def started(process: psutil.Process) -> bool:
            """The command's own children, and its orphans that have no mark to tell them by."""
            if os.getsid(process.pid) != self.pid or group(process.pid) in self._earlier_jobs:
                return False
            age = process.create_time() - psutil.Process(self.pid).create_time()
            recent = age + _CLOCK_TICK >= self._began - self._born and MARK not in process.environ()
            return process.ppid() == self.pid or (recent and process.pid != self.pid)

        self._abandon()
        if self.alive:
            await asyncio.to_thread(end, [Family(self._command_mark)], started)
        # The interrupt may have cost the shell its last line. Another also makes it announce the
        # jobs just killed to nobody, and not in the next command's output.
        self._tell(driver.report(self._number, self._next_mark))
        if self.running:
            await asyncio.wait([self._finished], timeout=_PATIENCE)
        if self.running:
            await self.close()

    async def _close(self) -> None:
        await self._child.end()
        self._terminal.output.drain()
        self._reports.drain()
        self._resources.close()
        self._finish(128 + signal.SIGKILL)

    async def _quiet(self) -> None:
        began = since = time.monotonic()
        seen = (Waiting.NO, 0)
        while self.running:
            pause = min(_RAREST_LOOK, _FIRST_LOOK + (time.monotonic() - began) / 10)
            await asyncio.wait([self._finished], timeout=min(pause, seen[0].value))
            if not self.running or not self.alive:
                continue
            state = waiting(self._terminal, self.pid, self._last_output)
            self._terminal.output.drain()
            if (state, self.output.size) != seen:
                seen, since = (state, self.output.size), time.monotonic()
            elif time.monotonic() - since >= state.value:
                return

    def _ask(self, lines: bytes) -> asyncio.Future[int]:
        self._number += 1
        self._earlier_jobs, self._began = self._jobs, time.monotonic()
        self._finished = asyncio.get_running_loop().create_future()
        self._tell(lines + driver.report(self._number, self._next_mark))
        return self._finished

    def _tell(self, lines: bytes) -> None:
        if self.alive:
            with suppress(BrokenPipeError):
                os.write(self._lines, lines)

    def _abandon(self) -> None:
        if self.running and self.alive:
            os.ftruncate(self._message, 0)
            with suppress(OSError):
                os.kill(self.pid, signal.SIGURG)

    def _take(self) -> Body:
        self._terminal.output.drain()
        taken, self.output, self._last_output = self.output.body(), Spool(), b""
        return taken

    def _show(self, data: bytes) -> None:
        self._last_output = (self._last_output + data[-80:])[-80:]
        try:
            self.output.write(data)
        except OSError as error:
            # A terminal that is no longer read would stop the shell for good.
            self.output = Spool()
            self.output.write(f"[output before this is lost: {error.strerror}]\n".encode())

    def _receive(self, data: bytes) -> None:
        self._received += data
        for report in driver.take_reports(self._received):
            self.cwd, self._jobs = report.cwd, report.jobs
            if report.number == self._number:
                self._finish(report.status)

    def _exited(self, status: asyncio.Future[int]) -> None:
        self._reports.drain()
        self._finish(status.result())
        self._closing = self._closing or asyncio.create_task(self._close())

    def _finish(self, status: int) -> None:
        if not self._finished.done():
            self._finished.set_result(status)


def _text_of(permit: Permit) -> bytes:
    assert isinstance(permit.effect, Spawn)
    return permit.effect.command.encode(errors="replace")

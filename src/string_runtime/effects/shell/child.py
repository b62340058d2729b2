"""The one place where a command's process starts."""

import asyncio
import errno
import os
import secrets
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from string_runtime.effects.gate import Permit
from string_runtime.effects.shell import watchdog
from string_runtime.effects.shell.family import MARK, Family, end
from string_runtime.effects.shell.terminal import CONFINED
from string_runtime.errors import NotFound, TooLarge

if TYPE_CHECKING:
    from string_runtime.effects.sandbox.enclosure import Enclosure


class Child:
    """Bash, leading a session of its own. Until `release`, it cannot outlive this process.

    `caller_env` is needed where `env` also has an app's values.
    """

    def __init__(
        self,
        arguments: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        streams: tuple[int, int, int],
        permit: Permit,
        *,
        keep: Sequence[int] = (),
        mark: str = "",
        terminal: str = "",
        caller_env: Mapping[str, str] | None = None,
    ) -> None:
        mark = mark or new_mark()
        self._enclosure: Enclosure | None = None
        sandbox = self._confine(permit, env, env if caller_env is None else caller_env, terminal)
        try:
            process = subprocess.Popen(
                [
                    *sandbox,
                    watchdog.BASH if sandbox else "bash",
                    "--norc",
                    "--noprofile",
                    *arguments,
                ],
                executable=None if sandbox else watchdog.BASH,
                cwd=cwd,
                env={**env, "PWD": str(cwd), MARK: mark},
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                pass_fds=keep,
                start_new_session=True,
            )
        except OSError as error:
            if self._enclosure:
                self._enclosure.release()
            if error.errno == errno.E2BIG:
                raise TooLarge("The values are too large to start a program with.") from error
            if not cwd.is_dir():
                raise NotFound(f"The folder {cwd} no longer exists.") from error
            raise
        self.pid = process.pid
        self.family = Family(mark, process.pid)
        watchdog.watch(self.family)
        loop = asyncio.get_running_loop()
        self.status: asyncio.Future[int] = loop.create_future()
        threading.Thread(target=self._await_exit, args=(process, loop), daemon=True).start()

    async def end(self) -> None:
        """End it with everything that it started. Cancelling this does not spare them."""
        family = self.family._replace(exited=self.status.done())
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, end, [family]))
        await asyncio.wait([self.status], timeout=1)

    def work_for(self, permit: Permit) -> None:
        """It is given a further command."""
        if self._enclosure:
            self._enclosure.work_for(permit.gate)

    def release(self) -> None:
        watchdog.release(self.family)
        if self._enclosure:
            self._enclosure.release()

    def left_jobs(self) -> bool:
        """Whether anything is still in its process group."""
        try:
            os.killpg(self.pid, 0)
        except OSError:
            return False
        return True

    def _confine(
        self, permit: Permit, env: Mapping[str, str], caller_env: Mapping[str, str], terminal: str
    ) -> Sequence[str]:
        """What goes before bash's command line."""
        if not permit.sandbox:
            return ()
        from string_runtime.effects.sandbox.enclosure import Enclosure

        self._enclosure = Enclosure(permit.sandbox, permit.gate, caller_env)
        if not terminal:
            return self._enclosure.start(env)
        # A sandbox has devices of its own, so it is given this terminal, and a session to own it.
        return (*self._enclosure.start(env, "--dev-bind", terminal, CONFINED), "setsid")

    def _await_exit(
        self, process: subprocess.Popen[bytes], loop: asyncio.AbstractEventLoop
    ) -> None:
        code = process.wait()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(self.status.set_result, 128 - code if code < 0 else code)


def new_mark() -> str:
    return secrets.token_hex(6)

"""One run of bash without a terminal: a shell action, or `/exec`."""

import asyncio
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from string_runtime.body import Spool
from string_runtime.effects.gate import Gate
from string_runtime.effects.shell.child import Child
from string_runtime.effects.shell.terminal import Stream
from string_runtime.errors import StringError
from string_runtime.trust.effects import Spawn
from string_runtime.trust.origin import Origin

# How long a process substitution, as in `> >(tee log)`, may write after bash has exited.
_LINGER = 0.02
_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|XDG_\w+|SSH_AUTH_SOCK"
    r"|(?i:(https?|all|no|ftp)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|NODE_EXTRA_CA_CERTS|DISPLAY|WAYLAND_DISPLAY|DBUS_SESSION_BUS_ADDRESS|VIRTUAL_ENV"
    r"|STRING_(ROOT|PORT|AGENT_ID)"
)


@dataclass(frozen=True, slots=True)
class Process:
    """`shown` is the command as a person should read it; it holds no stored value."""

    script: str
    shown: str
    cwd: Path
    env: Mapping[str, str]
    stdin: bytes = b""
    timeout: float | None = None
    mark: str = ""
    asks: bool = False
    caller_env: Mapping[str, str] | None = None


def inherited_environment(caller: Mapping[str, str], also: Sequence[str] = ()) -> dict[str, str]:
    """What an app's program gets of the caller's environment. `also` has patterns for more."""
    env = {
        name: value
        for name, value in caller.items()
        if _INHERITED.fullmatch(name) or any(fnmatchcase(name, pattern) for pattern in also)
    }
    # A relative entry would find programs in the workspace.
    path = filter(os.path.isabs, env.get("PATH", "").split(os.pathsep))
    env["PATH"] = os.pathsep.join(path) or os.defpath
    env.setdefault("HOME", str(Path.home()))
    return env


async def run_process(
    process: Process,
    gate: Gate,
    origin: Origin,
    stdout: Spool,
    stderr: Spool,
    exited: Callable[[Child], None] | None = None,
) -> int:
    """The exit status, as soon as bash exits. What it left in the background goes on running.

    One spool given twice gets both streams in the order written.
    """
    permit = await gate.permit(Spawn(process.shown, is_shell=True, asks=process.asks), origin)
    with ExitStack() as reading:
        streams, writers = [], []
        with ExitStack() as handed:
            for spool in (stdout,) if stdout is stderr else (stdout, stderr):
                reader, writer = os.pipe()
                handed.callback(os.close, writer)
                writers.append(writer)
                streams.append(Stream(reader, spool.write))
                reading.callback(_let_go, streams[-1])
            stdin = await _input(process.stdin, handed)
            child = Child(
                ["-c", "--", process.script],
                process.cwd,
                process.env,
                (stdin, writers[0], writers[-1]),
                permit,
                mark=process.mark,
                caller_env=process.caller_env,
            )
        reading.callback(child.release)
        gate.record.mark = child.family.mark
        try:
            await _finish(child, streams, process.timeout)
        except BaseException:
            await child.end()
            raise
        if exited:
            exited(child)
        return child.status.result()


async def _input(data: bytes, stack: ExitStack) -> int:
    if not data:
        return subprocess.DEVNULL
    with tempfile.TemporaryFile() as file:
        await asyncio.to_thread(file.write, data)
        file.seek(0)
        stack.callback(os.close, descriptor := os.dup(file.fileno()))
    return descriptor


async def _finish(child: Child, streams: list[Stream], timeout: float | None) -> None:
    ends = [stream.ended for stream in streams]
    waiting: set[asyncio.Future[object]] = {child.status, *ends}  # type: ignore[arg-type]
    try:
        async with asyncio.timeout(timeout):
            while not child.status.done():
                _, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
                for error in filter(None, (end.result() for end in ends if end.done())):
                    raise error
    except TimeoutError:
        raise StringError(f"Stopped at its timeout of {timeout:g} s.", code="TIMEOUT") from None
    if waiting:
        await asyncio.wait(waiting, timeout=_LINGER)


def _let_go(stream: Stream) -> None:
    """A background child that still writes would die of a closed pipe, so `cat` takes it over."""
    stream.drain()
    if not stream.ended.done():
        stream.stop()
        os.set_blocking(stream.descriptor, True)
        sink = subprocess.Popen(
            ["cat"],
            stdin=stream.descriptor,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )
        threading.Thread(target=sink.wait, daemon=True).start()
    stream.close()

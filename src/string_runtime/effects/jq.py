"""Running a jq filter.

The binding holds the interpreter's lock, reads the environment and aborts when memory runs out, so
each filter gets a process of its own, with no environment and with limits that also end an orphan.
"""

import asyncio
import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from string_runtime.body import MIB, RESULT_LIMIT, Body, Spool, describe_size, off_loop
from string_runtime.errors import InvalidPayload, StringError, TooLarge

_CHILD = Path(__file__).with_name("jq_child.py")
_SECONDS = 5
_MEMORY = 1024 * MIB
# jq's values take up to this many times the room of their text.
_GROWTH = 30


@dataclass(frozen=True, slots=True)
class Program:
    """`variables` are JSON texts by name; `flags` are jq's one-letter options."""

    source: str
    variables: Mapping[str, str]
    flags: str = ""
    indent: str = ""


async def run_jq(program: Program, body: Body) -> Body:
    """The results, one a line. JSON Lines and CSV are given to the filter a row at a time."""
    seconds, memory = _SECONDS + body.size // MIB, _MEMORY + _GROWTH * body.size
    order = asdict(program) | {"seconds": seconds, "memory": memory, "path": sys.path}
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as complaints:
        await off_loop(body.size, lambda: _write(given, json.dumps(order), body))
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", str(_CHILD)],
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=complaints,
            env={},
            cwd="/",
            start_new_session=True,
        )
        try:
            output = await asyncio.to_thread(_collect, process)
        finally:
            process.kill()
        if process.returncode:
            complaints.seek(0)
            said = complaints.read(1000).decode(errors="replace").strip()
            raise _failure(process.returncode, said, seconds, memory)
    return output


def _write(file: IO[bytes], order: str, body: Body) -> None:
    file.write(order.encode() + b"\n")
    file.writelines(body.chunks())
    file.seek(0)


def _collect(process: subprocess.Popen[bytes]) -> Body:
    spool = Spool()
    with process:
        while process.stdout and (chunk := process.stdout.read(MIB)):
            spool.write(chunk)
            if spool.size > RESULT_LIMIT:
                process.kill()
                raise TooLarge(f"jq: the output is over {RESULT_LIMIT // MIB} MiB.")
    return spool.body()


def _failure(status: int, said: str, seconds: int, memory: int) -> StringError:
    if status in (-signal.SIGXCPU, -signal.SIGALRM):
        return StringError(f"jq: stopped at its limit of {seconds} s.", code="TIMEOUT")
    if status < 0 or not said:
        return TooLarge(f"jq: the filter needs more than its {describe_size(memory)} of memory.")
    return InvalidPayload(f"jq: {said}")

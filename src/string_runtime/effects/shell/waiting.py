"""Whether the program in a terminal's foreground is waiting for input.

Linux can say so exactly. Elsewhere, and for a program that we may not inspect (`sudo`), it is
guessed from the terminal's mode and the last line of output.
"""

import os
import platform
import re
import select
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path

import psutil

from string_runtime.effects.shell.terminal import CONFINED, Terminal

_PROMPT = re.compile(rb"(?:[:?>$#\])]|\.\.\.)[ \t]?(?:\x1b\[[0-?]*[@-~])*\Z")
_SELECT, _POLL = {"x86_64": (("23", "270"), ("7", "271")), "aarch64": (("72",), ("73",))}.get(
    platform.machine(), ((), ())
)
_MOST_DESCRIPTORS = 1024


class Waiting(Enum):
    """Each value is how many seconds it must hold, with no output, to be believed."""

    NO = float("inf")
    READING = 0.015
    WATCHING = 0.06  # for input and nothing else
    LISTENING = 0.5  # for input among other things, as `ssh` and `node` do
    GUESSED = 0.8


def waiting(terminal: Terminal, shell: int, last_output: bytes) -> Waiting:
    if terminal.unread():
        return Waiting.NO
    if sys.platform == "linux" and _has_reader(terminal):
        return Waiting.READING
    processes = list(_foreground(terminal.foreground(), shell))
    if sys.platform == "linux" and _SELECT:
        with suppress(PermissionError):
            found = (each for pid in processes for each in _polls(pid, terminal.path))
            return min(found, key=lambda each: each.value, default=Waiting.NO)
    prompted = not terminal.reads_lines() or _PROMPT.search(last_output)
    return Waiting.GUESSED if prompted and all(map(_is_asleep, processes)) else Waiting.NO


def _has_reader(terminal: Terminal) -> bool:
    """A blocked reader holds the terminal's read lock, so even a read of no bytes would block."""
    try:
        probe = os.open(terminal.path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return False
    try:
        os.read(probe, 0)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(probe)
    return False


def _foreground(group: int, shell: int) -> Iterator[int]:
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getpgid(pid) == group and os.getsid(pid) == shell:
                yield pid


def _is_asleep(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_RUNNING
    except psutil.Error:
        return False


def _polls(pid: int, terminal: str) -> list[Waiting]:
    """How each thread of a process that watches the terminal does so."""
    found, process = [], Path(f"/proc/{pid}")
    try:
        for thread in (process / "task").iterdir():
            watched = _watched(process, (thread / "syscall").read_text("ascii").split())
            targets = {os.readlink(process / "fd" / str(number)) for number in watched}
            if targets & {terminal, "/dev/tty", CONFINED}:
                found.append(Waiting.WATCHING if len(watched) == 1 else Waiting.LISTENING)
    except PermissionError:
        raise
    except (OSError, struct.error, OverflowError):  # it has moved on
        return []
    return found


def _watched(process: Path, call: list[str]) -> list[int]:
    """The descriptors that a blocked system call waits to read. See proc_pid_syscall(5)."""
    if len(call) < 7:
        return []
    first, second = int(call[1], 16), int(call[2], 16)
    if call[0] in _SELECT and second:
        count = min(first, _MOST_DESCRIPTORS)
        bits = int.from_bytes(_memory(process, second, (count + 7) // 8), "little")
        return [number for number in range(count) if bits >> number & 1]
    if call[0] in _POLL:
        entries = struct.iter_unpack(
            "ihh", _memory(process, first, 8 * min(second, _MOST_DESCRIPTORS))
        )
        return [number for number, events, _ in entries if number >= 0 and events & select.POLLIN]
    with suppress(FileNotFoundError):
        # Only an epoll descriptor has `tfd` lines.
        info = (process / "fdinfo" / str(first)).read_text("ascii", errors="replace")
        watched = re.findall(r"^tfd:\s*(\d+) events:\s*(\w+)", info, re.MULTILINE)
        return [int(number) for number, events in watched if int(events, 16) & select.POLLIN]
    return []


def _memory(process: Path, address: int, size: int) -> bytes:
    with open(process / "mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)

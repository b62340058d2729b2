"""Finding and ending everything that a command started, however it detached itself.

A process belongs to a command when it is in the command's session, carries the command's mark in
its environment, or descends from one that does. Run as a script, this ends the families named.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil

MARK = "STRING_MARK"
_GRACE = 0.5


class Family(NamedTuple):
    """`mark` also covers `mark.N`. Once the leader has `exited`, its number may be reused."""

    mark: str
    session: int = 0
    exited: bool = False

    def __str__(self) -> str:
        return f"{self.mark},{self.session},{'x' * self.exited}"

    @classmethod
    def parse(cls, text: str) -> "Family":
        mark, session, exited = text.split(",")
        return cls(mark, int(session), bool(exited))


def end(families: Iterable[Family], also: Callable[[psutil.Process], bool] | None = None) -> None:
    """Ask them to stop, then make them. Blocks for as long as that takes."""
    families = list(families)
    found = _members(families, also)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGCONT):
        _send(found, number)
    _await_end(found)
    # Each round also catches whatever was forked during the last one.
    for _ in range(10):
        if not (found := _members(families, also) | set(filter(is_alive, found))):
            return
        _send(found, signal.SIGKILL)
        _await_end(found)


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def inner_group(pid: int) -> int:
    """Its process group, as numbered inside its own pid namespace. Linux only."""
    with open(f"/proc/{pid}/status", "rb") as status:
        return next((int(line.split()[-1]) for line in status if line.startswith(b"NSpgid:")), 0)


def _members(
    families: list[Family], also: Callable[[psutil.Process], bool] | None
) -> set[psutil.Process]:
    marks = tuple(f"{family.mark}." for family in families)
    sessions = {
        family.session
        for family in families
        if family.session and not (family.exited and psutil.pid_exists(family.session))
    }
    children: dict[int, list[psutil.Process]] = {}
    found: list[psutil.Process] = []
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
            if (
                os.getsid(pid) in sessions
                or (also is not None and also(process))
                or f"{process.environ().get(MARK)}.".startswith(marks)
            ):
                found.append(process)
    for process in found:
        found += children.pop(process.pid, [])
    return set(filter(is_alive, found))


def _send(processes: Iterable[psutil.Process], number: int) -> None:
    # Parents first, so that none sees its child end and goes on to its next command.
    for process in sorted(processes, key=lambda each: (each.create_time(), each.pid)):
        with suppress(psutil.Error):
            process.send_signal(number)


def _await_end(processes: set[psutil.Process]) -> None:
    deadline = time.monotonic() + _GRACE
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.005)


if __name__ == "__main__":
    end(map(Family.parse, sys.argv[1:]))

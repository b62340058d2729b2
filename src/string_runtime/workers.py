"""Worker processes, for work on large inputs that a thread could not keep from other topics.

A thread shares the interpreter's lock and its heap. One call into C, the collecting of a million
objects or their freeing stops every other thread, and the memory that they leave in pieces is never
given back. So a function from bytes to a small value runs in a process when its input is large.

A worker runs only String's own code, and has no environment. It does one job at a time, and is
kept for the next while it stays small. It ends when its stdin closes.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar, cast

from string_runtime.body import MIB
from string_runtime.errors import LoadError, StringError

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as own; own.serve()"
_IDLE_SECONDS = 60
_MOST_IDLE = 2
_LARGEST_IDLE = 60 * MIB

T = TypeVar("T")


class _Worker:
    def __init__(self) -> None:
        import tempfile

        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _PROGRAM, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"TMPDIR": tempfile.gettempdir()},
            cwd="/",
            start_new_session=True,
        )
        self._jobs = cast(IO[bytes], self.process.stdin)
        self._outcomes = cast(IO[bytes], self.process.stdout)

    def ask(self, function: Callable[..., Any], arguments: tuple[object, ...]) -> tuple[Any, Any]:
        """What the function returned, and what it raised."""
        try:
            # Both pass through the pipe a frame at a time, and other threads run in between.
            pickle.dump((function, arguments), self._jobs, pickle.HIGHEST_PROTOCOL)
            self._jobs.flush()
            value, error = pickle.load(self._outcomes)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            self.end()
            cause = f"its process ended with status {self.process.returncode}"
            raise LoadError(f"Reading it failed: {cause}. It may be too large.") from None
        return value, error

    def is_small(self) -> bool:
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).memory_info().rss <= _LARGEST_IDLE
        return False

    def end(self) -> None:
        self.process.kill()
        with suppress(BrokenPipeError):
            self._jobs.close()
        self._outcomes.close()
        self.process.wait()


class _Pool:
    """A job never waits for a worker: if all are busy, another starts."""

    def __init__(self) -> None:
        self.is_in_worker = False
        self._idle: dict[_Worker, threading.Timer] = {}
        self._lock = threading.Lock()

    def take(self) -> _Worker:
        while True:
            with self._lock:
                if not self._idle:
                    break
                worker, timer = self._idle.popitem()
            timer.cancel()
            if worker.process.poll() is None:
                return worker
            worker.end()
        atexit.unregister(end_idle_workers)
        atexit.register(end_idle_workers)
        return _Worker()

    def give_back(self, worker: _Worker) -> None:
        if len(self._idle) >= _MOST_IDLE or not worker.is_small():
            worker.end()
            return
        timer = threading.Timer(_IDLE_SECONDS, self._end_if_idle, [worker])
        timer.daemon = True
        with self._lock:
            self._idle[worker] = timer
        timer.start()

    def end_idle(self) -> None:
        for worker in list(self._idle):
            self._end_if_idle(worker)

    def _end_if_idle(self, worker: _Worker) -> None:
        with self._lock:
            timer = self._idle.pop(worker, None)
        if timer:
            timer.cancel()
            worker.end()


_pool = _Pool()


def in_worker(function: Callable[..., T], *arguments: object, when: bool) -> T:
    """`function(*arguments)`: in a worker `when` the input is large, and else in this thread.

    It blocks, so call it in a thread. The function, its arguments and its result are pickled.
    """
    if not when or _pool.is_in_worker:
        return function(*arguments)
    worker = _pool.take()
    try:
        value, error = worker.ask(function, arguments)
    except BaseException:
        worker.end()
        raise
    _pool.give_back(worker)
    if error:
        raise error
    return cast(T, value)


def end_idle_workers() -> None:
    _pool.end_idle()


def serve() -> None:
    """The worker's side."""
    _pool.is_in_worker = True
    jobs, outcomes = sys.stdin.buffer, open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # A library that prints must not write into an outcome.
    with suppress(EOFError):
        while True:
            pickle.dump(_outcome(*pickle.load(jobs)), outcomes, pickle.HIGHEST_PROTOCOL)
            outcomes.flush()


def _outcome(function: Callable[..., Any], arguments: tuple[object, ...]) -> tuple[Any, Any]:
    try:
        return function(*arguments), None
    except Exception as error:
        if not isinstance(error, StringError):
            error.add_note(traceback.format_exc())  # for the log
        return None, error

"""Sifting the files of a folder for a search.

The walk and the guard stay in this process, so a worker is given only paths that may be read. A
small folder needs no worker. A large one is shared among a few, which last as long as the search.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from itertools import cycle, islice
from pathlib import Path

from string_runtime.effects.gate import Gate
from string_runtime.effects.sifting_child import Findings, sift_files
from string_runtime.effects.walk import Passed, Wanted, walk
from string_runtime.errors import LoadError
from string_runtime.formats.sieve import Sieve
from string_runtime.trust.effects import Read

_PROGRAM = """import sys
sys.path[:] = sys.argv[1:]
from string_runtime.effects.sifting_child import main
main()"""
_BATCH = 250
# Sifting so many batches takes about as long as starting the workers.
_BATCHES_ALONE = 8
_MOST_WORKERS = 4
# A worker's unread answers to so many batches fit in the smallest pipe, so it never blocks.
_BATCHES_AHEAD = 6


def sifted_files(
    gate: Gate, top: Path, wanted: Wanted, passed: Passed, sieve: Sieve
) -> Generator[tuple[str, int, int], None, None]:
    """Each file of a walk that may be read unasked: its name, its `Sifted` and the size read."""
    start = os.path.join(top, "")
    names = _allowed(gate, top, wanted, passed)
    batches = iter(lambda: list(islice(names, _BATCH)), [])
    for batch in islice(batches, _BATCHES_ALONE):
        paths = [os.fsencode(start + name) for name in batch]
        yield from zip(batch, *sift_files(sieve, paths), strict=True)
    count = min(os.cpu_count() or 1, _MOST_WORKERS)
    workers: list[_SiftingWorker] = []
    waiting: deque[tuple[list[str], _SiftingWorker]] = deque()
    with ExitStack() as stack:
        for batch, turn in zip(batches, cycle(range(count))):
            if turn == len(workers):
                workers.append(_SiftingWorker(sieve))
                stack.callback(workers[turn].kill)
            workers[turn].send(os.fsencode("\0".join(start + name for name in batch)))
            waiting.append((batch, workers[turn]))
            if len(waiting) == count * _BATCHES_AHEAD:
                oldest, worker = waiting.popleft()
                yield from zip(oldest, *worker.receive(), strict=True)
        for batch, worker in waiting:
            yield from zip(batch, *worker.receive(), strict=True)


def _allowed(gate: Gate, top: Path, wanted: Wanted, passed: Passed) -> Iterator[str]:
    clears = gate.guard.clearance(top)
    for name in walk(gate, top, wanted, passed=passed):
        if clears(name) or gate.allows(Read(top / name)):
            yield name
        else:
            passed.withheld.append(name)


class _SiftingWorker:
    """One process that runs `sifting_child.py`. It ends when its stdin closes, as when we die."""

    def __init__(self, sieve: Sieve) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={},
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._orders, self._answers = self._process.stdin, self._process.stdout
        self.send(sieve.expressions)

    def send(self, order: list[str] | bytes) -> None:
        # If it has ended, `receive` will say so.
        with suppress(BrokenPipeError):
            pickle.dump(order, self._orders)
            self._orders.flush()

    def receive(self) -> Findings:
        try:
            findings: Findings = pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            raise LoadError(f"A worker of the search ended with status {status}.") from None
        return findings

    def kill(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._orders.close()
        self._answers.close()
        self._process.wait()

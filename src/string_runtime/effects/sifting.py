"""Sifting the files of a folder for a search.

The walk and the guard stay in this process, so a worker is given only paths that may be read, and
tells nothing of their text. A small folder needs no worker.
"""

import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from string_runtime.effects.gate import Gate
from string_runtime.effects.sifting_files import sift_files
from string_runtime.effects.walk import Passed, Wanted, walk
from string_runtime.formats.sieve import Sieve
from string_runtime.trust.effects import Read
from string_runtime.workers import in_worker

# Sifting so many files takes about as long as starting a worker.
_SIFTED_HERE = 2000
_BATCH = 1000
_MOST_WORKERS = 4
_BATCHES_AHEAD = 16


def sifted_files(
    gate: Gate, top: Path, wanted: Wanted, passed: Passed, sieve: Sieve
) -> Generator[tuple[str, int, int], None, None]:
    """Each file of a walk that may be read unasked: its name, its `Sifted` and the size read."""
    start = os.path.join(top, "")
    names = _allowed(gate, top, wanted, passed)

    def sift(batch: list[str], *, in_a_worker: bool) -> Iterator[tuple[str, int, int]]:
        # A worker has no locale, so it could encode a name differently.
        paths = os.fsencode(start + f"\0{start}".join(batch)).split(b"\0")
        return zip(batch, *in_worker(sift_files, sieve, paths, when=in_a_worker), strict=True)

    if first := list(islice(names, _SIFTED_HERE)):
        yield from sift(first, in_a_worker=False)
    waiting: deque[Future[Iterator[tuple[str, int, int]]]] = deque()
    threads = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS))
    try:
        while batch := list(islice(names, _BATCH)):
            waiting.append(threads.submit(sift, batch, in_a_worker=True))
            while waiting and (waiting[0].done() or len(waiting) > _BATCHES_AHEAD):
                yield from waiting.popleft().result()
        for each in waiting:
            yield from each.result()
    finally:
        threads.shutdown(cancel_futures=True)


def _allowed(gate: Gate, top: Path, wanted: Wanted, passed: Passed) -> Iterator[str]:
    clears = gate.guard.clearance(top)
    for name in walk(gate, top, wanted, passed=passed):
        if clears(name) or gate.allows(Read(top / name)):
            yield name
        else:
            passed.withheld.append(name)

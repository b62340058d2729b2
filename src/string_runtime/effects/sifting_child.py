"""Reading files for a sieve, and the worker process that does so for a large search.

A worker reads pickles from stdin until it closes: first a sieve's expressions, and then paths,
parted by NULs. It answers on stdout. It opens no file but those, and tells nothing of their text.
"""

import os
import pickle
import sys
from collections.abc import Iterable
from contextlib import suppress

from string_runtime.formats.sieve import Sieve, Sifted

_NO_LINK_NO_WAIT = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
# Asking for more at first would cost each small file a large allocation.
_BEGINNING = 96 * 1024
_REST = 8 * 1024 * 1024

Findings = tuple[bytearray, list[int]]
"""For each file its `Sifted`, and how much of it was read."""


def sift_files(sieve: Sieve, paths: Iterable[bytes]) -> Findings:
    """A search spends most of its time in this loop, which is why it makes no `Path` or `Body`."""
    outcomes, sizes = bytearray(), []
    for path in paths:
        try:
            descriptor = os.open(path, _NO_LINK_NO_WAIT)
            try:
                data = os.read(descriptor, _BEGINNING)
                is_whole = len(data) < _BEGINNING
                if not is_whole and 0 not in data:
                    data += os.read(descriptor, _REST)
                    is_whole = len(data) < _BEGINNING + _REST
            finally:
                os.close(descriptor)
        except OSError:
            outcomes.append(Sifted.UNREADABLE)
            sizes.append(0)
        else:
            outcomes.append(sieve.sift(data, is_whole=is_whole))
            sizes.append(len(data))
    return outcomes, sizes


def main() -> None:
    orders, answers = sys.stdin.buffer, sys.stdout.buffer
    sieve = Sieve(pickle.load(orders))
    with suppress(EOFError):
        while True:
            paths = pickle.load(orders).split(b"\0")
            pickle.dump(sift_files(sieve, paths), answers)
            answers.flush()

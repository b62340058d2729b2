"""Reading files for a sieve. A worker runs this, so it imports little."""

import os
from collections.abc import Iterable

from string_runtime.formats.sieve import Sieve, Sifted

_NO_LINK_NO_WAIT = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
# The rest is read only of what may be text.
_BEGINNING = 96 * 1024
_REST = 8 * 1024 * 1024


def sift_files(sieve: Sieve, paths: Iterable[bytes]) -> tuple[bytearray, list[int]]:
    """For each file its `Sifted`, and how much of it was read.

    A search spends most of its time in this loop, which is why it makes no `Path` and no `Body`.
    """
    outcomes, sizes = bytearray(), []
    # Reading into one buffer is quicker than making and shrinking one for each file.
    buffer = memoryview(bytearray(_BEGINNING))
    for path in paths:
        try:
            descriptor = os.open(path, _NO_LINK_NO_WAIT)
            try:
                data = buffer[: os.readv(descriptor, (buffer,))].tobytes()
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

"""Reading a pipe or a terminal as its bytes arrive."""

import asyncio
import os
from collections.abc import Callable

from string_runtime.body import KIB, MIB

_CHUNK = 64 * KIB


class Stream:
    """Owns `descriptor`, and hands what it reads to `deliver`. `ended` holds what that raised."""

    def __init__(self, descriptor: int, deliver: Callable[[bytes], None]) -> None:
        self.descriptor = descriptor
        self._deliver = deliver
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[OSError | None] = self._loop.create_future()
        os.set_blocking(descriptor, False)
        self._loop.add_reader(descriptor, self.drain, 4 * _CHUNK)

    def drain(self, limit: int = MIB) -> None:
        """Deliver what has been written so far. A writer that never pauses cannot hold this up."""
        while limit > 0 and not self.ended.done():
            try:
                data = os.read(self.descriptor, _CHUNK)
            except BlockingIOError:
                return
            except OSError:  # how a terminal reports its end
                data = b""
            if not data:
                self.stop()
                return
            limit -= len(data)
            try:
                self._deliver(data)
            except OSError as error:
                self.stop(error)

    def stop(self, error: OSError | None = None) -> None:
        if not self.ended.done():
            self._loop.remove_reader(self.descriptor)
            self.ended.set_result(error)

    def close(self) -> None:
        self.stop()
        os.close(self.descriptor)

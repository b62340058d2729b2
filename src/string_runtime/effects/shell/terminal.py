"""Reading a pipe or a pseudo-terminal, and the terminal of a persistent shell."""

import asyncio
import fcntl
import os
import sys
import termios
from collections.abc import Callable
from contextlib import suppress

from string_runtime.body import KIB, MIB

_CHUNK = 64 * KIB
_SIZE = (50, 200)
_OUTPUT, _LOCAL, _CHARACTERS = 1, 3, 6
# A terminal drops what does not fit its line: 4,096 bytes on Linux and 1,024 on macOS.
_PIECE = 512
CONFINED = "/dev/console"  # what a terminal is called inside a sandbox
_END_OF_INPUT = b"\x04"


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


class Terminal:
    """`device` is the side that programs use. We keep it open, to see what they have not read."""

    def __init__(self, deliver: Callable[[bytes], None]) -> None:
        master, self.device = os.openpty()
        self.path = os.ttyname(self.device)
        self._modes = termios.tcgetattr(self.device)
        self._modes[_OUTPUT] &= ~termios.OPOST
        self._modes[_LOCAL] &= ~(termios.ECHO | termios.ECHONL)
        termios.tcsetwinsize(self.device, _SIZE)
        self._unsent = bytearray()
        self.output = Stream(master, deliver)
        self.reset()

    def reset(self) -> int:
        """Undo `stty`, and drop the input that nothing read. Returns its size."""
        with suppress(termios.error):
            termios.tcsetattr(self.device, termios.TCSANOW, self._modes)
        return self.drop_input()

    def drop_input(self) -> int:
        unread, self._unsent = self.unread(), bytearray()
        asyncio.get_running_loop().remove_writer(self.output.descriptor)
        with suppress(termios.error):
            termios.tcflush(self.device, termios.TCIFLUSH)
        return unread

    def unread(self) -> int:
        try:
            queued = fcntl.ioctl(self.device, termios.FIONREAD, bytes(4))
        except OSError:
            return 0
        return int.from_bytes(queued, sys.byteorder) + len(self._unsent)

    def reads_lines(self) -> bool:
        """False while a program takes each key as it comes, as a REPL or an editor does."""
        try:
            return bool(termios.tcgetattr(self.device)[_LOCAL] & termios.ICANON)
        except termios.error:
            return True

    def foreground(self) -> int:
        """The process group that may read; 0 when there is none."""
        try:
            return os.tcgetpgrp(self.output.descriptor)
        except OSError:
            return 0

    def type(self, text: bytes) -> None:
        """Ctrl-D within a line hands over what there is of it, so a line may be of any length."""
        joint = _END_OF_INPUT if self.reads_lines() else b""
        for line in text.splitlines(keepends=True):
            self._unsent += joint.join(line[at : at + _PIECE] for at in range(0, len(line), _PIECE))
        self._send()

    def end_input(self) -> None:
        self.type(_END_OF_INPUT)

    def close(self) -> None:
        asyncio.get_running_loop().remove_writer(self.output.descriptor)
        self.output.close()
        os.close(self.device)

    def _send(self) -> None:
        loop, master = asyncio.get_running_loop(), self.output.descriptor
        try:
            del self._unsent[: os.write(master, self._unsent[: 64 * _PIECE])]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()
        if self._unsent:
            loop.add_writer(master, self._send)
        else:
            loop.remove_writer(master)

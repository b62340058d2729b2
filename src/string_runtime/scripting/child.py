"""The process that runs a topic's scripts: `python -m … CHANNEL INTERRUPTS`.

On the descriptor CHANNEL it is sent an order, makes requests, and says how that ended. An order is
`code` to run; that, and a `function` of it to call with `arguments`; or a function to `export`.
A byte on INTERRUPTS stops the script. That is no signal from outside, which would end a sandbox.
"""

import json
import os
import signal
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from string_runtime.scripting.cells import Cells
from string_runtime.scripting.frames import LENGTHS, Frame
from string_runtime.scripting.programs import ProgramWatch


class RuntimeChannel:
    """One exchange at a time, whichever thread asks. An interrupt waits for its end."""

    def __init__(self, descriptor: int) -> None:
        self.is_running = False
        self._reader = open(descriptor, "rb")  # noqa: SIM115
        self._writer = open(descriptor, "wb", closefd=False)  # noqa: SIM115
        self._turn = threading.Lock()
        self._exchanging: int | None = None
        self._interrupted = False
        self._process = os.getpid()

    def exchange(self, request: Mapping[str, Any]) -> Frame:
        if os.getpid() != self._process:
            raise RuntimeError("A forked process cannot call apps. Use threads.")
        packed = Frame(request).head()
        with self._turn:
            self._exchanging = threading.get_ident()
            try:
                answer = self._send_and_receive(packed)
            finally:
                self._exchanging = None
                interrupted, self._interrupted = self._interrupted, False
        if self.is_running and (interrupted or answer.fields.get("interrupted")):
            raise KeyboardInterrupt
        return answer

    def interrupt(self, *_: object) -> None:
        if self._exchanging == threading.get_ident():
            self._interrupted = True
        elif self.is_running:
            raise KeyboardInterrupt

    def _send_and_receive(self, packed: bytes) -> Frame:
        self._writer.write(packed)
        self._writer.flush()
        lengths = self._reader.read(LENGTHS.size)
        if len(lengths) < LENGTHS.size:
            os._exit(0)
        head, size = LENGTHS.unpack(lengths)
        return Frame(json.loads(self._reader.read(head)), self._reader.read(size))


def main() -> None:
    channel_descriptor, interrupts = map(int, sys.argv[1:])
    for descriptor in (channel_descriptor, interrupts):
        os.set_inheritable(descriptor, False)
    channel = RuntimeChannel(channel_descriptor)
    signal.signal(signal.SIGINT, channel.interrupt)
    threading.Thread(target=_relay_interrupts, args=(interrupts,), daemon=True).start()
    sys.argv = [""]
    # The workspace comes last, so that a `json.py` in it never stands in for the library's.
    sys.path.append("")
    sys.dont_write_bytecode = True
    cells, programs = Cells(channel.exchange), ProgramWatch(channel.exchange)
    ending: dict[str, str] = {}
    while True:
        order = channel.exchange({"op": "done", **ending}).fields
        programs.switch(order["reports_programs"])
        ending = _carry_out(cells, channel, order)


def _carry_out(cells: Cells, channel: RuntimeChannel, order: Mapping[str, Any]) -> dict[str, str]:
    cells.offer(order["apps"], order["allowed"])
    try:
        channel.is_running = True
        _restore_streams()
        if order["folder"]:
            os.chdir(order["folder"])
        if "export" in order:
            from string_runtime.scripting.exporting import export

            return export(cells, order["export"], order["apps"])
        if "function" in order:
            cells.run(order["code"], shows_value=False)
            return {"returned": cells.call(order["function"], order["arguments"])}
        cells.run(order["code"])
        return {}
    except SystemExit as ending:
        return {"error": f"SystemExit: {ending.code}"} if ending.code else {}
    except BaseException as error:
        return {"error": cells.describe(error)}
    finally:
        channel.is_running = False
        for stream in (sys.__stdout__, sys.__stderr__):
            with suppress(OSError, ValueError):
                if stream:
                    stream.flush()


def _restore_streams() -> None:
    """An earlier script may have closed or replaced them, which would silence all later ones."""
    for descriptor, name in enumerate(("stdout", "stderr"), 1):
        stream = getattr(sys, f"__{name}__")
        try:
            stream.flush()
        except ValueError:
            stream = open(descriptor, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
        # Each line goes out at once: in order with a subprocess's, and not lost in a crash.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
        setattr(sys, f"__{name}__", stream)
        setattr(sys, name, stream)


def _relay_interrupts(descriptor: int) -> None:
    while os.read(descriptor, 1):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


if __name__ == "__main__":
    main()

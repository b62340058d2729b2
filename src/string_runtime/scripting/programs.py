"""Putting the programs that a script starts to the policy's `command` rules.

It sees what the standard library starts. Code that calls the system itself gets past it, as any
program can: only the sandbox binds those.
"""

import os
import shlex
import sys
from typing import Any

from string_runtime.scripting.apps import Exchange, ask

_STARTS = ("subprocess.Popen", "os.posix_spawn", "os.exec")


class ProgramWatch:
    """A start that is refused raises `AppError`. A hook is slow, so it waits to be needed."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._is_on = self._is_hooked = False
        self._by_subprocess = ""

    def switch(self, is_on: bool) -> None:
        self._is_on = is_on
        if is_on and not self._is_hooked:
            self._is_hooked = True
            sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.system":
            text = os.fsdecode(arguments[0])
        elif event in _STARTS:
            program, words = arguments[:2]
            text = shlex.join(map(os.fsdecode, [program, *list(words)[1:]]))
        else:
            return
        # `subprocess` may hand the start that it has just announced on to `os`.
        is_repeated = event == "os.posix_spawn" and text == self._by_subprocess
        self._by_subprocess = ""
        if self._is_on and not is_repeated:
            ask(self._exchange, {"op": "program", "target": text})
        if event == "subprocess.Popen":
            self._by_subprocess = text

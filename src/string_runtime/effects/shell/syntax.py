"""Refusing a message that bash cannot parse, before any of it runs.

Bash 5.2 can crash on the command after an unclosed `$(`, so a persistent shell never sees one.
"""

import asyncio
import subprocess
from contextlib import suppress

from string_runtime.body import KIB
from string_runtime.effects.shell.watchdog import BASH
from string_runtime.errors import TooLarge
from string_runtime.sfmd.shell_syntax import parse

_QUICK_TO_PARSE = 4 * KIB


async def syntax_error(command: str) -> str:
    """What bash says is wrong, or nothing. It is asked only when the grammar has doubts."""
    script = command.encode(errors="replace") + b"\n"
    with suppress(TooLarge):
        if len(script) < _QUICK_TO_PARSE and not parse(script).root.has_error:
            return ""
    check = await asyncio.to_thread(
        subprocess.run,
        ["bash", "-O", "extglob", "-n"],
        executable=BASH,
        input=script,
        capture_output=True,
        env={},
    )
    return check.stderr.decode(errors="replace") if check.returncode else ""

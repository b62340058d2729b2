"""Ends our commands when this process ends without the chance to, as it does on `kill -9`.

A small shell holds the list. Its input closes when this process goes, whatever the cause.
"""

import os
import sys
from contextlib import suppress
from functools import cache

from string_runtime.effects.shell import family
from string_runtime.effects.shell.family import Family

BASH = "/bin/bash" if os.path.exists("/bin/bash") else "bash"

_SCRIPT = """trap '' INT HUP; cd /; list=' '
while read -r sign name; do
  if [ "$sign" = + ]; then list="$list$name "; else list=${list/ $name / }; fi
done
[ "$list" = ' ' ] || exec "$0" -P "$1" $list"""


def watch(watched: Family) -> None:
    _tell(f"+ {watched}\n")


def release(watched: Family) -> None:
    _tell(f"- {watched}\n")


def _tell(line: str) -> None:
    try:
        os.write(_pipe(), line.encode())
    except BrokenPipeError:
        os.close(_pipe())
        _pipe.cache_clear()
        with suppress(BrokenPipeError):
            os.write(_pipe(), line.encode())


@cache
def _pipe() -> int:
    reader, writer = os.pipe()
    quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_WRONLY, 0) for number in (1, 2)]
    try:
        os.posix_spawnp(
            BASH,
            ["string-watchdog", "--norc", "-c", _SCRIPT, sys.executable, family.__file__],
            {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            file_actions=[(os.POSIX_SPAWN_DUP2, reader, 0), *quiet],
            setpgroup=0,
        )
    finally:
        os.close(reader)
    return writer

"""The program behind the survey app. It prints JSON, which String shows as a table."""

import json
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

SKIPPED = ("node_modules", "__pycache__")
LARGEST_TEXT = 10_000_000


def files(folder: str) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in SKIPPED)
        yield from (path for name in sorted(names) if (path := Path(parent, name)).is_file())


def lines(path: Path) -> list[bytes]:
    """Empty for a binary, huge or unreadable file."""
    readable = path.stat().st_size <= LARGEST_TEXT and os.access(path, os.R_OK)
    data = path.read_bytes() if readable else b""
    return [] if b"\0" in data else data.splitlines()


def kinds(folder: str) -> object:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for path in files(folder):
        found = {"files": 1, "lines": len(lines(path)), "bytes": path.stat().st_size}
        totals[path.suffix.lower() or "(none)"].update(found)
    ranked = sorted(totals, key=lambda kind: -totals[kind]["lines"])
    return [{"kind": kind, **totals[kind]} for kind in ranked]


def largest(folder: str, limit: str) -> object:
    sizes = sorted(((path.stat().st_size, str(path)) for path in files(folder)), reverse=True)
    return [{"path": path, "kb": round(size / 1000, 1)} for size, path in sizes[: int(limit)]]


def todos(folder: str) -> object:
    return [
        {"at": f"{path}#L{number}", "note": note[0].decode(errors="replace").strip()}
        for path in files(folder)
        for number, line in enumerate(lines(path), 1)
        if (note := re.search(rb"\b(?:TODO|FIXME)\b.{0,200}", line))
    ]


ACTIONS: "dict[str, Callable[..., object]]" = {"kinds": kinds, "largest": largest, "todos": todos}

if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    if not os.path.isdir(arguments[0]):
        sys.exit(f"{arguments[0]} is not a folder.")
    print(json.dumps(ACTIONS[name](*arguments)))

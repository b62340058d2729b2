"""Large inputs through a real daemon: tokens to reach a section, memory, and time against size.

python -m benchmarks.large [sections] [memory] [scaling] [folder]
"""

import json
import random
import re
import shutil
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks.measure import Scratch, chosen_parts, print_table, scratch_daemon, seconds, tokens

MB = 1_000_000
PROSE = "The tide turns twice a day, and the harbour office posts the times at the gate. "
APP = """---
name: big
type: app
---
```act.cat
CLI cat {file}
  file: string (required)
```
"""


def record(number: int) -> dict[str, object]:
    user = {"login": f"user{number % 97}", "url": f"https://example.org/u/{number % 97}"}
    return {"id": number, "title": f"Item {number}", "state": "open", "user": user}


def nested_section(number: int) -> str:
    level = 1 if number % 400 == 0 else 2 if number % 20 == 0 else 3
    return f"{'#' * level} Topic {number} notes\n\n{PROSE * 8}Marker {number}.\n\n"


def flat_section(number: int) -> str:
    return f"## Topic {number} notes\n\n{PROSE * 8}Marker {number}.\n\n"


# A file's beginning, its nth part and its end.
KINDS: dict[str, tuple[str, Callable[[int], str], str]] = {
    "nested.md": ("", nested_section, ""),
    "flat.md": ("", flat_section, ""),
    "build.log": ("", lambda n: f"12:00:{n % 60:02} INFO Item {n} {PROSE}\n", ""),
    "array.json": ('{"items":[', lambda n: json.dumps(record(n)) + ",", '{"id":-1}]}'),
    "rows.jsonl": ("", lambda n: json.dumps(record(n)) + "\n", ""),
    "rows.csv": ("id,title,note\n", lambda n: f'{n},Item {n},"{PROSE}"\n', ""),
}


def write(path: Path, kind: str, size: int) -> int:
    """Returns the number of parts."""
    start, part, end = KINDS[kind]
    with path.open("w", encoding="utf-8") as file:
        written, count = file.write(start), 0
        while written < size:
            written, count = written + file.write(part(count)), count + 1
        file.write(end)
    return count


@contextmanager
def installed() -> Iterator[Scratch]:
    with scratch_daemon() as string:
        (string.workspace / "big.md").write_text(APP, encoding="utf-8")
        string.run("main", "/install ./big.md")
        string.run("main", "/set {_wait_seconds} = 600")
        yield string


def sections() -> None:
    """The dearest way: open the file first, then search for the title, then open the section."""
    rows = []
    for kind in ("nested.md", "flat.md"):
        with scratch_daemon() as string:
            count = write(string.workspace / kind, kind, 5 * MB)
            costs = []
            leaves = [number for number in range(count) if number % 20]
            for number in [leaves[0], leaves[-1], *random.Random(0).sample(leaves, 10)]:
                commands = [f"/open {kind}", f"/grep 'Topic {number} notes'"]
                replies = [string.run(f"t{number}", command) for command in commands]
                commands.append(re.findall(r"next: (/open \S+)", replies[-1])[0])
                replies.append(string.run(f"t{number}", commands[-1]))
                assert f"Marker {number}." in replies[-1], replies[-1]
                costs.append(sum(map(tokens, commands + replies)))
            rows.append([kind, count, len(commands), max(costs)])
    print_table(["5 MB file", "Sections", "Commands", "Most tokens"], rows)


@contextmanager
def peak_rise(pid: int) -> Iterator[list[float]]:
    """Yields a list whose one item is the highest rise of resident memory so far, in MiB."""
    process, done = psutil.Process(pid), threading.Event()
    before, peak = process.memory_info().rss, [0.0]

    def watch() -> None:
        while not done.wait(0.002):
            peak[0] = max(peak[0], (process.memory_info().rss - before) / 2**20)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def memory() -> None:
    rows = []
    for kind in ("build.log", "array.json", "rows.jsonl", "rows.csv"):
        with installed() as string, peak_rise(string.pid) as peak:
            last = write(string.workspace / kind, kind, 200 * MB) - 1
            began = time.perf_counter()
            reply = string.run("main", f"/tool:big.cat {kind}")
            times: list[object] = [time.perf_counter() - began]
            follow_ups = [f"/grep -w 'Item {last}' @out-1", f"/open @out-1 | grep -w 'Item {last}'"]
            for command in follow_ups + re.findall(r"/open @out-1 \| jq '[^']*'", reply):
                began = time.perf_counter()
                assert "Item " in string.run("main", command)
                times.append(time.perf_counter() - began)
            rows.append([kind, peak[0], *[*times, ""][:4]])
    print_table(["200 MB result", "Daemon MiB", "Run s", "/grep s", "grep s", "jq hint s"], rows)


def scaling() -> None:
    sizes, rows = (MB // 20, MB // 2, 5 * MB, 50 * MB), []
    for kind in KINDS:
        verb = "/open" if kind.endswith(".md") else "/tool:big.cat"
        with installed() as string, string.mcp() as mcp:
            times = []
            # The first, smaller file pays for imports.
            for size in (MB // 40, *sizes):
                write(string.workspace / f"{size}-{kind}", kind, size)
                call = partial(mcp.call, "string", topic="main", cmd=f"{verb} {size}-{kind}")
                times.append(1000 * seconds(call))
            rows.append([f"{verb} {kind}", *times[1:]])
    print_table(["Milliseconds", "50 KB", "500 KB", "5 MB", "50 MB"], rows)


def folder() -> None:
    """Python's standard library stands in for a large repository."""
    with scratch_daemon() as string:
        left_out = shutil.ignore_patterns("site-packages", "__pycache__")
        shutil.copytree(sysconfig.get_path("stdlib"), string.workspace / "lib", ignore=left_out)
        files = sum(path.is_file() for path in string.workspace.rglob("*"))
        rows = []
        for pattern in ("getaddrinfo", "-i 'def \\w+_timeout'"):
            began = time.perf_counter()
            reply = string.run("main", f"/grep {pattern} lib")
            took, shown = time.perf_counter() - began, len(re.findall(r"(?m)^\d+:", reply))
            rows.append([pattern, files, took, tokens(reply) / shown])
    print_table(["/grep", "Files", "Seconds", "Tokens a match"], rows)


if __name__ == "__main__":
    for part in chosen_parts(sections, memory, scaling, folder):
        part()

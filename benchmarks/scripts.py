"""What `/py` costs: a call from a warm script, a topic's first script, and a list of many pages.

python -m benchmarks.scripts [calls] [start] [pages]
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from subprocess import run

from benchmarks.large import peak_rise, record
from benchmarks.loopback import serving
from benchmarks.measure import (
    Scratch,
    StdioServer,
    chosen_parts,
    medians_ms,
    print_table,
    resident_mib,
    scratch_daemon,
    seconds,
)

_CALLS = 100
_ROWS_A_PAGE = 100
_APP = """---
name: shop
type: app
---
```act.item
GET {url}/item.json
```

```act.list_items
GET {url}/{{first}}.json
  first: string (required)
```
"""


@contextmanager
def shop(bodies: dict[str, bytes]) -> Iterator[tuple[Scratch, StdioServer]]:
    """A daemon with the app installed, and an MCP client of it. The app's server has `bodies`."""
    with (
        scratch_daemon() as scratch,
        serving(bodies, "application/json") as url,
        scratch.mcp() as mcp,
    ):
        (scratch.workspace / "shop.md").write_text(_APP.format(url=url), "utf-8")
        _send(mcp, "/install ./shop.md")
        _send(mcp, "/set {_wait_seconds} = 600")
        yield scratch, mcp


def _send(mcp: StdioServer, cmd: str, topic: str = "main") -> str:
    return mcp.call("string", topic=topic, cmd=cmd)


def calls() -> None:
    """The same HTTP action. The script's time includes its share of one `/py`."""
    with shop({"/item.json": json.dumps(record(7)).encode()}) as (_, mcp):
        works = {
            "script": partial(_send, mcp, f"/py for _ in range({_CALLS}): shop.item()"),
            "mcp": lambda: [_send(mcp, "/tool:shop.item") for _ in range(_CALLS)],
        }
        times = medians_ms(works, runs=15, warmup=1)
    row = [time / _CALLS for time in times.values()]
    print_table(("A call from a warm script, ms", "Over MCP, ms"), [row])


def start() -> None:
    with shop({}) as (scratch, mcp):
        very_first = 1000 * seconds(partial(_send, mcp, "/py 1"))
        numbers = count()
        works = {
            "topic": lambda: _send(mcp, "/py 1", f"topic-{next(numbers)}"),
            "bare": lambda: run([sys.executable, "-c", "pass"], env=scratch.env, check=True),
        }
        times = medians_ms(works, runs=21, warmup=1)
    header = ("A daemon's first `/py`, ms", "A topic's first, ms", "`python -c pass`, ms")
    print_table(header, [(very_first, *times.values())])


def pages() -> None:
    rows, bodies = [], {}
    with shop(bodies) as (scratch, mcp):
        # The first list pays for imports.
        for length in (3, 10, 100, 1000):
            for page in range(length):
                body = {
                    "items": [record(page * _ROWS_A_PAGE + n) for n in range(_ROWS_A_PAGE)],
                    "next": f"/{length}-{page + 1}.json" if page + 1 < length else None,
                }
                bodies[f"/{length}-{page}.json"] = json.dumps(body).encode()
            total, before = length * _ROWS_A_PAGE, resident_mib(scratch.pid)
            script = f"/py assert len(shop.list_items(first='{length}-0')) == {total}"
            with peak_rise(scratch.pid) as peak:
                took = seconds(partial(_send, mcp, script))
            rows.append((f"{total:,}", f"{length:,}", took, 1000 * took / length, before, peak[0]))
    header = ("Rows", "Pages", "Seconds", "ms a page", "Daemon MiB before", "Its highest rise")
    print_table(header, rows[1:])


if __name__ == "__main__":
    for part in chosen_parts(calls, start, pages):
        part()

"""How long heavy work in one session keeps another's `/help` waiting.

One client sends `/help` again and again while another works over MCP. The daemon's most CPU
time in one `/help` is shown too: on a busy machine, only that says whether it was at fault.

    python -m benchmarks.stalls [WORD…]    only the kinds of work that have one of the words
"""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.heavy import heavy_work
from benchmarks.load import Client
from benchmarks.loopback import serving_folder
from benchmarks.measure import Scratch, StdioServer, print_table, scratch_daemon

GOAL_MS = 50
_APPS = 1000
_ACTIONS = 10
_ACTION = """
```act.{verb}_{noun}_{number}
GET http://127.0.0.1/{noun}/{number}
  limit: integer "How many {noun} of an account to give"
```
"""
_NOUNS = ("invoices", "issues", "users", "orders", "files", "messages", "events")


def delays(scratch: Scratch, worker: StdioServer, commands: Sequence[str]) -> tuple[float, ...]:
    """Seconds of work; the median and the longest `/help`, and the most CPU in one, in ms."""
    daemon, done = psutil.Process(scratch.pid), threading.Event()

    def cpu() -> float:
        return sum(daemon.cpu_times()[:2])

    def ask_for_help(client: Client) -> list[tuple[float, float]]:
        times = []
        while not (times and done.is_set()):
            used, began = cpu(), time.perf_counter()
            client("other", "/help")
            took = time.perf_counter() - began
            times.append((took, min(took, cpu() - used)))
        return times

    with Client(scratch) as client, ThreadPoolExecutor(1) as pool:
        client("other", "/help")
        asking, began = pool.submit(ask_for_help, client), time.perf_counter()
        try:
            for command in commands:
                worker.call("string", topic="main", cmd=command)
        finally:
            done.set()
        elapsed = time.perf_counter() - began
        waits, used = map(sorted, zip(*asking.result(), strict=True))
    return elapsed, 1000 * waits[len(waits) // 2], 1000 * waits[-1], 1000 * used[-1]


def many_apps(scratch: Scratch) -> Iterator[str]:
    for app in range(_APPS):
        actions = (
            _ACTION.format(verb=("list", "get")[n % 2], noun=_NOUNS[(app + n) % 7], number=n)
            for n in range(_ACTIONS)
        )
        page = f"---\nname: app{app}\ntype: app\n---\n# Service {app}\n{''.join(actions)}"
        (scratch.workspace / f"app{app}.md").write_text(page, "utf-8")
        yield f"/install ./app{app}.md"


def main(words: Sequence[str]) -> None:
    with (
        scratch_daemon() as scratch,
        scratch.mcp() as worker,
        serving_folder(scratch.workspace) as url,
    ):
        work = {
            **heavy_work(scratch.workspace, url),
            "Install 1,000 apps": list(many_apps(scratch)),
            "`/find` among them": [
                "/find get the users of an account",
                f"/find {', '.join(_NOUNS)}",
            ],
        }
        worker.call("string", topic="main", cmd="/set {_wait_seconds} = 600")
        rows = (
            (name, *delays(scratch, worker, commands))
            for name, commands in work.items()
            if not words or any(word in name for word in words)
        )
        longest = f"Longest, ms (goal: {GOAL_MS})"
        print_table(("Work", "Seconds", "Median `/help`, ms", longest, "Most CPU, ms"), rows)


if __name__ == "__main__":
    main(sys.argv[1:])

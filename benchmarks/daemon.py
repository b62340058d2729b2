"""The daemon under load: durable events a second, 64 topics at once, 100,000 commands, and what it
gives back after heavy work.

    python -m benchmarks.daemon [events] [topics] [commands] [recovery]
"""

import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import psutil

from benchmarks.heavy import heavy_work
from benchmarks.load import Client, Poster
from benchmarks.loopback import serving_folder
from benchmarks.measure import Scratch, print_table, resident_mib, scratch_daemon

_EVENTS = 5000
_TOPICS = 64
_IN_LINE = 12
_REST_SECONDS = 5
_MIX = (
    "/open notes.md",
    "/set {{n}} = {number}",
    "/open notes.md#tides",
    "/grep high notes.md",
    "/open missing-{number}.md",
    "/open long.txt",
    "/more",
    "/find tide",
    "/events",
    "/append log.txt\n{number}",
    "/undo",
)


def events(scratch: Scratch, senders: int) -> tuple[int, float, float]:
    """Each sender waits for its 202 before it posts again."""
    with Client(scratch) as client:
        url, each = client.webhook(), _EVENTS // senders

        def send(count: int) -> None:
            with Poster(url) as post:
                for number in range(count):
                    post(f"{number} " + "x" * 200)

        send(100)
        client("main", "/events.clear --all")
        began, used = time.perf_counter(), _cpu_seconds(scratch)
        with ThreadPoolExecutor(senders) as pool:
            list(pool.map(send, [each] * senders))
        elapsed, used = time.perf_counter() - began, _cpu_seconds(scratch) - used
        assert f"Cleared {each * senders:,} events" in client("main", "/events.clear --all")
    return senders, each * senders / elapsed, 1000 * used / (each * senders)


def topics(scratch: Scratch, *, with_a_slow_one: bool) -> float:
    """Seconds until 64 topics have each done a line of appends, which must land in order."""
    with Client(scratch) as client:
        paths = [scratch.workspace / f"topic-{number}.txt" for number in range(_TOPICS)]
        for path in paths:
            path.write_bytes(b"")
        if with_a_slow_one:
            client.send(-1, "slow", "/exec sleep 40")
        began = time.perf_counter()
        for step in range(_IN_LINE):
            for number, path in enumerate(paths):
                client.send(step * _TOPICS + number, path.stem, f"/append {path.name}\n{step}\n")
        answered = [client.receive()[0] for _ in range(_IN_LINE * _TOPICS)]
        elapsed = time.perf_counter() - began
    assert -1 not in answered, "the others waited for the slow one"
    for path in paths:
        assert path.read_text("utf-8").split() == [str(step) for step in range(_IN_LINE)]
    return elapsed


def endurance(scratch: Scratch, commands: int, samples: int) -> Iterator[tuple[int, float, int]]:
    """Commands so far, resident MiB and descriptors. Each 200 come on a new connection."""
    (scratch.workspace / "notes.md").write_text("# Tides\n\n[High](high.md) at noon\n", "utf-8")
    (scratch.workspace / "long.txt").write_text("a line of text\n" * 700, "utf-8")
    (scratch.workspace / "log.txt").write_bytes(b"")
    for first in range(0, commands, 200):
        with Client(scratch) as client:
            for number in range(first, first + 200):
                turn, place = divmod(number, len(_MIX))
                try:
                    client(f"topic-{turn % 300}", _MIX[place].format(number=number))
                except RuntimeError as error:
                    assert "missing" in str(error), error
            assert "spawned" in client("main", "/exec echo spawned")
            if (first + 200) % (commands // samples) == 0:
                yield first + 200, resident_mib(scratch.pid), psutil.Process(scratch.pid).num_fds()


def recovery(*kinds: str) -> list[list[float]]:
    """Each footprint before, during and after the work whose name begins with one of `kinds`."""
    with (
        scratch_daemon() as scratch,
        Client(scratch) as client,
        serving_folder(scratch.workspace) as url,
    ):
        work = heavy_work(scratch.workspace, url)
        client("heavy", "/set {_wait_seconds} = 600")
        time.sleep(_REST_SECONDS)
        start, sizes = _footprint(scratch), []
        for command in chain(*(work[name] for name in work if name.startswith(kinds))):
            client("heavy", command)
            sizes.append(_footprint(scratch))
        # Until then it keeps its results, its undo steps and the names of its links.
        client("main", "/topics close heavy")
        time.sleep(_REST_SECONDS)
        most = map(max, zip(*sizes, strict=True))
        return [list(each) for each in zip(start, most, _footprint(scratch), strict=True)]


def _footprint(scratch: Scratch) -> tuple[float, float]:
    """In MiB: the daemon with its workers, and `state.db` with its log."""
    daemon = psutil.Process(scratch.pid)
    resident = daemon.memory_info().rss
    for child in daemon.children():
        with suppress(psutil.Error):
            if "string_runtime.workers" in " ".join(child.cmdline()):
                resident += child.memory_info().rss
    stored = sum((scratch.root / name).stat().st_size for name in ("state.db", "state.db-wal"))
    return resident / 2**20, stored / 2**20


def _cpu_seconds(scratch: Scratch) -> float:
    return float(sum(psutil.Process(scratch.pid).cpu_times()[:2]))


def main(parts: list[str]) -> None:
    with scratch_daemon() as scratch:
        if "events" in parts:
            header = ("Senders", "Durable events a second", "Daemon CPU ms an event")
            print_table(header, (events(scratch, senders) for senders in (1, 8, 64)))
        if "topics" in parts:
            runs = [
                [topics(scratch, with_a_slow_one=slow) for slow in (False, True)] for _ in range(5)
            ]
            header = (f"{_TOPICS} topics, {_IN_LINE} appends each: s", "With one more asleep: s")
            print_table(header, [map(statistics.median, zip(*runs, strict=True))])
        if "commands" in parts:
            print_table(
                ("Commands", "Resident MiB", "Descriptors"), endurance(scratch, 100_000, 10)
            )
    if "recovery" in parts:
        kinds = {
            "Edits and installs": ("Write", "Edit", "Replace", "Install", "Uninstall"),
            "All kinds": ("",),
        }
        header = (
            "Work",
            "Resident MiB: before",
            "most",
            "after",
            "`state.db`: before",
            "most",
            "after",
        )
        print_table(header, ((name, *chain(*recovery(*words))) for name, words in kinds.items()))


if __name__ == "__main__":
    main(sys.argv[1:] or ["events", "topics", "commands", "recovery"])

"""How often `/find` shows the right operation, what that costs in tokens, and its speed at scale.

python -m benchmarks.find [quality] [scale]
"""

import asyncio
import json
import re
import statistics
import time
from collections.abc import AsyncIterator
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.embedded import registry_of, run, scratch_runtime
from benchmarks.measure import chosen_parts, print_table, tokens
from benchmarks.openapi import descriptions
from string_runtime.actions.signature import python_name
from string_runtime.api.runtime import Runtime
from string_runtime.sfmd.parse import parse

CATALOG = Path(__file__).with_name("catalog")
# Every Nth task of each set was kept out of the tuning of weights and synonyms.
SETS = {"catalog": (CATALOG, 2), "other": (CATALOG / "other", 3)}
FIELDS = ("keywords", "request")
APPS = 1000


async def install(runtime: Runtime, folder: Path, suffix: str = "") -> dict[str, str]:
    """The app of each service. With a suffix, each is installed once more under another name."""
    names = {}
    for number, spec in enumerate((folder / "specs.txt").read_text(encoding="utf-8").split()):
        rename = f" --as copy{number}{suffix}" if suffix else ""
        reply = await run(runtime, f"/install '{descriptions() / spec}'{rename}")
        names[spec] = re.findall(r"app:([\w-]+)", reply)[0]
    return names


def read_tasks(folder: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, (folder / "queries.jsonl").read_bytes().splitlines()))


def right_command(runtime: Runtime, app: str, task: dict[str, Any]) -> str:
    """The action with the task's method and the shortest URL that ends in its path."""

    def route(url: str) -> str:
        return re.sub(r"\{[^}]*\}", "{}", re.split(r"[?#]", url)[0]).rstrip("/")

    folder = registry_of(runtime).require(app).folder
    assert folder
    matches = [
        action
        for page in folder.glob("*.md")
        for action in parse(page.read_bytes()).actions.values()
        if action.verb == task["method"] and route(action.target).endswith(route(task["path"]))
    ]
    return f"/tool:{app}.{min(matches, key=lambda action: len(route(action.target))).id}"


def spelled(command: str) -> str:
    """The action that `command` runs, as `/find` writes it."""
    return ".".join(map(python_name, command.removeprefix("/tool:").split(".", 1)))


def found_in(reply: str) -> dict[str, str]:
    """Each action that a reply shows, and how: as a `signature` or as a `name`."""
    found = dict.fromkeys(re.findall(r"^(\w+\.\w+)\(", reply, re.MULTILINE), "signature")
    for app, names in re.findall(r"^More in (\w+): (.+)", reply, re.MULTILINE):
        found |= {f"{app}.{name}": "name" for name in names.split(", ")}
    return found


def shown_as(command: str, reply: str) -> str:
    return found_in(reply).get(spelled(command), "")


def share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)}/{len(outcomes)} ({statistics.mean(outcomes):.0%})"


async def quality() -> None:
    rows = []
    for name, (folder, every) in SETS.items():
        async with scratch_runtime() as runtime:
            apps, tasks = await install(runtime, folder), read_tasks(folder)
            wanted = [right_command(runtime, apps[task["spec"]], task) for task in tasks]
            for field in FIELDS:
                replies = [await run(runtime, f"/find {task[field]}") for task in tasks]
                shown = list(map(shown_as, wanted, replies))
                kept = shown[every - 1 :: every]
                costs = list(map(tokens, replies))
                found = [share([how != "" for how in part]) for part in (shown, kept)]
                signed = share([how == "signature" for how in kept])
                rows.append(
                    (name, field, *found, signed, round(statistics.median(costs)), max(costs))
                )
    headings = (
        "Found",
        "Of those not tuned on",
        "Of those, as a signature",
        "Median tokens",
        "Most",
    )
    print_table(("Tasks", "From", *headings), rows)


async def scale() -> None:
    searches = {field: [f"/find {task[field]}" for task in read_tasks(CATALOG)] for field in FIELDS}
    rows = []
    async with scratch_runtime() as runtime:
        await run(runtime, "/install weather")
        commands = {"action help": ["/tool:weather --help"] * 200, "app hub": ["/open app"] * 20}
        rows += [row async for row in timings(runtime, commands)]
        await install(runtime, CATALOG)
        for number, folder in zip(range(1, APPS // 100), cycle((CATALOG / "other", CATALOG))):
            await install(runtime, folder, f"-{number}")
        rows += [row async for row in timings(runtime, commands | searches)]
    print_table(
        ("Apps", "Actions", "Command", "Median ms", "95th percentile", "Median CPU ms"), rows
    )


async def timings(runtime: Runtime, commands: dict[str, list[str]]) -> AsyncIterator[tuple]:
    size = runtime.services.database.execute(
        "SELECT count(*), sum(actions) FROM packages"
    ).fetchone()
    root = runtime.services.root
    for name, batch in {"start and first call": [""] * 20, **commands}.items():
        wall, cpu = [], []
        for command in batch:
            start = time.perf_counter(), time.process_time()
            if command:
                await run(runtime, command)
            else:
                async with Runtime(root) as fresh:
                    await run(fresh, "/tool:weather --help")
            wall.append(1000 * (time.perf_counter() - start[0]))
            cpu.append(1000 * (time.process_time() - start[1]))
        slow = statistics.quantiles(wall, n=20)[-1]
        yield (*size, name, statistics.median(wall), slow, statistics.median(cpu))


if __name__ == "__main__":
    for part in chosen_parts(quality, scale):
        asyncio.run(part())

"""The catalogue in groups of 5, 25 and 100 services, each installed in a runtime of its own.

Every size divides the same services, so each task is tried once at each size.
"""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.find import CATALOG, read_tasks, right_command, run, scratch_runtime
from benchmarks.openapi import descriptions
from string_runtime.api.runtime import Runtime

SIZES = (5, 25, 100)
CATALOGUES = {"catalog": CATALOG, "other": CATALOG / "other"}


@dataclass(frozen=True, slots=True)
class Task:
    """`number` is its line in `queries.jsonl`; `command` runs the right action."""

    number: int
    request: str
    keywords: str
    route: str
    app: str
    command: str


@dataclass(frozen=True, slots=True)
class Group:
    """`apps` gives each app's OpenAPI description."""

    runtime: Runtime
    apps: dict[str, Path]
    tasks: list[Task]

    async def reply(self, command: str, topic: str = "main") -> str:
        return await run(self.runtime, command, topic)


def specs_of(folder: Path) -> list[str]:
    return (folder / "specs.txt").read_text(encoding="utf-8").split()


async def groups(folder: Path, size: int) -> AsyncIterator[Group]:
    specs = specs_of(folder)
    for start in range(0, len(specs), size):
        async with _installed(folder, specs[start : start + size]) as group:
            yield group


def whole_catalogue(folder: Path) -> AbstractAsyncContextManager[Group]:
    return _installed(folder, specs_of(folder))


@asynccontextmanager
async def _installed(folder: Path, specs: Sequence[str]) -> AsyncIterator[Group]:
    async with scratch_runtime() as runtime:
        names = {}
        for spec in specs:
            reply = await run(runtime, f"/install '{descriptions() / spec}'")
            names[spec] = re.findall(r"app:([\w-]+)", reply)[0]
        tasks = [
            Task(
                number,
                task["request"],
                task["keywords"],
                f"{task['method']} {task['path']}",
                names[task["spec"]],
                right_command(runtime, names[task["spec"]], task),
            )
            for number, task in enumerate(read_tasks(folder), 1)
            if task["spec"] in names
        ]
        yield Group(runtime, {app: descriptions() / spec for spec, app in names.items()}, tasks)

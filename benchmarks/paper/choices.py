"""The choices on the way to a task's action under each way of disclosing, from String's replies."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.find import found_in, spelled
from benchmarks.paper.catalogue import SIZES, Group, Task, groups

STAGED, EARLY, AT_ONCE, FIND = "Three tiers", "Parameters early", "All at once", "/find"
_PAGE_ROW = re.compile(r"^- \[.*\]\((\S+\.md)\) \(\d+\)$", re.MULTILINE)
_ACTION_ROW = re.compile(r"^- /act\.([\w-]+)", re.MULTILINE)


@dataclass(frozen=True, slots=True, order=True)
class Choice:
    """`kind` is what is chosen: an app, a page or an action. `right` need not be an option."""

    kind: str
    shown: str
    options: tuple[str, ...]
    right: str
    request: str


@dataclass(frozen=True, slots=True)
class Trial:
    condition: str
    services: int
    task: Task
    choices: Sequence[Choice]


@dataclass(frozen=True, slots=True)
class Page:
    """`trail` has each page above this one, and the link on it that leads here."""

    text: str
    trail: tuple[tuple[str, str], ...]

    @property
    def actions(self) -> tuple[str, ...]:
        return tuple(_ACTION_ROW.findall(self.text))


async def pages_of(group: Group, app: str, trail: tuple[tuple[str, str], ...] = ()) -> list[Page]:
    """The pages that list the app's actions."""
    address = f"app:{app}/{trail[-1][1]}" if trail else f"app:{app}"
    text = await group.reply(f"/open {address}", f"app:{app}")
    below = [await pages_of(group, app, (*trail, (text, link))) for link in _PAGE_ROW.findall(text)]
    return [page for pages in below for page in pages] or [Page(text, trail)]


async def trials(folder: Path, numbers: Collection[int]) -> list[Trial]:
    made: list[Trial] = []
    lists: list[str] = []
    for size in SIZES:
        # Past 30 apps `/open app` gives only names, so the first tier is the smaller groups' lists.
        smaller, lists = "\n".join(lists), []
        async for group in groups(folder, size):
            lists.append(await group.reply("/open app"))
            pages = {app: await pages_of(group, app) for app in group.apps}
            for task in group.tasks:
                if task.number in numbers:
                    ways = await _ways(group, smaller if size > 30 else lists[-1], pages, task)
                    made += (Trial(name, size, task, choices) for name, choices in ways.items())
    return made


async def _ways(
    group: Group, apps: str, pages: dict[str, list[Page]], task: Task
) -> dict[str, list[Choice]]:
    def choice(kind: str, shown: str, options: Collection[str], right: str) -> Choice:
        return Choice(kind, shown, tuple(options), right, task.request)

    wanted = task.command.removeprefix("/tool:")
    action = wanted.removeprefix(f"{task.app}.")
    page = next(each for each in pages[task.app] if action in each.actions)
    way = [choice("app", apps, group.apps, task.app)]
    way += [choice("page", text, _PAGE_ROW.findall(text), link) for text, link in page.trail]
    helps = [await group.reply(f"/act.{id} --help", f"app:{task.app}") for id in page.actions]
    every = [(app, each) for app, its in pages.items() for each in its]
    names = [f"{app}.{id}" for app, each in every for id in each.actions]
    everything = "\n".join([apps, *(each.text for _, each in every)])
    found = await group.reply(f"/find {task.request}")
    return {
        STAGED: [*way, choice("action", page.text, page.actions, action)],
        EARLY: [*way, choice("action", "\n".join([page.text, *helps]), page.actions, action)],
        AT_ONCE: [choice("action", everything, names, wanted)],
        FIND: [choice("action", found, found_in(found), spelled(task.command))],
    }

"""What each condition of the staging study shows, recorded from String's replies."""

import re
from dataclasses import dataclass
from pathlib import Path

from benchmarks.find import found_in
from benchmarks.paper.catalogue import Group, groups
from benchmarks.paper.rounds import View
from string_runtime.actions.signature import python_name

CONDITIONS = {
    "tiers": "Three tiers",
    "early": "Parameters a turn early",
    "names": "`/find`, names and summaries",
    "signatures": "`/find`, signatures",
}
BASELINES = {"early": "tiers", "signatures": "names"}
"""Each condition that shows more, and the one that it is compared with."""

_APPS = "(apps)"
# Past 30 apps `/open app` gives only names, so the first tier joins the lists of smaller groups.
_APPS_IN_A_LIST = 25
_PAGE_ROW = re.compile(r"^- \[.*\]\((\S+\.md)\) \(\d+\)$", re.MULTILINE)
_ACTION_ROW = re.compile(r"^- /act\.([\w-]+)(?: — (.*))?", re.MULTILINE)
_SIGNATURE_ROW = re.compile(r"^(\w+\.\w+)\(.*", re.MULTILINE)

_PAGES_RULE = """\
Each task starts at the list of apps below. Name an app to open it, then one of its pages if it \
has any, then an action. If the action's parameters have not been shown yet, they are shown next: \
name it again to confirm it. Otherwise naming it ends the task. Until then, you may go back to any \
app, page or action that was offered for the task."""
_SEARCH_RULE = """\
Each task comes with the result of a search for it. Name one action from that result, as APP.ID, \
which ends the task. Those after "More in APP:" count too."""


@dataclass(frozen=True, slots=True)
class Material:
    """`rule` joins the prompt. `starts` names each task's first view, by the task's number."""

    rule: str
    views: dict[str, View]
    starts: dict[int, str]


async def record(condition: str, group: Group, catalogue: Path) -> Material:
    """`group` has all of the catalogue's services."""
    if condition in ("names", "signatures"):
        return await _searches(group, with_signatures=condition == "signatures")

    views = await _pages(group)
    for name, page in list(views.items()):
        helps = {action: await group.reply(f"/tool:{action} --help") for action in page.actions}
        if condition == "early":
            views[name] = View("\n".join([page.text, *helps.values()]), page.places, page.actions)
        else:
            views |= {action: View(text) for action, text in helps.items()}
    views[_APPS] = View("Which app?", places=list(group.apps))
    starts = {task.number: _APPS for task in group.tasks}
    return Material(f"{_PAGES_RULE}\n\n{await _app_lists(group, catalogue)}", views, starts)


async def _app_lists(whole: Group, catalogue: Path) -> str:
    lists = []
    async for group in groups(catalogue, _APPS_IN_A_LIST):
        if not group.apps.items() <= whole.apps.items():
            raise SystemExit("An app's name depends on which others are installed.")
        lists.append(await group.reply("/open app"))
    return "\n".join(lists)


async def _pages(group: Group) -> dict[str, View]:
    """Every app's first page, as `APP`, and the pages below it, as `APP/PAGE.md`."""
    views = {}
    unopened = list(group.apps)
    while unopened:
        name = unopened.pop()
        app = name.partition("/")[0]
        text = await group.reply(f"/open app:{name}", f"app:{app}")
        pages = [f"{app}/{page}" for page in _PAGE_ROW.findall(text)]
        actions = [f"{app}.{action}" for action, _ in _ACTION_ROW.findall(text)]
        views[name] = View(text, pages, actions)
        unopened += pages
    return views


async def _searches(group: Group, with_signatures: bool) -> Material:
    """Both forms have the same rows in the same order. A summary is the one on the app's page."""
    bare_rows = {}
    for name, page in (await _pages(group)).items():
        for action, summary in _ACTION_ROW.findall(page.text):
            row = f"{python_name(name.partition('/')[0])}.{python_name(action)}"
            bare_rows[row] = f"{row}  # {summary}".removesuffix("  # ")

    views = {}
    starts = {}
    for task in group.tasks:
        text = await group.reply(f"/find {task.keywords}")
        actions = list(found_in(text))
        if not with_signatures:
            text = _SIGNATURE_ROW.sub(lambda row: bare_rows[row[1]], text)
        starts[task.number] = f"(search {task.number})"
        views[starts[task.number]] = View(text, actions=actions)
    return Material(_SEARCH_RULE, views, starts)

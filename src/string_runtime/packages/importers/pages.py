"""Lays out an imported app: a front page, and small pages by topic when it has many actions."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import TypeVar

import pyromark
import yaml

from string_runtime.errors import FormatError
from string_runtime.formats.inert import link
from string_runtime.packages.importers.importer import WrittenPage
from string_runtime.packages.importers.inert import inert_line, inert_markdown
from string_runtime.packages.summary import CONTROL, first_sentence, flatten
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.action_fence import parse_action
from string_runtime.sfmd.action_writer import format_action
from string_runtime.store.packages import ENTRY

_ROWS = 40
_CHARACTERS = 4000
_SHORT_ABOUT = 500
_DESCRIPTION = 1024
_NOT_PROSE = ["h1", "h2", "h3", "h4", "h5", "h6", "table", "pre", "details", "script", "style"]

_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class AppAction:
    """One action of the app.

    topics: Where it belongs, broadest first, such as its tag and then its path's segments. A
            topic that is too large for a page is split by the next.
    """

    action: Action
    topics: tuple[str, ...] = ()

    @property
    def row(self) -> str:
        summary = inert_line(first_sentence(self.action.description.partition("\n")[0], 80))
        return f"- /act.{self.action.id} — {summary}".removesuffix(" — ")


class UniqueNames:
    """Hands out names that differ in more than letter case."""

    def __init__(self, taken: Iterable[str] = (), separator: str = "-") -> None:
        self._taken = {name.lower() for name in taken}
        self._separator = separator

    def take(self, wanted: str) -> str:
        name, number = wanted, 1
        while name.lower() in self._taken:
            number += 1
            name = f"{wanted}{self._separator}{number}"
        self._taken.add(name.lower())
        return name


def _frontmatter(name: str, description: str, **fields: object) -> str:
    """The frontmatter of an imported app. Empty fields are left out."""
    values = {"name": name, "type": "app", "description": description, **fields}
    kept = {
        key: flatten(value) if isinstance(value, str) else value
        for key, value in values.items()
        if value
    }
    text = yaml.safe_dump(kept, sort_keys=False, allow_unicode=True, width=1 << 30)
    return f"---\n{text}---\n"


def readable(action: Action) -> Action:
    """`action`, if its fence can be read back. One that cannot would refuse its whole page."""
    inside = format_action(action).split("\n")[1:-2]
    parsed, problems = parse_action(action.id, "\n".join(inside), 1)
    if parsed is None:
        raise FormatError(next(each.cause for each in problems if not each.warning))
    if parsed.target != action.target or len(parsed.parameters) != len(action.parameters):
        raise FormatError("It cannot be written as an action.")
    return action


def lay_out(
    name: str,
    title: str,
    about: str,
    entries: Sequence[AppAction],
    *,
    fields: Mapping[str, object] | None = None,
    remarks: str = "",
    taken: Iterable[str] = (),
    description: str = "",
) -> dict[str, WrittenPage]:
    """The pages of an app, by path. They are all in its top folder.

    title, about: Imported text. A long `about` gets a page of its own.
    fields:       More frontmatter, such as `version` and `requires`, for the front page.
    remarks:      The importer's own Markdown for the front page, such as how to set a key.
    taken:        UniqueNames that no page may have, without their `.md`.
    description:  For the list of apps, when there is no `about`.
    """
    pages: dict[str, WrittenPage] = {}
    names = UniqueNames(("string", "index", "requirements", "readme", *taken))

    def write(path: str, head: str, group: Sequence[AppAction], depth: int) -> None:
        if _fits(group):
            actions = tuple(entry.action for entry in group)
            rows = "\n".join(entry.row for entry in group)
            blocks = (head, rows, *(format_action(action).rstrip() for action in actions))
            pages[path] = WrittenPage("\n\n".join(filter(None, blocks)) + "\n", actions)
            return
        links = []
        for label, part, next_depth in _divide(group, depth):
            slug = re.sub(r"[^a-z0-9]+", "-", label.lower())[:28].strip("-") or "page"
            page = f"{names.take(slug)}.md"
            write(page, f"# {inert_line(label)}", part, next_depth)
            links.append(f"- {link(inert_line(label), page)} ({len(part)})")
        pages[path] = WrittenPage(f"{head}\n\n" + "\n".join(links) + "\n")

    introduction, prose = inert_markdown(about), _prose(about)
    if len(introduction) > _SHORT_ABOUT:
        page = f"{names.take('about')}.md"
        pages[page] = WrittenPage(f"# About {inert_line(title)}\n\n{introduction}\n")
        introduction = f"{inert_line(first_sentence(prose, 200))} ([more]({page}))".lstrip()
    description = prose[:_DESCRIPTION] or description or title
    head = _frontmatter(name, description, title=title, **(fields or {}))
    head += "\n\n".join(filter(None, (f"# {inert_line(title or name)}", introduction, remarks)))
    write(ENTRY, head, entries, 0)
    return pages


def _prose(about: str) -> str:
    """The running text at the start of Markdown or HTML, as one line of sentences."""
    from selectolax.lexbor import LexborHTMLParser

    start = CONTROL.sub(" ", about[: 8 * _DESCRIPTION])
    tree = LexborHTMLParser(pyromark.html(start, options=pyromark.Options.ENABLE_TABLES))
    tree.strip_tags(_NOT_PROSE, recursive=True)
    for block in tree.css("p, li, br"):
        block.insert_after("\n\n")
    return flatten(re.sub(r"(?<=\w) *\n\n", ". ", tree.text().strip()))


def _fits(entries: Sequence[AppAction]) -> bool:
    if len(entries) > _ROWS:
        return False
    return len(entries) < 2 or sum(len(entry.row) for entry in entries) <= _CHARACTERS


def _divide(entries: Sequence[AppAction], depth: int) -> list[tuple[str, Sequence[AppAction], int]]:
    """At least two groups, and few enough for one page: the label, entries and depth of each."""
    deepest = max(len(entry.topics) for entry in entries)
    for level in range(depth, deepest):
        groups: dict[str, list[AppAction]] = {}
        for entry in entries:
            topic = entry.topics[level] if level < len(entry.topics) else ""
            groups.setdefault(flatten(topic)[:40] or "other", []).append(entry)
        topics = sorted(groups, key=str.lower)
        if len(topics) > _ROWS * 2:
            # Too many topics for one page are gathered into alphabetical ranges.
            ranges = batches(topics, max(_ROWS // 2, ceil(len(topics) / _ROWS)))
            return [
                (_range(run[0], run[-1]), [each for topic in run for each in groups[topic]], level)
                for run in ranges
            ]
        if len(topics) > 1:
            return [(topic, groups[topic], level + 1) for topic in topics]
    parts = min(_ROWS, max(2, ceil(len(entries) / _ROWS)))
    runs = batches(entries, ceil(len(entries) / parts))
    return [(_range(run[0].action.id, run[-1].action.id), run, deepest) for run in runs]


def batches(items: Sequence[_Item], size: int) -> list[Sequence[_Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _range(first: str, last: str) -> str:
    return first if first == last else f"{first[:30]} … {last[:30]}"

"""Lays out an imported app: a front page, and small pages by topic when it has many actions."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import pyromark
import yaml

from string_runtime.formats.inert import link
from string_runtime.packages.importers.importer import Page
from string_runtime.packages.importers.inert import inert_line, inert_markdown
from string_runtime.packages.summary import CONTROL, first_sentence, flatten
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.action_writer import format_action
from string_runtime.store.packages import ENTRY

_ROWS = 40
_CHARACTERS = 4000
_SHORT_ABOUT = 500
_DESCRIPTION = 1024
_NOT_PROSE = ["h1", "h2", "h3", "h4", "h5", "h6", "table", "pre", "details", "script", "style"]


@dataclass(frozen=True, slots=True)
class Entry:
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


class Names:
    """Hands out names that differ in more than letter case."""

    def __init__(self, taken: Iterable[str] = (), separator: str = "-") -> None:
        self._taken = {name.lower() for name in taken}
        self._separator = separator

    def take(self, wanted: str) -> str:
        numbered = (f"{wanted}{self._separator}{number}" for number in count(2))
        name = wanted
        while name.lower() in self._taken:
            name = next(numbered)
        self._taken.add(name.lower())
        return name


def frontmatter(name: str, description: str, **fields: object) -> str:
    """The frontmatter of an imported app. Empty fields are left out."""
    values = {"name": name, "type": "app", "description": description, **fields}
    kept = {
        key: flatten(value) if isinstance(value, str) else value
        for key, value in values.items()
        if value
    }
    text = yaml.safe_dump(kept, sort_keys=False, allow_unicode=True, width=1 << 30)
    return f"---\n{text}---\n"


def lay_out(
    name: str,
    title: str,
    about: str,
    entries: Sequence[Entry],
    *,
    fields: Mapping[str, object] | None = None,
    remarks: str = "",
    taken: Iterable[str] = (),
    description: str = "",
) -> dict[str, Page]:
    """The pages of an app, by path. They are all in its top folder.

    title, about: Imported text. A long `about` gets a page of its own.
    fields:       More frontmatter, such as `version` and `requires`, for the front page.
    remarks:      The importer's own Markdown for the front page, such as how to set a key.
    taken:        Names that no page may have, without their `.md`.
    description:  For the list of apps, when there is no `about`.
    """
    layout = _Layout(taken)
    introduction, prose = inert_markdown(about), _prose(about)
    if len(introduction) > _SHORT_ABOUT:
        page = f"{layout.names.take('about')}.md"
        layout.pages[page] = Page(f"# About {inert_line(title)}\n\n{introduction}\n")
        introduction = f"{inert_line(first_sentence(prose, 200))} ([more]({page}))".lstrip()
    description = prose[:_DESCRIPTION] or description or title
    head = frontmatter(name, description, title=title, **(fields or {}))
    head += "\n\n".join(filter(None, (f"# {inert_line(title or name)}", introduction, remarks)))
    layout.write(ENTRY, head, entries, 0)
    return layout.pages


def _prose(about: str) -> str:
    """The running text at the start of Markdown or HTML, as one line of sentences."""
    from selectolax.lexbor import LexborHTMLParser

    start = CONTROL.sub(" ", about[: 8 * _DESCRIPTION])
    tree = LexborHTMLParser(pyromark.html(start, options=pyromark.Options.ENABLE_TABLES))
    tree.strip_tags(_NOT_PROSE, recursive=True)
    for block in tree.css("p, li, br"):
        block.insert_after("\n\n")
    return flatten(re.sub(r"(?<=\w) *\n\n", ". ", tree.text().strip()))


class _Layout:
    def __init__(self, taken: Iterable[str]) -> None:
        self.pages: dict[str, Page] = {}
        self.names = Names(("string", "index", "requirements", "readme", *taken))

    def write(self, path: str, head: str, entries: Sequence[Entry], depth: int) -> None:
        if _fits(entries):
            rows = "\n".join(entry.row for entry in entries)
            blocks = (head, rows, *(format_action(entry.action).rstrip() for entry in entries))
            actions = tuple(entry.action for entry in entries)
            self.pages[path] = Page("\n\n".join(filter(None, blocks)) + "\n", actions)
            return
        links = []
        for label, group, next_depth in _divide(entries, depth):
            slug = re.sub(r"[^a-z0-9]+", "-", label.lower())[:28].strip("-") or "page"
            page = f"{self.names.take(slug)}.md"
            self.write(page, f"# {inert_line(label)}", group, next_depth)
            links.append(f"- {link(inert_line(label), page)} ({len(group)})")
        self.pages[path] = Page(f"{head}\n\n" + "\n".join(links) + "\n")


def _fits(entries: Sequence[Entry]) -> bool:
    if len(entries) > _ROWS:
        return False
    return len(entries) < 2 or sum(len(entry.row) for entry in entries) <= _CHARACTERS


def _divide(entries: Sequence[Entry], depth: int) -> list[tuple[str, Sequence[Entry], int]]:
    """At least two groups, and few enough for one page: the label, entries and depth of each."""
    deepest = max(len(entry.topics) for entry in entries)
    for level in range(depth, deepest):
        groups: dict[str, list[Entry]] = {}
        for entry in entries:
            topic = entry.topics[level] if level < len(entry.topics) else ""
            groups.setdefault(flatten(topic)[:40] or "other", []).append(entry)
        if len(groups) > 1:
            return _gathered(sorted(groups.items(), key=lambda group: group[0].lower()), level)
    parts = min(_ROWS, max(2, -(-len(entries) // _ROWS)))
    size = -(-len(entries) // parts)
    runs = (entries[start : start + size] for start in range(0, len(entries), size))
    return [(_range(run[0].action.id, run[-1].action.id), run, deepest) for run in runs]


def _gathered(
    groups: Sequence[tuple[str, list[Entry]]], level: int
) -> list[tuple[str, Sequence[Entry], int]]:
    """Too many topics for one page are gathered into alphabetical ranges."""
    if len(groups) <= _ROWS * 2:
        return [(label, group, level + 1) for label, group in groups]
    size = max(_ROWS // 2, -(-len(groups) // _ROWS))
    runs = (groups[start : start + size] for start in range(0, len(groups), size))
    return [
        (_range(run[0][0], run[-1][0]), [entry for _, group in run for entry in group], level)
        for run in runs
    ]


def _range(first: str, last: str) -> str:
    return first if first == last else f"{first[:30]} … {last[:30]}"

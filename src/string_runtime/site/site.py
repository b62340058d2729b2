"""A folder as a site: which pages it has at one moment, where each is, and what it holds.

Paths are from the site's top, with no slash in front. Every address that is written into a page is
relative, so a site works under any prefix.
"""

import os
import posixpath
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from string_runtime.documents.files import read_page, with_parts
from string_runtime.effects.gate import UNRULED
from string_runtime.errors import StringError
from string_runtime.formats import inert
from string_runtime.formats.table import is_page
from string_runtime.packages.summary import first_sentence
from string_runtime.sfmd.document import Document, Region
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.regions import find_region
from string_runtime.sfmd.scan import Spans, aligned_text, events
from string_runtime.site.folder import Folder

_OPENING_BYTES = 8192
_SUMMARY_CHARACTERS = 160
# On a page of more sections, an anchor must be spelled exactly.
_SEARCHED = 500

INDEX = "index.md"
LLMS = "llms.txt"
# What static hosts show for an address that they do not have, and the page that it is made from.
MISSING, _OWN_MISSING = "404.html", "404.md"
_INDEXES = (INDEX, "string.md", "readme.md")
_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|//")


@dataclass(frozen=True, slots=True)
class PageSummary:
    """`menus` names the files that the page uses as menus."""

    title: str
    description: str = ""
    menus: tuple[str, ...] = ()
    language: str = ""


KnownSummaries = dict[str, tuple[tuple[int, int], PageSummary]]


class Site:
    """`routes` maps each page's name to its address. A name not among `files` is an index that we
    write for a folder. `known` lets a later `Site` of the folder read only the pages that changed.
    """

    def __init__(self, folder: Folder, known: KnownSummaries | None = None) -> None:
        self.folder = folder
        self.files = dict.fromkeys(folder.names()).keys()
        self.routes = _assign_routes(self.files)
        self.pages = {route: name for name, route in self.routes.items()}
        self.front = self.pages[""]
        self._summaries: dict[str, PageSummary] = {}
        self._known = {} if known is None else known
        self._regions: dict[str, Mapping[str, Region]] = {}

    def document(self, name: str) -> Document:
        if name not in self.files and name in self.routes:
            return parse(self._index(folder_of(name)).encode())
        root = self.folder.root

        def read(path: Path) -> bytes:
            return read_page(UNRULED, self.folder.file(os.path.relpath(path, root)))

        source = read_page(UNRULED, self.folder.file(name))
        return parse(with_parts(root / name, source, read))

    def summary(self, name: str) -> PageSummary:
        if name not in self._summaries:
            stamp, known = self.folder.stamp(name), self._known.get(name)
            if not (stamp and known and known[0] == stamp):
                known = self._known[name] = (stamp or (0, 0), self._summarise(name))
            self._summaries[name] = known[1]
        return self._summaries[name]

    @cached_property
    def menus(self) -> set[str]:
        """The files that are only menus, and so have no page for browsers."""
        used = {menu for name in self.routes for menu in self.summary(name).menus}
        return {name for name in used & self.files if self.routes.get(name) != folder_of(name)}

    @cached_property
    def listed(self) -> list[str]:
        """The pages but for menus, those that the front page links to first and in its order."""
        in_order = sorted(self.routes, key=self.routes.__getitem__)
        unlisted = self.menus | {_OWN_MISSING}
        written = [name for name in in_order if name in self.files and name not in unlisted]
        linked = [self.front]
        if front := self._written(self.front):
            linked += (resolve(self.front, link.target) for link in front.links)
        known = set(written)
        return list(dict.fromkeys([*(name for name in linked if name in known), *written]))

    @cached_property
    def by_folder(self) -> dict[str, list[str]]:
        folders: dict[str, list[str]] = {}
        for name in self.listed:
            folders.setdefault(folder_of(name), []).append(name)
        return folders

    @cached_property
    def top_indexes(self) -> list[str]:
        """The index of each folder that lies directly in the site's own."""
        tops = sorted({folder.partition("/")[0] for folder in self.by_folder if folder})
        return [self.pages[f"{top}/"] for top in tops]

    def page_at(self, path: str) -> str | None:
        """The page that a path means, be it the page's name or its address."""
        if path in self.routes:
            return path
        return self.pages.get(f"{path}/") if path else self.front

    def publishes(self, path: str) -> bool:
        own = path in self.files or f"{path}/index.html" in self.files
        return own or path in (LLMS, MISSING) or self.page_at(path) is not None

    def href(self, page: str, target: str, route: str) -> str:
        """A link that was written in `page`, for a browser that is at `route`."""
        if target.startswith("act:"):
            return f"#act-{target[4:]}"
        if is_elsewhere(target):
            return target
        path, (written, rest) = resolve(page, target), split_target(target)
        if (name := self.page_at(path)) and name not in self.menus:
            address = "" if self.routes[name] == route else relative(route, self.routes[name])
            return (address + self._anchor(name, rest)) or relative(route, route)
        if written.startswith("/") and not self.publishes(path):
            return target
        return relative(route, f"{path}/" if written.endswith("/") else path) + rest

    def _anchor(self, name: str, rest: str) -> str:
        query, _, block = rest.partition("#")
        if block and name not in self._regions:
            self._regions[name] = {}
            with suppress(StringError):
                self._regions[name] = self.document(name).regions
        regions = self._regions.get(name, {})
        region = find_region(regions, block) if block and len(regions) <= _SEARCHED else None
        return f"{query}#{quote(region.id)}" if region else rest

    def _written(self, name: str) -> Document | None:
        """None for an index of ours, and for a page that cannot be read."""
        try:
            return self.document(name) if name in self.files else None
        except StringError:
            return None

    def _summarise(self, name: str) -> PageSummary:
        words = posixpath.basename(self.routes[name].rstrip("/")) or self.folder.root.name
        words = re.sub(r"[-_]+", " ", words)
        unnamed = PageSummary(words[:1].upper() + words[1:])
        document = self._written(name)
        if not document:
            return unnamed
        menus = (each.target for each in document.directives if each.kind == "nav")
        language = document.frontmatter.fields.get("lang")
        return PageSummary(
            _title(document) or document.frontmatter.name or unnamed.title,
            first_sentence(
                document.frontmatter.description or _opening(document), _SUMMARY_CHARACTERS
            ),
            tuple(resolve(name, target) for target in menus),
            language.strip() if isinstance(language, str) else "",
        )

    def _index(self, folder: str) -> str:
        title = inert.escape(self.summary(self.pages[folder]).title)
        below = (name for name in self.listed if name.startswith(folder))
        rows = (self.row(name, folder, joint=" ") for name in below)
        return "\n".join([f"# {title}", "", *rows, ""])

    def row(self, name: str, origin: str, joint: str = ": ") -> str:
        """A page as one line of a Markdown list that is published at `origin`."""
        summary = self.summary(name)
        link = inert.link(inert.plain_line(summary.title), relative(origin, name))
        return f"- {link}{joint}{inert.escape(summary.description)}".removesuffix(joint)


def _title(document: Document) -> str:
    """Without the `@name` of a link in its heading, which is only for agents."""

    def unless_name(word: re.Match[str]) -> str:
        return "" if word[1] in document.shortcuts else word[0]

    return document.frontmatter.title or re.sub(r"@([\w-]+) ", unless_name, document.title)


def _opening(document: Document) -> str:
    """The words of the first paragraph of prose."""
    hidden = Spans(document.hidden)
    start = document.hidden[0].end if document.hidden and not document.hidden[0].start else 0
    text = "\n" * start + aligned_text(document.source[start : start + _OPENING_BYTES])
    named = {link.start + 1 for link in document.links if link.name and not link.by_reference}
    words: list[str] = []
    depth, prose = 0, False
    for event, span in events(text):
        kind, detail = next(iter(event.items())) if isinstance(event, dict) else ("Text", " ")
        if kind in ("Start", "End"):
            prose = detail == "Paragraph" if not depth else prose
            depth += 1 if kind == "Start" else -1
            if not depth and "".join(words).strip():
                break
        elif kind in ("Text", "Code") and prose and span["start"] not in hidden:
            words.append(detail.partition(" ")[2] if span["start"] in named else detail)
    return "".join(words).strip()


def folder_of(path: str) -> str:
    """With its closing slash; empty at the top."""
    return path[: path.rfind("/") + 1]


def _assign_routes(files: Collection[str]) -> dict[str, str]:
    """Each page's address for browsers. A folder that has no page of its own is given an index."""
    pages = [name for name in files if is_page(name)]
    owners: dict[str, str] = {}
    for index in _INDEXES:
        for name in pages:
            if posixpath.basename(name).lower() == index:
                owners.setdefault(folder_of(name), name)
    indexes = set(owners.values())
    for name in pages:
        if name == _OWN_MISSING:
            owners[MISSING] = name
        elif name not in indexes:
            stem = posixpath.splitext(name)[0]
            free = f"{stem}/" not in owners and stem not in files
            owners[f"{stem}/" if free else f"{name}.html"] = name
    owners.setdefault("", INDEX)
    for name in pages:
        while name := folder_of(name.rstrip("/")):
            owners.setdefault(name, name + INDEX)
    return {name: route for route, name in owners.items()}


def is_elsewhere(target: str) -> bool:
    return _ELSEWHERE.match(target) is not None


def split_target(target: str) -> tuple[str, str]:
    """The path, and the query and fragment that follow it."""
    path = re.split(r"[?#]", target, maxsplit=1)[0]
    return path, target[len(path) :]


def resolve(page: str, target: str) -> str:
    """The path that a link on `page` names. It begins with `..` when that is outside the site."""
    if not (path := unquote(split_target(target)[0])):
        return page
    path = posixpath.normpath(posixpath.join(folder_of(page), path).lstrip("/"))
    return "" if path == "." else path


def relative(origin: str, path: str) -> str:
    """The URL that leads from what is published at `origin` to `path`."""
    start, steps = origin.split("/")[:-1], path.split("/")
    while start and len(steps) > 1 and start[0] == steps[0]:
        start, steps = start[1:], steps[1:]
    return ("../" * len(start) + quote("/".join(steps))) or "./"

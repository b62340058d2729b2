"""`/grep`: matches with their addresses, in documents, results, files and folders.

A row is `file#L12 #section: the line`, with `-` for a line of context. Text is masked before it is
searched, since the answers would otherwise spell a secret out.
"""

import asyncio
import os
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from string_runtime.body import PAGE_LIMIT, Body
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, text_result
from string_runtime.documents.address import Scheme, parse_address
from string_runtime.documents.ignoring import FileChoice
from string_runtime.documents.locate import load
from string_runtime.documents.page import Page
from string_runtime.documents.parts import span_of
from string_runtime.documents.reads import note_read
from string_runtime.effects.files import read_unasked
from string_runtime.effects.walk import Passed, walk
from string_runtime.errors import InvalidTarget
from string_runtime.formats.data.binary import SAMPLE, UTF16, is_binary, signed_media
from string_runtime.formats.table import is_page
from string_runtime.phrases import counted, one_line
from string_runtime.sfmd.document import Document, Region, Span
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.words import quote
from string_runtime.text.grep import Hit, Search, hits, section_at
from string_runtime.trust.effects import Read
from string_runtime.trust.masking import MASKED_SEARCH, Masker, has_masks
from string_runtime.trust.rules import Denied

_MOST_ROWS = 10_000
# About as many matches as the first part of a reply shows.
_NOTED = 60
# A lone target with a longer name is named once, not in every row.
_SHORT_LABEL = 40
_GLOB = re.compile(r"((?:[^*?]*/)?)([^/]*[*?].*)")
_LINES_BEFORE, _LINES_AFTER = 5, 20


@dataclass(frozen=True, slots=True)
class Matches:
    """Those in one body. `current`: it is the open document, whose name goes unsaid in rows."""

    label: str
    path: Path | None = None
    current: bool = False
    count: int = 0
    hits: tuple[Hit, ...] = ()
    regions: tuple[Region, ...] = ()


@dataclass(slots=True)
class TargetSearch:
    """One command's search. `chosen`, `excluded` and `ignore` are as for a `FileChoice`."""

    call: Call
    search: Search
    names_only: bool
    chosen: Sequence[str]
    excluded: Sequence[str]
    ignore: bool
    _found: list[Matches] = field(default_factory=list)
    _searched: list[str] = field(default_factory=list)
    _unreadable: list[Path] = field(default_factory=list)
    _withheld: int = 0
    _masked: bool = False
    _room: int = _MOST_ROWS
    _killed: threading.Event = field(default_factory=threading.Event)

    async def run(self, targets: Sequence[str]) -> Result:
        try:
            for target in targets:
                await self._search_target(target)
        finally:
            self._killed.set()
        await self._note_reads()
        return (self._report())._replace(notices=self._notices())

    async def _search_target(self, target: str) -> None:
        """A folder is searched whole, even when it opens as an app. No shell expands `*.py`."""
        call = self.call
        address = parse_address(target, call.exists)
        if address.scheme is Scheme.PATH and not address.part:
            glob = None if call.exists(target) else _GLOB.fullmatch(target)
            folder = call.path((glob[1] or ".") if glob else target)
            if os.path.isdir(folder):
                await self._search_folder(folder, [glob[2]] if glob else [])
                return
        page = await load(call, target)
        if page.package and page.package.folder and re.fullmatch(r"(app|tool):[\w-]+", target):
            await self._search_folder(page.package.folder, [])
        elif page.is_folder and page.path:
            await self._search_folder(page.path, [])
        else:
            await self._search_page(page, current=address.scheme is Scheme.CURRENT)

    async def _search_page(self, page: Page, *, current: bool) -> None:
        if is_binary(page.text.read(0, SAMPLE)):
            raise InvalidTarget(f"{page.label} is binary.")
        body = await self.call.masked(page.text)
        self._masked |= body is not page.text or (page.is_held and has_masks(body))
        self.call.record.fetched += body.size
        self._searched.append(page.label)

        def scan() -> None:
            document = page.document
            if document and body is not page.source.body:
                document = parse(body.read(), inert=True)
            matches = Matches(page.label, page.path if page.is_file else None, current)
            self._scan(matches, body, span_of(page, body, document), document)

        await asyncio.to_thread(scan)

    async def _search_folder(self, folder: Path, globs: list[str]) -> None:
        gate = self.call.gate
        await gate.check(Read(folder))
        self._searched.append(self.call.label(folder).rstrip("/") + "/")
        choice = FileChoice(gate, folder, [*self.chosen, *globs], self.excluded, ignore=self.ignore)
        masker, passed = self.call.masker, Passed()

        def scan() -> None:
            for name in walk(gate, folder, choice.wants, passed=passed):
                if self._killed.is_set() or self._room <= 0:
                    break
                self._search_file(folder / name, masker)

        await asyncio.to_thread(scan)
        self._withheld += len(passed.withheld)
        self._unreadable += (folder / name for name in passed.unreadable)

    def _search_file(self, path: Path, masker: Masker) -> None:
        try:
            whole = read_unasked(self.call.gate, path)
        except Denied:
            self._withheld += 1
            return
        except (OSError, InvalidTarget):
            self._unreadable.append(path)
            return
        self.call.record.fetched += whole.size
        head = whole.read(0, SAMPLE)
        if is_binary(head):
            if signed_media(head) == UTF16:
                self._unreadable.append(path)
            return
        body = masker.body(whole) if masker else whole
        self._masked |= body is not whole
        if any(self.search.lines(body)):
            has_sections = is_page(path.name) and body.size <= PAGE_LIMIT and not self.names_only
            document = parse(body.read()) if has_sections else None
            self._scan(Matches(self.call.label(path), path), body, Span(0, body.size), document)

    def _scan(self, matches: Matches, body: Body, within: Span, document: Document | None) -> None:
        if self.search.query.count or self.names_only:
            lines = self.search.lines(body)
            inside = (line for line in lines if line.end > within.start and line.start < within.end)
            count = sum(1 for _ in islice(inside, 1 if self.names_only else None))
            matches = replace(matches, count=count)
        else:
            rows = tuple(islice(hits(self.search, body, within), max(0, self._room)))
            self._room -= len(rows)
            count = sum(row.line.selected for row in rows)
            regions = tuple(document.regions.values()) if document else ()
            matches = replace(matches, count=count, hits=rows, regions=regions)
        if count:
            self._found.append(matches)

    async def _note_reads(self) -> None:
        """An edit by line number is then checked against what was seen here."""
        room = _NOTED
        for each in self._found:
            shown = each.hits[:room]
            room -= len(shown)
            if shown and each.path:
                body = read_unasked(self.call.gate, each.path)
                with self.call.services.database.transaction():
                    for hit in shown:
                        note_read(self.call, each.path, body, (hit.line.number, hit.line.number))
                await asyncio.sleep(0)

    def _notices(self) -> tuple[str, ...]:
        notices = []
        if self._room <= 0:
            notices.append("The search stopped there (-c counts all).")
        if self._withheld:
            notices.append(f"The policy kept {self._withheld} of the files out.")
        if self._unreadable:
            first = self.call.label(self._unreadable[0])
            notices.append(f"Not searched: {len(self._unreadable)} unreadable, such as {first}.")
        if self._masked:
            notices.append(MASKED_SEARCH)
        return tuple(notices)

    def _report(self) -> Result:
        found = self._found
        if not found:
            status = f"No matches in {', '.join(self._searched)}."
            return Result(status, hints=("/grep -i PATTERN [TARGET]", "/help grep"))
        if self.names_only:
            names = "\n".join(one_line(each.label) for each in found)
            status = counted(len(found), "file", grouped=True)
            return text_result(names, "/grep PATTERN FILE", status=status)
        status = counted(sum(each.count for each in found), "match", grouped=True)
        if len(found) == 1:
            return _report_one(found[0], status)
        status += f" in {len(found):,} files"
        if self.search.query.count:
            counts = "\n".join(f"{one_line(each.label)}: {each.count}" for each in found)
            return text_result(counts, "/grep PATTERN FILE", status=status)
        rows = "\n".join(row for each in found for row in _rows(each, each.label))
        return text_result(rows, "/open FILE#Ln-Lm", status=status)


def _report_one(matches: Matches, status: str) -> Result:
    if not matches.hits:
        return Result(status, hints=("/grep PATTERN FILE",))
    name = "" if matches.current else matches.label
    if len(name) > _SHORT_LABEL:
        status, name = f"{status} in {name}", ""
    first = next(hit for hit in matches.hits if hit.line.selected)
    around = quote(f"{matches.label}#{_surroundings(matches, first)}")
    return text_result("\n".join(_rows(matches, name)), f"/open {around}", status=status)


def _rows(matches: Matches, name: str) -> Iterator[str]:
    """A section is named at its first match, and holds until the next is named."""
    name, named = one_line(name), ""
    for hit in matches.hits:
        section = section_at(matches.regions, hit.offset)
        where = f" #{section}" if section not in (named, "") else ""
        named = section
        mark = ":" if hit.line.selected else "-"
        yield f"{name}#{hit.address}{where}{mark} {hit.text}".rstrip()


def _surroundings(matches: Matches, hit: Hit) -> str:
    if hit.address.startswith("B"):
        return hit.address
    number = hit.line.number
    lines = f"L{max(1, number - _LINES_BEFORE)}-L{number + _LINES_AFTER}"
    return section_at(matches.regions, hit.offset) or lines

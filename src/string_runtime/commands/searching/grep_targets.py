"""Running a `/grep` over what its targets name."""

import asyncio
import os
import re
import threading
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from string_runtime.body import PAGE_LIMIT, Body
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.writing import note_read
from string_runtime.commands.pages.locate import load
from string_runtime.commands.pages.page import Page
from string_runtime.commands.pages.results import masked
from string_runtime.commands.pages.showing import block_span, missing_block
from string_runtime.commands.replies.grep_options import GREP_FLAGS, read_query
from string_runtime.commands.replies.options import parse_options
from string_runtime.commands.searching.grep_report import Found, report
from string_runtime.documents.files import is_page
from string_runtime.effects.walk import files_under
from string_runtime.errors import InvalidPayload, InvalidTarget, NotFound
from string_runtime.formats.data.binary import SAMPLE, UTF16, is_binary, signed_media
from string_runtime.sfmd.document import Document, Span
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.words import quote, scan_words
from string_runtime.text.grep import Query, Search
from string_runtime.text.hits import hits
from string_runtime.text.ranges import BYTE_RANGE, LINE_RANGE, byte_span, line_span
from string_runtime.trust.effects import Read
from string_runtime.trust.origin import CALLER
from string_runtime.view.view import View

_FLAGS = GREP_FLAGS | {
    "files-with-matches": "l",
    "recursive": "r",
    "dereference-recursive": "R",
    "with-filename": "H",
    "include=": "",
    "glob=": "g",
    "exclude=": "",
    "exclude-dir=": "",
    "no-ignore": "",
}
_MOST_ROWS = 10_000
# About as many matches as the first part of a reply shows.
_NOTED = 60
_GLOB = re.compile(r"((?:[^*?]*/)?)([^/]*[*?].*)")


async def search_targets(call: Call) -> View:
    options, operands = parse_options("/grep", list(scan_words(call.args)), _FLAGS, "context")
    if not operands and "regexp" not in dict(options):
        raise InvalidPayload("/grep needs a pattern.", "/grep PATTERN [TARGET]")
    query, targets = read_query(options, operands)
    globs = [value for name, value in options if name in ("include", "glob")]
    globs += [f"!{value}" for name, value in options if name.startswith("exclude")]
    given = dict(options)
    run = _Run(call, query, "files-with-matches" in given, globs, "no-ignore" not in given)
    try:
        for target in targets or ["" if call.topic.place or call.topic.app else "."]:
            await run.target(target)
    except NotFound as error:
        if targets and all(word.isalnum() for word in targets):
            error.hints = (f"/grep {quote(' '.join(operands))}", *error.hints)
        raise
    finally:
        run.stopped.set()
    await run.note_reads()
    return report(run.found, query, names_only=run.names_only, remarks=run.remarks())


class _Run:
    """One command's search. `stopped` tells its thread that the command was killed."""

    def __init__(
        self, call: Call, query: Query, names_only: bool, globs: list[str], ignore: bool
    ) -> None:
        self.found: list[Found] = []
        self.names_only = names_only
        self.stopped = threading.Event()
        self._call, self._globs, self._ignore = call, globs, ignore
        self._search = Search(query)
        self._room = _MOST_ROWS
        self._unreadable: list[str] = []
        self._searched: list[str] = []
        self._withheld = 0

    async def target(self, target: str) -> None:
        if folder := self._folder(target):
            return await self._in_folder(*folder)
        page = await load(self._call, target)
        if page.package and page.package.folder and re.fullmatch(r"(app|tool):[\w-]+", target):
            return await self._in_folder(page.package.folder, self._globs)
        if page.is_folder and page.path:
            return await self._in_folder(page.path, self._globs)
        return await self._in_page(page, current=not target.partition("#")[0])

    def _folder(self, target: str) -> tuple[Path, list[str]] | None:
        """A folder is searched whole, even when it opens as an app. No shell expands `*.py`."""
        if not target or re.match(r"[A-Za-z]+:|[@#]", target):
            return None
        if os.path.isdir(path := self._call.path(target)):
            return path, self._globs
        if not os.path.exists(path) and (glob := _GLOB.fullmatch(target)):
            folder = self._call.path(glob[1] or ".")
            return (folder, [*self._globs, glob[2]]) if os.path.isdir(folder) else None
        return None

    async def _in_page(self, page: Page, *, current: bool) -> None:
        on_disk = page.path if page.origin.local else None
        whole = (page.source.original if on_disk else None) or page.source.body
        if is_binary(whole.read(0, SAMPLE)):
            raise InvalidTarget(f"{page.label} is binary.")
        body = await masked(self._call, whole)
        self._call.fetched += body.size

        def scan() -> None:
            document = page.document
            if document and body is not page.source.body:
                document = parse(body.read(), inert=True)
            within = _span(page, body, document)
            target = _Target(page.label, body, on_disk, current)
            self._scan(target, within, document)

        self._searched.append(page.label)
        await asyncio.to_thread(scan)

    async def _in_folder(self, folder: Path, globs: list[str]) -> None:
        await self._call.guard.check(Read(folder), CALLER)
        self._searched.append(self._call.label(folder).rstrip("/") + "/")
        await asyncio.to_thread(self._walk, folder, globs)

    def _walk(self, folder: Path, globs: list[str]) -> None:
        masker = self._call.services.secrets.masker
        for name in files_under(folder, self._unreadable, globs=globs, ignore=self._ignore):
            if self.stopped.is_set() or self._room <= 0:
                break
            if not self._call.guard.permits(Read(path := Path(name))):
                self._withheld += 1
                continue
            try:
                body = Body.at(path)
            except OSError:
                self._unreadable.append(name)
                continue
            self._call.fetched += body.size
            if is_binary(head := body.read(0, SAMPLE)):
                if signed_media(head) == UTF16:
                    self._unreadable.append(name)
                continue
            body = masker.body(body) if masker else body
            if any(self._search.lines(body)):
                paged = is_page(name) and body.size <= PAGE_LIMIT
                document = parse(body.read()) if paged and not self.names_only else None
                self._scan(_Target(self._call.label(path), body, path), None, document)

    def _scan(self, target: "_Target", within: Span | None, document: Document | None) -> None:
        search, body = self._search, target.body
        if search.query.count or self.names_only:
            start, end = within or (0, body.size)
            lines = (line for line in search.lines(body) if line.end > start and line.start < end)
            count = sum(1 for _ in islice(lines, 1 if self.names_only else None))
            self.found += [Found(target.label, count)] if count else []
            return
        rows = tuple(islice(hits(search, body, within), max(0, self._room)))
        self._room -= len(rows)
        count = sum(row.line.selected for row in rows)
        regions = tuple(document.regions.values()) if document else ()
        if count:
            self.found.append(
                Found(target.label, count, rows, regions, target.path, target.current)
            )

    async def note_reads(self) -> None:
        """An edit by line number is then checked against what was seen here."""
        seen = ((each.path, hit.line.number) for each in self.found for hit in each.hits)
        for path, lines in groupby(islice(seen, _NOTED), key=itemgetter(0)):
            if path:
                body = Body.at(path)
                with self._call.services.database.transaction():
                    for _, number in lines:
                        note_read(self._call, path, body, (number, number))
                await asyncio.sleep(0)

    def remarks(self) -> str:
        text = f" in {', '.join(self._searched)}" if not self.found else ""
        if self._room <= 0:
            text += "; the search stopped there (-c counts all)"
        if self._withheld:
            text += f"; policy kept {self._withheld} of the files out"
        if self._unreadable:
            first = self._call.label(Path(self._unreadable[0]))
            text += f"; {len(self._unreadable)} unreadable, such as {first}"
        return text


@dataclass(frozen=True, slots=True)
class _Target:
    label: str
    body: Body
    path: Path | None
    current: bool = False


def _span(page: Page, body: Body, document: Document | None) -> Span | None:
    if not page.block:
        return None
    if lines := LINE_RANGE.fullmatch(page.block):
        return line_span(body, lines)[0]
    if offsets := BYTE_RANGE.fullmatch(page.block):
        return byte_span(body, offsets)
    if not document:
        raise InvalidTarget(f"{page.label} is not Markdown, so it has no block #{page.block}.")
    if span := block_span(page, document):
        return span
    raise missing_block(page, document)

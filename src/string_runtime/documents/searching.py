"""`/grep`: getting the texts of documents, results, files and folders to `scanning.py`.

Text is masked before it is searched, since the answers would otherwise spell a secret out. For the
same reason nothing that a reply says may depend on whether the unmasked text would have matched.
"""

import asyncio
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from string_runtime.body import KIB, MIB, PAGE_LIMIT, Body, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.documents.address import Scheme, parse_address
from string_runtime.documents.globbing import globs_by_folder
from string_runtime.documents.ignoring import FileChoice, FileFilter
from string_runtime.documents.locate import load
from string_runtime.documents.matches import MatchReport, matches_result
from string_runtime.documents.page import Page, fetch, remote_page
from string_runtime.documents.parts import span_of
from string_runtime.documents.reads import note_read
from string_runtime.documents.scanning import Scanner
from string_runtime.documents.skipped import Reason, Skipped
from string_runtime.effects.files import read_unasked
from string_runtime.effects.sifting import sifted_files
from string_runtime.effects.walk import Passed
from string_runtime.errors import InvalidTarget, StringError, TooLarge
from string_runtime.formats.charset import to_utf8, with_line_feeds
from string_runtime.formats.data.binary import SAMPLE
from string_runtime.formats.sieve import UTF16_MARKS, Sieve, Sifted, is_unsearchable
from string_runtime.formats.table import FORMATS, format_of
from string_runtime.paths import uri_of
from string_runtime.phrases import counted, some
from string_runtime.sfmd.document import Span
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.words import quote
from string_runtime.text.globs import Glob, has_wildcards
from string_runtime.text.grep import Search
from string_runtime.text.requiring import required_expressions
from string_runtime.trust.effects import Read
from string_runtime.trust.masking import MASKED_SEARCH, Masker, has_masks
from string_runtime.trust.origin import CALLER

# About as many matches as the first part of a reply shows.
_NOTED = 60
# Looking for secrets is slow. Past this much, only the files that could match are masked.
_ALL_MASKED = 4 * MIB
# Masking can put these where the file has none.
_MASK_MARKS = '[]"'
# A match is looked for across the end of a piece if its line is no longer than this.
_OVERLAP = 256 * KIB
_ESCAPES_AND_CLASSES = re.compile(r"\\.|\[.*?\]")
# HTML in a folder is source code, and is searched as its own lines.
_DOCUMENT_SUFFIXES = tuple(
    suffix for each in FORMATS if each.convert and not each.own_lines for suffix in each.suffixes
)


@dataclass(slots=True)
class TargetSearch:
    """One command's search.

    binary:      Files that are not text are searched too.
    whole_site:  So are the pages below a web page. They are anyway where its address is that of a
                 folder, and it has no match itself.
    opened:      The targets that were opened to be searched, as pages and results are.
    """

    call: Call
    search: Search
    report: MatchReport
    files: FileFilter
    binary: bool = False
    whole_site: bool = False
    opened: list[Page] = field(default_factory=list)
    _on_sites: list[str] = field(default_factory=list)
    _skipped: Skipped = field(init=False)
    _scanner: Scanner = field(init=False)
    _searched: list[str] = field(default_factory=list)
    _seen: set[Path] = field(default_factory=set)
    _guessed: list[str] = field(default_factory=list)
    _has_files: bool = False
    _masked: bool = False
    _killed: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self._skipped = Skipped(self.call, ignored_hint="--no-ignore")
        self._scanner = Scanner(self.search, self.report, self.call.budget)

    async def run(self, targets: Sequence[str]) -> Result:
        try:
            for target in dict.fromkeys(targets):
                await self._search_target(target, is_alone=len(targets) == 1)
        finally:
            self._killed.set()
        await self._note_reads()
        notices = self._notices()
        if not self._scanner.found:
            return self._nothing()._replace(notices=notices)
        result = await asyncio.to_thread(
            matches_result,
            self._scanner.found,
            self.report,
            self.call.budget,
            of_a_site=bool(self._on_sites),
        )
        return result._replace(status=f"{result.status}.", notices=notices) if notices else result

    async def _search_target(self, target: str, *, is_alone: bool) -> None:
        """A folder is searched whole, even when it opens as an app. No shell expands `*.py`."""
        call = self.call
        address = parse_address(target, call.exists)
        if address.scheme is Scheme.PATH and not address.part:
            if has_wildcards(target) and not call.exists(target):
                self._searched.append(target)
                for folder, glob in globs_by_folder(call, [target], deep=True).items():
                    await self._search_folder(folder, glob)
                return
            path = call.path(target)
            if os.path.isdir(path):
                await self._search_folder(path)
                return
            if os.path.isfile(path) and await self._search_named_file(path, is_alone=is_alone):
                return
        page = await load(call, target)
        if page.package and page.package.folder and re.fullmatch(r"(app|tool):[\w-]+", target):
            await self._search_folder(page.package.folder)
        elif page.is_folder and page.path:
            await self._search_folder(page.path)
        else:
            self._searched.append(page.label)
            self.opened.append(page)
            found_before = len(self._scanner.found)
            await self._search_page(page)
            if address.scheme is Scheme.URL and not page.block:
                is_folder = urlsplit(page.source.uri).path.endswith("/")
                if self.whole_site or (is_folder and len(self._scanner.found) == found_before):
                    await self._search_site(page)
                elif is_folder:
                    self._on_sites.append("That is this page alone; -r searches those below it.")

    async def _search_site(self, start: Page) -> None:
        from string_runtime.documents.web.crawling import Crawl

        words = _ESCAPES_AND_CLASSES.sub(" ", self.search.query.pattern.pattern)
        crawl = Crawl(self.call, start.source, words)
        async for source in crawl.pages():
            if not source.refusal and not is_unsearchable(source.body.read(0, SAMPLE)):
                await self._search_page(await remote_page(self.call, source, start.origin))
            if self._scanner.is_full:
                break
        said = f"Searched {counted(crawl.read + 1, 'page')}"
        if crawl.left_out:
            said += f", but not {crawl.left_out:,} more: name a folder or a page of the site"
        if crawl.passed:
            said += f"; did not open {some(crawl.passed, 1)}"
        if crawl.failed:
            said += f"; could not read {some(crawl.failed, 1)}"
        self._on_sites.append(f"{said}.")

    async def _search_named_file(self, path: Path, *, is_alone: bool) -> bool:
        """False for a document, which has to be opened."""
        await self.call.gate.check(Read(path))
        body = read_unasked(self.call.gate, path)
        head = body.read(0, SAMPLE)
        if _is_document(path.name, body):
            return False
        label = self.call.label(path)
        self._searched.append(label)
        self._has_files = True
        if self.binary or not is_unsearchable(head):
            await asyncio.to_thread(self._search_file, path, self.call.masker, None)
        elif is_alone:
            raise InvalidTarget(f"{label} is binary.", f"/grep -a PATTERN {quote(label)}")
        else:
            self._skipped.add(Reason.BINARY, path.parent, path.name)
        return True

    async def _search_page(self, page: Page) -> None:
        if not self.binary and is_unsearchable(page.text.read(0, SAMPLE)):
            raise InvalidTarget(f"{page.label} is binary.")
        text = await asyncio.to_thread(_as_utf8, page.text, page.label)
        self._note_guess(page.label, page.text, text)
        text = await off_loop(text.size, partial(with_line_feeds, text))
        body = await self.call.masked(text)
        self._masked |= body is not text or (
            page.is_held and await off_loop(body.size, partial(has_masks, body))
        )
        self.call.record.fetched += body.size
        self._has_files = True

        def scan() -> None:
            document = page.document
            if document and body is not page.source.body:
                document = parse(body.read(), inert=True)
            path = page.path if page.is_file else None
            within = span_of(page, body, document)
            if document and page.source.original and not path:
                self._scanner.scan_conversion(page.label, document, within)
            else:
                self._scanner.scan(page.label, path, body, within, document)

        await asyncio.to_thread(scan)

    async def _search_folder(self, folder: Path, glob: Glob | None = None) -> None:
        await self.call.gate.check(Read(folder))
        if not glob:
            self._searched.append(self.call.label(folder).rstrip("/") + "/")
        choice = FileChoice(self.call.gate, folder, self.files, glob)
        passed = Passed()
        masker = self.call.masker
        documents = await asyncio.to_thread(self._search_texts, folder, choice, passed, masker)
        self._skipped.add_walk(folder, passed, choice.ignored)
        for name in documents:
            if not self._scanner.is_full:
                await self._search_document(folder, name)

    def _search_texts(
        self, folder: Path, choice: FileChoice, passed: Passed, masker: Masker
    ) -> list[str]:
        """Returns the names of the documents, which are yet to be converted."""
        sieve = self._sieve(masker)
        has_secrets = bool(masker)
        documents = []
        size = 0
        with closing(sifted_files(self.call.gate, folder, choice.wants, passed, sieve)) as files:
            for name, outcome, read in files:
                if self._killed.is_set():
                    break
                self._has_files = True
                size += read
                is_document = name.lower().endswith(_DOCUMENT_SUFFIXES)
                must_mask = has_secrets and size <= _ALL_MASKED
                if not (outcome or is_document or must_mask):
                    continue  # Nearly every file is `NO_MATCH`.
                if outcome == Sifted.UNREADABLE:
                    passed.unreadable.append(name)
                elif outcome == Sifted.PDF or is_document:
                    documents.append(name)
                elif outcome == Sifted.BINARY and not self.binary:
                    self._skipped.add(Reason.BINARY, folder, name)
                else:
                    self._search_file(folder / name, masker, sieve)
                    if self._scanner.is_full:
                        break
        self._masked |= has_secrets and size > _ALL_MASKED
        self.call.record.fetched += size
        return documents

    def _sieve(self, masker: Masker) -> Sieve:
        """If a file passes once it is masked, it passes as it is."""
        query = self.search.query
        if query.invert or self.report is MatchReport.OTHER_NAMES:
            return Sieve([])
        sieve = Sieve(required_expressions(query.pattern, _MASK_MARKS if masker else ""))
        return Sieve([]) if any(map(sieve.passes, masker.masks)) else sieve

    def _search_file(self, path: Path, masker: Masker, sieve: Sieve | None) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        label = self.call.label(path)
        try:
            raw = read_unasked(self.call.gate, path)
            text = _as_utf8(raw, label)
        except TooLarge:
            self._skipped.add(Reason.TOO_LARGE, path.parent, path.name)
            return
        except (OSError, StringError):
            self._skipped.add(Reason.UNREADABLE, path.parent, path.name)
            return
        if not sieve:
            self.call.record.fetched += raw.size
        lines = with_line_feeds(text)
        body = masker.body(lines)
        self._masked |= body is not lines
        if not sieve or any(map(sieve.passes, _overlapping_pieces(body))):
            self._note_guess(label, raw, text)
            self._scanner.scan(label, path, body, Span(0, body.size), None)

    async def _search_document(self, folder: Path, name: str) -> None:
        path = folder / name
        if path in self._seen:
            return
        self._seen.add(path)
        try:
            page = await fetch(self.call, uri_of(path), CALLER)
            head = page.text.read(0, SAMPLE)
        except TooLarge:
            self._skipped.add(Reason.TOO_LARGE, folder, name)
        except (OSError, StringError):
            self._skipped.add(Reason.UNREADABLE, folder, name)
        else:
            if "without text" in page.source.note or is_unsearchable(head):
                self._skipped.add(Reason.NO_TEXT, folder, name)
            else:
                await self._search_page(page)

    def _note_guess(self, label: str, raw: Body, text: Body) -> None:
        if text is not raw and raw.read(0, 2) not in UTF16_MARKS:
            self._guessed.append(label)

    async def _note_reads(self) -> None:
        """An edit by line number is then checked against what was seen here."""
        room = _NOTED
        for each in self._scanner.found:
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
        if self._scanner.is_full:
            notices.append("The search stopped there (-c counts all).")
        notices += (*self._on_sites, *self._skipped.notices())
        guessed = self._guessed
        if self.search.query.pattern.pattern.isascii():
            # Such a pattern finds the same lines whatever the guess.
            matching = {each.label for each in self._scanner.found}
            guessed = [label for label in guessed if label in matching]
        if guessed:
            notices.append(f"Guessed the encoding of {some(guessed, 2)}.")
        if self._masked:
            notices.append(MASKED_SEARCH)
        return tuple(notices)

    def _nothing(self) -> Result:
        where = ", ".join(self._searched)
        if not self._has_files:
            return Result(f"No matches: there is no file to search in {where}.", hints=("/ls",))
        if self.report is MatchReport.OTHER_NAMES:
            return Result(f"Every file searched in {where} has a match.")
        hints = ("/grep -i PATTERN [TARGET]", "/help grep")
        return Result(f"No matches in {where}.", hints=hints)


def _overlapping_pieces(body: Body) -> Iterator[bytes]:
    return (body.read(start, MIB + _OVERLAP) for start in range(0, body.size, MIB))


def _as_utf8(body: Body, label: str) -> Body:
    """`body` itself if it is UTF-8, even with a few stray bytes."""
    if body.read(0, 2) not in UTF16_MARKS:
        sample = next((chunk for chunk in body.chunks() if not chunk.isascii()), b"")
        text = sample.decode(errors="replace")
        non_ascii = len(text) - len(text.encode("ascii", errors="ignore"))
        if 2 * text.count("\ufffd") <= non_ascii or is_unsearchable(body.read(0, SAMPLE)):
            return body
    if body.size > PAGE_LIMIT:
        raise TooLarge(f"{label} is not UTF-8, and too large to convert.")
    return Body.of(to_utf8(body.read(), ""))


def _is_document(name: str, body: Body) -> bool:
    """Whether it is searched as the text that it converts to."""
    return name.lower().endswith(_DOCUMENT_SUFFIXES) or format_of(body, "") is not None

"""Collecting one search's matches from each text, with the section or symbol that holds them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from string_runtime.body import MIB, PAGE_LIMIT, Body
from string_runtime.documents.matches import Matches, MatchReport, excerpt_size
from string_runtime.documents.prose import as_read, parents_of_namesakes, rest_of_item
from string_runtime.formats.code.grammars import grammar_of
from string_runtime.formats.code.symbols import symbol_at, symbols_of
from string_runtime.formats.table import is_page
from string_runtime.sfmd.document import Document, Span
from string_runtime.sfmd.parse import parse
from string_runtime.text.grep import Hit, Search, hits, section_at
from string_runtime.text.lines import after_lines

_MOST_ROWS = 10_000
_MOST_BYTES = 32 * MIB
# So many of a document's matches are shown with the rest of their list item.
_WITH_SEQUELS = 3


class Scanner:
    """The texts that it is given are masked already. `budget` is that of the reply."""

    def __init__(self, search: Search, report: MatchReport, budget: int) -> None:
        self.found: list[Matches] = []
        self._search = search
        self._report = report
        self._budget = budget
        self._rows = 0
        self._bytes = 0
        self._shown = 0

    @property
    def is_full(self) -> bool:
        return self._rows >= _MOST_ROWS or self._bytes >= _MOST_BYTES

    def scan(
        self, label: str, path: Path | None, body: Body, within: Span, document: Document | None
    ) -> None:
        if matches := self._matches(label, path, body, within, document):
            self.found.append(matches)

    def scan_conversion(self, label: str, document: Document, within: Span) -> None:
        """A converted document is searched as its reader sees it."""
        read = as_read(document, self._search.finds)
        body = Body.of(read)
        first, last = (document.source.count(b"\n", 0, offset) for offset in within)
        end = body.size if within.end == len(document.source) else after_lines(body, 0, last)
        within = Span(after_lines(body, 0, first), end)
        matches = self._matches(label, None, body, within, document, is_as_read=True)
        if matches:
            # An offset in what was searched is none in the document.
            by_line = [hit.by_line() for hit in matches.hits]
            self.found.append(replace(matches, hits=by_line, sequels=self._sequels(read, by_line)))

    def _matches(
        self,
        label: str,
        path: Path | None,
        body: Body,
        within: Span,
        document: Document | None,
        *,
        is_as_read: bool = False,
    ) -> Matches | None:
        """None if the report is to say nothing of this text.

        is_as_read: `body` has the lines of `document`, but not its offsets.
        """
        if self._report not in (MatchReport.LINES, MatchReport.BARE_LINES):
            return self._counted(label, body, within)
        rows = self._hits(body, within)
        count = sum(row.line.selected for row in rows)
        if not count:
            return None
        if not document and is_page(label) and body.size <= PAGE_LIMIT:
            document = parse(body.read())
        parts = self._parts(label, body, document, rows, is_as_read=is_as_read)
        parents = parents_of_namesakes(list(document.regions.values())) if document else {}
        self._shown += len(label) + sum(map(excerpt_size, rows)) + sum(map(len, {*parts}))
        return Matches(label, count, path, rows, parts, parents)

    def _counted(self, label: str, body: Body, within: Span) -> Matches | None:
        lines = self._search.lines(body)
        inside = (line for line in lines if line.end > within.start and line.start < within.end)
        count = sum(1 for _ in islice(inside, None if self._report is MatchReport.COUNTS else 1))
        if bool(count) == (self._report is MatchReport.OTHER_NAMES):
            return None
        return Matches(label, count)

    def _sequels(self, text: bytes, rows: Sequence[Hit]) -> dict[int, str]:
        """By line number, the rest of the list item that holds each of the first matches."""
        if self._search.query.only_matching:
            return {}
        sequels = {}
        for line in [row.line for row in rows if row.line.selected][:_WITH_SEQUELS]:
            sequel = rest_of_item(text, line.start, line.end)
            # One that holds a match has a row of its own.
            if not self._search.finds(sequel):
                sequels[line.number] = sequel
        return sequels

    def _hits(self, body: Body, within: Span) -> list[Hit]:
        rows = []
        for hit in hits(self._search, body, within):
            if self.is_full:
                break
            rows.append(hit)
            self._rows += max(1, len(hit.excerpts))
            self._bytes += len(hit.text)
        return rows

    def _parts(
        self,
        name: str,
        body: Body,
        document: Document | None,
        rows: Sequence[Hit],
        *,
        is_as_read: bool,
    ) -> list[str]:
        """The section or the symbol that holds each row."""
        if body.size > PAGE_LIMIT:
            return []
        if document:
            regions = tuple(document.regions.values())
            starts = [row.line.start for row in rows]
            if is_as_read:
                starts = list(_line_starts(document.source, [row.line.number for row in rows]))
            return [section_at(regions, start) for start in starts]
        # Parsing code costs more than all the rest, so it ends with the first part of the reply.
        if self._shown > self._budget or not grammar_of(name):
            return []
        symbols = symbols_of(name, body.read())
        holders = (symbol_at(symbols, row.line.number) for row in rows)
        return [holder.address if holder else "" for holder in holders]


def _line_starts(text: bytes, numbers: Sequence[int]) -> Iterator[int]:
    """`numbers` never go down."""
    body, offset, reached = Body.of(text), 0, 1
    for number in numbers:
        offset, reached = after_lines(body, offset, number - reached), number
        yield offset

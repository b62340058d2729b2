"""Searching a body line by line, in bounded memory and time, and its matches as rows."""

import re
import time
from bisect import bisect_right
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import regex

from string_runtime.body import KIB, MIB, Body
from string_runtime.errors import InvalidPayload, StringError
from string_runtime.phrases import clip, one_line
from string_runtime.sfmd.document import Region, Span
from string_runtime.text.lines import after_lines, before_lines
from string_runtime.text.patterns import Syntax, compile_patterns

_BLOCK = 256 * KIB
# In a line longer than a block, a match longer than this can be missed.
_OVERLAP = 8 * KIB
_SECONDS = 3.0
_SECONDS_A_MIB = 1.0
# What would run on through a whole block in search of its end.
_CROSSES_LINES = re.compile(r"\[\^|\\[WDAZP]|\(\?[a-z]*s")


_SYNTAXES = {
    "extended_regexp": Syntax.EXTENDED,
    "perl_regexp": Syntax.EXTENDED,
    "fixed_strings": Syntax.FIXED,
    "basic_regexp": Syntax.BASIC,
}
_COLOURINGS = ("auto", "always", "never", "ansi", "none", "no")
_WHOLE_LINE = 200
_BEFORE, _AFTER = 50, 110
# Opening a longer line would cost more than looking at a window of it.
_OPENS_WHOLE = 4000
_KEPT_LINE = MIB
_MOST_WINDOWS = 1000
_NULS = re.compile("\0+")


class Line(NamedTuple):
    """`end` is past the line's newline."""

    number: int
    start: int
    end: int
    selected: bool = True


@dataclass(frozen=True, slots=True)
class Query:
    pattern: regex.Pattern[str]
    invert: bool = False
    before: int = 0
    after: int = 0
    most: int | None = None
    count: bool = False
    numbered: bool = False
    only_matching: bool = False

    @property
    def folds_case(self) -> bool:
        return bool(self.pattern.flags & regex.IGNORECASE)


class Search:
    """One query over one or more bodies. Its time allowance grows with what it has read."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self._by_line = query.invert or bool(_CROSSES_LINES.search(query.pattern.pattern))
        self._allowance = _SECONDS

    def finds(self, text: str) -> bool:
        return self._find(text, 0, len(text)) is not None

    def lines(self, body: Body) -> Iterator[Line]:
        return islice(self._selected(body), self.query.most)

    def lines_in_context(self, body: Body) -> Iterator[Line]:
        """The selected lines and those asked for around them, each once and in order."""
        last, owed = Line(0, 0, 0), 0
        for line in self.lines(body):
            between = line.number - last.number - 1
            trailing = min(owed, between)
            yield from _following(body, last, trailing)
            if leading := min(self.query.before, between - trailing):
                start = before_lines(body, line.start, leading)
                yield from _following(body, Line(line.number - leading - 1, 0, start), leading)
            yield line
            last, owed = line, self.query.after
        yield from _following(body, last, owed)

    def matches(self, body: Body, line: Line) -> Iterator[tuple[int, int]]:
        """The byte range of each match in one line, however long that is."""
        offset = line.start
        while offset < line.end:
            # One byte before the window keeps `^` from matching in the middle of the line.
            lead = int(offset > line.start)
            data = body.read(offset - lead, min(_BLOCK, line.end - offset) + lead)
            text, base = _decode(data).removesuffix("\n"), offset - lead
            final = base + len(data) >= line.end
            stop = line.end if final else base + len(data) - _OVERLAP
            self._allowance += _SECONDS_A_MIB * len(data) / MIB
            position, start, end = lead, offset, offset
            while position <= len(text) and (found := self._find(text, position, len(text))):
                start = end + _size(text[position : found.start()])
                if start >= stop:
                    break
                yield start, start + _size(found[0])
                following = max(found.end(), found.start() + 1)
                position, end = following, start + _size(text[found.start() : following])
            offset = max(stop, end)

    def _selected(self, body: Body) -> Iterator[Line]:
        offset, number = len(BOM_UTF8) * (body.read(0, len(BOM_UTF8)) == BOM_UTF8), 1
        while data := body.read(offset, _BLOCK):
            if offset + len(data) < body.size:
                data = data[: data.rfind(b"\n") + 1]
            if data:
                self._allowance += _SECONDS_A_MIB * len(data) / MIB
                yield from self._in_block(data, offset, number)
                offset, number = offset + len(data), number + data.count(b"\n")
                continue
            line = Line(number, offset, after_lines(body, offset, 1))
            if any(self.matches(body, line)) != self.query.invert:
                yield line
            offset, number = line.end, number + 1

    def _in_block(self, data: bytes, offset: int, number: int) -> Iterator[Line]:
        text, known = _decode(data), 0
        for start, end in self._line_spans(text):
            number += text.count("\n", known, start)
            offset += _size(text[known:start])
            yield Line(number, offset, offset + _size(text[start:end]))
            known = start

    def _line_spans(self, text: str) -> Iterator[tuple[int, int]]:
        start, by_line = 0, self._by_line
        last = len(text) - text.endswith("\n")
        while start < len(text):
            if not by_line:
                if not (found := self._find(text, start, last)):
                    return
                by_line = "\n" in found[0]
                start = text.rfind("\n", 0, found.start()) + 1
            end = text.find("\n", start) + 1 or len(text) + 1
            if not by_line or bool(self._find(text, start, end - 1)) != self.query.invert:
                yield start, end
            start = end

    def _find(self, text: str, start: int, end: int) -> regex.Match[str] | None:
        began = time.thread_time()
        try:
            if self._allowance <= 0:
                raise TimeoutError
            # The library keeps the interpreter's lock unless told otherwise.
            return self.query.pattern.search(text, start, end, concurrent=True, timeout=_SECONDS)
        except (TimeoutError, MemoryError):
            raise StringError(
                "The pattern takes too long. Avoid nested repeats such as (a+)+, or add -F.",
                code="TIMEOUT",
            ) from None
        finally:
            self._allowance -= max(0.0, time.thread_time() - began - 1e-5)


def _decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogateescape"))


def _following(body: Body, line: Line, count: int) -> Iterator[Line]:
    for _ in range(count):
        if line.end >= body.size:
            return
        line = Line(line.number + 1, line.end, after_lines(body, line.end, 1), selected=False)
        yield line


def read_query(patterns: Sequence[str], given: Mapping[str, Any]) -> Query:
    """`given` has the flags of `runtime.filters.GREP_FLAGS`, by keyword."""
    if given.get("color", "auto") not in _COLOURINGS:
        raise InvalidPayload("--color took the next word as its value. Leave it out.")
    syntax = next((_SYNTAXES[name] for name in _SYNTAXES if given.get(name)), Syntax.EITHER)
    # Escapes such as `\W` are not capital letters.
    is_lower_case = not any(map(str.isupper, re.sub(r"\\.", "", "".join(patterns))))
    pattern = compile_patterns(
        patterns,
        syntax,
        fold=given.get("ignore_case", False) or (given.get("smart_case", False) and is_lower_case),
        words=given.get("word_regexp", False),
        lines=given.get("line_regexp", False),
    )
    context = given.get("context", 0)
    return Query(
        pattern,
        invert=given.get("invert_match", False),
        before=given.get("before_context", context),
        after=given.get("after_context", context),
        most=given.get("max_count"),
        count=given.get("count", False),
        numbered=given.get("line_number", False),
        only_matching=given.get("only_matching", False),
    )


def grep(query: Query, body: Body) -> Body:
    """What the grep program would print."""
    search = Search(query)
    if query.count:
        return Body.of(f"{sum(1 for _ in search.lines(body))}\n")
    return Body.joined(_batched(_printed(search, body)))


def _printed(search: Search, body: Body) -> Iterator[bytes]:
    query, previous = search.query, 0
    for line in search.lines(body) if query.only_matching else search.lines_in_context(body):
        if (query.before or query.after) and 0 < previous < line.number - 1:
            yield b"--\n"
        previous = line.number
        spans = search.matches(body, line) if query.only_matching else [(line.start, line.end)]
        for start, end in spans:
            if start < end and query.numbered:
                yield b"%d%s" % (line.number, b":" if line.selected else b"-")
            if line.number == 1 and not query.only_matching:
                start = 0  # A byte-order mark is not searched, but it is part of the line.
            piece = b"\n"
            for piece in body.chunks(start, end):
                yield piece
            if not piece.endswith(b"\n"):
                yield b"\n"


def _batched(pieces: Iterator[bytes]) -> Iterator[bytes]:
    batch = bytearray()
    for piece in pieces:
        batch += piece
        if len(batch) >= _BLOCK:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


class Hit(NamedTuple):
    """A line that a search gives, and the shorter form in which a long one can be shown.

    text:      The line exactly, or one match of it. Unless it `is_exact`, the excerpts.
    excerpts:  Each with its address, which is a line number or a range such as `#B2048-B3072`.
    """

    line: Line
    text: bytes
    excerpts: tuple[tuple[str, str], ...]
    is_exact: bool = True

    def by_line(self) -> "Hit":
        """With the line's number as the address of each excerpt."""
        number = str(self.line.number)
        return self._replace(excerpts=tuple((number, text) for _, text in self.excerpts))


def hits(search: Search, body: Body, within: Span) -> Iterator[Hit]:
    query = search.query
    for line in search.lines(body) if query.only_matching else search.lines_in_context(body):
        if line.start >= within.end:
            return
        if line.end <= within.start:
            continue
        if query.only_matching:
            yield from _each_match(search, body, line)
            continue
        size = line.end - line.start
        if line.selected and not query.invert and size > _WHOLE_LINE:
            excerpts = tuple(islice(_windows(search, body, line), _MOST_WINDOWS))
        else:
            excerpts = ((str(line.number), _excerpt(body, line, line.start, _WHOLE_LINE)),)
        if size <= _KEPT_LINE:
            text = body.read(line.start, size).removesuffix(b"\n").removesuffix(b"\r")
        else:
            text = " ".join(excerpt for _, excerpt in excerpts).encode()
        yield Hit(line, text, excerpts, is_exact=size <= _KEPT_LINE)


def _each_match(search: Search, body: Body, line: Line) -> Iterator[Hit]:
    for start, end in search.matches(body, line):
        if start < end:
            text = body.read(start, min(end - start, _KEPT_LINE))
            excerpt = clip(shown_line(text), _OPENS_WHOLE)
            yield Hit(line, text, ((_address(line, start), excerpt),))


def _windows(search: Search, body: Body, line: Line) -> Iterator[tuple[str, str]]:
    shown = 0
    for start, end in search.matches(body, line):
        if start >= shown:
            shown = max(start + _AFTER, min(end, start + _WHOLE_LINE))
            first = max(line.start, start - _BEFORE)
            yield _address(line, start), _excerpt(body, line, first, shown - first)


def _address(line: Line, offset: int) -> str:
    if line.end - line.start <= _OPENS_WHOLE:
        return str(line.number)
    first = max(line.start, offset - 4 * _BEFORE)
    return f"#B{first}-B{min(line.end, first + _OPENS_WHOLE // 4)}"


def _excerpt(body: Body, line: Line, start: int, size: int) -> str:
    """A window may begin or end inside a character."""
    text = shown_line(body.read(start, min(size, line.end - start)).rstrip(b"\r\n"))
    if start > line.start:
        text = "…" + text.lstrip("\ufffd")
    if start + size < line.end:
        text = text.rstrip("\ufffd") + "…"
    return text


def shown_line(data: bytes) -> str:
    """With its indentation, and nothing that a reader would take for the end of a line."""
    return one_line(_NULS.sub("␀", data.decode(errors="replace")).replace("\r", "␍"))


def section_at(regions: Sequence[Region], offset: int) -> str:
    """The id of the innermost of `regions`, which are in order, that holds `offset`."""
    for index in reversed(range(bisect_right(regions, offset, key=lambda each: each.start))):
        if regions[index].end > offset:
            return regions[index].id
    return ""

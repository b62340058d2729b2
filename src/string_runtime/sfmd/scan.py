"""One pass of the CommonMark parser, keeping the byte spans that SFMD builds on."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyromark

from string_runtime.sfmd.document import Link, Span

_BARE_URL = re.compile(
    rb"https?://(?:\[[0-9a-fA-F:]+\]|[\w\x80-\xff])(?:[^\s<>\"`|\[\]\\]|\\[_*&#~=+()!.-])*+"
)
_URL_END = re.compile("[\u2010-\u206f\u3000-\u303f\uff00-\uff20\xa0\ufffd]")
_ESCAPE = re.compile(r"\\(\W|_)")
_NAMED = re.compile(rb"@([\w-]+)(?:[ \t]|\xc2\xa0)+(?=\S)")
_SHORTCUT = re.compile(r"@[\w-]+")
_URL_LABEL = re.compile(rb"https?://\S+")
_VERBATIM_HTML = re.compile(rb"\s*<(?:pre|script|style|textarea)\b", re.IGNORECASE)


class Heading(NamedTuple):
    level: int
    text: str
    start: int
    end: int


class Fence(NamedTuple):
    info: str
    text: str
    start: int
    end: int


@dataclass(slots=True)
class Scan:
    headings: list[Heading] = field(default_factory=list)
    fences: list[Fence] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    code: list[Span] = field(default_factory=list)
    html: list[Span] = field(default_factory=list)
    definitions: list[tuple[str, str, Span]] = field(default_factory=list)


class Spans:
    """Answers whether an offset lies in any of some spans."""

    def __init__(self, spans: Iterable[tuple[int, int]]) -> None:
        self._edges: list[int] = []
        for start, end in sorted(spans):
            if self._edges and start <= self._edges[-1]:
                self._edges[-1] = max(end, self._edges[-1])
            else:
                self._edges += (start, end)

    def __contains__(self, offset: int) -> bool:
        return bisect_right(self._edges, offset) % 2 == 1


def aligned_text(source: bytes) -> str:
    """`source` as text whose UTF-8 offsets are the same: each invalid byte becomes one `?`."""
    text = source.decode(errors="surrogateescape")
    return text if text.isascii() else text.encode(errors="replace").decode()


def events(text: str) -> Iterator[tuple[Any, Any]]:
    return pyromark.events_with_range(text, options=pyromark.Options.ENABLE_TABLES)


def scan(source: bytes, start: int) -> Scan:
    """Read `source` from `start`, which is where its frontmatter ends."""
    text = "\n" * start + aligned_text(source[start:])
    scanner = _Scanner(source)
    scanner.read(text)
    if "]:" in text:
        definitions = pyromark.reference_definitions(text, options=pyromark.Options.ENABLE_TABLES)
        scanner.found.definitions = [
            (label, found["dest"], Span(found["span"]["start"], found["span"]["end"]))
            for label, found in definitions.items()
        ]
    return scanner.found


class _Scanner:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.found = Scan()
        self._words: list[str] | None = None
        self._open: list[Any] = []

    def read(self, text: str) -> None:
        previous = {"start": 0, "end": 0}
        for event, span in events(text):
            if isinstance(event, str):
                self._collect(" ")
            elif "Text" in event:
                if self._words is not None:
                    self._words.append(event["Text"])
            elif "Start" in event:
                if isinstance(tag := event["Start"], dict):
                    self._start(tag)
            elif "End" in event:
                self._end(event["End"], span, previous)
            elif "Code" in event:
                self.found.code.append(Span(span["start"], span["end"]))
                self._collect(event["Code"])
            previous = span

    def _collect(self, text: str) -> None:
        if self._words is not None:
            self._words.append(text)

    def _start(self, tag: dict[str, Any]) -> None:
        ((kind, detail),) = tag.items()
        if kind in ("Heading", "CodeBlock"):
            self._words = []
        if kind in ("CodeBlock", "Link", "Image"):
            self._open.append(detail)

    def _end(self, tag: Any, span: dict[str, int], previous: dict[str, int]) -> None:
        start, end = span["start"], span["end"]
        if tag in ("Link", "Image"):
            inner_end = None if previous == span else previous["end"]
            self._link(self._open.pop(), start, end, inner_end, image=tag == "Image")
        elif tag == "CodeBlock":
            detail, text, self._words = self._open.pop(), "".join(self._words or ()), None
            self.found.code.append(Span(start, end))
            if isinstance(detail, dict):
                self.found.fences.append(Fence(detail["Fenced"], text, start, end))
        elif tag == "HtmlBlock":
            verbatim = _VERBATIM_HTML.match(self.source, start)
            spans = self.found.code if verbatim else self.found.html
            spans.append(Span(start, end))
        elif isinstance(tag, dict) and "Heading" in tag:
            text, self._words = "".join(self._words or ()), None
            self.found.headings.append(Heading(int(tag["Heading"][1]), text, start, end))

    def _link(
        self, detail: dict[str, Any], start: int, end: int, inner_end: int | None, *, image: bool
    ) -> None:
        kind, target = detail["link_type"], detail["dest_url"]
        if kind == "Email" or detail["id"].startswith("^"):
            return
        if kind == "Collapsed" and self.source.startswith(b"[]", end):
            end += 2
        first = start + len("![" if image else "[")
        last = inner_end or first
        label: Span | None = Span(first, last)
        name = detail["id"][1:] if _SHORTCUT.fullmatch(detail["id"]) else None
        if kind == "Autolink" or _URL_LABEL.fullmatch(self.source, first, last):
            label = None
        elif kind == "Inline" and (named := _NAMED.match(self.source, first, last)):
            name, label = named[1].decode(), Span(named.end(), last)
        self.found.links.append(Link(start, end, label, target, name, image, bool(detail["id"])))


def bare_urls(source: bytes, skipped: Spans) -> Iterator[Link]:
    """URLs in prose, which end where GitHub's autolinks end."""
    for match in _BARE_URL.finditer(source):
        if match.start() in skipped:
            continue
        written = _URL_END.split(match[0].decode(errors="replace"), maxsplit=1)[0]
        surplus = written.count(")") - written.count("(")
        end = len(written)
        while (last := written[end - 1]) in "?!.,:;*_~'\\" or (last == ")" and surplus > 0):
            if last == ")":
                surplus -= 1
            end -= 1
        target = re.sub(r"&\w+;", lambda entity: html.unescape(entity[0]), written[:end])
        length = len(written[:end].encode())
        yield Link(match.start(), match.start() + length, None, _ESCAPE.sub(r"\1", target))

"""Bytes to `Document`. Any CommonMark is valid; what SFMD adds is checked strictly."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal

from string_runtime.sfmd.document import Directive, Document, Link, Span
from string_runtime.sfmd.fences import Declared, mend_nested_fence, read_fences
from string_runtime.sfmd.frontmatter import Frontmatter, read_frontmatter
from string_runtime.sfmd.lines import Lines, whole_lines
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.regions import address_regions, marked_blocks
from string_runtime.sfmd.scan import Scan, Spans, bare_urls, scan

_DIRECTIVE = re.compile(
    rb"\[!(nav|menu|include|requirements)(?::([^\[\]\n]*+))?\]\(([^)\n]{0,2048}+)\)[ \t]*\r?$",
    re.MULTILINE | re.IGNORECASE,
)
# A near miss takes the rest of its line, which is then not searched again.
_DEFINITION = re.compile(rb"\[@(?:([\w-]+)\]:[ \t]*<?([^\s<>]+)>?[ \t]*\r?$|.*)", re.MULTILINE)
_KINDS: dict[str, Literal["nav", "include", "requirements"]] = {
    "nav": "nav",
    "menu": "nav",
    "include": "include",
    "requirements": "requirements",
}
_MOST_MENDS = 32
_SMALL = 128 * 1024


def parse(source: bytes, *, inert: bool = False) -> Document:
    """An `inert` document is only headings and links: whatever else it holds is text."""
    return (_parse_small if len(source) <= _SMALL else _parse_large)(source, inert)


def _parse(source: bytes, inert: bool) -> Document:
    if not inert and b"\n" not in source:
        source = source.replace(b"\r", b"\n")  # CommonMark's third line ending; offsets stay.
    frontmatter, start, problems = (Frontmatter(), 0, []) if inert else read_frontmatter(source)
    found = scan(source, start)
    if inert:
        return _inert(source, found)
    mended = source
    for _ in range(_MOST_MENDS):
        if not (again := mend_nested_fence(mended, found)):
            break
        mended, found = again, scan(again, start)

    declared = read_fences(mended, start, found)
    blocks, markers, unpaired = marked_blocks(source, start, Spans(found.code))
    not_prose = Spans([*found.code, *found.html])
    directives, malformed = _directives(source, start, not_prose)
    shortcuts, definitions = _definitions(source, start, found, not_prose)
    hidden = [Span(0, start)] if start else []
    hidden += (*declared.hidden, *markers, *definitions)
    hidden += (Span(directive.start, directive.end) for directive in directives)

    unseen = Spans(hidden)
    links = list(_named_apart(link for link in found.links if link.start not in unseen))
    shortcuts |= {link.name: link.target for link in links if link.name}
    links += bare_urls(source, Spans([*hidden, *found.code, *(link[:2] for link in links)]))
    problems += (*declared.problems, *unpaired, *malformed)
    problems += _check_default(source, frontmatter, declared)
    headings = [heading for heading in found.headings if heading.start not in unseen]
    return Document(
        source,
        frontmatter,
        declared.actions,
        declared.templates,
        declared.fences,
        address_regions(source, start, headings, blocks),
        tuple(sorted(links, key=lambda link: link.start)),
        shortcuts,
        tuple(directives),
        tuple(sorted(set(hidden))),
        tuple(sorted(problems, key=lambda problem: problem.line)),
    )


_parse_small = lru_cache(maxsize=128)(_parse)
_parse_large = lru_cache(maxsize=2)(_parse)


def _named_apart(links: Iterable[Link]) -> Iterator[Link]:
    """A name that is repeated for another target becomes `name2`, `name3` and so on."""
    names: dict[tuple[str, str], str] = {}
    counts: Counter[str] = Counter()
    for link in links:
        if link.name and (key := (link.name, link.target)) not in names:
            name = link.name
            while counts[name]:
                counts[link.name] += 1
                name = f"{link.name}{counts[link.name]}"
            names[key], counts[name] = name, 1
        yield link._replace(name=names[key]) if link.name else link


def _inert(source: bytes, found: Scan) -> Document:
    links = [
        link._replace(name=None, label=Span(link.start + 1 + link.image, link.label.end))
        if link.name and link.label
        else link._replace(name=None)
        for link in found.links
    ]
    links += bare_urls(source, Spans([*found.code, *(link[:2] for link in links)]))
    links.sort(key=lambda link: link.start)
    regions = address_regions(source, 0, found.headings, [])
    return Document(source, Frontmatter(), {}, {}, {}, regions, tuple(links), {}, (), (), ())


def _own_line(source: bytes, start: int, match: re.Match[bytes], not_prose: Spans) -> Span | None:
    span = whole_lines(source, *match.span(), start)
    alone = match.start() not in not_prose and not source[span.start : match.start()].strip()
    return span if alone else None


def _directives(
    source: bytes, start: int, not_prose: Spans
) -> tuple[list[Directive], list[Problem]]:
    directives: list[Directive] = []
    problems: list[Problem] = []
    lines = Lines(source)
    menus: set[str] = set()
    for match in _DIRECTIVE.finditer(source, start):
        if not (span := _own_line(source, start, match, not_prose)):
            continue
        word, name, target = (part.decode(errors="replace").strip() for part in match.groups(b""))
        kind, line = _KINDS[word.lower()], lines.at(span.start)
        if kind != "requirements" and not re.fullmatch(r"[\w-]+", name):
            problems.append(Problem(line, f"[!{word}] needs an id.", f"Write [!{word}:ID](path)."))
        elif kind == "nav" and name in menus:
            problems.append(Problem(line, f"A second menu is named {name}.", "Rename one."))
        else:
            directives.append(Directive(kind, name, target.strip("<>"), *span, line))
            menus |= {name} if kind == "nav" else set()
    return directives, problems


def _definitions(
    source: bytes, start: int, found: Scan, not_prose: Spans
) -> tuple[dict[str, str], list[Span]]:
    """`[@id]: target` counts on any line of its own, even where CommonMark sees a paragraph."""
    shortcuts: dict[str, str] = {}
    spans = []
    for match in _DEFINITION.finditer(source, start):
        if match[1] and (span := _own_line(source, start, match, not_prose)):
            shortcuts.setdefault(match[1].decode(), match[2].decode(errors="replace"))
            spans.append(span)
    for label, target, written in found.definitions:
        # `[^1]: word` is a footnote to its author, though CommonMark reads a definition.
        if not label.startswith("^"):
            span = whole_lines(source, *written, start)
            spans.append(written if source[span.start : written.start].strip() else span)
        if re.fullmatch(r"@[\w-]+", label):
            shortcuts.setdefault(label[1:], target)
    return shortcuts, spans


def _check_default(source: bytes, frontmatter: Frontmatter, declared: Declared) -> list[Problem]:
    name = frontmatter.default
    if not name or name in declared.fences or not (frontmatter.type or declared.fences):
        return []
    line = source.count(b"\n", 0, max(0, source.find(b"\ndefault") + 1)) + 1
    return [Problem(line, f"`default: {name}` names no action of this page.", warning=True)]

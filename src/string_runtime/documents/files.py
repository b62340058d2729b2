"""Markdown files, and the pages that are assembled from a `page.md.source/` folder."""

import os
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable
from pathlib import Path

from string_runtime.body import PAGE_LIMIT, Body
from string_runtime.effects.files import read_unasked
from string_runtime.effects.gate import Gate
from string_runtime.errors import FormatError
from string_runtime.sfmd.document import Directive, Span
from string_runtime.sfmd.edits import Edit, edited
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse

# For one view or page, since includes can multiply at every level.
MOST_INCLUDES = 1000
DEEPEST_INCLUDE = 16
PARTS_SUFFIX = ".source"
_FIRST_LINES = 8192

ReadPart = Callable[[Path], bytes]


def read_page(gate: Gate, path: Path) -> bytes:
    """A Markdown file as it was written, but with LF if all its lines end with CR."""
    body = read_unasked(gate, path, PAGE_LIMIT)
    refuse_utf16(path, body)
    source = body.read()
    return source if b"\n" in source else source.replace(b"\r", b"\n")


def refuse_unusual_text(path: Path, body: Body) -> None:
    """In a file that is saved so, no frontmatter or action would be found."""
    refuse_utf16(path, body)
    head = body.read(0, _FIRST_LINES)
    if b"\r" in head[:-1] and b"\n" not in head:
        raise FormatError(f"{path.name} has lines that end with CR. Save it with LF or CRLF.")


def refuse_utf16(path: Path, body: Body) -> None:
    if body.read(0, 2) in (BOM_UTF16_LE, BOM_UTF16_BE):
        raise FormatError(f"{path.name} is saved as UTF-16. Save it as UTF-8.")


def has_parts(page: Path) -> bool:
    return os.path.isdir(f"{page}{PARTS_SUFFIX}")


def part_path(page: Path, include: Directive) -> Path:
    """The file that an include stands for."""
    return page.parent / (include.target or f"{page.name}{PARTS_SUFFIX}/{include.id}.md")


def part_span(part: bytes) -> Span:
    """A part's text: without its frontmatter, and without blank lines at either end."""
    start = len(part) - len(part[read_frontmatter(part)[1] :].lstrip(b"\r\n"))
    return Span(start, max(start, len(part.rstrip(b"\r\n"))))


def read_part(page: Path, include: Directive, read: ReadPart) -> bytes:
    path = part_path(page, include)
    place = f"{page.name}:{include.line}"
    if not path.resolve().is_relative_to(page.parent.resolve()):
        raise FormatError(f"{place}: {include.target} is outside its folder.")
    if not path.is_file():
        name = os.path.relpath(path, page.parent)
        raise FormatError(f"{place}: There is no file {name}. Create it.")
    return read(path)


def assemble(source: bytes, text_of: Callable[[Directive], bytes]) -> bytes:
    """`source` with each include replaced by its part, as a block."""
    edits: list[Edit] = []
    for include in parse(source).directives:
        if include.kind == "include":
            part, name = text_of(include), include.id.encode()
            text = part[slice(*part_span(part))]
            block = b"<!-- #%b -->\n%b\n<!-- /%b -->\n" % (name, text, name)
            edits.append((include.start, include.end, block))
    return edited(source, edits)


def with_parts(page: Path, source: bytes, read: ReadPart) -> bytes:
    """The whole text of the page at `page`, whose own text is `source`."""
    if not has_parts(page):
        return source
    return assemble(source, lambda include: read_part(page, include, read))

"""Pages that are assembled from a `page.md.source/` folder."""

from collections.abc import Callable

from string_runtime.sfmd.document import Directive, Span
from string_runtime.sfmd.edits import Edit, edited
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse

# For one view or page, since includes can multiply at every level.
MOST_INCLUDES = 1000
DEEPEST_INCLUDE = 16


def part_name(page: str, include: Directive) -> str:
    """The path, from the folder of the page with that file name, that an include stands for."""
    return include.target or f"{page}.source/{include.id}.md"


def part_span(part: bytes) -> Span:
    """A part's text: without its frontmatter, and without blank lines at either end."""
    start = len(part) - len(part[read_frontmatter(part)[1] :].lstrip(b"\r\n"))
    return Span(start, max(start, len(part.rstrip(b"\r\n"))))


def compile_page(source: bytes, read: Callable[[Directive], bytes]) -> bytes:
    """`source` with each include replaced by the whole file that `read` gives, as a block."""
    edits: list[Edit] = []
    for include in parse(source).directives:
        if include.kind == "include":
            part, name = read(include), include.id.encode()
            text = part[slice(*part_span(part))]
            block = b"<!-- #%b -->\n%b\n<!-- /%b -->\n" % (name, text, name)
            edits.append((include.start, include.end, block))
    return edited(source, edits)

"""Pages that are assembled from a `page.md.source/` folder."""

from collections.abc import Callable

from string_runtime.sfmd.document import Directive
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse


def compile_page(source: bytes, read: Callable[[Directive], bytes]) -> bytes:
    """`source` with each include replaced by the whole file that `read` gives, as a block."""
    pieces = []
    position = 0
    for include in parse(source).directives:
        if include.kind == "include":
            part, name = read(include), include.id.encode()
            text = part[read_frontmatter(part)[1] :].strip(b"\r\n")
            pieces.append(source[position : include.start])
            pieces.append(b"<!-- #%b -->\n%b\n<!-- /%b -->\n" % (name, text, name))
            position = include.end
    return b"".join(pieces) + source[position:]

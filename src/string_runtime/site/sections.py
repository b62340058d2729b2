"""A rendered page as plain text under its headings: for its contents list, and for searching."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser

# As `content.py` writes a heading. An author's own HTML cannot have this class.
_HEADING = re.compile(r'<h([1-6]) id="([^"]*)"><a class="anchor"[^<>]*></a>(.*?)</h\1>', re.DOTALL)
_ENDS_WORD = re.compile(r"</(?:p|li|td|th|dt|dd|div|h\d|pre|summary|figcaption|header)>|<br>")
_BETWEEN_CELLS = re.compile(r"(?<!<t[dh]>)</t[dh]>(?!\s*</tr>\s*</tbody>)")
_NOT_PROSE = ".footnote-reference, .footnote-back, .fields, button, noscript, .action header code"


@dataclass(frozen=True, slots=True)
class RenderedHeading:
    level: int
    id: str
    title: str
    start: int
    end: int


def headings_of(content: str) -> Iterator[RenderedHeading]:
    for found in _HEADING.finditer(content):
        level, id, title = found.groups()
        yield RenderedHeading(int(level), html.unescape(id), plain_text(title), *found.span())


def plain_text(content: str) -> str:
    """The words that a reader sees, on one line."""
    content = _BETWEEN_CELLS.sub(r" ·\g<0>", content)
    tree = LexborHTMLParser(_ENDS_WORD.sub(r" \g<0>", content))
    for node in reversed(tree.css(_NOT_PROSE)):
        node.decompose()
    for image in tree.css("img[alt]"):
        image.replace_with(f" {image.attributes['alt'] or ''} ")
    return " ".join(tree.text().split())

"""The HTML elements that an author wrote into a document, and the addresses that they hold."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from string_runtime.sfmd.document import Document
from string_runtime.sfmd.scan import Spans, aligned_text, events

ADDRESS_ATTRIBUTES = ("href", "src", "poster")

_COMMENT_OR_TAG = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<([a-zA-Z][\w-]*+)((?:"[^"]*+"|'[^']*+'|[^<>"'])*+)>""", re.DOTALL
)
_ATTRIBUTE = re.compile(r"""([\w:-]++)\s*+(?:=\s*+("[^"]*"|'[^']*'|\S+))?""")
# One picture of a `srcset`: its address, then its width or density.
SRCSET_ITEM = re.compile(r"([^\s,]\S*?)(,(?:\s+|$)|\s[^,]*,?|$)")


class HtmlElement(NamedTuple):
    start: int
    tag: str
    attributes: dict[str, str]

    def addresses(self) -> list[str]:
        found = [self.attributes[name] for name in ADDRESS_ATTRIBUTES if name in self.attributes]
        return found + [item[1] for item in SRCSET_ITEM.finditer(self.attributes.get("srcset", ""))]


def elements_in(document: Document) -> Iterator[HtmlElement]:
    """Those outside code, comments and what the document hides."""
    source = document.source
    if b"<" not in source:
        return
    hidden = Spans(document.hidden)
    for event, span in events(aligned_text(source)):
        is_html = isinstance(event, dict) and (
            "InlineHtml" in event or event.get("Start") == "HtmlBlock"
        )
        if not is_html:
            continue
        for found in _COMMENT_OR_TAG.finditer(source, span["start"], span["end"]):
            if found[1] and found.start() not in hidden:
                pairs = _ATTRIBUTE.findall(found[2].decode(errors="replace"))
                attributes = {
                    name.lower(): html.unescape(value.strip("\"'")).strip() for name, value in pairs
                }
                yield HtmlElement(found.start(), found[1].decode().lower(), attributes)


def targets_in(document: Document) -> list[tuple[int, str]]:
    """Where each link, picture or video is written, in Markdown or HTML, and its address."""
    targets = [(link.start, link.target) for link in document.links]
    for element in elements_in(document):
        targets += ((element.start, address) for address in element.addresses())
    return sorted(targets)

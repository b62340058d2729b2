"""A page's body as HTML, with its includes in place and a form where each action was declared.

What we add is kept out of the sanitiser's way: the Markdown gets an empty element with an id that
its author cannot know, and that element is exchanged afterwards.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from urllib.parse import quote, unquote

from string_runtime.body import PAGE_LIMIT
from string_runtime.documents.files import DEEPEST_INCLUDE, MOST_INCLUDES
from string_runtime.documents.markdown import links_in
from string_runtime.errors import FormatError, StringError, TooLarge
from string_runtime.sfmd.document import Directive, Document, Span
from string_runtime.sfmd.edits import Edit, edited
from string_runtime.sfmd.regions import find_region
from string_runtime.sfmd.scan import Spans, scan
from string_runtime.site import footnotes
from string_runtime.site.forms import action_html
from string_runtime.site.markup import to_html
from string_runtime.site.site import Site, is_elsewhere, resolve

_BEFORE_TITLE = re.compile(rb"(?:[ \t>]|[-+*][ \t]|\d{1,9}[.)][ \t])*+(?:#{1,6}[ \t]+)?")
_UNTITLED = re.compile(rb"#*[ \t]*\r?$", re.MULTILINE)
_EXPLICIT_ID = re.compile(rb"[ \t]*(?:\[\])?\{#[\w-]+\}")
_DEFINITION = re.compile(rb"[ \t]*\[(?!!)")
# Not the value or the text of an inline tag.
_BARE_URL = re.compile(rb"(?<![\"'=>])http")
_INDENT = re.compile(rb"[ \t]*")


def content_html(site: Site, name: str, document: Document, menus: Mapping[str, str]) -> str:
    """`menus` has the target of each menu entry, under the names that prose may cite it by."""
    whole = Span(0, len(document.source))
    body = _PageBody(site, site.routes[name], menus)
    return footnotes.gathered(body.html(name, document, whole, ()))


@dataclass(slots=True)
class _PageBody:
    """Renders one page. `count` and `size` measure what it has included so far."""

    site: Site
    route: str
    menus: Mapping[str, str]
    count: int = 0
    size: int = 0

    def html(self, name: str, document: Document, span: Span, chain: tuple[str, ...]) -> str:
        mark = hashlib.sha256(document.source).hexdigest()[:16]
        part = self.count
        blocks = dict(self._blocks(name, document, span, chain))
        headings = {
            region.start: region.id
            for region in document.regions.values()
            if region.level and span.start <= region.start < span.end
        }
        edits = _edits(document, span, mark, blocks, headings)
        markdown = edited(document.source, edits, *span).decode(errors="replace")
        shortcuts = {**self.menus, **document.shortcuts}
        named = "".join(f"[@{key}]: <{target}>\n\n" for key, target in shortcuts.items())
        text = to_html(
            named + _definitions(document) + markdown + footnotes.notes_outside(document, span),
            lambda target: self.site.href(name, target, self.route),
        )
        text = footnotes.with_keys(text, part)

        def exchange(found: re.Match[str]) -> str:
            if found["block"]:
                return blocks[int(found["block"])]
            if not found["level"]:
                return ""
            id = headings[int(found["heading"])]
            anchor = f'<a class="anchor" href="#{quote(id)}" aria-label="Link to this section"></a>'
            return f'<h{found["level"]} id="{escape(id)}">{anchor}'

        return re.sub(
            rf'<div id="{mark}-(?P<block>\d+)"></div>'
            rf'|(?:<h(?P<level>[1-6])>)?<span id="{mark}-(?P<heading>\d+)"></span>',
            exchange,
            text,
        )

    def _blocks(
        self, name: str, document: Document, span: Span, chain: tuple[str, ...]
    ) -> Iterator[tuple[int, str]]:
        """Our own HTML, by the offset of the hidden lines that it stands for."""
        for each in document.directives:
            if each.kind == "include" and span.start <= each.start < span.end:
                yield each.start, self._include(name, each, chain)
        if chain:
            return
        for id, action in document.actions.items():
            yield document.fences[id].start, action_html(self.site, name, document, action)
        markers = {end: start for start, end in document.hidden}
        for region in document.regions.values():
            if not region.level:
                yield markers[region.start], f'<div id="{escape(region.id)}"></div>'

    def _include(self, name: str, include: Directive, chain: tuple[str, ...]) -> str:
        if include.target.lower().startswith(("http://", "https://")):
            return f'<p><a href="{escape(include.target)}">{escape(include.target)}</a></p>'
        self.count += 1
        if self.count > MOST_INCLUDES or self.size > PAGE_LIMIT:
            raise TooLarge(f"{name}: a page may include {MOST_INCLUDES} blocks and 50 MiB in all.")
        other = resolve(name, include.target)
        block = unquote(include.target.partition("#")[2]) or include.id
        try:
            if f"{other}#{block}" in chain or len(chain) >= DEEPEST_INCLUDE:
                raise FormatError(f"#{block} includes itself, or includes nest too deep.")
            if not include.target or is_elsewhere(include.target) or other not in self.site.routes:
                raise FormatError("It is not a page of this site.")
            document = self.site.document(other)
            if not (region := find_region(document.regions, block)):
                raise FormatError(f"{other} has no block #{block}.")
        except StringError as error:
            cause = f"#{include.id} is not included. {error.message}"
            return f'<p class="fault">{escape(cause)}</p>'
        self.size += region.end - region.start
        span = Span(region.start, region.end)
        return self.html(other, document, span, (*chain, f"{other}#{block}"))


def _edits(
    document: Document,
    span: Span,
    mark: str,
    blocks: Mapping[int, str],
    headings: Mapping[int, str],
) -> Iterator[Edit]:
    source = document.source
    for start, end in document.hidden:
        if end > span.start and start < span.end:
            indent = found[0] if (found := _INDENT.match(source, start)) else b""
            slot = indent + f'<div id="{mark}-{start}"></div>\n\n'.encode()
            yield start, end, slot if start in blocks else b""
    for start, id in headings.items():
        title = found.end() if (found := _BEFORE_TITLE.match(source, start)) else start
        if not _UNTITLED.match(source, title):
            yield title, title, f'<span id="{mark}-{start}"></span>'.encode()
        if explicit := _EXPLICIT_ID.search(source, title, document.regions[id].content):
            yield *explicit.span(), b""
    raw_html = Spans(scan(source, 0).html if b"<" in source else ())
    for link in links_in(document, span):
        if link.name and link.label:
            opening = "![" if link.image else "["
            yield link.start + len(opening), link.label.start, b""
        elif _BARE_URL.match(source, link.start) and link.start not in raw_html:
            yield link.start, link.end, f"<{link.target}>".encode()


def _definitions(document: Document) -> str:
    """Link definitions hold for the whole document, whichever part of it is shown."""
    spans = (span for span in document.hidden if _DEFINITION.match(document.source, span.start))
    texts = (document.source[slice(*span)].decode(errors="replace").strip() for span in spans)
    return "".join(f"{text}\n\n" for text in texts if not text.startswith("[@"))

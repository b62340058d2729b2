"""HTML and PDF as inert Markdown. The libraries for each are imported on first use."""

from typing import TYPE_CHECKING

from string_runtime.body import MIB, PAGE_LIMIT, Body
from string_runtime.errors import TooLarge
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.phrases import counted
from string_runtime.trust.origin import Kind

if TYPE_CHECKING:
    from string_runtime.formats.html.page import Page

HTML = ("text/html", "application/xhtml+xml")
PDF = "application/pdf"


def convert(source: Source, charset: str = "") -> Source:
    """Other media are returned as they are. `charset` is what a server declared."""
    if is_pdf(source.body, source.media):
        return _from_pdf(source)
    if source.media not in HTML:
        return source
    from string_runtime.formats.html.page import read_page

    return from_page(source, read_page(_whole(source), source.uri, charset))


def is_pdf(body: Body, media: str) -> bool:
    """Servers give PDFs all sorts of types, and that type to all sorts of error pages."""
    return body.read(0, 5) == b"%PDF-" or (media == PDF and b"%PDF-" in body.read(0, 1024))


def from_page(source: Source, page: "Page") -> Source:
    note = "from HTML that needs JavaScript" if page.scripted else "from HTML"
    converted = _converted(source, page.markdown, note)
    hints = (*source.hints, "/open #aside") if page.aside else source.hints
    return converted._replace(hints=hints, aside=page.aside, anchors=page.anchors)


def _from_pdf(source: Source) -> Source:
    from string_runtime.formats.pdf import read_pages

    pages = read_pages(_whole(source))
    markdown = bytearray()
    anchors = []
    for number, text in enumerate(pages, 1):
        anchors.append((f"page={number}", len(markdown), 0))
        markdown += f"## Page {number}\n\n{text or '(no text)'}\n\n".encode(errors="replace")
    note = f"PDF, {counted(len(pages), 'page')}"
    if not any(pages):
        note += " without text; a scan needs OCR"
    return _converted(source, bytes(markdown[:-1]), note)._replace(anchors=tuple(anchors))


def _converted(source: Source, markdown: bytes, note: str) -> Source:
    origin = source.origin._replace(kind=Kind.DATA, uri=source.uri)
    body = Body.of(markdown)
    return Source(source.uri, body, MARKDOWN, origin, source.body, note, source.hints)


def _whole(source: Source) -> bytes:
    if source.body.size > PAGE_LIMIT:
        raise TooLarge(f"A page larger than {PAGE_LIMIT // MIB} MiB is not converted.")
    return source.body.read()

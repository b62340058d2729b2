"""What a server's reply holds, whatever the server called it."""

import codecs
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from string_runtime.body import Body, load_module, off_loop
from string_runtime.effects.http.request import Response
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.formats.table import HTML, convert_if_readable, format_of, from_html, html_page
from string_runtime.paths import resolve_url
from string_runtime.trust.origin import Kind, Origin

_VAGUE = ("", "text/plain", "application/octet-stream", "binary/octet-stream")
_MARKDOWN_PATH = re.compile(r"\.(?:md|markdown|sfmd)$|/llms[\w-]*\.txt$", re.IGNORECASE)
_HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_ACTION_FENCE = re.compile(rb"^```act\.", re.MULTILINE)
_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_SNIFFED = 65_536
_UTF8 = ("", "utf-8", "utf8", "us-ascii")


@dataclass(frozen=True, slots=True)
class Served:
    """`url` gave `source`, which is `negotiated` if it is the Markdown side of a web page.

    The fields after those are as for an HTML `Page`.
    """

    url: str
    source: Source
    html: bool = False
    negotiated: bool = False
    scripted: bool = False
    alternate: str = ""
    moved_to: str = ""


def media_of(response: Response) -> str:
    """Static hosts serve Markdown as plain text or as bytes, so its name and content count too."""
    media = response.media
    if media == "text/x-markdown":
        return MARKDOWN
    if media not in _VAGUE:
        return media
    start = response.body.read(0, _SNIFFED)
    path = urlsplit(response.url).path
    if _HTML_START.match(start):
        return media if media == "text/plain" else HTML.media[0]
    if _MARKDOWN_PATH.search(path) and b"\0" not in start:
        return MARKDOWN
    unnamed = "." not in path.rpartition("/")[2]
    return MARKDOWN if unnamed and _ACTION_FENCE.search(start) else media


async def read_reply(response: Response) -> Served:
    """Only Markdown is a document that may act; anything else is data."""
    media = media_of(response)
    kind = Kind.REMOTE if media == MARKDOWN else Kind.DATA
    origin = Origin(kind, response.url, private=response.private)
    source = Source(response.url, response.body, media, origin, headers=response.headers)
    if format_of(response.body, media) is not HTML:
        varies = "accept" in response.header("vary").lower().replace(",", " ").split()
        source = await convert_if_readable(source._replace(body=as_utf8(response)))
        return Served(response.url, source, negotiated=varies and media == MARKDOWN)
    await load_module("string_runtime.formats.html.page")
    body = response.body
    page = await off_loop(body.size, lambda: html_page(body, response.url, response.charset))
    alternate = page.alternate or _linked_markdown(response)
    source = from_html(source, page)
    return Served(response.url, source, True, False, page.scripted, alternate, page.moved_to)


def as_utf8(response: Response) -> Body:
    """Text in the charset that its server declared. HTML gets a mark that outranks its `<meta>`."""
    charset = response.charset.lower()
    textual = response.media.startswith("text/") or response.media in HTML.media
    # JSON is UTF-8 by its standard, and many a server that declares otherwise still sends that.
    if "json" in response.media and charset not in _UTF8:
        textual = not _is_utf8_json(response.body.read())
    if not textual or charset in _UTF8:
        return response.body
    from string_runtime.formats.charset import to_utf8

    return Body.of(
        codecs.BOM_UTF8 * (response.media in HTML.media) + to_utf8(response.body.read(), charset)
    )


def _is_utf8_json(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


def _linked_markdown(response: Response) -> str:
    for address, parameters in _LINK.findall(response.header("link")):
        offered = "alternate" in parameters.lower() and "markdown" in parameters.lower()
        if offered and (url := resolve_url(response.url, address)):
            return url
    return ""

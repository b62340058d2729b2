"""`/find WORDS URL`: the pages of a site that its own lists say are about those words."""

import asyncio
import textwrap
import time
from urllib.parse import unquote, urlsplit

from string_runtime.body import Body
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.services import Services
from string_runtime.commands.pages.links import Linker
from string_runtime.commands.pages.network import browser, web, web_address
from string_runtime.commands.searching.site_ranking import SiteIndex
from string_runtime.documents.markdown import render
from string_runtime.documents.web.directory import Entry, entries_of
from string_runtime.effects.http.request import Request, encode_url
from string_runtime.errors import NotFound, StringError
from string_runtime.formats import inert
from string_runtime.formats.source import Source
from string_runtime.sfmd.document import Span
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.words import quote
from string_runtime.trust.origin import CALLER, Kind, Origin
from string_runtime.view.view import View

_ROWS = 8
_TITLE = 90
_FRESH_SECONDS = 300
_SITES = 4


class _Indexes:
    """The last few sites searched, since one question often takes several searches."""

    def __init__(self, _: Services) -> None:
        self.recent: dict[str, tuple[float, SiteIndex]] = {}


async def find_on_site(call: Call, words: str, url: str) -> View:
    page = await _start(call, web_address(url))
    origin = page.origin._replace(kind=Kind.DATA)
    index = await _index(call, page, origin)
    if not (found := index.search(words, _ROWS)):
        if not len(index):
            raise NotFound("This site has no llms.txt, sitemap or links to search.")
        status = f"Nothing matches among the site's {len(index):,} titles and addresses."
        return View(status, hints=(f"/open {quote(page.uri)}",))
    rows = "\n".join(map(_row, found)).encode(errors="replace")
    text = render(parse(rows, inert=True), Span(0, len(rows)), Linker(call, page.uri, origin))
    return View("", text, hints=("/open @ID",))


async def _start(call: Call, url: str) -> Source:
    """A folder of a site may have no page of its own, and still have lists."""
    get = browser(call)
    try:
        return (await web(call.services).load(url, CALLER, get)).source
    except NotFound:
        response = await get(Request("HEAD", url), CALLER)
        origin = Origin(Kind.DATA, response.url, private=response.private)
        return Source(response.url, Body.of(b""), "", origin)


async def _index(call: Call, page: Source, origin: Origin) -> SiteIndex:
    recent = call.services.get(_Indexes).recent
    expires, index = recent.get(page.uri, (0, None))
    if index and time.monotonic() < expires:
        return index
    pages, get = web(call.services), browser(call)

    async def load(url: str) -> Source | None:
        try:
            return (await pages.load(encode_url(url), origin, get)).source
        except StringError:
            return None

    index = await asyncio.to_thread(SiteIndex, await entries_of(page, load))
    recent[page.uri] = (time.monotonic() + _FRESH_SECONDS, index)
    if len(recent) > _SITES:
        del recent[next(iter(recent))]
    return index


def _row(entry: Entry) -> str:
    title = entry.title[:_TITLE] or unquote(urlsplit(entry.url).path)[-_TITLE:] or entry.url
    about = textwrap.shorten(entry.description, _TITLE, placeholder="…")
    link = inert.link(inert.escape(title), entry.url)
    return inert.line(f"{link} — {inert.escape(about)}" if about else link)

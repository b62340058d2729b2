"""Opening a web address: Markdown where the site has it, else whatever is served.

A site's first HTML page costs a look for its twin and for `llms.txt`. After that a page costs one
request, which is never skipped: a copy is reused only when the server says that it is current.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import urljoin, urlsplit

from string_runtime.body import MIB
from string_runtime.documents.web.served import Served, media_of, read_reply
from string_runtime.effects.http.errors import status_error
from string_runtime.effects.http.request import Headers, Request, Response, encode_url
from string_runtime.errors import StringError
from string_runtime.formats.source import MARKDOWN
from string_runtime.paths import resolve_url
from string_runtime.trust.origin import Origin
from string_runtime.trust.remote import web_origin

_FRESH_SECONDS = 3600
_PAGES = 1000
_PAGE_PATH = re.compile(r"(?P<stem>.*?)(?P<end>/|\.html?|)", re.IGNORECASE)
_FILE = re.compile(r"\.[a-z][a-z0-9]{0,8}$", re.IGNORECASE)
_LISTED = re.compile(r"\]\(([^()\s]+\.md)\)")
Get = Callable[[Request, Origin], Awaitable[Response]]

_ACCEPT: Headers = (
    (
        "Accept",
        "text/markdown, text/html;q=0.9, application/json;q=0.8, text/plain;q=0.7, */*;q=0.5",
    ),
)
_PROBE_SECONDS = 5
_REFRESHES = 3
_SITES = 256
_COPIES = 64
_COPY_LIMIT = 1 * MIB


def twins_of(url: str) -> list[str]:
    """Where static hosts put a page's Markdown, the more usual place first."""
    parts = urlsplit(url)
    path = _PAGE_PATH.fullmatch(parts.path or "/")
    if parts.query or not path or (not path["end"] and _FILE.search(parts.path)):
        return []
    stem, end = path["stem"], path["end"]
    paths = [f"{stem}.md"] if stem else []
    if end:
        paths.append(f"{stem}/index.md" if end == "/" else f"{stem}{end}.md")
    return [parts._replace(path=path).geturl() for path in paths]


@dataclass(slots=True)
class SiteHabits:
    """One web origin.

    probed:   Its first page has been seen, and with it a twin and `llms.txt` were looked for.
    twin:     Which of `twins_of` it has been seen to use, as an index; None for neither.
    llms:     The address of its `llms.txt`, if it has one.
    listed:   The Markdown addresses that `llms.txt` links to.
    markdown: For each page seen, the address of its Markdown; empty when it has none.
    """

    expires: float = field(default_factory=lambda: time.monotonic() + _FRESH_SECONDS)
    probed: bool = False
    twin: int | None = None
    llms: str = ""
    listed: frozenset[str] = frozenset()
    markdown: dict[str, str] = field(default_factory=dict)

    def expected(self, url: str) -> list[str]:
        """The addresses that are worth asking before the page itself."""
        if url in self.markdown:
            return [self.markdown[url]] if self.markdown[url] else []
        twins = twins_of(url)
        if listed := [twin for twin in twins if twin in self.listed]:
            return listed
        if self.twin is None:
            return []
        return twins[::-1] if self.twin else twins

    def learn(self, url: str, markdown: str) -> None:
        if len(self.markdown) >= _PAGES:
            self.markdown.clear()
        self.markdown[url] = markdown
        twins = twins_of(url)
        if markdown in twins and (len(twins) > 1 or self.twin is None):
            self.twin = twins.index(markdown)

    def learn_index(self, url: str, text: str) -> None:
        self.llms = url
        self.listed = frozenset(resolve_url(url, target) for target in _LISTED.findall(text))


class Web:
    def __init__(self) -> None:
        self._sites: dict[str, SiteHabits] = {}
        self._copies: dict[str, tuple[str, Served]] = {}

    def site(self, url: str) -> SiteHabits:
        key = web_origin(url)
        site = self._sites.pop(key, None)
        if site is None or site.expires < time.monotonic():
            site = SiteHabits()
        self._sites[key] = site
        if len(self._sites) > _SITES:
            del self._sites[next(iter(self._sites))]
        return site

    async def open(self, url: str, origin: Origin, get: Get) -> Served:
        """The best rendering of `url`, which is already encoded."""
        site = self.site(url)
        expected = site.expected(url)
        # An alternate on another host must be judged as the page's link, so it waits for the page.
        on_site = [address for address in expected if web_origin(address) == web_origin(url)]
        if found := await self._first_markdown(on_site, origin, get):
            site.learn(url, found[0])
            return found[1]
        served = await self.load(url, origin, get)
        if on_site:
            site.learn(url, "")
        for _ in range(_REFRESHES):
            if not web_origin(served.moved_to) or encode_url(served.moved_to) == served.url:
                break
            served = await self.load(encode_url(served.moved_to), served.source.origin, get)
        if served.html or served.negotiated:
            return await self._improve(served, get, tried=on_site)
        return served

    async def load(
        self, url: str, origin: Origin, get: Get, seconds: float | None = None
    ) -> Served:
        """Exactly what `url` serves."""
        response, copy = await self._ask(url, origin, get, seconds)
        return copy or await self._read(url, response)

    async def _improve(self, served: Served, get: Get, tried: list[str]) -> Served:
        site, origin = self.site(served.url), served.source.origin
        first, site.probed = not site.probed, True
        wanted = [encode_url(served.alternate)] if web_origin(served.alternate) else []
        if first and served.html:
            wanted += twins_of(served.url)
        wanted = [address for address in dict.fromkeys(wanted) if address not in tried]
        if first:
            looking = self._first_markdown([urljoin(served.url, "/llms.txt")], origin, get)
            found, index = await asyncio.gather(self._first_markdown(wanted, origin, get), looking)
            if index:
                site.learn_index(index[0], index[1].source.body.text())
        else:
            found = await self._first_markdown(wanted, origin, get)
        if not found:
            return served
        site.learn(served.url, found[0])
        return found[1]

    async def _first_markdown(
        self, addresses: list[str], origin: Origin, get: Get
    ) -> tuple[str, Served] | None:
        """Sites answer unknown addresses with errors, or with their front page: neither counts."""
        for address in addresses:
            try:
                response, copy = await self._ask(address, origin, get, _PROBE_SECONDS)
            except StringError:
                continue
            if response.url.rpartition("/")[2] != address.rpartition("/")[2]:
                continue
            if copy and copy.source.original is None and copy.source.media == MARKDOWN:
                return address, copy
            if not copy and response.body.size and media_of(response) == MARKDOWN:
                return address, await self._read(address, response)
        return None

    async def _ask(
        self, url: str, origin: Origin, get: Get, seconds: float | None
    ) -> tuple[Response, Served | None]:
        """A good reply, and the kept copy if the reply is that it has not changed."""
        request = Request("GET", url, _ACCEPT, timeout=seconds)
        if kept := self._copies.get(url):
            tag, copy = kept
            response = await get(
                request._replace(headers=(*_ACCEPT, ("If-None-Match", tag))), origin
            )
            if response.status == 304 and response.url == copy.url:
                return response, copy
            self._copies.pop(url, None)
        if not kept or response.status == 304:
            response = await get(request, origin)
        if not response.ok:
            raise status_error(response)
        return response, None

    async def _read(self, url: str, response: Response) -> Served:
        served = await read_reply(response)
        tag = response.header("etag")
        storable = "no-store" not in response.header("cache-control").lower()
        if tag and tag.isascii() and storable and response.body.size <= _COPY_LIMIT:
            self._copies[url] = (tag, served)
            if len(self._copies) > _COPIES:
                del self._copies[next(iter(self._copies))]
        return served

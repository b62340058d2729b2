"""Opening a web address: Markdown where the site has it, else whatever is served.

A site's first HTML page costs a look for its twin and for `llms.txt`. After that a page costs one
request, which is never skipped: a copy is reused only when the server says that it is current.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from urllib.parse import urljoin

from string_runtime.body import MIB, off_loop
from string_runtime.documents.web.habits import Site, twins_of
from string_runtime.documents.web.served import Served, media_of, read_reply
from string_runtime.effects.http.errors import status_error
from string_runtime.effects.http.request import Headers, Request, Response, encode_url
from string_runtime.errors import StringError
from string_runtime.formats.source import MARKDOWN
from string_runtime.formats.table import is_pdf
from string_runtime.trust.origin import Origin
from string_runtime.trust.remote import web_origin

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


class Web:
    def __init__(self) -> None:
        self._sites: dict[str, Site] = {}
        self._copies: dict[str, tuple[str, Served]] = {}

    def site(self, url: str) -> Site:
        key = web_origin(url)
        site = self._sites.pop(key, None)
        if site is None or site.expires < time.monotonic():
            site = Site()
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
        if is_pdf(response.body, response.media):
            served = await asyncio.to_thread(read_reply, response)
        else:
            served = await off_loop(response.body.size, lambda: read_reply(response))
        tag = response.header("etag")
        storable = "no-store" not in response.header("cache-control").lower()
        if tag and tag.isascii() and storable and response.body.size <= _COPY_LIMIT:
            self._copies[url] = (tag, served)
            if len(self._copies) > _COPIES:
                del self._copies[next(iter(self._copies))]
        return served

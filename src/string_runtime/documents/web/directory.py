"""What a site says that it has: its `llms.txt`, its sitemaps, its navigation and its index.

Only such lists are read, a few of each. The pages that they name are not fetched.
"""

import asyncio
import html
import re
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from string_runtime.body import PAGE_LIMIT
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.paths import resolve_url
from string_runtime.sfmd.parse import parse
from string_runtime.trust.remote import web_origin

Load = Callable[[str], Awaitable[Source | None]]

_DEEPEST_FOLDER = 5
_SITEMAPS = 4
_CONTENTS_PAGES = 2
_LISTED = 50_000
_DESCRIPTION = 200
_SITEMAP_LINE = re.compile(r"^[ \t]*sitemap:[ \t]*(\S+)", re.IGNORECASE | re.MULTILINE)
_LOCATION = re.compile(r"<loc>\s*(?:<!\[CDATA\[)?([^<>\s\]]+)")
_CONTENTS = re.compile(r"(?:(?:complete|full) )?(?:table of )?contents|site ?map", re.IGNORECASE)
_INDEX = re.compile(r"(?:(?:general|keyword|subject) )?index", re.IGNORECASE)
_AFTER_LINK = re.compile(rb"[ *]*(?::|-|\xe2\x80[\x93\x94]) +([^\n\[]+)")
_MARKUP = re.compile(r"\\(.)|[`*]")


class ListedPage(NamedTuple):
    """A sitemap gives only addresses, so `title` may be empty. An index gives a `term` for each.

    An `excerpt` is the piece of the page's text that a search matched.
    """

    url: str
    title: str = ""
    description: str = ""
    term: str = ""
    excerpt: str = ""


async def guides_of(page: Source, load: Load) -> list[Source]:
    """The `llms.txt` of each folder that `page` is in, the nearest first.

    `load` gives None for what cannot be had.
    """
    steps = urlsplit(page.uri).path.split("/")[1:]
    # `/docs` may be a folder too, where the host does not redirect to `/docs/`.
    if steps and (not steps[-1] or "." in steps[-1]):
        steps.pop()
    depths = range(min(len(steps), _DEEPEST_FOLDER), -1, -1)
    top = urljoin(page.uri, "/")
    urls = [top + "/".join([*steps[:depth], "llms.txt"]) for depth in depths]
    # A site that answers every address with its front page has no `llms.txt`.
    found = await asyncio.gather(*map(load, urls))
    return [source for source in found if source and not source.original]


async def entries_of(page: Source, guides: list[Source], load: Load) -> list[ListedPage]:
    """The entries of the site that `page` is on."""
    folders = dict.fromkeys([urljoin(page.uri, "."), urljoin(page.uri, "/")])
    guided, mapped, own = await asyncio.gather(
        _links_in(guides),
        _sitemap_entries(page.uri, folders, load),
        _navigation(page, load),
    )

    def linked_as(title: re.Pattern[str]) -> list[str]:
        urls = dict.fromkeys(entry.url for entry in own if title.fullmatch(entry.title))
        return _on_site([url for url in urls if "#" not in url and url != page.uri], page.uri)

    indexed: list[ListedPage] = []
    for url in linked_as(_INDEX)[:1]:
        if index := await load(url):
            indexed = await asyncio.to_thread(_index_entries, index)
    if not guided:
        own += await _links_at(linked_as(_CONTENTS)[:_CONTENTS_PAGES], load)
    return [*guided, *own, *mapped, *indexed]


def _index_entries(index: Source) -> list[ListedPage]:
    """Those of a book's index, whose lines read `term, [Section](url), [Section](url)`."""
    if index.media != MARKDOWN:
        return []
    markdown = index.body.read()
    entries = []
    heading = term = ""
    end = 0
    for link in parse(markdown, inert=True).links[:_LISTED]:
        if not link.label:
            continue
        *above, before = markdown[end : link.label[0]].removesuffix(b"[").split(b"\n")
        end = link.end
        if above:
            # A term on a line of its own heads the lines below it, until its letter comes again.
            heading = next(filter(None, map(_plain, reversed(above[1:]))), heading)
            term = _plain(before).strip(" ,-")
            if term[:1].lower() == heading[:1].lower() or heading.startswith("#"):
                heading = ""
            elif term:
                term = f"{heading} {term}".strip()
        if url := _absolute(index.uri, link.target):
            entries.append(ListedPage(url, _plain(markdown[slice(*link.label)]), term=term))
    return entries


def links_of(source: Source) -> list[ListedPage]:
    """A link's description is what follows it, as in `- [Title](url): description`."""
    if source.media != MARKDOWN:
        return []
    return [
        entry
        for markdown in (source.body.read(), source.aside.encode())
        for entry in _links(markdown, source.uri)
    ]


def _links(markdown: bytes, base: str) -> Iterator[ListedPage]:
    for link in parse(markdown, inert=True).links[:_LISTED]:
        if not link.image and (url := _absolute(base, link.target)):
            label = markdown[slice(*link.label)] if link.label else b""
            after = _AFTER_LINK.match(markdown, link.end, link.end + _DESCRIPTION)
            yield ListedPage(url, _plain(label), _plain(after[1]) if after else "")


async def _navigation(page: Source, load: Load) -> list[ListedPage]:
    """The page's own links and, for an SFMD page, those of its menus."""
    if page.media != MARKDOWN or page.original:
        return await asyncio.to_thread(links_of, page)
    directives = parse(page.body.read()).directives
    menus = (_absolute(page.uri, each.target) for each in directives if each.kind == "nav")
    return links_of(page) + await _links_at(_on_site(menus, page.uri)[:_SITEMAPS], load)


async def _links_at(urls: Iterable[str], load: Load) -> list[ListedPage]:
    return await _links_in(filter(None, await asyncio.gather(*map(load, urls))))


async def _links_in(sources: Iterable[Source]) -> list[ListedPage]:
    entries = []
    for source in sources:
        entries += await asyncio.to_thread(links_of, source)
    return entries


async def _sitemap_entries(url: str, folders: Iterable[str], load: Load) -> list[ListedPage]:
    robots = await load(urljoin(url, "/robots.txt"))
    declared = _SITEMAP_LINE.findall(robots.body.text()) if robots else []
    waiting = [_absolute(url, each) for each in declared] or [f"{f}sitemap.xml" for f in folders]
    entries: list[ListedPage] = []
    for _ in range(_SITEMAPS + 1):
        if waiting and (sitemap := await load(waiting.pop(0))):
            is_index, locations = await asyncio.to_thread(_read_sitemap, sitemap)
            if is_index:
                waiting += locations
            else:
                entries += map(ListedPage, locations)
    return entries


def _read_sitemap(sitemap: Source) -> tuple[bool, list[str]]:
    """Whether it lists other sitemaps, and the addresses that it lists."""
    data = sitemap.body.read()
    if data.startswith(b"\x1f\x8b"):
        try:
            data = zlib.decompressobj(wbits=31).decompress(data, PAGE_LIMIT)
        except zlib.error:
            return False, []
    text = data.decode(errors="replace")
    found = (_absolute(sitemap.uri, html.unescape(at)) for at in _LOCATION.findall(text)[:_LISTED])
    return "<sitemapindex" in text[:4096], list(filter(None, found))


def _on_site(urls: Iterable[str], site: str) -> list[str]:
    return [url for url in urls if web_origin(url) == web_origin(site)]


def _absolute(base: str, target: str) -> str:
    url = resolve_url(base, target)
    return url if url.startswith(("http://", "https://")) else ""


def _plain(markdown: bytes) -> str:
    return " ".join(_MARKUP.sub(r"\1", markdown.decode(errors="replace")).split())

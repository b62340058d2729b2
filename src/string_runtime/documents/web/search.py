"""`/find WORDS URL`: a site's text where it publishes that; else what its own lists say."""

import asyncio
import re
import textwrap
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from heapq import nlargest
from math import log
from urllib.parse import unquote, urlsplit

from string_runtime.body import Body
from string_runtime.calls.call import Call
from string_runtime.calls.result import ByFormat, Result
from string_runtime.calls.services import Services
from string_runtime.documents.web.directory import ListedPage, Load, entries_of, guides_of
from string_runtime.documents.web.fetching import browser, web, web_address
from string_runtime.documents.web.sections import SectionIndex, section_index
from string_runtime.effects.http.request import Request, encode_url
from string_runtime.errors import NotFound, StringError
from string_runtime.formats import inert
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.sfmd.words import quote
from string_runtime.text.terms import terms
from string_runtime.trust.origin import CALLER, Kind, Origin

_TITLE, _ADDRESS, _CONTEXT = 1.0, 0.7, 0.5
_IDENTIFIER = re.compile(r"\b[^\W_]++(?:_[^\W_]++)+")
_PER_PAGE, _PER_TITLE = 3, 2
_RENDERING = re.compile(r"(?:/index)?(?:\.html?)?(?:\.md)?/?(?=#|$)")
_HOST = re.compile(r"^\w+://[^/]*")
_ROWS = 8
_TITLE_LENGTH = 90
_FRESH_SECONDS = 300
_SITES = 4


def page_key(url: str) -> str:
    """What a page's HTML, its Markdown twin and its folder's address have in common."""
    return _RENDERING.sub("", url, 1)


class SiteIndex:
    """A page's Markdown twin and its HTML are one entry, under the address that came first."""

    holds = "titles and addresses"

    def __init__(self, entries: Iterable[ListedPage]) -> None:
        merged: dict[str, ListedPage] = {}
        for entry in entries:
            key = page_key(entry.url)
            if entry.term:
                # An index names one section under many terms, and each is an entry.
                page = key.partition("#")[0]
                merged[f"{page}#{len(merged)}"] = ListedPage(entry.url, entry.term, entry.title)
                continue
            known = merged.setdefault(key, entry)
            if not known.description and len(entry.title) > len(known.title):
                merged[key] = entry._replace(url=known.url)
        self._entries = list(merged.values())
        self._pages = [key.partition("#")[0] for key in merged]
        self._titles = {key: entry.title for key, entry in merged.items() if "#" not in key}
        self._postings: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
        for number, (key, entry) in enumerate(merged.items()):
            context = f"{entry.description} {self._page_title(number)}"
            title = terms(entry.title)
            address = terms(unquote(_HOST.sub("", key)))
            weights = dict.fromkeys(terms(context), _CONTEXT)
            weights |= dict.fromkeys(address, _ADDRESS + 0.2 / (1 + len(address)))
            # Of two titles that hold a word, the shorter is more about it.
            weights |= dict.fromkeys(title, _TITLE + 0.5 / (1 + len(title)))
            for term, weight in weights.items():
                self._postings[term].append((number, weight))

    def __len__(self) -> int:
        return len(self._entries)

    def addresses(self) -> list[str]:
        return [entry.url for entry in self._entries]

    def search(self, words: str, limit: int) -> list[ListedPage]:
        """The best entries. A section is titled with its page, and no page fills the list."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term in dict.fromkeys(terms(words[:1000])):
            postings = self._postings.get(term, ())
            # One page's many sections make a word no more common.
            pages = len({self._pages[number] for number, _ in postings})
            rarity = log(1 + len(self._titles) / (1 + pages)) + 0.1
            for number, weight in postings:
                scores[number] += weight * rarity
        # Where a title spells out the name that was asked for, its words apart are not meant.
        name = words.strip().lower()
        if _IDENTIFIER.fullmatch(name):
            exact = [
                n for n in scores if name in _IDENTIFIER.findall(self._entries[n].title.lower())
            ]
            for number in scores.keys() - (exact or scores):
                del scores[number]
        shown: Counter[str] = Counter()
        namesakes: Counter[str] = Counter()
        found: list[ListedPage] = []
        for number in nlargest(50 * limit, scores, key=lambda n: (scores[n], -n)):
            entry, page = self._entries[number], self._pages[number]
            title = entry.title or entry.url
            is_new = all(each.url != entry.url for each in found)
            if is_new and shown[page] < _PER_PAGE and namesakes[title] < _PER_TITLE:
                shown[page] += 1
                namesakes[title] += 1
                about = entry.description or self._page_title(number)
                found.append(entry._replace(description=about))
        return found[:limit]

    def _page_title(self, number: int) -> str:
        is_section = "#" in self._entries[number].url
        return self._titles.get(self._pages[number], "") if is_section else ""


class _Indexes:
    """The last few sites searched, since one question often takes several searches."""

    def __init__(self, _: Services) -> None:
        self.recent: dict[str, tuple[float, SiteIndex | SectionIndex]] = {}


async def find_on_site(call: Call, words: str, url: str) -> Result:
    page = await _start(call, web_address(url))
    origin = page.origin._replace(kind=Kind.DATA, uri=page.uri)
    index = await index_of(call, page, origin)
    if not (found := await asyncio.to_thread(index.search, words, _ROWS)):
        if not len(index):
            raise NotFound("This site has no llms.txt, sitemap or links to search.")
        status = f"Nothing matches among the site's {len(index):,} {index.holds}."
        return Result(status, hints=(f"/grep -r PATTERN {quote(page.uri)}",))
    rows = Body.of("\n".join(map(_row, found)))
    return Result("", rows, ByFormat(), ("/open @ID",), media=MARKDOWN, origin=origin)


async def _start(call: Call, url: str) -> Source:
    """A folder of a site may have no page of its own, and still have lists."""
    pages, get = await web(call.services), browser(call)
    try:
        return (await pages.load(url, CALLER, get)).source
    except NotFound:
        response = await get(Request("HEAD", url), CALLER)
        origin = Origin(Kind.DATA, response.url, private=response.private)
        return Source(response.url, Body.of(b""), "", origin)


def loader(call: Call, origin: Origin) -> Load:
    get = browser(call)

    async def load(url: str) -> Source | None:
        try:
            pages = await web(call.services)
            return (await pages.load(encode_url(url), origin, get)).source
        except StringError:
            return None

    return load


async def index_of(call: Call, page: Source, origin: Origin) -> SiteIndex | SectionIndex:
    recent = call.services.get(_Indexes).recent
    expires, index = recent.get(page.uri, (0, None))
    if index and time.monotonic() < expires:
        return index
    load = loader(call, origin)
    guides = await guides_of(page, load)
    index = await section_index(page, guides, load)
    if not index:
        index = await asyncio.to_thread(SiteIndex, await entries_of(page, guides, load))
    recent[page.uri] = (time.monotonic() + _FRESH_SECONDS, index)
    if len(recent) > _SITES:
        del recent[next(iter(recent))]
    return index


def _row(entry: ListedPage) -> str:
    title = (
        entry.title[:_TITLE_LENGTH]
        or unquote(urlsplit(entry.url).path)[-_TITLE_LENGTH:]
        or entry.url
    )
    about = entry.excerpt or textwrap.shorten(entry.description, _TITLE_LENGTH, placeholder="…")
    link = inert.link(inert.escape(title), entry.url)
    return inert.line(f"{link} — {inert.escape(about)}" if about else link)

"""The pages below an address, for `/grep`. A site's own lists and links say which there are."""

import asyncio
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable
from pathlib import PurePosixPath
from urllib.parse import urldefrag, urljoin, urlsplit
from urllib.robotparser import RobotFileParser

from string_runtime.calls.call import Call
from string_runtime.documents.web.directory import links_of
from string_runtime.documents.web.search import index_of, loader, page_key
from string_runtime.formats.source import Source
from string_runtime.trust.origin import Kind

_MOST_PAGES = 300
_SECONDS = 20
_AT_ONCE = 4
_LIKELY = 20
_PAGE_SUFFIXES = (
    ".html",
    ".htm",
    ".xhtml",
    ".shtml",
    ".md",
    ".txt",
    ".php",
    ".asp",
    ".aspx",
    ".jsp",
)
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp")
# What else follows a dot is part of a page's name, as in `v1.2` and `os.getenv`.
_FILE_SUFFIX = re.compile(r"\.(?:[a-z][a-z0-9]{0,3}|7z)")


class Crawl:
    """It asks only for what `robots.txt` allows, and for the pages likeliest to hold `words` first.

    read:    How many pages it has given.
    failed:  The addresses that could not be had.
    passed:  Those below it that are files, or have a query, and so were not asked for.
    """

    def __init__(self, call: Call, start: Source, words: str) -> None:
        self.folder = urljoin(start.uri, ".")
        self.read = 0
        self.failed: list[str] = []
        self.passed: list[str] = []
        self._call = call
        self._start = start
        self._words = words
        self._origin = start.origin._replace(kind=Kind.DATA, uri=start.uri)
        self._robots = RobotFileParser()
        self._known = {page_key(start.uri)}
        self._waiting: deque[str] = deque()
        self._forbidden = 0

    @property
    def left_out(self) -> int:
        """How many pages it knows of and did not ask for."""
        return len(self._waiting) + self._forbidden

    async def pages(self) -> AsyncIterator[Source]:
        """All but the one that it starts from."""
        deadline = time.monotonic() + _SECONDS
        load = loader(self._call, self._origin)
        robots = await load(urljoin(self.folder, "/robots.txt"))
        self._robots.parse(robots.body.text().splitlines() if robots else [])
        index = await index_of(self._call, self._start, self._origin)
        self._add(entry.url for entry in index.search(self._words, _LIKELY))
        self._add(index.addresses())
        while self._waiting and self.read + len(self.failed) < _MOST_PAGES:
            if time.monotonic() > deadline:
                return
            urls = [self._waiting.popleft() for _ in range(min(_AT_ONCE, len(self._waiting)))]
            for url, source in zip(urls, await asyncio.gather(*map(load, urls)), strict=True):
                if not source:
                    self.failed.append(url)
                    continue
                self.read += 1
                self._add(entry.url for entry in await asyncio.to_thread(links_of, source))
                yield source

    def _add(self, urls: Iterable[str]) -> None:
        for url in dict.fromkeys(urldefrag(each).url for each in urls):
            if page_key(url) in self._known or not url.startswith(self.folder):
                continue
            self._known.add(page_key(url))
            if not _is_a_page(url):
                if not url.lower().endswith(_PICTURE_SUFFIXES):
                    self.passed.append(url)
            elif self._robots.can_fetch("String", url):
                self._waiting.append(url)
            else:
                self._forbidden += 1


def _is_a_page(url: str) -> bool:
    """An address with a query may do something, and is seldom a page of its own."""
    parts = urlsplit(url)
    suffix = "" if url.endswith("/") else PurePosixPath(parts.path).suffix.lower()
    return not parts.query and (suffix in _PAGE_SUFFIXES or not _FILE_SUFFIX.fullmatch(suffix))

"""Ranking a site's entries by the words of their titles, descriptions and addresses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from heapq import nlargest
from math import log
from urllib.parse import unquote

from string_runtime.documents.web.directory import Entry
from string_runtime.packages.search.terms import terms

_TITLE, _ADDRESS, _CONTEXT = 1.0, 0.7, 0.5
_PER_PAGE, _PER_TITLE = 3, 2
_RENDERING = re.compile(r"(?:/index)?(?:\.html?)?(?:\.md)?/?(?=#|$)")
_HOST = re.compile(r"^\w+://[^/]*")


class SiteIndex:
    """A page's Markdown twin and its HTML are one entry, under the address that came first."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        merged: dict[str, Entry] = {}
        for entry in entries:
            known = merged.setdefault(key := _RENDERING.sub("", entry.url, 1), entry)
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

    def search(self, words: str, limit: int) -> list[Entry]:
        """The best entries. A section is titled with its page, and no page fills the list."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term in dict.fromkeys(terms(words[:1000])):
            postings = self._postings.get(term, ())
            # One page's many sections make a word no more common.
            pages = len({self._pages[number] for number, _ in postings})
            rarity = log(1 + len(self._titles) / (1 + pages)) + 0.1
            for number, weight in postings:
                scores[number] += weight * rarity
        shown: Counter[str] = Counter()
        namesakes: Counter[str] = Counter()
        found = []
        for number in nlargest(50 * limit, scores, key=lambda n: (scores[n], -n)):
            entry, page = self._entries[number], self._pages[number]
            title = entry.title or entry.url
            if shown[page] < _PER_PAGE and namesakes[title] < _PER_TITLE:
                shown[page] += 1
                namesakes[title] += 1
                about = entry.description or self._page_title(number)
                found.append(entry._replace(description=about))
        return found[:limit]

    def _page_title(self, number: int) -> str:
        is_section = "#" in self._entries[number].url
        return self._titles.get(self._pages[number], "") if is_section else ""

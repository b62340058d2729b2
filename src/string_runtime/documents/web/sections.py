"""Searching the whole text of a site that `sfmd` published, section by section.

Such a site has its sections in one JSON file, which its own search box reads too.
"""

import asyncio
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from math import log
from typing import NamedTuple
from urllib.parse import quote, urljoin

from string_runtime.documents.web.directory import ListedPage, Load
from string_runtime.formats.source import Source
from string_runtime.paths import resolve_url
from string_runtime.text.terms import terms

SEARCH_INDEX = "sfmd-assets/search.json"

# BM25's usual constants: how soon repeats stop counting, and how much length counts against.
_SATURATION, _LENGTH_PENALTY = 1.2, 0.75
# What a word counts for in a heading and in the page's title, beside 1 in the text.
_IN_HEADING, _IN_TITLE = 4.0, 1.5
# How much better a section is that holds the words as they were typed, or has them as its name.
_AS_TYPED, _AS_NAME = 1.5, 1.5
# A section that scores below this share of the best is not worth its row.
_WEAKEST = 0.35
_LONGEST_QUERY = 1000
_EXCERPT_WORDS, _WORDS_BEFORE = 16, 4
_EXCERPT_SEARCHED = 20_000
# Text without spaces is cut at its punctuation, or every few characters.
_WORD = re.compile(r"[\u3040-\u9fff]{1,4}\s*|[^\s\u3040-\u9fff]+\s*")
_LONGEST_WORD = 200


class SiteSection(NamedTuple):
    """`page` and `markdown` are addresses from the site's top. A page's opening has no `id`."""

    page: str
    markdown: str
    title: str
    id: str
    heading: str
    text: str


class SectionIndex:
    holds = "sections"

    def __init__(self, top: str, sections: Iterable[SiteSection]) -> None:
        self._top = top
        self._sections = list(sections)
        self._postings: defaultdict[str, dict[int, float]] = defaultdict(dict)
        counts = [Counter(_terms(section.text)) for section in self._sections]
        usual_length = max(1, sum(each.total() for each in counts) / max(1, len(counts)))
        for number, (section, count) in enumerate(zip(self._sections, counts, strict=True)):
            length = 1 - _LENGTH_PENALTY + _LENGTH_PENALTY * count.total() / usual_length
            weights = {term: times / length for term, times in count.items()}
            named = dict.fromkeys(_terms(section.title), _IN_TITLE)
            named |= dict.fromkeys(_terms(section.heading or section.title), _IN_HEADING)
            for term in weights.keys() | named.keys():
                weight = weights.get(term, 0) + named.get(term, 0)
                self._postings[term][number] = weight / (weight + _SATURATION)

    def __len__(self) -> int:
        return len(self._sections)

    def addresses(self) -> list[str]:
        return [resolve_url(self._top, each.markdown) for each in self._sections if not each.id]

    def search(self, words: str, limit: int) -> list[ListedPage]:
        """Sections that hold more of the words, and hold them as typed, come first."""
        words = " ".join(words[:_LONGEST_QUERY].strip("\"' ").split())
        rarities = {term: self._rarity(term) for term in _terms(words)}
        scores: defaultdict[int, float] = defaultdict(float)
        matched: Counter[int] = Counter()
        for term, rarity in rarities.items():
            for number, weight in self._postings.get(term, {}).items():
                scores[number] += weight * rarity
                matched[number] += 1
        for number in scores:
            section = self._sections[number]
            scores[number] *= matched[number] / len(rarities)
            name = section.heading or section.title
            if words.lower() in f"{name} {section.text}".lower():
                scores[number] *= _AS_TYPED
            if set(_terms(name)) == rarities.keys():
                scores[number] *= _AS_NAME
        best = sorted(scores, key=lambda number: (-scores[number], number))[:limit]
        strong = [number for number in best if scores[number] >= _WEAKEST * scores[best[0]]]
        return [self._listed(self._sections[number], rarities) for number in strong]

    def _rarity(self, term: str) -> float:
        holders = len(self._postings.get(term, ()))
        return log(1 + (len(self) - holders + 0.5) / (holders + 0.5))

    def _listed(self, section: SiteSection, rarities: dict[str, float]) -> ListedPage:
        url, title = resolve_url(self._top, section.markdown), section.title
        if section.id:
            url, title = f"{url}#{quote(section.id)}", f"{title}: {section.heading}"
        return ListedPage(url, title, excerpt=_excerpt(section.text, rarities))


async def section_index(page: Source, guides: list[Source], load: Load) -> SectionIndex | None:
    """That of the site that `page` is on, whose top is where the nearest `llms.txt` is."""
    # Every HTML page that `sfmd` writes names its folder of assets.
    foreign = page.original and b"sfmd-assets/" not in page.original.read()
    if foreign or not guides:
        return None
    top = urljoin(guides[0].uri, ".")
    source = await load(top + SEARCH_INDEX)
    return await asyncio.to_thread(_read, top, source) if source else None


def _read(top: str, source: Source) -> SectionIndex | None:
    try:
        rows = json.loads(source.body.read())
        sections = [
            SiteSection(*(str(row[field]) for field in SiteSection._fields)) for row in rows
        ]
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    on_site = (each for each in sections if resolve_url(top, each.markdown).startswith(top))
    return SectionIndex(top, on_site)


def _terms(text: str) -> list[str]:
    """The text is plain, so what stands in angle brackets is no markup."""
    return terms(text.replace("<", " ").replace("://", " "))


def _excerpt(text: str, rarities: dict[str, float]) -> str:
    """The run of words that holds most of the query. No word is cut, which could be a secret."""
    words = [word for word in _WORD.findall(text)[:_EXCERPT_SEARCHED] if len(word) < _LONGEST_WORD]
    held = [rarities.keys() & _terms(word) for word in words]

    def worth(start: int) -> float:
        inside = set().union(*held[start : start + _EXCERPT_WORDS])
        return sum(rarities[term] for term in inside)

    starts = [max(0, place - _WORDS_BEFORE) for place, found in enumerate(held) if found]
    start = max(starts, key=worth, default=0)
    excerpt = " ".join("".join(words[start : start + _EXCERPT_WORDS]).split())
    if start:
        excerpt = f"…{excerpt}"
    if start + _EXCERPT_WORDS < len(words):
        excerpt += "…"
    return excerpt

"""Which blocks of a page are its main content.

A plainly built page, as most documentation is, loses only what its author marked as surroundings.
On an elaborate one each passage is scored, by weights that `benchmarks/web_fit.py` fitted.
"""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from operator import mul

from string_runtime.sources.html.blocks import Block, Box
from string_runtime.sources.html.evidence import FACTS, facts
from string_runtime.sources.html.layout import Layout, Passage
from string_runtime.sources.html.marked import unmarked
from string_runtime.sources.html.names import AGAINST, cues_of

# A page with fewer styles of element than this is plainly built, and so is a manual: one
# with this many code samples and a main element.
_PLAIN_STYLES = 40
_MANUAL_SAMPLES = 8
_MOST = 0.75
_SENTENCE = 60
_ARTICLE = 1000


def choose(layout: Layout, is_article: bool) -> list[Block]:
    """Empty for a page that has only surroundings."""
    if _is_plain(layout):
        return _blocks(layout, unmarked(layout))
    bias, weights = _weights()
    return by_score(
        layout, [sum(map(mul, weights, row), bias) for row in facts(layout, is_article)]
    )


def by_score(layout: Layout, scores: Sequence[float]) -> list[Block]:
    """The content, given for each candidate the log-odds that it is worth keeping."""
    kept = _mend(layout, _with_peers(layout, [score > 0 for score in scores]))
    return _thin(_blocks(layout, kept or unmarked(layout)))


def _is_plain(layout: Layout) -> bool:
    if layout.main and sum(block.kind == "pre" for block in layout.blocks) >= _MANUAL_SAMPLES:
        return True
    return len({box.classes for box in layout.boxes}) < _PLAIN_STYLES


def _with_peers(layout: Layout, verdicts: list[bool]) -> list[bool]:
    """When nearly all passages of one style are kept, as the posts of a thread, all are."""
    styles: dict[tuple[str, str], list[int]] = {}
    for number, passage in enumerate(layout.candidates):
        if passage.box.classes or passage.box.tag == "article":
            styles.setdefault((passage.box.tag, passage.box.classes), []).append(number)
    for peers in styles.values():
        if len(peers) > 3 and sum([verdicts[number] for number in peers]) >= _MOST * len(peers):
            for number in peers:
                verdicts[number] = True
    return verdicts


def _mend(layout: Layout, verdicts: Sequence[bool]) -> list[Passage]:
    """The passages chosen, and what their reader would miss: headings, code, gaps in a text."""
    spans: dict[Box, Passage] = {}
    for passage, verdict in zip(layout.candidates, verdicts, strict=True):
        if verdict:
            spans.setdefault(passage.box, Passage(passage.box, passage.start, 0)).end = passage.end
    if not spans:
        return []
    amid_text = layout.covered(span for span in spans.values() if layout.share(span) > 0.1)
    kept = []
    follows = False
    for passage, verdict in zip(reversed(layout.candidates), reversed(verdicts), strict=True):
        if not verdict:
            kinds = {block.kind for block in layout.blocks[passage.start : passage.end]}
            missed = (
                "h1" in kinds
                or "pre" in kinds
                or (follows and not kinds & {"p", "table"})
                or amid_text[passage.start]
            )
            verdict = missed and not _is_marked(layout, passage.box)
        if follows := verdict:
            kept.append(passage)
    return kept[::-1]


def _is_marked(layout: Layout, box: Box) -> bool:
    while box.parent and layout.share(box) < 0.5:
        if min(cues_of(box.tag, box.role, box.classes, box.id), default=AGAINST) < AGAINST:
            return True
        box = box.parent
    return False


def _thin(blocks: list[Block]) -> list[Block]:
    """Without the pictures between paragraphs, and the copies made for other screen sizes.

    Technical pages are left alone: they repeat sentences on purpose, and refer to their figures.
    """
    if sum(block.size for block in blocks) < _ARTICLE or any(b.kind == "pre" for b in blocks):
        return blocks
    first = {block.text: block for block in reversed(blocks)}
    return [b for b in blocks if b.size and (b.size < _SENTENCE or first[b.text] is b)]


def _blocks(layout: Layout, passages: Sequence[Passage]) -> list[Block]:
    return [block for passage in passages for block in layout.blocks[passage.start : passage.end]]


@cache
def _weights() -> tuple[float, list[float]]:
    named = tomllib.loads(files(__package__).joinpath("weights.toml").read_text(encoding="utf-8"))
    return named["bias"], [named[name] for name in FACTS]

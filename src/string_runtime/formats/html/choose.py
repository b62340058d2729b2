"""Which blocks of a page are its main content.

A plainly built page, as most documentation is, loses only what its author marked as surroundings.
On an elaborate one each passage is scored, by weights that `benchmarks/web_fit.py` fitted.
"""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from math import tanh
from operator import mul

from string_runtime.formats.html.blocks import Block
from string_runtime.formats.html.evidence import FACTS, facts
from string_runtime.formats.html.layout import Layout, Passage
from string_runtime.formats.html.marked import unmarked
from string_runtime.formats.html.mend import mend

# A page with fewer styles of element than this is plainly built, and so is a manual: one
# with this many code samples and a main element.
_PLAIN_STYLES = 60
_MANUAL_SAMPLES = 8
# The score that a passage must beat, and how far doubt lowers it: better too much than too little.
_BAR, _DOUBT = 1.7, 7.0
_SENTENCE = 60
_ARTICLE = 1000


def choose(layout: Layout, is_article: bool) -> list[Block]:
    """Empty for a page that has only surroundings."""
    if is_plain(layout):
        return _blocks(layout, unmarked(layout))
    bias, weights = _weights()
    return by_score(
        layout, [sum(map(mul, weights, row), bias) for row in facts(layout, is_article)]
    )


def by_score(layout: Layout, scores: Sequence[float]) -> list[Block]:
    """The content, given for each candidate the log-odds that it is worth keeping."""
    bar = _BAR - _DOUBT * _doubt(layout, scores)
    kept = mend(layout, [score > bar for score in scores])
    return _thin(_blocks(layout, kept or unmarked(layout)))


def is_plain(layout: Layout) -> bool:
    if layout.main and sum(block.kind == "pre" for block in layout.blocks) >= _MANUAL_SAMPLES:
        return True
    return len({box.classes for box in layout.boxes}) < _PLAIN_STYLES


def _doubt(layout: Layout, scores: Sequence[float]) -> float:
    """From 0, when the likely content is certain, to 1, when no passage is likely."""
    likely = certain = 0.0
    for passage, score in zip(layout.candidates, scores, strict=True):
        chance = (1 + tanh(score / 2)) / 2
        likely += (mass := layout.size(passage) * chance)
        certain += mass * chance
    return 1 - certain / (likely + 1)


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

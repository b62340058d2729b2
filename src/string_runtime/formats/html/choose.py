"""Which blocks of a page are its main content.

A plainly built page, as most documentation is, loses only what its author marked as surroundings.
On an elaborate one each passage is scored, by weights that `benchmarks/web_fit.py` fitted, and then
whatever the reader of the chosen passages would miss is put back.
"""

import tomllib
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from math import tanh
from operator import mul

from string_runtime.formats.html.blocks import Block, Box
from string_runtime.formats.html.evidence import AGAINST, CUES, FACTS, cues_of, facts
from string_runtime.formats.html.layout import Layout, Passage

# A page with fewer styles of element than this is plainly built, and so is a manual: one
# with this many code samples and a main element.
_PLAIN_STYLES = 60
_MANUAL_SAMPLES = 8
# The score that a passage must beat, and how far doubt lowers it: better too much than too little.
_BAR, _DOUBT = 1.7, 7.0
_SENTENCE = 60
_ARTICLE = 1000

_SURROUNDING_CUES = frozenset(
    map(CUES.index, ("navigation", "footer", "sidebar", "popup", "promotion", "related"))
)
_NOTE = CUES.index("note")
_SECTIONS = ("article", "main", "section")
_BODY_TEXT = 500

_NEARLY_ALL = 0.75
_LISTING_SHARE = 0.15
_SMALL_CARD = 600


def choose(layout: Layout, is_article: bool) -> list[Block]:
    """Empty for a page that has only surroundings."""
    if is_plain(layout):
        return _blocks(layout, _unmarked(layout))
    bias, weights = _weights()
    scores = [sum(map(mul, weights, row), bias) for row in facts(layout, is_article)]
    return by_score(layout, scores)


def by_score(layout: Layout, scores: Sequence[float]) -> list[Block]:
    """The content, given for each candidate the log-odds that it is worth keeping."""
    bar = _BAR - _DOUBT * _doubt(layout, scores)
    verdicts = [score > bar for score in scores]
    _keep_whole_cards(layout, verdicts)
    _keep_peers(layout, verdicts)
    kept = _with_context(layout, verdicts)
    return _without_pictures_and_copies(_blocks(layout, kept or _unmarked(layout)))


def is_plain(layout: Layout) -> bool:
    if layout.main and sum(block.kind == "pre" for block in layout.blocks) >= _MANUAL_SAMPLES:
        return True
    return len({box.classes for box in layout.boxes}) < _PLAIN_STYLES


def _doubt(layout: Layout, scores: Sequence[float]) -> float:
    """From 0, when the likely content is certain, to 1, when no passage is likely."""
    likely = certain = 0.0
    for passage, score in zip(layout.candidates, scores, strict=True):
        chance = (1 + tanh(score / 2)) / 2
        mass = layout.size(passage) * chance
        likely += mass
        certain += mass * chance
    return 1 - certain / (likely + 1)


def _without_pictures_and_copies(blocks: list[Block]) -> list[Block]:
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
    text = files(__package__).joinpath("weights.toml").read_text("utf-8")  # String's own
    named = tomllib.loads(text)
    return named["bias"], [named[name] for name in FACTS]


def _unmarked(layout: Layout) -> list[Passage]:
    """All but what the author marked as surroundings."""
    main = layout.main or layout.boxes[0]
    headings = [n for n in range(main.start, main.end) if layout.blocks[n].is_heading]
    title = min(headings, key=lambda n: layout.blocks[n].kind, default=-1)
    marked = layout.covered(box for box in layout.boxes if _surrounds(layout, box, main, title))
    text = _text_box(layout, title)
    return [
        passage
        for passage in layout.passages
        if main.start <= passage.start < main.end
        and not marked[passage.start]
        and (text.start <= passage.start < text.end or layout.makeup(passage)[0] < 0.6)
    ]


def _surrounds(layout: Layout, box: Box, main: Box, title: int) -> bool:
    if not box.parent or (main.parent and box.start <= main.start and main.end <= box.end):
        return False
    if box.tag == "header" and box.parent.tag not in _SECTIONS:
        return not main.parent and not box.start <= title < box.end
    cues = cues_of(box.tag, box.role, box.classes, box.id)
    if not cues & _SURROUNDING_CUES or _NOTE in cues:
        return False
    blocks = layout.blocks[box.start : box.end]
    if any(block.kind == "pre" for block in blocks) or _is_contents(layout, box, main):
        return False
    if cues_of(box.tag, box.role, "", "") & _SURROUNDING_CUES:
        return True
    linked, _, share = layout.makeup(box)
    # `has-sidebar` may be said of the whole text, and a section's id comes from its heading.
    wraps = layout.size(box) > layout.size(main) / 2 and (share > 0.5 or not layout.prose)
    titled = blocks[0].is_heading and (linked < 0.3 or box.tag == "section")
    by_class = bool(cues_of(box.tag, "", box.classes, "") & _SURROUNDING_CUES)
    return (by_class or not titled) and not (wraps and linked < 0.5)


def _is_contents(layout: Layout, box: Box, main: Box) -> bool:
    """A document's own table of contents, whose links all stay on the page."""
    if not main.parent or not main.start < box.start < main.end or box.tag != "nav":
        return False
    text = "".join(block.text for block in layout.blocks[box.start : box.end])
    return text.count("](") == text.count("](#") > 2


def _text_box(layout: Layout, title: int) -> Box:
    """The smallest element with the title and the prose. Lists of links beyond it are menus."""
    if layout.main or layout.prose < _BODY_TEXT:
        return layout.boxes[0]
    holders = (
        box
        for box in reversed(layout.boxes)
        if layout.share(box) > 0.8 and (title < 0 or box.start <= title < box.end)
    )
    return next(holders, layout.boxes[0])


def _keep_whole_cards(layout: Layout, verdicts: list[bool]) -> None:
    """An entry of a listing is of little use without its link or its price."""
    starts = [passage.start for passage in layout.candidates]
    for card, (_, share) in layout.cards.items():
        if share > _LISTING_SHARE and layout.size(card) < _SMALL_CARD:
            first, end = bisect_left(starts, card.start), bisect_left(starts, card.end)
            if any(verdicts[first:end]):
                for number in range(first, end):
                    box = layout.candidates[number].box
                    verdicts[number] = verdicts[number] or not _is_marked(layout, box)


def _keep_peers(layout: Layout, verdicts: list[bool]) -> None:
    """When nearly all passages of one style are kept, as the posts of a thread, all are."""
    styles: dict[tuple[str, str], list[int]] = {}
    for number, passage in enumerate(layout.candidates):
        if passage.box.classes or passage.box.tag == "article":
            styles.setdefault((passage.box.tag, passage.box.classes), []).append(number)
    for peers in styles.values():
        if len(peers) > 3 and sum([verdicts[number] for number in peers]) >= _NEARLY_ALL * len(
            peers
        ):
            for number in peers:
                verdicts[number] = True


def _with_context(layout: Layout, verdicts: Sequence[bool]) -> list[Passage]:
    """Adds titles, code, the heading of a kept passage, and the gaps in a kept text."""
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
        follows = verdict
        if verdict:
            kept.append(passage)
    return kept[::-1]


def _is_marked(layout: Layout, box: Box) -> bool:
    while box.parent and layout.share(box) < 0.5:
        if min(cues_of(box.tag, box.role, box.classes, box.id), default=AGAINST) < AGAINST:
            return True
        box = box.parent
    return False

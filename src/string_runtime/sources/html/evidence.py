"""The measurable facts about a passage that tell content from its surroundings."""

from collections import Counter
from collections.abc import Iterator
from math import log1p
from typing import NamedTuple

from string_runtime.sources.html.blocks import Box
from string_runtime.sources.html.layout import Layout, Passage
from string_runtime.sources.html.names import (
    AGAINST,
    CUES,
    cues_of,
    has_stock_phrase,
    is_side_heading,
)

_LABEL = 45
_NOTICE = 1000
_FAMILY = 3
_Cards = dict[Box, tuple[float, float]]

# Shares run from 0 to 1, and lengths are logarithms. `near` and `far` are the first two ancestors
# of a passage that are each much larger than the one before.
FACTS = (
    *("length", "block_length", "only_images", "stock_phrase", "position"),
    *("sentences", "repeated", "heading", "listed", "code_or_table"),
    *("linked", "prose", "container_share", "linked_among_prose", "linked_card"),
    *("near_linked", "near_prose", "near_share", "far_linked", "far_prose", "far_share"),
    *("before_title", "with_title", "in_main", "outside_main", "outside_full_main"),
    *("cards", "cards_share", "under_side_heading", "any_cue", *CUES),
    *("page_length", "page_prose", "page_longest_passage", "page_is_article"),
)


class Setting(NamedTuple):
    """What an element inherits from its ancestors.

    A name counts for less the more of the page's prose it covers: `has-sidebar` around a whole
    article says nothing against the article.
    """

    cards: float = 0.0
    cards_share: float = 0.0
    under_side_heading: float = 0.0
    cues: tuple[float, ...] = (0.0,) * len(CUES)


def facts(layout: Layout, is_article: bool) -> Iterator[tuple[float, ...]]:
    """For each candidate passage, the values of `FACTS`."""
    blocks, main = layout.blocks, layout.main
    families = _cards(layout)
    settings: dict[Box, Setting] = {}
    times = Counter([block.text for block in blocks])
    title = next((n for n, block in enumerate(blocks) if block.kind == "h1"), -1)
    page_prose = layout.prose / (layout.shown + 1)
    longest = max(map(layout.size, layout.candidates), default=0)
    page = (log1p(layout.shown) / 3, page_prose, log1p(longest) / 3, is_article)
    outside = (0, 1, layout.share(main)) if main else (0, 0, 0)
    for passage in layout.candidates:
        start, size = passage.start, layout.size(passage)
        near = layout.holding(passage.box, size * 1.5 + 100)
        far = layout.holding(near, layout.size(near) * 2 + 300)
        linked, prose, _ = layout.makeup(passage)
        cards, cards_share, under_side_heading, cues = _setting(
            layout, passage.box, families, settings
        )
        yield (
            log1p(size),
            log1p(size / (passage.end - start)),
            size == 0,
            size < _NOTICE and has_stock_phrase(blocks[start].text),
            layout.sizes[start] / (layout.sizes[-1] + 1),
            *_kinds(layout, passage, times),
            linked,
            prose,
            layout.share(passage.box),
            linked * page_prose,
            linked * cards_share,
            *layout.makeup(near),
            *layout.makeup(far),
            passage.end <= title,
            far.start <= title < far.end,
            *((1, 0, 0) if main and main.start <= start < main.end else outside),
            cards,
            cards_share,
            under_side_heading,
            max(cues[:AGAINST]),
            *cues,
            *page,
        )


def _kinds(layout: Layout, passage: Passage, times: Counter[str]) -> tuple[float, ...]:
    sentences = repeated = headings = listed = structured = 0
    for block in layout.blocks[passage.start : passage.end]:
        if block.kind in ("pre", "table"):
            structured += block.size
        elif block.kind != "p":
            headings += block.size
        elif block.text[-1] in ".?!:。":
            sentences += block.size
        if block.nests:
            listed += block.size
        if times[block.text] > 1:
            repeated += block.size
    size = layout.size(passage) or 1
    return sentences / size, repeated / size, headings / size, listed / size, structured / size


def _setting(layout: Layout, box: Box, cards: _Cards, known: dict[Box, Setting]) -> Setting:
    if box in known:
        return known[box]
    setting = _setting(layout, box.parent, cards, known) if box.parent else Setting()
    if box in cards:
        setting = Setting(*cards[box], *setting[2:])
    first = layout.blocks[box.start]
    if (
        first.size < _LABEL
        and not first.linked
        and first.kind != "h1"
        and is_side_heading(first.text)
    ):
        setting = Setting(*setting[:2], 1 - layout.share(box), setting.cues)
    if named := cues_of(box.tag, box.role, box.classes, box.id):
        cues, weight = list(setting.cues), 1 - layout.share(box)
        for cue in named:
            cues[cue] = weight
        setting = Setting(*setting[:3], tuple(cues))
    known[box] = setting
    return setting


def _cards(layout: Layout) -> _Cards:
    """Siblings that are alike, such as posts or products: how many, and their share of the page."""
    families: dict[tuple[Box | None, str], list[Box]] = {}
    for box in layout.boxes:
        if box.classes and box.end - box.start > 1:
            families.setdefault((box.parent, box.classes.partition(" ")[0]), []).append(box)
    cards = {}
    for family in families.values():
        if len(family) >= _FAMILY:
            sizes = list(map(layout.size, family))
            if max(sizes) < 0.6 * (total := sum(sizes)):
                found = (log1p(len(family)), min(1.0, total / (layout.shown + 1)))
                cards.update(dict.fromkeys(family, found))
    return cards

"""The measurable facts about a passage that tell content from its surroundings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import log1p
from typing import NamedTuple

from string_runtime.formats.html.blocks import Block, Box
from string_runtime.formats.html.layout import Layout
from string_runtime.formats.html.names import (
    AGAINST,
    CUES,
    cues_of,
    is_side_heading,
)

_LABEL = 45
_COMMENTS = CUES.index("comments")

# Shares run from 0 to 1, and lengths are logarithms. A passage's `area` is its first ancestor that
# is several times its size. `dominance` is how long the page's longest passage is: beside one long
# text, cards and whatever has a cue against it are the more likely to be extras.
FACTS = (
    *("length", "block_length", "only_images", "position"),
    *("sentences", "heading", "listed", "code_or_table"),
    *("linked", "prose", "container_share", "style_share", "linked_among_prose", "linked_card"),
    *("area_linked", "area_prose", "area_share", "area_has_title", "before_title"),
    *("in_main", "outside_main", "outside_full_main"),
    *("cards", "cards_share", "under_side_heading", "cue_against", *CUES),
    *("cards_in_article", "comments_in_article", "cards_by_dominance", "cue_by_dominance"),
    *("page_length", "page_prose", "dominance", "page_is_article"),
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
    main = layout.main
    settings: dict[Box, Setting] = {}
    styles: defaultdict[tuple[str, str], float] = defaultdict(float)
    for passage in layout.candidates:
        styles[passage.box.tag, passage.box.classes] += layout.share(passage)
    title = next((n for n, block in enumerate(layout.blocks) if block.kind == "h1"), -1)
    page_prose = layout.prose / (layout.shown + 1)
    dominance = (log1p(max(map(layout.size, layout.candidates), default=0)) - log1p(1000)) / 3
    page = (log1p(layout.shown) / 3, page_prose, dominance, is_article)
    outside = (0, 1, layout.share(main)) if main else (0, 0, 0)
    for passage in layout.candidates:
        box, start, size = passage.box, passage.start, layout.size(passage)
        area = layout.holding(box, size * 3 + 600)
        linked, prose, _ = layout.makeup(passage)
        cards, cards_share, under_side_heading, cues = _setting(layout, box, settings)
        against = max(cues[:AGAINST])
        yield (
            log1p(size),
            log1p(size / (passage.end - start)),
            size == 0,
            layout.sizes[start] / (layout.sizes[-1] + 1),
            *_kinds(layout.blocks[start : passage.end], size or 1),
            linked,
            prose,
            layout.share(box),
            styles[box.tag, box.classes],
            linked * page_prose,
            linked * cards_share,
            *layout.makeup(area),
            area.start <= title < area.end,
            passage.end <= title,
            *((1, 0, 0) if main and main.start <= start < main.end else outside),
            cards,
            cards_share,
            under_side_heading,
            against,
            *cues,
            cards * is_article,
            cues[_COMMENTS] * is_article,
            cards_share * dominance,
            against * dominance,
            *page,
        )


def _kinds(blocks: Sequence[Block], size: int) -> tuple[float, float, float, float]:
    sentences = headings = listed = structured = 0
    for block in blocks:
        if block.kind == "p":
            sentences += block.size * (block.text[-1] in ".?!:。")
        elif block.is_heading:
            headings += block.size
        else:
            structured += block.size
        if block.nests:
            listed += block.size
    return sentences / size, headings / size, listed / size, structured / size


def _setting(layout: Layout, box: Box, known: dict[Box, Setting]) -> Setting:
    if box in known:
        return known[box]
    setting = _setting(layout, box.parent, known) if box.parent else Setting()
    if box in layout.cards:
        setting = Setting(*layout.cards[box], *setting[2:])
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

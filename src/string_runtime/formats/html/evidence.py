"""The measurable facts about a passage that tell content from its surroundings.

A cue is what authors call a part of a page. These are the web's common words, not any one site's.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import log1p
from typing import NamedTuple

from string_runtime.formats.html.blocks import Block, Box
from string_runtime.formats.html.layout import Layout

_WORD = re.compile("[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_COMPOUND = re.compile(r"\bnav(?!y|al)|(?:nav|menu|footer|sidebar)\b")
_SURROUNDINGS = {
    "navigation": """<nav> <search> role=navigation role=banner role=menu role=search nav navigation
        menu masthead topbar dropdown drawer offcanvas skip breadcrumb breadcrumbs crumb crumbs
        toolbar pagination pager""",
    "footer": "<footer> role=contentinfo footer copyright colophon",
    "sidebar": "<aside> role=complementary sidebar aside rail archives",
    "popup": """<dialog> role=dialog role=alertdialog cookie cookies consent gdpr modal popup dialog
        overlay tooltip popover""",
    "promotion": """newsletter subscribe subscription signup login promo advert advertisement ad ads
        sponsored cta share sharing social""",
    "related": """related recommended recommendations trending popular recent latest similar more
        next prev previous upsell""",
    "comments": "comments comment respond reply",
    "reviews": "reviews review",
    "small_print": "disclaimer disclosure legal byline author bio tags signature meta",
    "finder": "toc filter filters facet facets sort",
}
_OTHER = {
    "article": "<article> role=article",
    "text": "entry prose markdown rich richtext wysiwyg body description",
    "note": """role=note role=doc-footnote role=doc-endnotes note tip warning caution important
        admonition callout footnote footnotes""",
    "header": "<header> header hero",
    "form": "<form> <fieldset> form",
    "fallback": "<noscript>",
    "figure": "<figure> <figcaption> caption gallery",
    "button": "<button> btn button",
    "widget": "widget",
    "carousel": "carousel slider slide swiper testimonial testimonials",
    "folded": "<details> faq faqs accordion role=tabpanel",
    "card": "card teaser excerpt",
    "product": "product products price",
    "variant": "mobile hidden hide sticky fixed",
}
CUES = (*_SURROUNDINGS, *_OTHER)
# The first so many cues speak against a passage.
AGAINST = len(_SURROUNDINGS)
_CUE_OF = {
    word: number
    for number, words in enumerate([*_SURROUNDINGS.values(), *_OTHER.values()])
    for word in words.split()
}

_SIDE_HEADING = re.compile(
    r"\b(?:related|you (?:may|might)|also (?:like|viewed|bought)|recommended|similar|latest|recent"
    r"|more (?:from|like|stories|articles|posts)|read (?:next|more)|keep reading|popular|trending"
    r"|comments?|reviews|leave a|about the author|share|subscribe|newsletter|table of contents"
    r"|on this page|in this article)\b"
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


@lru_cache(maxsize=4096)
def cues_of(tag: str, role: str, classes: str, identifier: str) -> frozenset[int]:
    """The indexes into `CUES` that an element's names suggest."""
    names = (f"<{tag}>", f"role={role}", identifier[:100], *classes[:300].split())
    return frozenset().union(*map(_cues_in, names))


@lru_cache(maxsize=16_384)
def _cues_in(name: str) -> tuple[int, ...]:
    if name.startswith(("<", "role=")):
        words = [name]
    else:
        spaced = " ".join(_WORD.findall(name)).lower()
        words = spaced.split() + _COMPOUND.findall(spaced)
    return tuple(_CUE_OF[word] for word in words if word in _CUE_OF)


@lru_cache(maxsize=16)
def _is_side_heading(text: str) -> bool:
    return _SIDE_HEADING.search(text.lower()) is not None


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
            if block.text[-1] in ".?!:。":
                sentences += block.size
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
        setting = Setting(*layout.cards[box], setting.under_side_heading, setting.cues)
    first = layout.blocks[box.start]
    is_label = first.size < _LABEL and not first.linked and first.kind != "h1"
    if is_label and _is_side_heading(first.text):
        setting = setting._replace(under_side_heading=1 - layout.share(box))
    if named := cues_of(box.tag, box.role, box.classes, box.id):
        cues, weight = list(setting.cues), 1 - layout.share(box)
        for cue in named:
            cues[cue] = weight
        setting = Setting(
            setting.cards, setting.cards_share, setting.under_side_heading, tuple(cues)
        )
    known[box] = setting
    return setting

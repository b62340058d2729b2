"""What authors call the parts of a page. These are the web's common words, not any one site's."""

import re
from functools import lru_cache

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
def is_side_heading(text: str) -> bool:
    return _SIDE_HEADING.search(text.lower()) is not None

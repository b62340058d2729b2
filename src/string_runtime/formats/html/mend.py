"""Passages are scored one by one. This puts back what the reader of those chosen would miss."""

from bisect import bisect_left
from collections.abc import Sequence

from string_runtime.formats.html.blocks import Box
from string_runtime.formats.html.layout import Layout, Passage
from string_runtime.formats.html.names import AGAINST, cues_of

_MOST = 0.75
_LISTING_SHARE = 0.15
_SMALL_CARD = 600


def mend(layout: Layout, verdicts: list[bool]) -> list[Passage]:
    """The passages to keep, given a verdict on each candidate."""
    return _with_context(layout, _with_peers(layout, _with_whole_cards(layout, verdicts)))


def _with_whole_cards(layout: Layout, verdicts: list[bool]) -> list[bool]:
    """An entry of a listing is of little use without its link or its price."""
    starts = [passage.start for passage in layout.candidates]
    for card, (_, share) in layout.cards.items():
        if share > _LISTING_SHARE and layout.size(card) < _SMALL_CARD:
            first, end = bisect_left(starts, card.start), bisect_left(starts, card.end)
            for number in range(first, end) if any(verdicts[first:end]) else ():
                box = layout.candidates[number].box
                verdicts[number] = verdicts[number] or not _is_marked(layout, box)
    return verdicts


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
        if follows := verdict:
            kept.append(passage)
    return kept[::-1]


def _is_marked(layout: Layout, box: Box) -> bool:
    while box.parent and layout.share(box) < 0.5:
        if min(cues_of(box.tag, box.role, box.classes, box.id), default=AGAINST) < AGAINST:
            return True
        box = box.parent
    return False

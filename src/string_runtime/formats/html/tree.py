"""Bytes to the tree that a browser would build from them."""

import re

import stringzilla
from selectolax.lexbor import LexborHTMLParser, LexborNode

from string_runtime.formats.charset import to_utf8

_CONTAINER = re.compile(
    rb"<(/?)(?:div|span|section|article|blockquote|[uod]l|center|nav|aside)(?:\s[^<>]*)?>",
    re.IGNORECASE,
)
_MANY_TAGS = 20_000
_DEEPEST = 2000
_MOST_COPIES = 8
_LONGEST_FALLBACK = 100


def parse_html(data: bytes, charset: str = "") -> LexborHTMLParser:
    data = to_utf8(data, charset)
    if stringzilla.count(data, b"<") > _MANY_TAGS:
        data = _flattened(data)
    tree = LexborHTMLParser(data)
    if stringzilla.contains(data, b"<template") and stringzilla.contains(data, b"S:"):
        _place_streamed(tree, room=_MOST_COPIES * len(data))
    return tree


def _place_streamed(tree: LexborHTMLParser, room: int) -> None:
    """React sends late parts hidden, as `S:1`, for a script to put where `B:1` or `P:1` is.

    A part may hold the places of later ones, so the last is moved first. `room` bounds the copying.
    """
    places = {place.id: place for place in tree.css("template[id]")}
    for part in reversed(tree.css('[hidden][id*="S:"], [hidden] > [id*="S:"]')):
        # A place that is about to be copied could no longer be filled.
        for inner in part.css("template[id]"):
            places.pop(inner.id, None)
        prefix, _, number = (part.id or "").rpartition("S:")
        boundary = places.pop(f"{prefix}B:{number}", None)
        place = boundary or places.pop(f"{prefix}P:{number}", None)
        if not place:
            continue
        room -= len(part.html or "")
        if room < 0:
            return
        if boundary:
            _remove_fallback(boundary)
        for child in list(part.iter(include_text=True)):
            place.insert_before(child)
        part.decompose(recursive=False)


def _remove_fallback(boundary: LexborNode) -> None:
    """What stood in for a part, such as a spinner, ends at the comment `/$` of its own depth."""
    fallback: list[LexborNode] = []
    depth = 0
    node = boundary.next
    while node and len(fallback) < _LONGEST_FALLBACK:
        comment = (node.html or "") if node.is_comment_node else ""
        if comment == "<!--/$-->" and not depth:
            for each in fallback:
                each.decompose(recursive=False)
            return
        if comment.startswith("<!--$"):
            depth += 1
        elif comment == "<!--/$-->":
            depth -= 1
        fallback.append(node)
        node = node.next
    # A minifier has taken the comments out.
    if fallback and fallback[0].text(strip=True).lower().startswith("loading"):
        fallback[0].decompose(recursive=False)


def _flattened(data: bytes) -> bytes:
    """Without containers nested past reason: each tag costs the parser a look at all open ones."""
    depth = 0

    def tag(found: re.Match[bytes]) -> bytes:
        nonlocal depth
        if found[1]:  # a closing tag
            level, depth = depth, max(0, depth - 1)
        else:
            level = depth = depth + 1
        return found[0] if level <= _DEEPEST else b" "

    return _CONTAINER.sub(tag, data)


def title_of(tree: LexborHTMLParser) -> str:
    title = tree.head and tree.head.css_first("title")
    return " ".join(title.text().split()) if title else ""


def is_article(tree: LexborHTMLParser) -> bool:
    return bool(tree.head and tree.head.css_first('meta[property="og:type"][content="article"]'))


def gist(page: str) -> str:
    """What an error page has to say, without its menus."""
    tree = LexborHTMLParser(page)
    tree.strip_tags(["script", "style", "svg", "nav", "footer", "aside"])
    main = tree.css_first("main") or tree.body
    return (main.text(separator=" ").strip() if main else "") or title_of(tree)

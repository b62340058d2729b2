"""Bytes to the tree that a browser would build from them."""

import re

from selectolax.lexbor import LexborHTMLParser

from string_runtime.formats.charset import to_utf8

_CONTAINER = re.compile(
    rb"<(/?)(?:div|span|section|article|blockquote|[uod]l|center|nav|aside)(?:\s[^<>]*)?>",
    re.IGNORECASE,
)
_MANY_TAGS = 20_000
_DEEPEST = 2000


def parse_html(data: bytes, charset: str = "") -> LexborHTMLParser:
    data = to_utf8(data, charset)
    if data.count(b"<") > _MANY_TAGS:
        data = _flattened(data)
    return LexborHTMLParser(data)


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

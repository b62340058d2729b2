"""Bytes to the tree that a browser would build from them."""

import codecs

from selectolax.lexbor import LexborHTMLParser

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def parse_html(data: bytes, charset: str = "") -> LexborHTMLParser:
    """`charset` is the server's word, which outranks the page's own but not a byte-order mark."""
    if charset and not data.startswith(_BYTE_ORDER_MARKS):
        data = f'<!doctype html><meta charset="{charset}">'.encode() + data
    return LexborHTMLParser(data, encoding=True)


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

"""A whole HTML page: its main content, what was set aside, and what it says of itself."""

import re
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser

from string_runtime.formats import inert
from string_runtime.formats.html.blocks import Block, anchors_of, write
from string_runtime.formats.html.choose import choose
from string_runtime.formats.html.formulas import formulas_in
from string_runtime.formats.html.layout import Layout
from string_runtime.formats.html.reader import Reader
from string_runtime.formats.html.tree import is_article, parse_html, title_of
from string_runtime.formats.source import Anchor
from string_runtime.paths import resolve_url

_SHELL_SIZE = 300
_MOUNTS = "main, #app, #root, #__next, #__nuxt, app-root"
_SCRIPTS = "script, noscript, link[as=script], link[rel=modulepreload]"
_ASKS_FOR_SCRIPTS = re.compile(
    r"\b(?:enable|requires?|needs?|turn on|without)\b.{0,30}\bjavascript\b"
    r"|\bjavascript\b.{0,30}\b(?:required|enabled|disabled)\b|^\W*loading\b.{0,20}$",
    re.IGNORECASE,
)
_REFRESH = re.compile(
    r"""\s*[0-5](?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class HtmlPage:
    """Both addresses are absolute, or empty.

    scripted:  It has next to nothing to show until its scripts have run.
    alternate: Where it says that its Markdown is.
    moved_to:  Where it sends a browser at once.
    """

    markdown: bytes
    anchors: tuple[Anchor, ...]
    aside: str
    scripted: bool
    alternate: str
    moved_to: str


def read_html(data: bytes, url: str, charset: str = "") -> HtmlPage:
    tree = parse_html(data, charset)
    base, alternate, moved_to = _addresses(tree, url)
    body = tree.body or tree.root
    assert body is not None
    reader = Reader(body, base, formulas_in(body, data))
    layout = Layout(reader.blocks, reader.boxes)
    main = choose(layout, is_article(tree))
    scripted = _is_shell(tree, layout, main) and tree.css_first(_SCRIPTS) is not None
    main = main or [b for b, hidden in zip(layout.blocks, layout.hidden, strict=True) if not hidden]
    chosen = set(main)
    aside = [block for block in reader.blocks if block not in chosen]
    if main and not any(block.is_heading for block in main) and (title := title_of(tree)):
        heading = inert.plain_line(title)
        main.insert(0, Block("h1", heading, len(title), 0, reader.boxes[0], (), ()))
    written = write(main)
    anchors = tuple(anchors_of(written, reader.blocks, reader.boxes))
    set_aside = write(aside).markdown.decode()
    return HtmlPage(written.markdown, anchors, set_aside, scripted, alternate, moved_to)


def _addresses(tree: LexborHTMLParser, url: str) -> tuple[str, str, str]:
    base = alternate = moved_to = ""
    for node in tree.css("base[href], link[rel~=alternate i], meta[http-equiv=refresh i]"):
        given = node.attributes
        if node.tag == "base":
            base = base or _join(url, given["href"])
        elif node.tag == "link" and "markdown" in (given.get("type") or "").lower():
            alternate = alternate or _join(base or url, given.get("href"))
        elif node.parent and node.parent.tag != "noscript":
            refresh = _REFRESH.match(given.get("content") or "")
            moved_to = moved_to or _join(base or url, refresh and refresh[1])
    return base, alternate, moved_to


def _join(base: str, address: str | None) -> str:
    return resolve_url(base, address.strip()) if address else ""


def _is_shell(tree: LexborHTMLParser, layout: Layout, main: list[Block]) -> bool:
    if sum(block.size for block in main) > _SHELL_SIZE:
        return False
    if any(_ASKS_FOR_SCRIPTS.search(block.text) for block in main):
        return True
    if not all(block.is_heading for block in main):
        return False
    empty_mount = any(not mount.text().strip() for mount in tree.css(_MOUNTS))
    return empty_mount or (not main and layout.sizes[-1] <= _SHELL_SIZE)

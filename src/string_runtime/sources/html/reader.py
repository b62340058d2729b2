"""One walk over a page, which turns all that a browser would show into blocks.

Every piece of the page's text passes through `sources.inert` on its way in.
"""

import re
from collections.abc import Callable, Mapping
from urllib.parse import urljoin

from selectolax.lexbor import LexborNode

from string_runtime.sources import inert
from string_runtime.sources.html.blocks import BULLET, QUOTE, Block, Box, Nest
from string_runtime.sources.html.code import code_text, is_gutter, language_of
from string_runtime.sources.html.tables import Cell, holds_data, table_text

Attributes = Mapping[str, str | None]

# Below this depth only text is kept, as browsers too flatten a tree past some depth.
_DEEPEST = 200
_DEEPEST_LIST = 8
_BREAK = "\0"  # the parser lets no NUL into text
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.IGNORECASE)
_FOLLOWED = frozenset({"http", "https", "mailto", "tel", "ftp"})
_NOT_SHOWN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_WORD = re.compile(r"\w")
_ABUTTING = re.compile(r"\w\w\w[\w ]")
_NUMBER = re.compile(r"\s*([0-9]{1,8})")
_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*", "del": "~~", "s": "~~", "strike": "~~"}


class Reader:
    """`boxes` lists parents before their children, the page itself first."""

    def __init__(self, body: LexborNode, base: str) -> None:
        self.blocks: list[Block] = []
        self.boxes = [Box("body", None, 0)]
        self._base = base
        self._box = self.boxes[0]
        self._depth = 0
        # The paragraph being gathered.
        self._parts: list[str] = []
        self._size = self._linked = 0
        self._anchors: list[str] = []
        # What encloses it.
        self._kind = "p"
        self._nests: tuple[Nest, ...] = ()
        self._list = (0, 0)  # which list, and its next number or -1
        self._marks = ""
        self._in_link = self._in_code = False

        self._children(body)
        self._flush()
        self._box.end = len(self.blocks)

    def _children(self, parent: LexborNode) -> None:
        if self._depth > _DEEPEST:
            self._text(parent.text(separator=" "))
            return
        self._depth += 1
        for node in parent.iter(include_text=True):
            tag = node.tag or ""
            if tag == "-text":
                self._text(node.text_content or "")
            elif (read := _READERS.get(tag, Reader._span)) and tag[0] != "-":
                attributes = node.attributes
                if attributes:
                    if read in _INLINE and _is_unseen_inline(attributes):
                        continue
                    if anchor := attributes.get("id"):
                        self._anchor(anchor, read)
                read(self, node, tag, attributes)
        self._depth -= 1

    def _anchor(self, name: str, read: "_Read") -> None:
        if self._parts and read not in _INLINE:
            self._flush()
        self._anchors.append(name)

    def _text(self, text: str) -> None:
        shown = text.strip()
        if not shown:
            if text and self._parts:
                self._parts.append(" ")
        elif self._in_code:
            self._add_code(text)
        else:
            self._parts.append(inert.escape(text))
            self._size += len(shown)
            if self._in_link:
                self._linked += len(shown)

    def _add_code(self, text: str) -> None:
        if code := " ".join(text.split()):
            # Two spans that touch would read as one run of backticks.
            apart = text[0].isspace() or (self._parts and self._parts[-1].endswith("`"))
            self._parts.append(" " * bool(apart) + inert.code_span(code) + " " * text[-1].isspace())
            self._size += len(code)
            self._linked += len(code) * self._in_link

    def _flush(self) -> None:
        if not self._parts:
            return
        text = "".join(self._parts)
        self._parts = []
        if _BREAK not in text:
            text = inert.line(text)
        elif self._kind != "p":
            text = inert.line(text.replace(_BREAK, " "))
        else:
            text = re.sub("\n{3,}", "\n\n", "\n".join(map(inert.line, text.split(_BREAK)))).strip()
        if text:
            self._emit(self._kind, text, self._size, self._linked)
        self._size = self._linked = 0

    def _emit(self, kind: str, text: str, size: int, linked: int) -> None:
        anchors = tuple(self._anchors)
        self._anchors.clear()
        self.blocks.append(Block(kind, text, size, linked, self._box, self._nests, anchors))

    def _open(self, tag: str, attributes: Attributes) -> Box:
        self._flush()
        box = Box(tag, self._box, len(self.blocks))
        if attributes:
            box.role = attributes.get("role") or ""
            box.classes = attributes.get("class") or ""
            box.id = attributes.get("id") or ""
            box.hidden = _is_hidden(attributes)
        self.boxes.append(box)
        self._box = box
        return box

    def _close(self, box: Box) -> None:
        self._flush()
        box.end = len(self.blocks)
        self._box = box.parent or box
        if box.end == box.start:
            self.boxes.pop()

    def _block(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        box = self._open(tag, attributes)
        self._children(node)
        self._close(box)

    def _heading(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """A heading or a term stands out already, so emphasis within it is dropped."""
        box = self._open(tag, attributes)
        outer = self._kind, self._marks
        self._kind, self._marks = "p" if tag == "dt" else tag, "*,**,"
        self._children(node)
        self._close(box)
        self._kind, self._marks = outer

    def _items(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        box = self._open(tag, attributes)
        outer = self._list
        self._list = (node.mem_id, _number(attributes.get("start")) if tag == "ol" else -1)
        self._children(node)
        self._close(box)
        self._list = outer

    def _nest(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        box = self._open(tag, attributes)
        outer = self._nests
        siblings, number = self._list
        if tag == "blockquote":
            nest = Nest(QUOTE, node.mem_id)
        elif number < 0:
            nest = Nest(BULLET, siblings)
        else:
            nest, self._list = Nest(f"{number}. ", siblings), (siblings, number + 1)
        self._nests = (*outer[: _DEEPEST_LIST - 1], nest)
        self._children(node)
        self._close(box)
        self._nests = outer

    def _sample(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        box = self._open("pre", attributes)
        code = code_text(node)
        if code and not (self._box_within("td") and is_gutter(code)):
            self._emit("pre", inert.fence(code, language_of(node)), len(code), 0)
        self._close(box)

    def _box_within(self, tag: str) -> bool:
        return any(box.tag == tag and not box.end for box in self.boxes[-4:])

    def _table(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        box = self._open(tag, attributes)
        inner, nests, self._nests = len(self.boxes), self._nests, ()
        self._depth += 1
        rows = []
        for part in node.iter():
            if part.tag == "caption":
                self._block(part, "caption", part.attributes)
            elif part.tag in ("thead", "tbody", "tfoot"):
                rows += [self._row(row) for row in part.iter() if row.tag == "tr"]
        self._depth -= 1
        self._nests = nests
        if box.role not in ("presentation", "none") and holds_data(rows):
            cells = [block for row in rows for cell in row for block in cell.blocks]
            taken = set(cells)
            captions = [block for block in self.blocks[box.start :] if block not in taken]
            del self.boxes[inner:], self.blocks[box.start :]
            for caption in captions:
                self._anchors += caption.anchors
                self._emit(caption.kind, caption.text, caption.size, caption.linked)
            self._anchors += (anchor for block in cells for anchor in block.anchors)
            size, linked = sum(b.size for b in cells), sum(b.linked for b in cells)
            self._emit("table", table_text(rows), size, linked)
        self._close(box)

    def _row(self, row: LexborNode) -> list[Cell]:
        cells = []
        if anchor := row.id:
            self._anchors.append(anchor)
        for node in () if _is_hidden(row.attributes) else row.iter():
            if node.tag in ("td", "th") and not _is_hidden(attributes := node.attributes):
                start = len(self.blocks)
                if anchor := attributes.get("id"):
                    self._anchors.append(anchor)
                self._block(node, "td", attributes)
                spans = _number(attributes.get("colspan")), _number(attributes.get("rowspan"))
                cells.append(Cell(self.blocks[start:], node.tag == "th", *spans))
        return cells

    def _button(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """Only the label of something that unfolds is worth reading."""
        unfolds = "aria-expanded" in attributes or "aria-controls" in attributes
        if unfolds or self._kind != "p" or "?" in node.text():
            self._block(node, tag, attributes)

    def _span(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        parts, start = self._parts, len(self._parts)
        self._children(node)
        # Two labels in adjoining elements are kept apart by styles, which are not read here.
        if 0 < start < len(parts) and _ABUTTING.fullmatch(parts[start - 1][-2:] + parts[start][:2]):
            before = node.prev
            if before and before.is_element_node and before.tag != "wbr":
                parts[start] = " " + parts[start]

    def _break(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if self._parts:
            self._parts.append(_BREAK)

    def _emphasis(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        mark, outer = _MARKS[tag], self._marks
        parts, start, blocks = self._parts, len(self._parts), len(self.blocks)
        self._marks += mark + ","
        self._children(node)
        self._marks = outer
        if len(self.blocks) == blocks and parts is self._parts and mark not in outer.split(","):
            inner = "".join(parts[start:])
            if _BREAK not in inner and _WORD.search(inner):
                parts[start:] = [_around(inner, f"{mark}{inner.strip()}{mark}")]

    def _raised(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        first = node.first_child
        if self._parts and first and re.fullmatch(r"[-−+]?(\d+|\w)", first.text_content or ""):
            self._parts.append("^")
        self._children(node)

    def _code(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if re.search("<(?:a|pre|br|div)[ >]", node.inner_html or ""):
            outer, self._in_code = self._in_code, True
            self._children(node)
            self._in_code = outer
        else:
            self._add_code(node.text())

    def _formula(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        source = node.css_first("annotation")
        self._add_code(attributes.get("alttext") or (source or node).text())

    def _link(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if anchor := attributes.get("name"):
            self._anchors.append(anchor)
        target = "" if self._in_link else self._target(attributes.get("href"))
        if not target:
            self._children(node)
            return
        parts, start, blocks = self._parts, len(self._parts), len(self.blocks)
        self._in_link = True
        self._children(node)
        self._in_link = False
        if len(self.blocks) > blocks:
            _link_card(self.blocks[blocks:], target)
            return
        start = start if parts is self._parts else 0
        inner = "".join(self._parts[start:]).replace(_BREAK, " ")
        label = inner.strip()
        if target[0] == "#" and not _WORD.search(label):
            del self._parts[start:]  # a permalink sign
        elif label and not (target[0] == "#" and self._kind != "p"):
            del self._parts[start:]
            self._add_link(_around(inner, inert.link(label, target)))

    def _add_link(self, markdown: str) -> None:
        if self._parts and self._parts[-1].endswith("!"):
            self._parts[-1] = self._parts[-1][:-1] + "\\!"
        self._parts.append(markdown)

    def _image(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """An image without a description says nothing to a reader of text."""
        if label := inert.escape(" ".join((attributes.get("alt") or "").split())):
            source = self._target(attributes.get("src")) or self._target(attributes.get("data-src"))
            if self._in_link or not source:
                self._parts.append(f" {label} ")
            else:
                self._parts.append(f" !{inert.link(label, source)} ")

    def _frame(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        label = attributes.get("title") or (tag == "frame" and (attributes.get("name") or "frame"))
        source = self._target(attributes.get("src"))
        if label and source and not self._in_link and not _is_hidden(attributes):
            self._parts.append(f" {inert.link(inert.escape(label), source)} ")

    def _target(self, address: str | None) -> str:
        """Where a link leads, or nothing when that is a script, an app or this same place."""
        address = (address or "").strip()
        if not address.isprintable():
            address = "".join(filter(str.isprintable, address))
        if address in ("", "#"):
            return ""
        if self._base and address[0] != "#":
            try:
                address = urljoin(self._base, address)
            except ValueError:
                return ""
        if scheme := _SCHEME.match(address):
            return address if scheme[1].lower() in _FOLLOWED else ""
        return f"./{address}" if address[0] in "@~" else address


def _link_card(blocks: list[Block], target: str) -> None:
    """A link around several blocks is put on their heading, else on their longest paragraph."""
    free = [b for b in blocks if b.kind not in ("pre", "table") and "](" not in b.text]
    if free:
        chosen = max(free, key=lambda block: (block.is_heading, block.size))
        chosen.text = inert.link(chosen.text.replace("\n", " "), target)


def _around(inner: str, markdown: str) -> str:
    """`markdown`, with the spaces that `inner` had at its ends."""
    return " " * inner[0].isspace() + markdown + " " * inner[-1].isspace()


def _is_hidden(attributes: Attributes) -> bool:
    """A closed tab or a folded answer is not hidden: one click shows it."""
    style = attributes.get("style")
    if "hidden" not in attributes and not (style and _NOT_SHOWN.search(style)):
        return False
    folded = attributes.get("hidden") == "until-found" or "aria-labelledby" in attributes
    return not folded and attributes.get("role") not in ("tabpanel", "region")


def _is_unseen_inline(attributes: Attributes) -> bool:
    return attributes.get("aria-hidden") == "true" or _is_hidden(attributes)


def _number(text: str | None) -> int:
    found = text and _NUMBER.match(text)
    return int(found[1]) if found else 1


_Read = Callable[[Reader, LexborNode, str, Attributes], None]
_TAGS: dict[_Read | None, str] = {
    None: """script style template svg canvas video audio object embed map select datalist textarea
        input title meta link base rp noembed noframes""",
    Reader._block: """address article aside center dd details dialog div dl fieldset figcaption
        figure footer form header hgroup hr legend main nav noscript p search section summary""",
    Reader._heading: "h1 h2 h3 h4 h5 h6 dt",
    Reader._items: "ul ol menu dir",
    Reader._nest: "li blockquote",
    Reader._sample: "pre xmp listing plaintext",
    Reader._table: "table",
    Reader._button: "button",
    Reader._break: "br",
    Reader._emphasis: " ".join(_MARKS),
    Reader._raised: "sup",
    Reader._code: "code kbd samp tt",
    Reader._formula: "math",
    Reader._link: "a",
    Reader._image: "img",
    Reader._frame: "iframe frame",
}
_READERS = {tag: read for read, tags in _TAGS.items() for tag in tags.split()}
_INLINE = frozenset(
    {Reader._span, Reader._emphasis, Reader._raised, Reader._code, Reader._link, Reader._image}
)

"""One walk over a page, which turns all that a browser would show into blocks.

Every piece of the page's text passes through `formats.inert` on its way in.
"""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborNode

from string_runtime.formats import inert
from string_runtime.formats.html.blocks import BULLET, QUOTE, Block, Box, Nest
from string_runtime.formats.html.elements import (
    Attributes,
    Cell,
    code_text,
    holds_data,
    is_gutter,
    is_hidden,
    is_unseen_inline,
    language_of,
    number_in,
    table_text,
    target_of,
)

# Below this depth only text is kept, as browsers too flatten a tree past some depth.
_DEEPEST = 200
_DEEPEST_LIST = 8
_BREAK = "\0"  # the parser lets no NUL into text
_CONCEALING = frozenset({"hidden", "style", "aria-hidden"})
_STRUCTURED_CODE = re.compile("<(?:a|pre|br|div)[ >]")
_EXPONENT = re.compile(r"[-−+]?(?:\d+|\w)")
_WORD = re.compile(r"\w")
_ABUTTING = re.compile(r"\w(?:[a-z0-9][A-Z]|[a-z][0-9]).")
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
        self._marks: tuple[str, ...] = ()
        self._in_link = self._in_code = False

        self._children(body)
        self._flush()
        self._box.end = len(self.blocks)

    def _children(self, parent: LexborNode) -> None:
        if self._depth > _DEEPEST:
            parent.strip_tags(["script", "style"])
            self._text(parent.text(separator=" "))
            return
        self._depth += 1
        node = parent.first_child
        while node is not None:
            tag = node.tag or ""
            if tag == "-text":
                text = node.text_content or ""
                if self._parts or not text.isspace():
                    self._text(text)
            elif read := _READERS.get(tag, Reader._span):
                attributes = node.attributes
                if read not in _INLINE:
                    if self._parts and read not in _UNBREAKING:
                        self._flush()
                elif not _CONCEALING.isdisjoint(attributes) and is_unseen_inline(attributes):
                    node = node.next
                    continue
                if "id" in attributes:
                    self._anchor(attributes["id"])
                read(self, node, tag, attributes)
            node = node.next
        self._depth -= 1

    def _anchor(self, name: str | None) -> None:
        if name:
            self._anchors.append(name)

    def _text(self, text: str) -> None:
        size = len(text.strip())
        if not size:
            self._parts.append(" ")
        elif self._in_code:
            self._add_code(text)
        else:
            self._parts.append(inert.escape(text))
            self._size += size
            if self._in_link:
                self._linked += size

    def _add_code(self, text: str) -> None:
        if code := " ".join(text.split()):
            span = _around(text, inert.code_span(code))
            # Two spans that touch would read as one run of backticks.
            if span[0] == "`" and self._parts and self._parts[-1].endswith("`"):
                span = " " + span
            self._parts.append(span)
            self._size += len(code)
            if self._in_link:
                self._linked += len(code)

    def _flush(self) -> None:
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
        self._box = box = Box(tag, self._box, len(self.blocks))
        if attributes:
            box.role = attributes.get("role") or ""
            box.classes = attributes.get("class") or ""
            box.id = attributes.get("id") or ""
            box.hidden = ("style" in attributes or "hidden" in attributes) and is_hidden(attributes)
        self.boxes.append(box)
        return box

    def _close(self, box: Box) -> None:
        if self._parts:
            self._flush()
        box.end = len(self.blocks)
        self._box = box.parent or box
        if box.end == box.start:
            self.boxes.pop()

    def _block(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if node.first_child is None:
            return
        box = self._open(tag, attributes)
        self._children(node)
        self._close(box)

    def _heading(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """A heading or a term stands out already, so emphasis within it is dropped."""
        outer = self._kind, self._marks
        self._kind = "p" if tag == "dt" else tag
        self._marks = ("*", "**")
        self._block(node, tag, attributes)
        self._kind, self._marks = outer

    def _items(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        outer = self._list
        self._list = (node.mem_id, number_in(attributes.get("start")) if tag == "ol" else -1)
        self._block(node, tag, attributes)
        self._list = outer

    def _nest(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        outer = self._nests
        siblings, number = self._list
        if tag == "blockquote":
            nest = Nest(QUOTE, node.mem_id)
        elif number < 0:
            nest = Nest(BULLET, siblings)
        else:
            nest, self._list = Nest(f"{number}. ", siblings), (siblings, number + 1)
        self._nests = (*outer[: _DEEPEST_LIST - 1], nest)
        self._block(node, tag, attributes)
        self._nests = outer

    def _sample(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        box = self._open("pre", attributes)
        code = code_text(node)
        in_cell = any(outer.tag == "td" and not outer.end for outer in self.boxes[-4:])
        if code and not (in_cell and is_gutter(code)):
            self._emit("pre", inert.fence(code, language_of(node)), len(code), 0)
        self._close(box)

    def _table(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        box = self._open(tag, attributes)
        inner, nests, self._nests = len(self.boxes), self._nests, ()
        self._depth += 1
        rows, captions = [], []
        for part in node.iter():
            if part.tag == "caption":
                captions += self._shown_blocks(part, "caption", part.attributes)
            elif part.tag in ("thead", "tbody", "tfoot"):
                rows += [self._row(row) for row in part.iter() if row.tag == "tr"]
        self._depth -= 1
        self._nests = nests
        if box.role not in ("presentation", "none") and holds_data(rows):
            cells = [block for row in rows for cell in row for block in cell.blocks]
            del self.boxes[inner:], self.blocks[box.start :]
            for caption in captions:
                self._anchors += caption.anchors
                self._emit(caption.kind, caption.text, caption.size, caption.linked)
            self._anchors += (anchor for block in cells for anchor in block.anchors)
            size, linked = sum(b.size for b in cells), sum(b.linked for b in cells)
            self._emit("table", table_text(rows), size, linked)
        self._close(box)

    def _row(self, row: LexborNode) -> list[Cell]:
        self._anchor(row.id)
        if is_hidden(row.attributes):
            return []
        cells = []
        for node in row.iter():
            if node.tag in ("td", "th") and not is_hidden(attributes := node.attributes):
                self._anchor(attributes.get("id"))
                blocks = self._shown_blocks(node, "td", attributes)
                spans = number_in(attributes.get("colspan")), number_in(attributes.get("rowspan"))
                cells.append(Cell(blocks, node.tag == "th", *spans))
        return cells

    def _shown_blocks(self, node: LexborNode, tag: str, attributes: Attributes) -> list[Block]:
        start, inner = len(self.blocks), len(self.boxes)
        self._block(node, tag, attributes)
        hidden = {n for box in self.boxes[inner:] if box.hidden for n in range(box.start, box.end)}
        return [block for n, block in enumerate(self.blocks[start:], start) if n not in hidden]

    def _button(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """Only the label of something that unfolds is worth reading."""
        unfolds = "aria-expanded" in attributes or "aria-controls" in attributes
        if unfolds or self._kind != "p" or "?" in node.text():
            self._flush()
            self._block(node, tag, attributes)

    def _span(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        parts, start = self._parts, len(self._parts)
        self._children(node)
        # Two labels in adjoining elements are kept apart by styles, which are not read here.
        if 0 < start < len(parts) and _ABUTTING.fullmatch(parts[start - 1][-2:] + parts[start][:2]):
            before = node.prev
            if "class" in attributes and before and before.is_element_node and before.tag != "wbr":
                parts[start] = " " + parts[start]

    def _break(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if self._parts:
            self._parts.append(_BREAK)

    def _emphasis(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        mark, outer = _MARKS[tag], self._marks
        parts, start = self._parts, len(self._parts)
        self._marks += (mark,)
        self._children(node)
        self._marks = outer
        if len(parts) > start and parts is self._parts and mark not in outer:
            inner = "".join(parts[start:])
            if _BREAK not in inner and _WORD.search(inner):
                parts[start:] = [_around(inner, f"{mark}{inner.strip()}{mark}")]

    def _raised(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        first = node.first_child
        if self._parts and first and _EXPONENT.fullmatch(first.text_content or ""):
            self._parts.append("^")
        self._children(node)

    def _code(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if _STRUCTURED_CODE.search(node.inner_html or ""):
            outer, self._in_code = self._in_code, True
            self._children(node)
            self._in_code = outer
        else:
            self._add_code(node.text())

    def _formula(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        source = node.css_first("annotation")
        self._add_code(attributes.get("alttext") or (source or node).text())

    def _link(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        if "name" in attributes:
            self._anchor(attributes["name"])
        target = "" if self._in_link else target_of(attributes.get("href"), self._base)
        if not target:
            self._children(node)
            return
        parts, start, blocks = self._parts, len(self._parts), len(self.blocks)
        self._in_link = True
        self._children(node)
        self._in_link = False
        if parts is not self._parts:
            # The first block that ended inside the link may have begun before it.
            if "".join(parts[:start]).strip(" " + _BREAK):
                blocks += 1
            start = 0
        if len(self.blocks) > blocks and _link_card(self.blocks[blocks:], target):
            return
        inner = "".join(self._parts[start:]).replace(_BREAK, " ")
        label = inner.strip()
        if target[0] == "#" and not _WORD.search(label):
            del self._parts[start:]  # a permalink sign
        elif label and not (target[0] == "#" and self._kind != "p"):
            del self._parts[start:]
            self._add_link(_around(inner, inert.link(label, target)))

    def _add_link(self, markdown: str) -> None:
        before = self._parts[-1] if self._parts else ""
        if before.endswith("!"):
            self._parts[-1] = before[:-1] + "\\!"
        elif before.endswith(")") and "](" in before:
            self._parts.append(" ")
        self._parts.append(markdown)

    def _image(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        """An image without a description says nothing to a reader of text."""
        if label := inert.escape(" ".join((attributes.get("alt") or "").split())):
            source = target_of(attributes.get("data-src") or attributes.get("src"), self._base)
            if self._in_link or not source:
                self._parts.append(f" {label} ")
            else:
                self._parts.append(f" !{inert.link(label, source)} ")

    def _frame(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        label = attributes.get("title") or (tag == "frame" and (attributes.get("name") or "frame"))
        source = target_of(attributes.get("src"), self._base)
        if label and source and not self._in_link and not is_hidden(attributes):
            self._parts.append(f" {inert.link(inert.escape(label), source)} ")


def _link_card(blocks: list[Block], target: str) -> bool:
    """A link around several blocks is put on their heading, else on their longest paragraph."""
    free = [b for b in blocks if b.kind not in ("pre", "table") and "](" not in b.text]
    if free:
        chosen = max(free, key=lambda block: (block.is_heading, block.size))
        chosen.text = inert.link(chosen.text.replace("\n", " "), target)
    return bool(free)


def _around(inner: str, markdown: str) -> str:
    """`markdown`, with the spaces that `inner` had at its ends."""
    if inner[0].isspace():
        markdown = " " + markdown
    if inner[-1].isspace():
        markdown += " "
    return markdown


_Read = Callable[[Reader, LexborNode, str, Attributes], None]
_TAGS: dict[_Read | None, str] = {
    None: """-comment script style template svg canvas video audio object embed map select datalist
        textarea input title meta link base rp noembed noframes""",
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
_UNBREAKING = frozenset({Reader._break, Reader._button, Reader._formula, Reader._frame})

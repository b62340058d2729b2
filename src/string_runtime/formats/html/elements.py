"""Reading single elements: whether one is shown, where a link leads, code samples and tables.

Tables of data become Markdown tables; tables that only lay a page out stay paragraphs.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from string_runtime.formats.html.blocks import Block
from string_runtime.formats.inert import code_span
from string_runtime.paths import resolve_url

Attributes = Mapping[str, str | None]

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.IGNORECASE)
_FOLLOWED = frozenset({"http", "https", "mailto", "tel", "ftp"})
_NOT_SHOWN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_NUMBER = re.compile(r"\s*([0-9]{1,8})")

_LANGUAGE = re.compile(r"(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush: ?)([^\s;]+)")
# No dot, so that a sample can never be tagged as an action or a template.
_NAME = re.compile(r"[A-Za-z0-9+#_-]{1,24}")
_UNNAMED = frozenset({"default", "none", "text", "plain", "plaintext", "undefined"})
_NOT_CODE = (
    "button, script, style, svg, [hidden], .linenos, .lineno, .line-number, .linenumber, .gutter"
)
_INDENT = re.compile("^[ \xa0]+", re.MULTILINE)
_MARKUP = re.compile(r"<(?:br|div|p|li|tr|button|script|style|svg)\b| hidden|line-?n|gutter")

# Spans are honoured this far, which keeps a table's size in line with its source.
_WIDEST = 64
_LONGEST_CELL = 600


def is_hidden(attributes: Attributes) -> bool:
    """A closed tab or a folded answer is not hidden: one click shows it."""
    style = attributes.get("style")
    if "hidden" not in attributes and not (style and _NOT_SHOWN.search(style.lower())):
        return False
    folded = attributes.get("hidden") == "until-found" or "aria-labelledby" in attributes
    return not folded and attributes.get("role") not in ("tabpanel", "region")


def is_unseen_inline(attributes: Attributes) -> bool:
    """Icons, and the drawn copy of a formula, are hidden from those who cannot see them."""
    return attributes.get("aria-hidden") == "true" or is_hidden(attributes)


def target_of(address: str | None, base: str) -> str:
    """Where a link leads, or nothing when that is a script, an app or this same place."""
    address = (address or "").strip()
    if not address.isprintable():
        address = "".join(filter(str.isprintable, address))
    if address in ("", "#"):
        return ""
    if base and address[0] != "#":
        address = resolve_url(base, address)
    if not address or address.startswith(("/", "https:")):
        return address
    if scheme := _SCHEME.match(address):
        return address if scheme[1].lower() in _FOLLOWED else ""
    return f"./{address}" if address[0] in "@~" else address


def number_in(text: str | None) -> int:
    found = text and _NUMBER.match(text)
    return int(found[1]) if found else 1


def code_text(pre: LexborNode) -> str:
    """Highlighters add line numbers and buttons, and may end lines with elements."""
    if _MARKUP.search(pre.inner_html or ""):
        for extra in reversed(pre.css(_NOT_CODE)):
            if extra.mem_id != pre.mem_id:
                extra.decompose(recursive=False)
        for line_break in pre.css("br"):
            line_break.replace_with("\n")
        for row in reversed(pre.css("div, p, li, tr")):
            following = row.next
            ended = following and following.is_text_node and following.text().startswith("\n")
            if not ended and not row.text().endswith("\n"):
                row.insert_after("\n")
    text = pre.text().replace("\r\n", "\n").replace("\r", "\n")
    if "\xa0" in text:
        text = _INDENT.sub(lambda indent: " " * len(indent[0]), text)
    return text.lstrip("\n").rstrip()


def is_gutter(code: str) -> bool:
    """Line numbers, set beside a sample as a block of their own."""
    numbers = code.split(maxsplit=10_000)
    return bool(numbers) and all(word == str(n) for n, word in enumerate(numbers, 1))


def language_of(pre: LexborNode) -> str:
    outer = pre.parent
    for node in (next(pre.iter(), None), pre, outer, outer and outer.parent):
        attributes = node.attributes if node else {}
        named = _LANGUAGE.search(attributes.get("class") or "")
        name = named[1] if named else attributes.get("data-lang") or attributes.get("data-language")
        if name:
            return name if _NAME.fullmatch(name) and name not in _UNNAMED else ""
    return ""


@dataclass(frozen=True, slots=True)
class Cell:
    blocks: Sequence[Block]
    header: bool
    columns: int
    rows: int


def rows_by_tag(table: LexborNode) -> list[tuple[LexborNode, list[LexborNode]]]:
    """Each row with its cells."""
    groups = (part for part in table.iter() if part.tag in ("thead", "tbody", "tfoot"))
    rows = (row for group in groups for row in group.iter() if row.tag == "tr")
    return [(row, [cell for cell in row.iter() if cell.tag in ("td", "th")]) for row in rows]


def holds_data(rows: Sequence[Sequence[Cell]]) -> bool:
    cells = [cell for row in rows for cell in row if cell.blocks]
    kinds = {block.kind for cell in cells for block in cell.blocks}
    if not cells or "table" in kinds:
        return False
    if any(cell.header for cell in cells):
        return len(cells) > 1
    one_column = max(sum(1 for cell in row if cell.blocks) for row in rows) < 2
    if kinds - {"p"} or (one_column and len(rows) < 3):
        return False
    longest = max(sum(block.size for block in cell.blocks) for cell in cells)
    crowded = max(len(cell.blocks) for cell in cells) > min(3, len(rows))
    return not crowded and (longest < _LONGEST_CELL or (len(rows) > 3 and not one_column))


def table_text(rows: Sequence[Sequence[Cell]]) -> str:
    """One line a row, the first as the header, with every cell under its own column."""
    grid = [row for row in _grid(rows) if any(row)]
    width = max(map(len, grid))
    lines = [[*grid[0], *[""] * (width - len(grid[0]))], ["---"] * width]
    lines += ([*row, *[""] * (min(width, _WIDEST) - len(row))] for row in grid[1:])
    return "\n".join("|" + "".join(f" {text} |" if text else " |" for text in row) for row in lines)


def _grid(rows: Sequence[Sequence[Cell]]) -> list[list[str]]:
    grid = []
    covered: dict[int, int] = {}  # for a column, the last row that a cell above reaches
    for number, cells in enumerate(rows):
        row: list[str] = []
        for cell in (*cells, None):  # cells from above may also follow the last one
            while covered.get(len(row), -1) >= number:
                row.append("")
            if cell is None:
                break
            text = _cell_text(cell.blocks)
            for part in [text, *[""] * (min(cell.columns, _WIDEST - len(row)) - 1)]:
                if cell.rows > 1 and len(row) < _WIDEST:
                    covered[len(row)] = number + cell.rows - 1
                row.append(part)
        grid.append(row)
    return grid


def _cell_text(blocks: Sequence[Block]) -> str:
    parts = []
    for block in blocks:
        if block.kind == "pre":
            lines = filter(str.strip, block.text.split("\n")[1:-1])
            parts.append("<br>".join(map(code_span, lines)))
        else:
            parts.append(f"• {block.text}" if block.nests and len(blocks) > 1 else block.text)
    return " ".join(parts).replace("\n", " ").replace("|", "\\|")

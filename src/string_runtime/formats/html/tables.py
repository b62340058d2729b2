"""Tables of data become Markdown tables; tables that only lay a page out stay paragraphs."""

from collections.abc import Sequence
from dataclasses import dataclass

from string_runtime.formats.html.blocks import Block
from string_runtime.formats.inert import code_span

# Spans are honoured this far, which keeps a table's size in line with its source.
_WIDEST = 64
_PROSE = 600


@dataclass(frozen=True, slots=True)
class Cell:
    blocks: Sequence[Block]
    header: bool
    columns: int
    rows: int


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
    return not crowded and (longest < _PROSE or (len(rows) > 3 and not one_column))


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
        for cell in (*cells, None):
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

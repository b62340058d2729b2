"""One sheet of a workbook, whichever program saved it."""

from dataclasses import dataclass, field
from datetime import date, datetime

from string_runtime.formats.data.grid import Cell
from string_runtime.formats.office.archive import TextAllowance
from string_runtime.sfmd.values import Number

# Spreadsheets show this many digits. The rest is the noise of binary fractions.
_DIGITS = 15
_CELL_SIZE = len(" | ")


@dataclass(slots=True)
class Sheet:
    """Only cells that hold something take room. Rows and columns count from 0.

    formulas: By row and column, those whose value the file does not store.
    comments: Each with the name of its cell.
    """

    name: str
    is_hidden: bool = False
    rows: dict[int, dict[int, Cell]] = field(default_factory=dict)
    formulas: dict[tuple[int, int], str] = field(default_factory=dict)
    comments: list[tuple[str, str]] = field(default_factory=list)
    hidden_rows: int = 0

    def add_row(self, allowance: TextAllowance, row: int, cells: dict[int, Cell]) -> None:
        if cells:
            allowance.spend(sum(len(str(cell)) + _CELL_SIZE for cell in cells.values()))
            self.rows.setdefault(row, {}).update(cells)

    def merge_down(self, allowance: TextAllowance, column: int, first: int, last: int) -> None:
        """A label stands for each row that it spans. A number does not: sums would be wrong."""
        label = self.rows.get(first, {}).get(column)
        if type(label) is not str:
            return
        allowance.spend((last - first) * len(label))
        for row in range(first + 1, last + 1):
            if row in self.rows:
                self.rows[row].setdefault(column, label)


def number(text: str) -> Cell:
    if text.isascii() and text.isdigit():
        return Number(text.lstrip("0") or "0")
    written = f"{float(text):.{_DIGITS}g}"
    # JSON has no `inf` or `nan`.
    return Number(written) if written[-1].isdigit() else text


def moment(when: date) -> str:
    """As in ISO 8601, and no finer than it needs."""
    if not isinstance(when, datetime):
        return when.isoformat()
    return when.isoformat(timespec="milliseconds").removesuffix(".000").removesuffix("T00:00:00")


def clock(seconds: float) -> str:
    """A time of day or a duration, whose hours may pass 24."""
    if seconds < 0:
        return f"-{clock(-seconds)}"
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours:02}:{minutes:02}:{'0' if seconds < 10 else ''}{round(seconds, 3):g}"


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        column, letter = divmod(column, 26)
        letters = chr(ord("A") + letter) + letters
        column -= 1
    return f"{letters}{row + 1}"

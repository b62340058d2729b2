"""A grid of cells, as people lay one out, read as records. CSV and spreadsheets share it.

- Rows above the header are titles, and blank rows are passed over.
- Every column has a name of its own, and one type. A blank is null, and padding is dropped.
- A column is numbers only if every cell is one, so `98765` beside `01234` stays text.
- Whatever was set aside, or could have been read in another way, has a notice.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile, zip_longest

from string_runtime.phrases import clip, counted
from string_runtime.sfmd.conversion import JSON_NUMBER
from string_runtime.sfmd.values import Number, Value, as_text

Cell = str | Number | bool | None
Row = Sequence[Cell]

POINT, COMMA = ".", ","
# By decimal mark. A leading zero makes a code, and `+` before many digits a telephone number.
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>[-−]|\+(?![0-9 ]{{7}}))?(?=[{mark}]?[0-9])"
        rf"(?P<whole>0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{group}'’ \xa0\u202f][0-9]{{3}})+|)"
        rf"(?:[{mark}](?P<fraction>[0-9]+))?(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
    )
    for mark, group in ((POINT, COMMA), (COMMA, POINT))
}
_INTEGER = re.compile(r"-?[1-9][0-9]*|0")
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")
# A number with a currency, a unit or an accountant's brackets.
_AMOUNT = re.compile(r"[-($€£¥]{0,3}\s?\d[\d.,．，\s]*(?:[-)%$€£¥]|[^\W\d]{1,3})?")
_SHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
_NO_VALUE = frozenset(("na", "n/a", "nan", "null", "none", "-", "–", "—", *_SHEET_ERRORS))
_TOTAL = re.compile(r"(?i)(?:grand |sub)?totals?:?|sum:?|summe|gesamt")
_COMMENT = re.compile(r"#+ \S")
_HEAD_ROWS = 30
_MOST_NOTICES = 5
_EXCERPT = 60


@dataclass(slots=True)
class _Column:
    """What is known of one column once all its cells have been seen.

    marks:      The decimal marks under which every cell is a number; none for text.
    amounts:    How many of its `filled` cells are numbers, or look like amounts.
    marked:     The first number whose meaning depends on the decimal mark.
    no_value:   The first word, such as `N/A`, that stands for a missing number.
    odd:        The first cell that is not a number.
    """

    name: str = ""
    marks: set[str] = field(default_factory=lambda: {POINT, COMMA})
    filled: int = 0
    amounts: int = 0
    numbers: int = 0
    truths: int = 0
    marked: str = ""
    no_value: str = ""
    odd: str = ""
    mark: str = ""

    def see(self, cell: Cell) -> None:
        text = _text(cell)
        if not text:
            return
        if text.lower() in _NO_VALUE:
            self.no_value = self.no_value or text
            return
        self.filled += 1
        if isinstance(cell, bool):
            self.truths += 1
        if isinstance(cell, Number):
            self.numbers += 1
        # Most cells take this short way. Only the first marked number of a column is kept.
        usual = JSON_NUMBER if self.marked and COMMA not in self.marks else _INTEGER
        if isinstance(cell, Number) or usual.fullmatch(text):
            self.amounts += 1
            return
        fitting = _marks_that_fit(text)
        if fitting or _AMOUNT.fullmatch(text):
            self.amounts += 1
        self.marks &= fitting
        if not self.marks:
            self.odd = self.odd or text
        elif POINT in text or COMMA in text:
            self.marked = self.marked or text

    def value(self, cell: Cell) -> Value:
        text = _text(cell)
        if not text:
            return None
        if self.mark and isinstance(cell, Number):
            return cell
        if self.mark:
            return _number(text, self.mark)
        if isinstance(cell, bool) and self.truths == self.filled:
            return cell
        return as_text(cell).strip(" ")


@dataclass(frozen=True, slots=True)
class Table:
    """`notices` are sentences for whoever uses the records."""

    notices: tuple[str, ...]
    _rows: Iterable[Row]
    _start: int
    _columns: Sequence[_Column]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self._columns if column.name]

    def records(self) -> Iterator[dict[str, Value]]:
        for row in islice(_filled_rows(self._rows), self._start, None):
            pairs = zip_longest(self._columns, row[: len(self._columns)])
            yield {column.name: column.value(cell) for column, cell in pairs if column.name}


def read_table(rows: Iterable[Row], *, typed: bool = False, semicolons: bool = False) -> Table:
    """The table in `rows`, which are read more than once and never kept.

    typed:       The cells are a spreadsheet's, with each number as a `Number`, so a column that
                 holds only text stays text. Otherwise a row wider than the header is a ValueError.
    semicolons:  They separated the cells, as they do where a comma is the decimal mark.
    """
    head = list(islice(_filled_rows(rows), _HEAD_ROWS))
    if not head:
        return Table(("The table is empty.",), rows, 0, ())
    position = _header_position(head)
    header = head[position]
    columns = [_Column() for _ in header]
    last: Row = ()
    for number, last in enumerate(islice(_filled_rows(rows), position + 1, None), 1):
        if len(last) > len(columns) and _filled(last[len(columns) :]):
            if not typed:
                raise ValueError(f"row {number} has more cells than the header: {_shown(last)}")
            columns += (_Column() for _ in last[len(columns) :])
        for column, cell in zip(columns, last, strict=False):
            column.see(cell)
    _name(columns, header)
    notices = [
        *_layout_notices(head[:position], header, last),
        *_choose_types(columns, typed=typed, semicolons=semicolons),
    ]
    if len(notices) > _MOST_NOTICES:
        notices[_MOST_NOTICES:] = [f"Like doubts hold for {len(notices) - _MOST_NOTICES} more."]
    return Table(tuple(notices), rows, position + 1, columns)


def _text(cell: Cell) -> str:
    return cell.strip() if isinstance(cell, str) else as_text(cell)


def _filled(row: Row) -> list[str]:
    return [text for text in map(_text, row) if text]


def _filled_rows(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(_text, row)))


def _shown(cells: Row) -> str:
    return json.dumps(clip(" ".join(_filled(cells)), _EXCERPT), ensure_ascii=False)


def _marks_that_fit(text: str) -> set[str]:
    return {mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(text)}


def _number(text: str, mark: str) -> Number | None:
    if (JSON_NUMBER if mark == POINT else _INTEGER).fullmatch(text):
        return Number(text)
    parts = _NUMBERS[mark].fullmatch(text)
    if not parts:
        return None
    digits = re.sub("[^0-9]", "", parts["whole"]) or "0"
    if parts["sign"] in ("-", "−"):
        digits = f"-{digits}"
    if parts["fraction"]:
        digits += f".{parts['fraction']}"
    return Number(digits + (parts["exponent"] or ""))


def _holds_numbers(row: Row) -> bool:
    """Years do not count, since they often name columns."""
    return any(_marks_that_fit(text) and not _YEAR.fullmatch(text) for text in _filled(row))


def _header_position(head: Sequence[Row]) -> int:
    """The header is the first row that fills most columns, unless a later one is plainly it."""
    if comments := _comment_rows(head):
        return comments + _header_position(head[comments:])
    widest = max(len(_filled(row)) for row in head)
    position = next(at for at, row in enumerate(head) if 2 * len(_filled(row)) > widest)
    if not _is_all_names(head[position], widest):
        for later in range(position + 1, len(head)):
            if _is_all_names(head[later], widest) and _heads_numbers(head[later:]):
                return later
            if _holds_numbers(head[later]) and len(_filled(head[later])) == widest:
                break
    # Data right under a sparse row shows that row to be a header that lacks names.
    if position and _holds_numbers(head[position]) and len(head[position - 1]) >= widest:
        return position - 1
    return position


def _comment_rows(head: Sequence[Row]) -> int:
    """How many rows at the top begin with `#`. Above data the last of them is the header."""
    count = len(list(takewhile(lambda row: _COMMENT.match(_filled(row)[0]), head)))
    rest = head[count:]
    if count and rest and not _holds_numbers(rest[0]) and (count > 1 or _heads_numbers(rest)):
        return count
    return max(0, count - 1) if rest else 0


def _is_all_names(row: Row, width: int) -> bool:
    names = set(_filled(row))
    is_text = not any(_marks_that_fit(name) or name.lower() in _NO_VALUE for name in names)
    return len(names) == width and is_text


def _heads_numbers(rows: Sequence[Row]) -> bool:
    """Whether some column has mostly numbers under the first row. Notes may follow them."""
    columns = map(_filled, zip_longest(*rows[1:]))
    return any(2 * sum(map(bool, map(_marks_that_fit, texts))) > len(texts) for texts in columns)


def _name(columns: Sequence[_Column], header: Row) -> None:
    """A column with neither a name nor a value stays nameless, and is left out."""
    taken = set()
    for number, (column, cell) in enumerate(zip_longest(columns, header), 1):
        name = _text(cell)
        if not name and not column.filled and not column.no_value:
            continue
        name = name or f"column_{number}"
        while name in taken:
            name += f"_{number}"
        taken.add(name)
        column.name = name


def _layout_notices(titles: Sequence[Row], header: Row, last: Row) -> Iterator[str]:
    if titles:
        cells = [cell for row in titles for cell in row]
        yield f"Skipped {counted(len(titles), 'row')} above the header: {_shown(cells)}."
    if _holds_numbers(header):
        yield f"The row {_shown(header)} was taken for the header, but it may be data."
    if not last:
        yield f"No rows under the header {_shown(header)}."
    elif _TOTAL.fullmatch(_filled(last)[0]):
        yield f"The last row, {_shown(last)}, may be a total: leave it out of sums."


def _choose_types(columns: Sequence[_Column], *, typed: bool, semicolons: bool) -> Iterator[str]:
    """Gives each column of numbers its decimal mark, and yields the notices."""
    # A column that fits only one mark shows the habit of whoever saved the table.
    habits = {mark for column in columns if len(column.marks) == 1 for mark in column.marks}
    for column in columns:
        name = _shown([column.name])
        if not column.filled or (typed and not column.numbers):
            continue
        if not column.marks:
            if 2 * column.amounts >= column.filled and not column.odd.isdigit():
                yield f"Column {name} is text, not numbers, since it holds {_shown([column.odd])}."
            continue
        if len(column.marks) == 1:
            (column.mark,) = column.marks
        elif len(habits) == 1:
            (column.mark,) = habits
        else:
            column.mark = COMMA if semicolons and COMMA in column.marked else POINT
        if _is_doubtful(column, habits, semicolons):
            number = _number(column.marked, column.mark)
            yield f"In column {name}, {_shown([column.marked])} was read as {number}."
        if column.no_value:
            yield f"In column {name}, {_shown([column.no_value])} was read as null."


def _is_doubtful(column: _Column, habits: set[str], semicolons: bool) -> bool:
    """`1,234` may be a thousand times more or less, and `1,2` between commas may be a list."""
    if not column.marked:
        return False
    if len(column.marks) == 1:
        return column.mark == COMMA and not semicolons
    is_as_written = column.mark == POINT and COMMA not in column.marked
    return not is_as_written or (semicolons and habits != {POINT})

"""The sheets of a workbook of Excel 2003 or before, through calamine.

It fills in every cell between a sheet's corners, and a damaged file can end its process. So this
runs only in a worker, with a limit on memory.
"""

import io
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, time, timedelta

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetVisibleEnum,
)

from string_runtime.body import MIB
from string_runtime.formats.data.grid import Cell
from string_runtime.formats.office.archive import TextAllowance, damaged, encrypted
from string_runtime.formats.office.sheet import Sheet, clock, moment, number

_MOST_MEMORY = 1024 * MIB


def read_sheets(data: bytes, allowance: TextAllowance) -> Iterator[Sheet]:
    try:
        with _limited_memory():
            workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for index, listed in enumerate(workbook.sheets_metadata):
            sheet = Sheet(listed.name, listed.visible != SheetVisibleEnum.Visible)
            _read_cells(sheet, workbook.get_sheet_by_index(index), allowance)
            yield sheet
    except PasswordError:
        raise encrypted("workbook") from None
    except (CalamineError, OSError, ValueError, OverflowError) as error:
        raise damaged("workbook") from error


@contextmanager
def _limited_memory() -> Iterator[None]:
    """macOS may refuse the limit, and so does a system whose own is lower."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _read_cells(sheet: Sheet, stored: CalamineSheet, allowance: TextAllowance) -> None:
    rows = stored.to_python(skip_empty_area=False, preserve_errors=True)
    for row in range(len(rows)):
        values = rows[row]
        cells = {column: _value(value) for column, value in enumerate(values) if value != ""}
        sheet.add_row(allowance, row, cells)
    for (first, column), (last, _) in stored.merged_cell_ranges or ():
        sheet.merge_down(allowance, column, first, last)


def _value(value: str | float | date | time | timedelta | CellError) -> Cell:
    match value:
        case str() | bool():
            return value
        case CellError():
            return value.value
        case date():
            return moment(value)
        case time():
            span = timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
            return clock(span.total_seconds())
        case timedelta():
            return clock(value.total_seconds())
    return number(str(value))

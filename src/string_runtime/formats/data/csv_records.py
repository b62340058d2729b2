"""CSV rows as records, the same for a view and for jq."""

import csv
import re
from collections.abc import Iterable, Iterator

from string_runtime.sfmd.values import Number

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_DECLARATION = re.compile(r'\s*"?sep=([^\w\s"]|\t)"?[,;\t]*\r?\n', re.IGNORECASE)
_HEADER_LENGTH = 65_536


def delimiter_of(text: str) -> str:
    if declared := _DECLARATION.match(text):
        return declared[1]
    header = re.sub(r'"[^"]*"', "", text.lstrip("\r\n")[:_HEADER_LENGTH]).partition("\n")[0]
    return max(",;\t", key=header.count)


def records(lines: Iterable[str], delimiter: str) -> Iterator[dict[str, str]]:
    """Raises ValueError or csv.Error for what is not a table under a header."""
    rows = csv_rows(lines, delimiter, trim=True)
    header = next(rows, [])
    # Excel's `sep=;` line.
    if _DECLARATION.match(delimiter.join(header) + "\n"):
        header = next(rows, [])
    # One name over several columns is a title.
    if len(header) < 2 or (len(header) > 2 and sum(map(bool, header)) < 2):
        raise ValueError("no header")
    names = _distinct(header)
    for row in rows:
        if any(row[len(names) :]):
            raise ValueError("a row is wider than the header")
        cells = (Number(cell) if _NUMBER.fullmatch(cell) else cell for cell in row)
        yield dict(zip(names, cells, strict=False))


def csv_rows(lines: Iterable[str], delimiter: str, *, trim: bool) -> Iterator[list[str]]:
    """`trim` drops spaces after a delimiter. Blank rows are passed over."""
    return filter(any, csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=trim))


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = cell.strip() or f"column_{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)

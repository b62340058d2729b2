"""Sorting the fields of records into columns, and what need not be a column."""

from collections import Counter
from dataclasses import dataclass

from string_runtime.formats.data.prune import Field, Node

Record = dict[str, Node]
# A field that fewer than one row in `_SPARSE` has is rare; a few rare ones still get columns.
_SPARSE = 4
_FEW_RARE = 4
_WORTH_A_REFERENCE = 40


@dataclass(frozen=True, slots=True)
class Twin:
    """In every row, equal to that row's `field`."""

    field: Field


class Shared(dict[str, "Node | Twin | Shared"]):
    """The part of an object that all rows have in common."""


class Columns:
    """Every field of every row is in exactly one of `common`, `cells` and `rare`."""

    def __init__(self, rows: list[Record]) -> None:
        self.cells: dict[Field, list[Node | None]] = {}
        self._groups: dict[int, tuple[Field, list[Node | None]]] = {}
        rare = _rare_keys(rows)
        self.rare = [{k: v for k, v in row.items() if k in rare} for row in rows] if rare else []
        self.common = self._sort(rows, (), rare)

    def _sort(self, rows: list[Record], parent: Field, rare: set[str]) -> Shared:
        common = Shared()
        for key in dict.fromkeys(key for row in rows for key in row if key not in rare):
            field, cells = (*parent, key), [row.get(key) for row in rows]
            if cells[0] is not None and cells.count(cells[0]) == len(cells):
                common[key] = cells[0]
            elif twin := self._twin(field, cells):
                common[key] = twin
            elif (nested := _records(cells)) and not _rare_keys(nested):
                if shared := self._sort(nested, field, set()):
                    common[key] = shared
            else:
                self.cells[field] = cells
        return common

    def _twin(self, field: Field, cells: list[Node | None]) -> Twin | None:
        if not any(isinstance(cell, dict | list) for cell in cells):
            return None
        text = repr(cells)
        first, equal = self._groups.setdefault(hash(text), (field, cells))
        same = first != field and len(text) > _WORTH_A_REFERENCE and equal == cells
        return Twin(first) if same else None


def _records(cells: list[Node | None]) -> list[Record]:
    records = [cell or {} for cell in cells if cell is None or isinstance(cell, dict)]
    return records if len(records) == len(cells) else []


def _rare_keys(rows: list[Record]) -> set[str]:
    counts = Counter(key for row in rows for key in row)
    rare = {key for key, count in counts.items() if count * _SPARSE < len(rows)}
    return rare if len(rare) > _FEW_RARE else set()


def rows_of(node: Node) -> list[Record]:
    """The rows of a node that reads best as a table; otherwise none.

    That is a list of records, or an object whose members are records of one kind. Records that
    hold long lists of their own are better told one by one.
    """
    if isinstance(node, str) or len(node) < (2 if isinstance(node, list) else 3):
        return []
    parts = node if isinstance(node, list) else list(node.values())
    rows = [part for part in parts if isinstance(part, dict)]
    if len(rows) < len(parts):
        return []
    if isinstance(node, dict):
        keys = {key for row in rows for key in row}
        if sum(map(len, rows)) < 0.7 * len(keys) * len(rows):
            return []
    inner = (cell for row in rows for cell in row.values() if isinstance(cell, list))
    nested = sum(len(cell) for cell in inner if isinstance(cell[0], dict))
    return rows if nested <= 12 * len(rows) else []

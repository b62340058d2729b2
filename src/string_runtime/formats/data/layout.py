"""A pruned value as lines of Markdown.

    total: 2                                   a member of the top object
    owner: {login=ada id=7 tags=[a,b]}         small values inline
    author: (same as owner)                    an object that was already shown
    page.items (2 rows, each with state=open)  records, by their path
    |id|user.name|
    |-|-|
    |1|Ada Byron|

Short members come before long ones, so that a cut leaves counts and cursors on the first page.

Text goes bare only where it could not be read as anything else: not as a number, a list, a
separator or one of the runtime's own remarks, which are all in parentheses. Otherwise it is a JSON
string, on one line.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from json.encoder import encode_basestring

from string_runtime.formats.data.prune import Field, Members, Node
from string_runtime.formats.data.sample import Path

_LITERAL = re.compile(r"true|false|null|-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_WORD = re.compile(r'[^\s"=,|\\()\[\]{}][^\s",|\\()\[\]{}]*')
_PHRASE = re.compile(r'[^\s"(\[{][^|]*(?<![\s\\])')
_NAME = re.compile(r"[\w@$][\w@$/+-]*")
_HEADING = re.compile(r"[\w@$][\w@$/+-]*(?: [\w@$/+%#-]+)*")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_INVISIBLE = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

Record = dict[str, Node]
# A field that fewer than one row in `_SPARSE` has is rare; a few rare ones still get columns.
_SPARSE = 4
_FEW_RARE = 4
_SHORTEST_TWIN = 40

_INLINE = 1500
_LINE = 400
_SHORTEST_REFERENCE = 24


def visible(json_text: str) -> str:
    """Escapes what JSON allows raw but could break a line, reorder it or fail to encode."""
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json_text)


def quoted(text: str) -> str:
    return visible(encode_basestring(text))


def _scalar(leaf: str, bare: re.Pattern[str]) -> str:
    """`bare` is `_WORD` among other values, and `_PHRASE` alone on a line or in a cell."""
    if leaf[0] != '"':
        return leaf
    text = leaf[1:]
    plain = bare.fullmatch(text) and text.isprintable() and not _LITERAL.fullmatch(text)
    return text if plain else quoted(text)


def name(key: str) -> str:
    return key if _NAME.fullmatch(key) and key.lower() != "next" else quoted(key)


def heading(field: tuple[str, ...]) -> str:
    return ".".join(key if _HEADING.fullmatch(key) else quoted(key) for key in field)


def member(place: str, key: str) -> str:
    return f"{place}.{name(key)}" if place else name(key)


def item(place: str, index: int | str) -> str:
    # A line that began `[0]: ` would be a Markdown link definition.
    return f"{place or '.'}[{index}]"


def jq_key(key: str) -> str:
    """A key in a filter that will stand between single quotes."""
    return key if _IDENTIFIER.fullmatch(key) else quoted(key).replace("'", "\\u0027")


def jq_path(path: Path) -> str:
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{jq_key(step)}" for step in path)
    return steps if steps.startswith(".") else f".{steps}"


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
        for key in _keys_in_order(rows, rare):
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
        same = first != field and len(text) > _SHORTEST_TWIN and equal == cells
        return Twin(first) if same else None


def _keys_in_order(rows: list[Record], rare: set[str]) -> list[str]:
    """As the data has them, even where the first rows are empty."""
    filled = {key for row in rows for key in row} - rare
    orders = (row.order if isinstance(row, Members) else row for row in rows)
    return list(dict.fromkeys(key for order in orders for key in order if key in filled))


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


def lay_out(node: Node) -> str:
    return "\n".join(_LineWriter().block(node, "")).rstrip("\n")


def _needs_lines(node: Node) -> bool:
    return len(repr(node)) > _INLINE or _has_table(node)


def _has_table(node: Node) -> bool:
    if isinstance(node, str):
        return False
    parts = node if isinstance(node, list) else node.values()
    return bool(rows_of(node)) or any(map(_has_table, parts))


def runs(pieces: Iterable[str], width: int = _LINE) -> Iterator[list[str]]:
    run: list[str] = []
    length = 0
    for piece in pieces:
        if run and length + len(piece) > width:
            yield run
            run, length = [], 0
        run.append(piece)
        length += len(piece) + 1
    if run:
        yield run


class _LineWriter:
    """Writes values as lines, and remembers where it wrote each.

    A `place` is a value's path. It is None in a row, which a reader could find only by
    counting and which is therefore never referred to.
    """

    def __init__(self) -> None:
        self._seen: dict[str, str] = {}

    def block(self, node: Node, place: str) -> Iterator[str]:
        if isinstance(node, str):
            yield f"{place}: {_scalar(node, _PHRASE)}"
        elif reference := self._reference(node, place):
            yield f"{place}: {reference}"
        elif rows := rows_of(node):
            yield from self._table(rows, list(node) if isinstance(node, dict) else [], place)
        elif isinstance(node, dict):
            yield from self._members(node, place)
        elif not place and len(node) == 1 and isinstance(node[0], dict):
            yield "(1 row)"
            yield from self._members(node[0], place)
        else:
            yield from self._items(node, place)

    def _members(self, members: Record, place: str) -> Iterator[str]:
        long = {key: node for key, node in members.items() if _needs_lines(node)}
        short = ((key, node) for key, node in members.items() if key not in long)
        if place:
            for run in runs((self._pair(key, node, place) for key, node in short), _INLINE):
                yield f"{place}: {{{' '.join(run)}}}"
        else:
            yield from (f"{name(key)}: {self._alone(node, name(key))}" for key, node in short)
        for key, node in long.items():
            yield from self.block(node, member(place, key))

    def _items(self, items: list[Node], place: str) -> Iterator[str]:
        if any(isinstance(node, dict) or _needs_lines(node) for node in items):
            for index, node in enumerate(items):
                here = item(place, index)
                if _needs_lines(node):
                    yield from self.block(node, here)
                else:
                    yield f"{here}: {self._alone(node, here)}"
            return
        start = 0
        for run in runs(self._inline(node, None) for node in items):
            yield f"{item(place, f'{start}:{start + len(run)}')}: [{','.join(run)}]"
            start += len(run)

    def _table(self, rows: list[Record], keys: list[str], place: str) -> Iterator[str]:
        columns = Columns(rows)
        each = item(place, "")
        common = self._common(columns.common, each, each)
        title = f"{len(rows)} rows"
        if keys:
            title += " by key"
        if common:
            title += f", each with {common}"
        yield f"{place} ({title})".lstrip()
        names = [*map(heading, columns.cells)]
        cells: list[Iterable[Node | None]] = [*columns.cells.values()]
        if keys:
            names.insert(0, "(key)")
            cells.insert(0, ('"' + key for key in keys))
        if columns.rare:
            names.append("(other)")
            cells.append(rare or None for rare in columns.rare)
        if names:
            yield _row(names)
            yield _row("-" * len(names))
            for row in zip(*cells, strict=True):
                yield _row("" if cell is None else self._alone(cell, None) for cell in row)
            yield ""

    def _common(self, common: Shared, place: str, row: str) -> str:
        pairs = []
        for key, node in common.items():
            here = member(place, key)
            if isinstance(node, Twin):
                text = f"(same as {row}.{'.'.join(map(name, node.field))})"
            elif isinstance(node, Shared):
                text = f"{{{self._common(node, here, row)}}}"
            else:
                text = self._inline(node, here)
            pairs.append(f"{name(key)}={text}")
        return " ".join(pairs)

    def _alone(self, node: Node, place: str | None) -> str:
        return _scalar(node, _PHRASE) if isinstance(node, str) else self._inline(node, place)

    def _pair(self, key: str, node: Node, place: str | None) -> str:
        here = None if place is None or isinstance(node, str) else member(place, key)
        return f"{name(key)}={self._inline(node, here)}"

    def _inline(self, node: Node, place: str | None) -> str:
        if isinstance(node, str):
            return _scalar(node, _WORD)
        if reference := self._reference(node, place):
            return reference
        if isinstance(node, dict):
            return f"{{{' '.join(self._pair(key, part, place) for key, part in node.items())}}}"
        places = (place and item(place, index) for index in range(len(node)))
        return f"[{','.join(map(self._inline, node, places))}]"

    def _reference(self, node: Node, place: str | None) -> str:
        """Points to an equal value that was already shown, if that saves enough."""
        if place == "":
            return ""
        text = repr(node)
        first = self._seen.get(text)
        if first is None and place and len(text) > _SHORTEST_REFERENCE:
            self._seen[text] = place
        if first and len(text) > len(first) + _SHORTEST_REFERENCE:
            return f"(same as {first})"
        return ""


def _row(cells: Iterable[str]) -> str:
    return "|" + "|".join(cell.replace("|", "\\|") for cell in cells) + "|"

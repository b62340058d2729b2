"""A pruned value as lines of Markdown.

    total: 2                                   a member of the top object
    owner: {login=ada id=7 tags=[a,b]}         small values inline
    author: (same as owner)                    an object that was already shown
    page.items (2 rows, each with state=open)  records, by their path
    |id|user.name|
    |-|-|
    |1|Ada Byron|

Short members come before long ones, so that a cut leaves counts and cursors on the first page.
"""

from collections.abc import Iterable, Iterator

from string_runtime.formats.data.columns import Columns, Record, Shared, Twin, rows_of
from string_runtime.formats.data.notation import heading, item, member, name, phrase, word
from string_runtime.formats.data.prune import Node

_INLINE = 1500
_LINE = 400
_WORTH_A_REFERENCE = 24


def lay_out(node: Node) -> str:
    return "\n".join(_Layout().block(node, "")).rstrip("\n")


def _needs_lines(node: Node) -> bool:
    return len(repr(node)) > _INLINE or _has_table(node)


def _has_table(node: Node) -> bool:
    if isinstance(node, str):
        return False
    return bool(rows_of(node)) or any(
        map(_has_table, node if isinstance(node, list) else node.values())
    )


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


class _Layout:
    """A `place` is a value's path. It is None in a row, which a reader could find only by
    counting and which is therefore never referred to.
    """

    def __init__(self) -> None:
        self._seen: dict[str, str] = {}

    def block(self, node: Node, place: str) -> Iterator[str]:
        if isinstance(node, str):
            yield f"{place}: {phrase(node)}"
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
        title = f"{len(rows)} rows{' by key' if keys else ''}"
        yield f"{place} ({title}{', each with ' if common else ''}{common})".lstrip()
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
        return phrase(node) if isinstance(node, str) else self._inline(node, place)

    def _pair(self, key: str, node: Node, place: str | None) -> str:
        here = None if place is None or isinstance(node, str) else member(place, key)
        return f"{name(key)}={self._inline(node, here)}"

    def _inline(self, node: Node, place: str | None) -> str:
        if isinstance(node, str):
            return word(node)
        if reference := self._reference(node, place):
            return reference
        if isinstance(node, dict):
            return f"{{{' '.join(self._pair(key, part, place) for key, part in node.items())}}}"
        places = (place and item(place, index) for index in range(len(node)))
        return f"[{','.join(map(self._inline, node, places))}]"

    def _reference(self, node: Node, place: str | None) -> str:
        text = repr(node) if place != "" else ""
        first = self._seen.get(text)
        if first is None and place and len(text) > _WORTH_A_REFERENCE:
            self._seen[text] = place
        return f"(same as {first})" if first and len(text) > len(first) + _WORTH_A_REFERENCE else ""


def _row(cells: Iterable[str]) -> str:
    return "|" + "|".join(cell.replace("|", "\\|") for cell in cells) + "|"

"""What a call gives a script: records, and lists whose further pages come as they are needed."""

import ast
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any, NoReturn

_KEYS_NAMED = 30
_LONGEST_PYTHON_TEXT = 10_000_000


class Record(dict[str, Any]):
    """A JSON object that names the keys it has when one is missing."""

    def __missing__(self, key: str) -> NoReturn:
        keys = ", ".join(list(self)[:_KEYS_NAMED]) or "nothing"
        more = ", …" if len(self) > _KEYS_NAMED else ""
        raise MissingKey(key, f"{key!r} is not among: {keys}{more}")


class MissingKey(KeyError):
    def __init__(self, key: object, message: str = "") -> None:
        super().__init__(key)
        self._message = message

    def __str__(self) -> str:
        return self._message


def as_value(data: bytes, *, is_text: bool = False) -> Any:
    """JSON as its value, other text as a string and the rest as bytes. No data is None."""
    if not is_text:
        if not data:
            return None
        with suppress(ValueError, RecursionError):
            return json.loads(data, object_pairs_hook=Record)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data


def from_python_text(text: str) -> Any:
    """Many tools that are written in Python answer with `str(records)`. Other text stays text."""
    if len(text) <= _LONGEST_PYTHON_TEXT and text.startswith(("{'", "[{'")):
        with suppress(SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
            return json.loads(json.dumps(ast.literal_eval(text)), object_pairs_hook=Record)
    return text


def rows_in(page: Any, rows_at: Sequence[str]) -> list[Any]:
    for key in rows_at:
        page = page.get(key) or {}
    return page or []


def replace_members(page: Any, members: Sequence[tuple[Sequence[str], Any]]) -> None:
    """Give each member of `page`, which its keys lead to, its new value."""
    for (*outer, name), value in members:
        holder = page
        for key in outer:
            holder = holder[key]
        if holder:
            holder[name] = value


# Gives the next page's rows, and the way to the page after that if there is one.
NextRows = Callable[[], tuple[list[Any], "NextRows | None"]]


class Rows(list[Any]):
    """All the rows of a list. A loop or an index fetches only what it reaches.

    A key, as in `rows["total"]`, reads the object in which the server sent the first page. That
    names no next page, or a script that turned the pages itself would get their rows twice.
    """

    def __init__(self, first: Any, rows_at: Sequence[str], more: NextRows | None) -> None:
        super().__init__(rows_in(first, rows_at))
        self._first: Record = first if rows_at else Record()
        self._rows_at = rows_at
        self._more = more
        self.loops = 0

    @property
    def is_whole(self) -> bool:
        return self._more is None

    def fetch_page(self) -> bool:
        """False when there was none left."""
        if self._more is None:
            return False
        rows, self._more = self._more()
        list.extend(self, rows)
        return True

    def fetch_all(self) -> None:
        while self.fetch_page():
            pass

    def cut_off(self, error: Exception) -> None:
        """Have `error` raised if the rest is ever needed."""

        def refuse() -> NoReturn:
            raise error

        self._more = refuse

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._first else default

    def __contains__(self, item: object) -> bool:
        # Text is no row of a list of records, so this asks for a key.
        if isinstance(item, str) and self and isinstance(self[0], dict):
            return self._first.get(item) is not None
        return any(row == item for row in self)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self._member(index)
        needed = _rows_needed(index)
        if needed is None:
            self.fetch_all()
        else:
            self._reach(needed)
        return list.__getitem__(self, index)

    def __iter__(self) -> Iterator[Any]:
        return list.__iter__(self) if self.is_whole else self._loop()

    def __bool__(self) -> bool:
        return self._reach(1)

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + list(self)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (list(self),)

    def _member(self, key: str) -> Any:
        if not self._rows_at:
            raise TypeError(f"This is the list of rows itself, so it has no key {key!r}.")
        if key != self._rows_at[0]:
            return self._first[key]
        return self._holding_rows(self._first.get(key), self._rows_at[1:])

    def _holding_rows(self, sent: Any, keys: Sequence[str]) -> Any:
        """The object that the server `sent`, with all rows where `keys` lead."""
        if not keys:
            return self
        holder = Record(sent or {})
        holder[keys[0]] = self._holding_rows(holder.get(keys[0]), keys[1:])
        return holder

    def _reach(self, count: int) -> bool:
        while list.__len__(self) < count:
            if not self.fetch_page():
                return False
        return True

    def _loop(self) -> Iterator[Any]:
        self.loops += 1
        try:
            position = 0
            while self._reach(position + 1):
                yield list.__getitem__(self, position)
                position += 1
        finally:
            self.loops -= 1


def _rows_needed(index: int | slice) -> int | None:
    """How many rows `index` depends on. None for one that counts from the end."""
    if not isinstance(index, slice):
        return index + 1 if index >= 0 else None
    bounds = (index.start or 0, index.stop, index.step or 1)
    if index.stop is None or min(bounds) < 0:
        return None
    return int(index.stop)


def _on_all_rows(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def fetch_first(*arguments: Any, **options: Any) -> Any:
        for each in arguments:
            if isinstance(each, Rows):
                each.fetch_all()
        return method(*arguments, **options)

    return fetch_first


# `list` would answer each of these from the rows that happen to be here.
for _name in (
    *("__len__", "__reversed__", "__repr__", "__setitem__", "__delitem__"),
    *("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"),
    *("__add__", "__iadd__", "__mul__", "__rmul__", "__imul__"),
    *("append", "clear", "copy", "count", "extend", "index", "insert", "pop", "remove"),
    *("reverse", "sort"),
):
    setattr(Rows, _name, _on_all_rows(getattr(list, _name)))

"""Installed apps as objects, for scripts and for the Python API."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from string_runtime.scripting.frames import Frame
from string_runtime.scripting.values import (
    NextRows,
    Rows,
    as_value,
    from_python_text,
    replace_members,
    rows_in,
)

Exchange = Callable[[Mapping[str, Any]], Frame]
"""Sends a request to the runtime, and gives its answer."""

# How many pages of a list that no loop is reading are fetched ahead of a write.
_PAGES_BEFORE_A_WRITE = 20


class AppError(Exception):
    """A call that failed.

    code:    String's error code, such as `NOT_FOUND` or `DENIED`.
    status:  The HTTP status; 0 when there was none.
    data:    What the server answered, parsed.
    """

    def __init__(self, message: str, code: str = "", status: int = 0, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.data = data


class LastResponse(NamedTuple):
    """The status and headers of an app's latest reply. The headers' names are in lower case."""

    status: int
    headers: Mapping[str, str]


class Apps:
    """The installed apps, by attribute or by name: `apps.shop`, `apps["shop:prod"]`."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._apps: dict[str, AppObject] = {}

    def __getitem__(self, name: str) -> "AppObject":
        if name not in self._apps:
            self._apps[name] = AppObject(name, self._exchange)
        return self._apps[name]

    def __getattr__(self, name: str) -> "AppObject":
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    def __iter__(self) -> Iterator[str]:
        yield from ask(self._exchange, {"op": "apps"})

    def __repr__(self) -> str:
        return f"apps: {', '.join(self)}"


class AppObject:
    """Each action is a method, and so are `get`, `post`, `put`, `patch` and `delete` by path."""

    def __init__(self, name: str, exchange: Exchange) -> None:
        self.last_response = LastResponse(0, {})
        self._name = name
        self._exchange = exchange
        self._lists: WeakValueDictionary[int, Rows] = WeakValueDictionary()

    def __getattr__(self, name: str) -> "Method":
        if name.startswith("__"):
            raise AttributeError(name)
        return Method(self, name)

    def __dir__(self) -> list[str]:
        return list(ask(self._exchange, {"op": "actions", "app": self._name}))

    def __repr__(self) -> str:
        return f"<app {self._name}: /find {self._name} WORDS gives its signatures>"

    def _call(self, method: str, positionals: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        request = {"op": "call", "app": self._name, "method": method}
        arguments = {"positionals": positionals, "keywords": keywords}
        unfinished = [rows for rows in self._lists.values() if not rows.is_whole]
        answer = self._exchange({**request, **arguments, "reads_only": bool(unfinished)})
        if answer.fields.get("would_write"):
            for rows in unfinished:
                _finish_before_a_write(rows)
            self._lists.clear()
            answer = self._exchange(request | arguments)
        value = self._value(answer)
        if "rows_at" not in answer.fields:
            return value
        if answer.fields["next"]:
            replace_members(value, answer.fields["if_whole"])
        rows = Rows(value, answer.fields["rows_at"], self._next_rows(answer))
        self._lists[id(rows)] = rows
        return rows

    def _next_rows(self, answer: Frame) -> NextRows | None:
        handle = answer.fields.get("next")
        return partial(self._page, handle) if handle else None

    def _page(self, handle: str) -> tuple[list[Any], NextRows | None]:
        answer = self._exchange({"op": "page", "handle": handle})
        return rows_in(self._value(answer), answer.fields["rows_at"]), self._next_rows(answer)

    def _value(self, answer: Frame) -> Any:
        fields = answer.fields
        self.last_response = LastResponse(fields.get("status", 0), fields.get("headers", {}))
        return _value_of(answer)


class Method:
    """An action of an app, which shows as its signature."""

    def __init__(self, app: AppObject, name: str) -> None:
        self._app = app
        self._name = name

    def __call__(self, /, *positionals: Any, **keywords: Any) -> Any:
        return self._app._call(self._name, positionals, keywords)

    def __repr__(self) -> str:
        request = {"op": "signature", "app": self._app._name, "method": self._name}
        return str(ask(self._app._exchange, request))


def ask(exchange: Exchange, request: Mapping[str, Any]) -> Any:
    return _value_of(exchange(request))


def _value_of(answer: Frame) -> Any:
    fields = answer.fields
    value = as_value(answer.data, is_text=fields.get("is_text", False))
    if isinstance(value, str) and not fields.get("is_text"):
        value = from_python_text(value)
    if "error" in fields:
        raise AppError(fields["error"], fields["code"], fields.get("status", 0), value)
    return value


def _finish_before_a_write(rows: Rows) -> None:
    """A write can move rows between pages, so that a later page would skip or repeat some."""
    if rows.loops:
        rows.fetch_all()
        return
    with suppress(AppError):
        for _ in range(_PAGES_BEFORE_A_WRITE):
            rows.fetch_page()
    if not rows.is_whole:
        cause = "The rest of this list was not fetched before a write to its app. Ask for it again."
        rows.cut_off(AppError(cause, "CONFLICT"))

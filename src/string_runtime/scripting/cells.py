"""Running one piece of a script among the variables that earlier ones left."""

import ast
import builtins
import collections
import copy
import csv
import datetime
import decimal
import glob
import io
import itertools
import json
import linecache
import math
import os
import pathlib
import re
import statistics
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from string_runtime.scripting.apps import AppError, AppObject, Apps, Exchange, Method, ask
from string_runtime.scripting.frames import to_json
from string_runtime.scripting.values import MissingKey, Record

_MODULES = (
    *(collections, csv, datetime, decimal, glob, io, itertools, json, math, os, pathlib, re),
    *(statistics, subprocess, sys, time),
)
_CLASSES = (
    *(collections.Counter, collections.defaultdict, decimal.Decimal, pathlib.Path, AppError),
    *(datetime.date, datetime.timedelta, datetime.timezone),
)
_CELL = "<py-"
_FRAMES_SHOWN = 3
_LONGEST_LINE = 100
_LONGEST_MESSAGE = 1500


class Defined(NamedTuple):
    """An import, function or class at the top of a script, and the value that it gave its name."""

    source: str
    value: object


class Cells:
    """What String provides is among the built-ins, so a script may use the names for its own.

    `definitions` are by name, the oldest first.
    """

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._apps = Apps(exchange)
        self._count = 0
        self._has_printed = False
        self.definitions: dict[str, Defined] = {}
        self._provided = {each.__name__: each for each in (*_MODULES, *_CLASSES)}
        self._own = vars(builtins) | {
            "apps": self._apps,
            "help": _help,
            "print": self._print,
            "read": self.read,
            "read_rows": self.read_rows,
        }
        self._builtins: dict[str, Any] = {}
        # A real `__main__`, since pickle and dataclasses look a script's classes up in it.
        sys.modules["__main__"] = ModuleType("__main__")
        self.variables = vars(sys.modules["__main__"])
        self.variables["__builtins__"] = self._builtins

    def read(self, target: object) -> Any:
        """Any file or page as text, in any format that /open reads."""
        return ask(self._exchange, {"op": "read", "target": str(target)})

    def read_rows(self, target: object) -> Any:
        """A sheet, a CSV file or JSON as records."""
        rows = ask(self._exchange, {"op": "read_rows", "target": str(target)})
        if not isinstance(rows, str | bytes):
            return rows
        # It is not one JSON value, and its characters must not pass for rows.
        lines = rows.split("\n") if isinstance(rows, str) else rows.splitlines()
        try:
            return [json.loads(line, object_pairs_hook=Record) for line in lines if line.strip()]
        except ValueError:
            cause = f"{target} is neither JSON nor JSON Lines. read() gives text."
            raise AppError(cause, "INVALID_TARGET") from None

    def offer(self, apps: Mapping[str, str], allowed: list[str] | None) -> None:
        """`apps` has each installed app's name under its name in Python.

        One that may not be called hides no module, so an app `time` breaks nobody's action.
        """
        if allowed is not None:
            apps = {
                name: app
                for name, app in apps.items()
                if app.lower() in allowed or name not in self._provided
            }
        objects = {name: self._apps[app] for name, app in apps.items()}
        self._builtins.clear()
        self._builtins.update(self._provided | objects | self._own)

    def run(self, code: str, *, shows_value: bool = True) -> None:
        self._count += 1
        name = self._latest
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        module = ast.parse(code, name)
        last = module.body[-1] if module.body and shows_value else None
        if isinstance(last, ast.Expr):
            module.body.pop()
        try:
            exec(compile(module, name, "exec"), self.variables)
        finally:
            self._note_definitions(code, module)
        if isinstance(last, ast.Expr):
            self._has_printed = False
            self._show(eval(compile(ast.Expression(last.value), name, "eval"), self.variables))

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        """The text of what that function returns."""
        function = self.variables.get(name)
        if not callable(function):
            raise NameError(f"The action's code defines no function {name}")
        from string_runtime.scripting.annotations import converted

        for parameter, annotation in getattr(function, "__annotations__", {}).items():
            if parameter in arguments:
                arguments[parameter] = converted(self.resolved(annotation), arguments[parameter])
        value = function(**arguments)
        if value is None:
            return ""
        if isinstance(value, Iterator):
            value = list(value)
        return (value if isinstance(value, str) else _as_data(value)).removesuffix("\n") + "\n"

    def resolved(self, annotation: object) -> Any:
        """The type that an annotation in quotes names. One that names none allows anything."""
        if not isinstance(annotation, str):
            return annotation
        try:
            return eval(annotation, self.variables)
        except Exception:
            return object

    @property
    def _latest(self) -> str:
        return f"{_CELL}{self._count}>"

    def _note_definitions(self, code: str, module: ast.Module) -> None:
        for statement in module.body:
            for name in _assigned_by(statement):
                self.definitions.pop(name, None)
            for name, source in _defined_by(statement, code):
                if name in self.variables:
                    self._define(name, source)

    def _define(self, name: str, source: str) -> None:
        value, earlier = self.variables[name], self.definitions.pop(name, None)
        # `import xml.dom` and `import xml.sax` bind one name, and each brings a part of it.
        if earlier and earlier.value is value and isinstance(value, ModuleType):
            source = "\n".join(dict.fromkeys([*earlier.source.split("\n"), source]))
        self.definitions[name] = Defined(source, value)

    def _print(self, *values: object, **options: Any) -> None:
        """`print`, but that a list of records by itself goes to the reply as data."""
        sole = values[0] if len(values) == 1 else None
        is_records = isinstance(sole, list) and sole and all(isinstance(row, dict) for row in sole)
        if is_records and not options and sys.stdout is sys.__stdout__:
            values = (_as_text(sole),)
        self._has_printed = True
        print(*values, **options)

    def _show(self, value: object) -> None:
        # `print(a), print(b)` and `[print(x) for …]` have said all that they had to.
        is_nothings = isinstance(value, list | tuple) and set(map(type, value)) == {type(None)}
        if value is None or (is_nothings and self._has_printed):
            return
        self._builtins["_"] = self._own["_"] = value
        if isinstance(value, str):
            print(value, end="" if value.endswith("\n") else "\n")
        else:
            print(_as_text(value))

    def describe(self, error: BaseException) -> str:
        """The error, and the script's own innermost lines."""
        cell = self._latest
        places = [
            (frame.filename, frame.lineno or 0)
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename.startswith(_CELL)
        ]
        kind = "KeyError" if isinstance(error, MissingKey) else type(error).__name__
        message = str(error)
        if isinstance(error, SyntaxError) and error.filename == cell:
            places, message = [(cell, error.lineno or 0)], error.msg
        elif isinstance(error, NameError):
            apps = [name for name, each in self._builtins.items() if isinstance(each, AppObject)]
            message += _nearest_name(error.name or "", [*self.variables, *apps])
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[:_LONGEST_MESSAGE]}…"
        lines = [f"{kind}: {message}" if message else kind]
        for file, number in list(dict.fromkeys(places))[-_FRAMES_SHOWN:]:
            where = f"line {number}" if file == cell else f"line {number} of an earlier script"
            lines.append(f"{where}: {linecache.getline(file, number).strip()[:_LONGEST_LINE]}")
        return "\n".join(lines)


def _defined_by(statement: ast.stmt, code: str) -> Iterator[tuple[str, str]]:
    """Each name that an import, a function or a class binds, with source that binds it alone."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        for alias in _imported_by(statement):
            alone = copy.copy(statement)
            alone.names = [alias]
            yield alias.asname or alias.name.partition(".")[0], ast.unparse(alone)
    elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        first = min(each.lineno for each in (statement, *statement.decorator_list))
        yield statement.name, "\n".join(code.split("\n")[first - 1 : statement.end_lineno])


def _imported_by(statement: ast.Import | ast.ImportFrom) -> list[ast.alias]:
    """With each name in place of a `*`."""
    if not isinstance(statement, ast.ImportFrom) or statement.names[0].name != "*":
        return statement.names
    module = sys.modules.get(statement.module or "")
    public = [name for name in dir(module) if not name.startswith("_")]
    return [ast.alias(name) for name in getattr(module, "__all__", public)]


def _assigned_by(statement: ast.stmt) -> list[str]:
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return []
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _nearest_name(name: str, known: list[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name, known, n=1)
    return f". Did you mean {close[0]}?" if close else ""


def _as_text(value: object) -> str:
    """Data is one line of JSON, which the reply may then show as a table."""
    return _as_data(value) if isinstance(value, list | tuple | dict) else repr(value)


def _as_data(value: object) -> str:
    """JSON, wherever that can say it."""
    try:
        return to_json(value)
    except (TypeError, ValueError, RecursionError):
        return repr(value)


def _help(subject: object = None) -> None:
    if isinstance(subject, AppObject | Apps | Method):
        print(repr(subject))
    else:
        import pydoc

        print(pydoc.plain(pydoc.render_doc(subject)))

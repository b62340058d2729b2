"""The paths among the values that an action hands to a program or an MCP server."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from string_runtime.actions.scope import Scope
from string_runtime.calls.call import Call
from string_runtime.paths import inside, path_of
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.values import Value
from string_runtime.trust.effects import Read, Write

_LONGEST_PATH = 4096


def expand_home(call: Call, action: Action, scope: Scope) -> Scope:
    """Only in `path` parameters: any other value stays exact."""

    def expanded(value: Value) -> Value:
        if isinstance(value, list):
            return list(map(expanded, value))
        return _from_home(call, value) if isinstance(value, str) else value

    names = {each.name for each in action.parameters if each.type in ("path", "path[]")}
    paths = {name: expanded(value) for name, value in scope.arguments.items() if name in names}
    return replace(scope, arguments={**scope.arguments, **paths}) if paths else scope


def refuse_denied_paths(call: Call, action: Action, scope: Scope, folder: Path) -> None:
    """Whatever its type, a value may be taken for a path by a program that runs in `folder`."""
    gate, guard = call.gate, call.gate.guard
    ruled = guard.policy and guard.policy.restricts
    used = (value for name, value in scope.variables.items() if f"{{{name}" in action.target)
    for text in dict.fromkeys(_texts([*scope.arguments.values(), *scope.words, *used])):
        if (ruled or "/" in text) and len(text) <= _LONGEST_PATH and "\0" not in text:
            for path in _paths(call, text, folder):
                gate.refuse_denied(Read(path))
                # A skill's scripts are given their own templates to read.
                if not guard.intent.reads_only and not inside(os.path.normpath(path), call.home):
                    gate.refuse_denied(Write(path))


def _from_home(call: Call, text: str) -> str:
    return f"{call.path('~')}{text[1:]}" if text.partition("/")[0] == "~" else text


def _texts(value: Value) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _paths(call: Call, text: str, folder: Path) -> Iterator[Path]:
    """Also as in `--file=PATH` and `@PATH`. Words that lead to no file or folder are prose."""
    for word in filter(None, dict.fromkeys((text, text.partition("=")[2], text.lstrip("@")))):
        spelled = str(path_of(word)) if word.startswith("file:///") else _from_home(call, word)
        path = folder / spelled
        if spelled.startswith("/") or os.path.lexists(path.parent if "/" in spelled else path):
            yield path

"""What commands and scripts use, read from their source. Nothing here runs any of it."""

import ast
import posixpath
import re
from collections.abc import Iterator

from string_runtime.sfmd.action import Action
from string_runtime.sfmd.shell_context import Roles
from string_runtime.sfmd.shell_placeholders import MARK, KnownNames, mark
from string_runtime.sfmd.shell_programs import Role
from string_runtime.sfmd.shell_syntax import parse, unquote
from string_runtime.sfmd.shell_template import compile_command
from string_runtime.sfmd.shell_time import time_limit
from string_runtime.text.syntax import without_warnings

SCRIPT_SIZE = 1 << 20
_IN_APP_FOLDER = re.compile(
    r"\$\{?(?:STRING_APP_DIR\}?\"?|HOME\}?\"?/packages/[\w-]+)/([\w@+./-]*\w)(?![\w@+./{$*-])"
)


def shipped_paths(action: Action) -> dict[str, bool]:
    """The paths that a command may take from its app's folder, and whether each must be there."""
    slots = sorted(
        compile_command(action.target, _names(action)).paths, key=lambda slot: slot.certain
    )
    paths = {posixpath.normpath(slot.path): slot.certain for slot in slots if "*" not in slot.path}
    return paths | dict.fromkeys(_IN_APP_FOLDER.findall(action.target), True)


@time_limit()
def programs(action: Action) -> list[str]:
    """What a command looks for on `PATH`, which includes the shell's builtins."""
    names = _programs(mark(action.target, _names(action))[0])
    return [
        name
        for name in names
        if re.fullmatch(r"\w[\w.+-]*", name)
        and not re.search(rf"\b{re.escape(name)} *\(\)", action.target)
    ]


def _programs(script: bytes) -> Iterator[str]:
    for word, role in Roles(parse(script).root).words.items():
        if role is Role.SHELL:
            yield from _programs(unquote(word))
        elif role is Role.PROGRAM and not MARK.search(name := unquote(word)):
            yield name.decode(errors="replace")


def _names(action: Action) -> KnownNames:
    return KnownNames(frozenset(parameter.name for parameter in action.parameters))


def parse_python(source: bytes | str) -> ast.Module | None:
    try:
        with without_warnings():
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def python_imports(source: bytes | str, *, needed_only: bool = False) -> list[str]:
    """The dotted names that a script imports, with a relative one's leading dots.

    `needed_only` leaves out those whose absence the script catches and survives.
    """
    tree = parse_python(source)
    return list(dict.fromkeys(_imports(tree, needed_only))) if tree else []


def _imports(tree: ast.AST, needed_only: bool) -> Iterator[str]:
    nodes = [tree]
    for node in nodes:
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                prefix = "." * level + (f"{module}." if module else "")
                yield from (prefix + alias.name for alias in names)
            case ast.Try(handlers=[first, *_]) if needed_only and not _gives_up(first):
                nodes += node.finalbody
            case _:
                children = ast.iter_child_nodes(node)
                nodes += (child for child in children if not isinstance(child, ast.expr))


def _gives_up(handler: ast.ExceptHandler) -> bool:
    return any(
        isinstance(node, ast.Raise)
        or (isinstance(node, ast.Call) and ast.unparse(node.func).endswith("exit"))
        for node in ast.walk(handler)
    )

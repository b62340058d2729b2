"""Syntax errors as a grammar sees them. It also takes macros and new syntax for errors."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from string_runtime.formats.code.grammars import CODE_LIMIT, Grammar, grammar_of, parse_code
from string_runtime.text.splice import line_at
from string_runtime.text.syntax import Fault, Language, language_of
from string_runtime.text.text import readable

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_FAULTS = 1000
_QUOTED_BYTES = 30


def syntax_of(path: Path, data: bytes) -> Language | None:
    """How a file is checked: by its language's own parser if there is one, else by a grammar."""
    exact = language_of(path)
    grammar = grammar_of(path.name, data)
    if exact or not grammar:
        return exact
    if grammar.package == "python":
        return language_of(path.with_suffix(".py"))
    return Language(grammar.name, partial(_faults, grammar), CODE_LIMIT, is_exact=False)


def _faults(grammar: Grammar, code: bytes) -> list[Fault]:
    """The innermost ones, since a node around them may be as wide as the file."""
    faults: list[Fault] = []
    pending = [parse_code(grammar, code)]
    while pending and len(faults) < _MOST_FAULTS:
        node = pending.pop()
        broken = [child for child in node.children if child.has_error or child.is_missing]
        pending += reversed(broken)
        if node.is_missing or (node.is_error and not broken):
            faults.append(Fault(line_at(code, node.start_byte), _cause(node, code)))
    return faults


def _cause(node: "Node", code: bytes) -> str:
    if node.is_missing:
        return f"missing {node.type}" if node.is_named else f"missing `{node.type}`"
    text = code[node.start_byte : node.end_byte].strip()
    if b"\n" in text:
        return f"cannot read from here to L{line_at(code, node.end_byte - 1)}"
    return f"unexpected `{readable(text[:_QUOTED_BYTES])}`"

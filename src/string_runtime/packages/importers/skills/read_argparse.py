"""Reads `argparse` declarations from a script's syntax tree."""

import ast
import re
from dataclasses import replace

from string_runtime.packages.importers.skills.interface import (
    Option,
    Parser,
    UnreadableError,
    choices_of,
    constant,
    flag_name,
    keywords,
    last_name,
    value_type,
)

_SWITCHES = ("store_true", "store_false", "store_const", "append_const", "count")
_MAY_BE_ABSENT = ("?", "*", "REMAINDER", "...")
_DECLARING = re.compile(r"_*(add|register|configure|setup)")
_SAME_PARSER = ("add_argument_group", "add_mutually_exclusive_group", "add_subparsers")


def read_argparse(tree: ast.Module) -> Parser | None:
    reader = _Reader(tree)
    reader.visit(tree)
    roots = [parser for parser in reader.roots if parser not in reader.inherited]
    if len(roots) > 1:
        raise UnreadableError
    return roots[0] if roots else None


class _Reader(ast.NodeVisitor):
    """Follows assignments in source order, which is how such scripts are written."""

    def __init__(self, tree: ast.Module) -> None:
        self.roots: list[Parser] = []
        self.inherited: list[Parser] = []
        self._bound: dict[str, Parser] = {}
        self._constants = {
            ast.unparse(node.targets[0]): node.value
            for node in tree.body
            if isinstance(node, ast.Assign)
        }

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if parser := self._evaluate(node.value):
            self._bound[ast.unparse(target)] = parser

    visit_AnnAssign = visit_Assign

    def visit_Call(self, node: ast.Call) -> None:
        self._evaluate(node)

    def visit_For(self, node: ast.For) -> None:
        # A loop would give one declaration to several parsers, or several to one.
        if any(last_name(inner) == "add_argument" for inner in _calls(node)):
            raise UnreadableError
        self.generic_visit(node)

    def _evaluate(self, node: ast.expr | None) -> Parser | None:
        if not isinstance(node, ast.Call):
            return self._bound.get(ast.unparse(node)) if node else None
        method = last_name(node)
        owner = self._evaluate(node.func.value) if isinstance(node.func, ast.Attribute) else None
        if method == "ArgumentParser":
            self.roots.append(self._parser(node))
            return self.roots[-1]
        if method in _SAME_PARSER:
            return owner
        if method in ("add_argument", "add_parser"):
            if owner is None:
                raise UnreadableError
            if method == "add_parser":
                owner.subcommands.append(self._parser(node, self._texts(node.args)[0]))
                return owner.subcommands[-1]
            owner.options += self._option(node)
        # Words that it does not declare, or a function that may declare more.
        handed = any(map(self._evaluate, node.args)) and _DECLARING.match(method)
        if method == "parse_known_args" or handed:
            raise UnreadableError
        return None

    def _parser(self, call: ast.Call, word: str = "") -> Parser:
        given = keywords(call)
        about = constant(given.get("help") or given.get("description"), self._constants)
        parser = Parser(word, about if isinstance(about, str) else "")
        for node in getattr(given.get("parents"), "elts", ()):
            if (parent := self._evaluate(node)) is None:
                raise UnreadableError
            self.inherited.append(parent)
            parser.options += parent.options
        return parser

    def _texts(self, nodes: list[ast.expr]) -> tuple[str, ...]:
        texts = tuple(constant(node, self._constants) for node in nodes)
        if not texts or not all(isinstance(text, str) for text in texts):
            raise UnreadableError
        return texts

    def _option(self, call: ast.Call) -> list[Option]:
        nodes = keywords(call)
        names = self._texts(call.args or [nodes[key] for key in nodes if key == "dest"])
        given = {key: constant(node, self._constants) for key, node in nodes.items()}
        action = given.get("action") or last_name(nodes.get("action"))
        nargs = given.get("nargs") or last_name(nodes.get("nargs"))
        if action in ("help", "version"):
            return []
        flags = names if names[0].startswith("-") else ()
        about = str(given.get("help") or "").replace("%(default)s", str(given.get("default")))
        option = Option(
            name=flag_name(names),
            flags=flags,
            type=value_type(nodes.get("type")).replace("boolean", "string"),
            required=given.get("required") is True if flags else nargs not in _MAY_BE_ABSENT,
            help=about.replace("%%", "%"),
            default=given.get("default"),
            choices=choices_of(given.get("choices")),
        )
        if action in _SWITCHES or action == "BooleanOptionalAction":
            opposite = "" if action in _SWITCHES else f"--no-{option.name}"
            default = option.default if opposite else None
            return [
                replace(option, type="boolean", takes="none", default=default, opposite=opposite)
            ]
        if nargs in ("REMAINDER", "..."):
            return [replace(option, takes="rest")]
        if nargs not in ("", "?", 1):
            if action == "append":
                # Groups of values, which one list cannot keep apart.
                raise UnreadableError
            return [replace(option, takes="all")]
        return [replace(option, takes="each" if action in ("append", "extend") else "one")]


def _calls(node: ast.AST) -> list[ast.Call]:
    return [inner for inner in ast.walk(node) if isinstance(inner, ast.Call)]

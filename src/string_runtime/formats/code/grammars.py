"""The languages whose code has symbols, and parsing it. A grammar is imported on its first use."""

import importlib
import re
import time
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from string_runtime.body import KIB, MIB
from string_runtime.errors import TooLarge
from string_runtime.text.text import is_utf8

if TYPE_CHECKING:
    from tree_sitter import Language, Node

CODE_LIMIT = 4 * MIB
_CPU_SECONDS = 5
_MOST_PIPES = 1000
_PIECE = KIB
_INTERPRETERS = {b"python": ".py", b"node": ".js", b"bash": ".sh", b"dash": ".sh", b"sh": ".sh"}
_SHEBANG = re.compile(rb"#![^\n]{0,100}?[/ ](%b)[\d.]*\s" % b"|".join(_INTERPRETERS))
_ASCII_ONLY = bytes(range(128)) + b"_" * 128


class Grammar(NamedTuple):
    """A language. `loader` is the function of the module `tree_sitter_PACKAGE` that gives it."""

    name: str
    package: str
    suffixes: tuple[str, ...]
    media: tuple[str, ...]
    loader: str = "language"


GRAMMARS = (
    Grammar("Python", "python", (".py", ".pyi", ".pyw"), ("text/x-python",)),
    Grammar(
        "JavaScript",
        "javascript",
        (".js", ".jsx", ".mjs", ".cjs"),
        ("text/javascript", "application/javascript", "application/x-javascript"),
    ),
    Grammar(
        "TypeScript",
        "typescript",
        (".ts", ".mts", ".cts"),
        ("text/x-typescript", "application/typescript"),
        "language_typescript",
    ),
    Grammar("TSX", "typescript", (".tsx",), ("text/x-tsx",), "language_tsx"),
    Grammar("Go", "go", (".go",), ("text/x-go",)),
    Grammar("Rust", "rust", (".rs",), ("text/x-rust", "text/rust")),
    Grammar("Java", "java", (".java",), ("text/x-java", "text/x-java-source")),
    Grammar("C", "c", (".c",), ("text/x-c", "text/x-csrc")),
    # A `.h` file may be in either language, and this grammar reads both.
    Grammar(
        "C++",
        "cpp",
        (".h", ".cc", ".cpp", ".cxx", ".c++", ".hh", ".hpp", ".hxx"),
        ("text/x-c++src", "text/x-c++hdr", "text/x-chdr"),
    ),
    Grammar("shell", "bash", (".sh", ".bash"), ("text/x-shellscript", "application/x-sh")),
)


def grammar_of(name: str, data: bytes = b"") -> Grammar | None:
    """The language of a file by its name or, if that has no suffix, by its `#!` line."""
    name = name.lower()
    shebang = _SHEBANG.match(data)
    if shebang and "." not in name:
        name += _INTERPRETERS[shebang[1]]
    return next((each for each in GRAMMARS if name.endswith(each.suffixes)), None)


def refuse_oversize_code(size: int) -> None:
    if size > CODE_LIMIT:
        raise TooLarge(f"Code larger than {CODE_LIMIT // MIB} MiB has lines, but no symbols.")


def parse_code(grammar: Grammar, code: bytes) -> "Node":
    """The root of its tree, whose nodes have offsets but no text. Call this in a thread."""
    refuse_oversize_code(len(code))
    if not is_utf8(code):
        code = code.translate(_ASCII_ONLY)
    if grammar.package == "bash":
        _refuse_long_pipelines(code)
    root = _parse(grammar, code)
    if root.has_error and grammar.package in ("c", "cpp"):
        from string_runtime.formats.code.macros import without_macros

        return _parse(grammar, without_macros(code))
    return root


def _refuse_long_pipelines(code: bytes) -> None:
    """At an error the grammar takes memory by the square of their lengths, and cannot stop."""
    lines = re.sub(rb"(?<=[|\\])\s+", b"", code).split(b"\n")
    if sum(line.count(b"|") ** 2 for line in lines) > _MOST_PIPES**2:
        raise TooLarge("A script with pipelines this long has only its lines.")


def _parse(grammar: Grammar, code: bytes) -> "Node":
    from tree_sitter import Parser

    # The parser holds the interpreter's lock, and can take minutes to recover from errors. So it
    # is fed small pieces: between two, other threads run and the clock is read.
    deadline = time.thread_time() + _CPU_SECONDS

    def read(offset: int, _: object) -> bytes:
        if time.thread_time() > deadline:
            return b""
        return code[offset : offset + _PIECE]

    tree = Parser(_language(grammar)).parse(read)
    if time.thread_time() > deadline:
        raise TooLarge(f"Parsing it as {grammar.name} was stopped after {_CPU_SECONDS} seconds.")
    return tree.root_node


@cache
def _language(grammar: Grammar) -> "Language":
    from tree_sitter import Language

    module = importlib.import_module(f"tree_sitter_{grammar.package}")
    return Language(getattr(module, grammar.loader)())

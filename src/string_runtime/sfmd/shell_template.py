"""A `CLI` command, compiled so that no value ever becomes shell source.

Each placeholder turns into a reference to an environment variable. `${V+"$V"}` is one exact word
both bare and inside double quotes, and is no word at all when `V` is unset. It holds no single
quote, so it reads the same in the source of a nested shell, which inherits the variable.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from tree_sitter import Node

from string_runtime.errors import TooLarge
from string_runtime.sfmd.edits import Edit, edited
from string_runtime.sfmd.shell_context import Quoting, Roles, quoting_at
from string_runtime.sfmd.shell_placeholders import (
    MARK,
    PREFIX,
    KnownNames,
    Placeholder,
    PlaceholderKind,
    mark,
)
from string_runtime.sfmd.shell_programs import Role
from string_runtime.sfmd.shell_syntax import (
    WORDS,
    Heredoc,
    ancestors,
    command_is_complete,
    escaped,
    height,
    parse,
    source,
    unquote,
    walk,
)
from string_runtime.sfmd.shell_time import check_time, time_limit

__all__ = ["check_command", "command_is_complete", "compile_command", "reference"]

Fault = tuple[int, str, str]

AGENT_HOME = "STRING_AGENT_HOME"
_DEEPEST = 8
_TALLEST = 150
_LONGEST = 64 * 1024
_TOO_MUCH = "The command is over 64 KiB, or chained or nested too deeply. Ship it as a script."
_RANGE = re.compile(rb"\{(?:\w+\.\.%s|%s\.\.\w+)(?:\.\.\d+)?\}" % (MARK.pattern, MARK.pattern))
_DOT_PATH = re.compile(rb"""(?P<before>(?:--?[\w-]+=)?["']?)(?:(?P<dot>\./)|(?=\.\./))""")
_RELATIVE_PATH = re.compile(rb"""(?P<before>["']?)(?P<dot>)(?!%s)(?=\w)""" % PREFIX)
_IN_HEREDOC = re.compile(rb"\\[\\$`]|(?P<opener>\$[({\[]|`)|" + MARK.pattern)
_CLOSERS = {b"$(": rb"\)", b"${": rb"\}", b"$[": rb"\]", b"`": rb"`"}


class Shape(Enum):
    WORDS = auto()  # any number of words
    TEXT = auto()
    INTEGER = auto()


@dataclass(frozen=True, slots=True)
class ValueSlot:
    variable: str
    placeholder: Placeholder
    shape: Shape


@dataclass(frozen=True, slots=True)
class PathSlot:
    """The start of a relative path: `written` as the author had it, or else the app's folder.

    path:    The path, with `*` for each part that is known only later.
    certain: It is a program or script written as `./name`, so it can only be the app's.
    """

    variable: str
    written: str
    path: str
    certain: bool


@dataclass(frozen=True, slots=True)
class CompiledCommand:
    """`runs` holds the programs and scripts that it names, each as the parts of its path."""

    script: str
    values: tuple[ValueSlot, ...]
    paths: tuple[PathSlot, ...]
    runs: tuple[tuple[str | Placeholder, ...], ...]
    faults: tuple[Fault, ...]


def reference(variable: str) -> str:
    return f'${{{variable}+"${variable}"}}'


def check_command(text: str, parameter_names: Iterable[str]) -> list[Fault]:
    """What is wrong with a command: a line offset, the cause and the fix. Or `TooLarge`."""
    names = KnownNames(frozenset(parameter_names))
    return list(compile_command(text, names).faults) if mark(text, names)[1] else []


@lru_cache(maxsize=512)
@time_limit()
def compile_command(text: str, names: KnownNames) -> CompiledCommand:
    marked, placeholders = mark(text, names)
    compiler = _Compiler(placeholders)
    script = compiler.rewrite(marked, 0).decode()
    return CompiledCommand(
        script,
        tuple(compiler.values.values()),
        tuple(compiler.paths),
        tuple(compiler.runs),
        tuple(dict.fromkeys(compiler.faults)),
    )


def _within(position: int, edits: list[Edit]) -> bool:
    check_time()
    return any(start <= position < end for start, end, _ in edits)


def _quoted(text: str, quoting: Quoting) -> bytes:
    around = {Quoting.SINGLE: "'{}'", Quoting.ANSI: "'{}$'"}.get(quoting, "{}")
    return around.format(text).encode()


class _Compiler:
    def __init__(self, placeholders: list[Placeholder]) -> None:
        self._placeholders = placeholders
        self._moved = False
        self.values: dict[tuple[str, Shape], ValueSlot] = {}
        self.paths: list[PathSlot] = []
        self.runs: list[tuple[str | Placeholder, ...]] = []
        self.faults: list[Fault] = []

    def rewrite(self, script: bytes, depth: int) -> bytes:
        if depth > _DEEPEST or len(script) > _LONGEST:
            raise TooLarge(_TOO_MUCH)
        root, heredocs = parse(script)
        if height(root) > _TALLEST:
            raise TooLarge(_TOO_MUCH)
        roles = Roles(root)
        edits: list[Edit] = []
        whole: list[Edit] = []
        for node in walk(root):
            if whole and node.start_byte < whole[-1][1]:
                continue
            if roles.words.get(node) is Role.SHELL:
                whole.append((node.start_byte, node.end_byte, self._nested(node, script, depth)))
            elif node.type in WORDS:
                edits += self._path(node, roles)
        for heredoc in heredocs:
            if MARK.search(script, *heredoc.body) and not _within(heredoc.body[0], whole):
                role = roles.at(root.descendant_for_byte_range(*heredoc.delimiter) or root)
                whole += self._heredoc(script, heredoc, role, depth)
        edits += [
            (*found.span(), self._placed(found, root, roles))
            for found in MARK.finditer(script)
            if not _within(found.start(), whole)
        ]
        return edited(script, edits + whole)

    def _placed(self, found: re.Match[bytes], root: Node, roles: Roles) -> bytes:
        placeholder, script = self._placeholders[int(found[1])], found.string
        leaf = root.descendant_for_byte_range(*found.span()) or root
        quoting, written = quoting_at(leaf, found.start()), placeholder.text.encode()
        if leaf.type == "comment":
            return written
        if placeholder.from_caller and any(node.is_error for node in ancestors(leaf)):
            cause = f"The shell syntax around {placeholder.text} cannot be read."
            self._fault(
                placeholder, cause, f'Correct it, or start with V={placeholder.text}; "$V".'
            )
        nearby = _RANGE.search(script, max(0, found.start() - 40), found.end() + 40)
        if quoting is Quoting.BARE and nearby and found[0] in nearby[0]:
            cause = f"A brace range is made before {placeholder.text} has its value."
            self._fault(placeholder, cause, "Use $(seq FIRST LAST).")
        if quoting in (Quoting.BARE, Quoting.JOINED) and escaped(script, found.start()):
            return written
        return self._fill(found, quoting, roles.at(leaf))

    def _fill(self, found: re.Match[bytes], quoting: Quoting, role: Role) -> bytes:
        """What takes the place of one mark."""
        placeholder, script = self._placeholders[int(found[1])], found.string
        check_time()
        name, written = placeholder.name, placeholder.text.encode()
        literal = quoting in (Quoting.SINGLE, Quoting.ANSI)
        dollar = script.endswith(b"$", 0, found.start()) and not escaped(script, found.start() - 1)
        if dollar and not literal:
            return self._shell_variable(placeholder, script)
        if placeholder.kind is PlaceholderKind.VARIABLE and role in (Role.CODE, Role.FILTER):
            return written
        if role is Role.CODE and placeholder.from_caller:
            cause = f"{placeholder.text} would be run as code."
            self._fault(placeholder, cause, "Pass it to the code as an argument or on stdin.")
        if role is Role.CODE and literal:
            return written
        if placeholder.kind is PlaceholderKind.DOLLAR and role is not Role.INTEGER:
            variable = AGENT_HOME if name == "HOME" else name
        else:
            variable = self._slot(placeholder, quoting, role)
        plain = quoting is Quoting.HEREDOC or role is Role.INTEGER
        text = _quoted(f"${{{variable}-}}" if plain else reference(variable), quoting)
        return b"\\" + text if escaped(script, found.start()) and not literal else text

    def _slot(self, placeholder: Placeholder, quoting: Quoting, role: Role) -> str:
        shape = Shape.WORDS if quoting is Quoting.BARE else Shape.TEXT
        shape = Shape.INTEGER if role is Role.INTEGER else shape
        slot = ValueSlot(f"STRING_V{len(self.values)}", placeholder, shape)
        return self.values.setdefault((placeholder.text, shape), slot).variable

    def _shell_variable(self, placeholder: Placeholder, script: bytes) -> bytes:
        """`${name}` is the shell's. Unless the command sets it, the author meant the parameter."""
        text = placeholder.text
        if not re.search(rb"(?<![\w-])%s(?![\w-])" % placeholder.name.encode(), script):
            cause = f"${text} is a shell variable, not the parameter."
            self._fault(placeholder, cause, f"Write {text}, or \\${text} after a dollar sign.")
        return text.encode()

    def _fault(self, placeholder: Placeholder, cause: str, fix: str) -> None:
        self.faults.append((placeholder.line, cause, fix))

    def _as_code(self, text: bytes) -> bytes:
        return MARK.sub(lambda found: self._fill(found, Quoting.DOUBLE, Role.CODE), text)

    def _nested(self, word: Node, script: bytes, depth: int) -> bytes:
        """The source of `bash -c`, compiled on its own and quoted again."""
        outer: list[bytes] = []
        prefix = b"%so%d_" % (PREFIX, depth)

        def stand_in(expansion: bytes) -> bytes:
            outer.append(self._as_code(expansion))
            return b"%s%dz" % (prefix, len(outer) - 1)

        written = script[word.start_byte : word.end_byte]
        if written != source(word) or MARK.fullmatch(unquote(word).strip()):
            return self._as_code(written)
        inner = self.rewrite(unquote(word, stand_in), depth + 1)
        quoted = b"'%s'" % inner.replace(b"'", b"'\"'\"'")
        return re.sub(prefix + rb"(\d+)z", lambda n: b"'%s'" % outer[int(n[1])], quoted)

    def _heredoc(self, script: bytes, heredoc: Heredoc, role: Role, depth: int) -> list[Edit]:
        """A heredoc whose delimiter is quoted expands nothing, so it becomes one that does."""
        text, edits = script[slice(*heredoc.body)], []
        if heredoc.quoted and role is Role.CODE:
            return [
                (*heredoc.body, MARK.sub(lambda it: self._fill(it, Quoting.SINGLE, role), text))
            ]
        if heredoc.quoted:
            text = re.sub(rb"[\\$`]", rb"\\\g<0>", text)
            edits = [(*span, b"STRING_END") for span in (heredoc.delimiter, heredoc.end)]
        return [*edits, (*heredoc.body, self._expanding(text, role, depth))]

    def _expanding(self, text: bytes, role: Role, depth: int) -> bytes:
        edits: list[Edit] = []
        position = 0
        while found := _IN_HEREDOC.search(text, position):
            position = found.end()
            if found["opener"]:
                if (end := _end_of_expansion(text, found)) is None:
                    edits.append((position, len(text), self._as_code(text[position:])))
                    break
                piece, position = text[found.start() : end], end
                if MARK.search(piece):
                    inner = self.rewrite(b': "%s"' % piece, depth + 1)[3:-1]
                    edits.append((found.start(), position, inner))
            elif marked := MARK.match(text, found.start()):
                edits.append((*marked.span(), self._fill(marked, Quoting.HEREDOC, role)))
        return edited(text, edits)

    def _path(self, word: Node, roles: Roles) -> list[Edit]:
        parent = word.parent or word
        role = roles.words.get(parent if parent.type == "command_name" else word, Role.DATA)
        if parent.type == "concatenation" or role is Role.CODE:
            return []
        text, runs = unquote(word), role in (Role.PROGRAM, Role.SCRIPT)
        if runs:
            self._moved |= text in (b"cd", b"pushd")
        if role is Role.SCRIPT or (runs and b"/" in text):
            parts = enumerate(MARK.split(text))
            self.runs.append(
                tuple(
                    self._placeholders[int(part)] if n % 2 else part.decode() for n, part in parts
                )
            )
        start = dotted = _DOT_PATH.match(source(word))
        if not start and (role is Role.SCRIPT or (runs and b"/" in text)):
            start = _RELATIVE_PATH.match(source(word))
        if not start:
            return []
        path = MARK.sub(b"*", text).removeprefix(start["before"].rstrip(b"'\"")).decode()
        # After a `cd`, the author has said where programs are.
        certain = runs and bool(dotted) and not self._moved
        slot = PathSlot(f"STRING_P{len(self.paths)}", (start["dot"] or b"").decode(), path, certain)
        self.paths.append(slot)
        quoting = Quoting.SINGLE if start["before"].endswith(b"'") else Quoting.BARE
        span = (word.start_byte + start.end("before"), word.start_byte + start.end())
        return [(*span, _quoted(reference(slot.variable), quoting))]


def _end_of_expansion(text: bytes, opener: re.Match[bytes]) -> int | None:
    """The first closing bracket at which the expansion is whole."""
    closers = re.compile(_CLOSERS[opener["opener"]]).finditer(text, opener.end())
    for _, closer in zip(range(50), closers, strict=False):
        if not parse(b': "%s"' % text[opener.start() : closer.end()]).root.has_error:
            return closer.end()
    return None

"""Bash source as a tree: where a command ends, and what text a word stands for."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from string_runtime.errors import TooLarge
from string_runtime.sfmd.shell_time import check_time, has_time, time_limit

WORDS = ("word", "string", "raw_string", "concatenation")

_BRACES = re.compile(r"\{(?:\.\.\.args|[\w-]+(?:\[\d+\])?)\}", re.ASCII)
_CLOSERS = {'"': '"', "`": "`", "if": "fi", "case": "esac", "${": "}", "{": "}"}
_CLOSERS |= dict.fromkeys(("(", "$(", "$(("), ")") | dict.fromkeys(
    ("for", "while", "until"), "done"
)
_ANYTHING = ""
_CONNECTORS = ("|", "|&", "&&", "||")
_BARE_ESCAPE = re.compile(rb"\\\n|\\(.)")
_DOUBLE_ESCAPE = re.compile(rb'\\\n|\\([$`"\\])')
_QUOTING = re.compile(rb"['\"\\]")
_NOT_A_PIPE = re.compile(rb"\\.|\|\|")
_HEREDOC = re.compile(
    rb"""<<(?P<tabs>-?)[ \t]*(?P<delimiter>(?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\`])+)"""
)
_REST_OF_LINE = re.compile(
    rb"""(?:[^\n'"\\#]|\\.|'[^']*+'|"(?:[^"\\]|\\.)*+"|#[^\n]*+)*+\n|[^\n]*+\n?""", re.DOTALL
)
_MOST_HEREDOCS = 64
_PIECE = 256
# At an error the grammar takes memory by the square of a pipeline's length, and cannot be stopped.
_MOST_PIPES = 1000


class Heredoc(NamedTuple):
    """Byte spans. `end` is that of the closing delimiter, and is empty when there is none."""

    delimiter: tuple[int, int]
    body: tuple[int, int]
    end: tuple[int, int]
    quoted: bool


class Script(NamedTuple):
    root: Node
    heredocs: list[Heredoc]


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


@time_limit()
def parse(script: bytes) -> Script:
    """The grammar misreads heredocs, so it is shown each as `<%%%`, with blanks for its text."""
    heredocs: list[Heredoc] = []
    position = 0
    while True:
        root = _tree(script)
        starts = (node for node in walk(root) if node.type == "heredoc_start")
        start = next(starts, None) if b"<<" in script and len(heredocs) < _MOST_HEREDOCS else None
        opener = start and _HEREDOC.match(script, script.rfind(b"<<", 0, start.start_byte))
        if not opener:
            return Script(root, heredocs)
        line = _REST_OF_LINE.match(script, opener.end()) or opener
        heredocs.append(heredoc := _heredoc(opener, max(position, line.end())))
        body, position = heredoc.body[0], min(len(script), heredoc.end[1] + 1)
        script = (
            script[: opener.start()]
            + b"<".ljust(len(opener[0]), b"%")
            + script[opener.end() : body]
            + b" " * (position - body)
            + script[position:]
        )


def _tree(script: bytes) -> Node:
    """Recovering from errors can take minutes, so a long text is first read against the clock."""

    def read(offset: int, _: object) -> bytes:
        return script[offset : offset + _PIECE] if has_time() else b""

    if _NOT_A_PIPE.sub(b"", script).count(b"|") > _MOST_PIPES:
        raise TooLarge(f"The command has over {_MOST_PIPES:,} `|`. Ship it as a script.")
    if len(script) > 4 * _PIECE:
        Parser(_language()).parse(read)
    check_time()
    return Parser(_language()).parse(script).root_node


def _heredoc(opener: re.Match[bytes], body: int) -> Heredoc:
    script, word = opener.string, _QUOTING.sub(b"", opener["delimiter"])
    tabs = rb"\t*" if opener["tabs"] else b""
    found = re.compile(rb"%s(%s)$" % (tabs, re.escape(word)), re.MULTILINE).finditer(script, body)
    closer = next((it for it in found if it.start() == body or script[it.start() - 1] == 10), None)
    end = closer.span(1) if closer else (len(script), len(script))
    return Heredoc(opener.span("delimiter"), (body, end[0]), end, word != opener["delimiter"])


def is_heredoc(redirect: Node) -> bool:
    return redirect.type == "file_redirect" and source(redirect).lstrip(b"0").startswith(b"<%%")


def walk(root: Node) -> Iterator[Node]:
    stack = [root]
    while stack:
        check_time()
        yield (node := stack.pop())
        stack.extend(reversed(node.children))


def height(root: Node) -> int:
    levels, nodes = 0, [root]
    while nodes := [child for node in nodes for child in node.children]:
        levels += 1
    return levels


def ancestors(node: Node | None) -> Iterator[Node]:
    """The node itself, then each one around it."""
    while node is not None:
        check_time()
        yield node
        node = node.parent


def source(node: Node | None) -> bytes:
    return (node and node.text) or b""


def command_is_complete(text: str) -> bool:
    """False while a quote, heredoc, compound command or continuation is still open."""
    return not awaited(text)


@time_limit()
def awaited(text: str) -> set[str]:
    """Texts of which one must follow before the command can end. Empty if it is complete."""
    script = _BRACES.sub("x", text).rstrip("\n").encode(errors="replace")
    root, heredocs = parse(script + b"\n")
    closers = {
        _QUOTING.sub(b"", script[slice(*heredoc.delimiter)]).decode(errors="replace")
        for heredoc in heredocs
        if heredoc.end[0] == heredoc.end[1]
    }
    if root.has_error:
        end = len(source(root).rstrip())
        closers.update(closer for node in walk(root) for closer in _left_open(node, end))
    last = root.descendant_for_byte_range(max(0, len(script) - 1), len(script))
    if escaped(script, len(script)) and (last is None or last.type != "comment"):
        closers.add(_ANYTHING)
    return closers


def _left_open(node: Node, end: int) -> set[str]:
    if node.is_missing and node.start_byte >= end:
        return {node.type if node.type in _CLOSERS.values() else _ANYTHING}
    if not node.is_error:
        return set()
    types = [child.type for child in node.children]
    starts = [node.start_byte, *(child.end_byte for child in node.children)]
    ends = [*(child.start_byte for child in node.children), node.end_byte]
    text, offset = source(node), node.start_byte
    skipped = b"".join(text[a - offset : b - offset] for a, b in zip(starts, ends, strict=True))
    closers = {_CLOSERS[opener] for opener in types if opener in _CLOSERS}
    if b"'" in skipped:
        closers.add("'")
    if node.end_byte >= end and types and types[-1] in _CONNECTORS:
        closers.add(_ANYTHING)
    return closers


def escaped(script: bytes, position: int) -> bool:
    """Whether a backslash that is not itself escaped comes just before `position`."""
    start = position
    while start and script[start - 1] == ord("\\"):
        start -= 1
    return (position - start) % 2 == 1


def unquote(word: Node, expansion: Callable[[bytes], bytes] = lambda _: b"*") -> bytes:
    """What a word hands to its program. `expansion` stands in for each part known only later."""
    text = source(word)
    match word.type:
        case "command_name" | "concatenation":
            return b"".join(unquote(part, expansion) for part in word.children)
        case "raw_string":
            return text[1:-1]
        case "string":
            pieces, position = [], 1
            for part in word.named_children:
                if part.type != "string_content":
                    # The grammar counts the spaces before an expansion as part of it.
                    start = part.end_byte - len(source(part).lstrip()) - word.start_byte
                    pieces.append(_DOUBLE_ESCAPE.sub(rb"\1", text[position:start]))
                    pieces.append(expansion(b'"%s"' % source(part).lstrip()))
                    position = part.end_byte - word.start_byte
            return b"".join(pieces) + _DOUBLE_ESCAPE.sub(rb"\1", text[position:-1])
        case _ if word.type in ("word", "number") or not word.is_named:
            return _BARE_ESCAPE.sub(rb"\1", text)
        case _:
            return expansion(text)


def command_words(command: Node) -> list[Node]:
    words = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    for redirect in redirects(command):
        # The grammar files the words after `2>log` under the redirection.
        words += redirect.children_by_field_name("destination")[1:]
    return words


def redirects(command: Node) -> list[Node]:
    found = [child for child in command.children if child.type.endswith("_redirect")]
    for node in ancestors(command.parent):
        if node.type == "redirected_statement":
            return found + [child for child in node.children if child.type.endswith("_redirect")]
        # The grammar hangs `a && b <file` on the whole list.
        if node.type not in ("list", "pipeline") or node.end_byte != command.end_byte:
            break
    return found

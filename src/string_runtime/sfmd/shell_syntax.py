"""Bash source as a tree: where a command ends, and what text a word stands for."""

import re
from collections.abc import Callable, Iterator
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

WORDS = ("word", "string", "raw_string", "concatenation")

_BRACES = re.compile(r"\{(?:\.\.\.args|[\w-]+(?:\[\d+\])?)\}", re.ASCII)
_OPENERS = {'"', "`", "$(", "$((", "${", "(", "{", "if", "for", "while", "until", "case"}
_CONNECTORS = ("|", "|&", "&&", "||")
_BARE_ESCAPE = re.compile(rb"\\\n|\\(.)")
_DOUBLE_ESCAPE = re.compile(rb'\\\n|\\([$`"\\])')


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def parse(script: bytes) -> Node:
    return Parser(_language()).parse(script).root_node


def walk(root: Node) -> Iterator[Node]:
    """Every node in source order, but for what is inside a heredoc, which the grammar misreads."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        if node.type != "heredoc_body":
            stack.extend(reversed(node.children))


def ancestors(node: Node | None) -> Iterator[Node]:
    """The node itself, then each one around it."""
    while node is not None:
        yield node
        node = node.parent


def source(node: Node | None) -> bytes:
    return (node and node.text) or b""


def command_is_complete(text: str) -> bool:
    """False while a quote, heredoc, compound command or continuation is still open."""
    script = _BRACES.sub("x", text).rstrip("\n").encode(errors="replace")
    root = parse(script + b"\n")
    if root.has_error and any(_left_open(node, len(script.rstrip())) for node in walk(root)):
        return False
    last = root.descendant_for_byte_range(max(0, len(script) - 1), len(script))
    return not escaped(script, len(script)) or (last is not None and last.type == "comment")


def _left_open(node: Node, end: int) -> bool:
    if node.is_missing:
        return node.start_byte >= end
    if not node.is_error:
        return False
    types = [child.type for child in node.children]
    if "heredoc_start" in types:
        delimiter = source(node.children[types.index("heredoc_start")]).strip(b"'\"\\")
        return delimiter not in map(bytes.strip, source(node).splitlines()[1:])
    starts = [node.start_byte, *(child.end_byte for child in node.children)]
    ends = [*(child.start_byte for child in node.children), node.end_byte]
    text, offset = source(node), node.start_byte
    skipped = b"".join(text[a - offset : b - offset] for a, b in zip(starts, ends, strict=True))
    hanging = node.end_byte >= end and bool(types) and types[-1] in _CONNECTORS
    return hanging or b"'" in skipped or not _OPENERS.isdisjoint(types)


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
        words += redirect.children_by_field_name("argument")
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

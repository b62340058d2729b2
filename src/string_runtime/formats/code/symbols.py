"""The symbols of a source file: its functions, classes, types and constants.

A symbol takes in its decorators and the comments right above it, and is whole lines unless other
code shares them. Offsets count in `Text.data`. Parsing is slow, so call it in a thread.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from string import ascii_uppercase
from typing import TYPE_CHECKING, NamedTuple

from string_runtime.body import KIB
from string_runtime.errors import TooLarge
from string_runtime.formats.code.definitions import (
    LAMBDAS,
    LOCAL_KEYWORDS,
    RULES,
    Definition,
    SymbolKind,
    is_module_wrapper,
)
from string_runtime.formats.code.grammars import (
    Grammar,
    grammar_of,
    parse_code,
    refuse_oversize_code,
)
from string_runtime.memory import large_cache
from string_runtime.sfmd.document import Span
from string_runtime.text.mark import Lines
from string_runtime.text.text import Text, readable
from string_runtime.workers import in_worker

if TYPE_CHECKING:
    from tree_sitter import Node

# Nodes that only add to the one definition in them: `export`, `const`, `template <…>`, a `;`.
_WRAPPERS = {
    "decorated_definition",
    "expression_statement",
    "export_statement",
    "ambient_declaration",
    "lexical_declaration",
    "variable_declaration",
    "type_declaration",
    "const_declaration",
    "var_declaration",
    "template_declaration",
    "declaration_command",
}
_COMMENTS = {"comment", "line_comment", "block_comment"}
_DECORATORS = {"decorator", "attribute_item", "annotation", "marker_annotation"}
# These speak to the compiler or a linter, and change nothing for a caller.
_IDLE_DECORATOR = re.compile(
    r"@(?:Override|override|SuppressWarnings)\b|#\[(?:inline|doc|allow|must_use|\w*stable|rustc_)"
)
_NOT_A_DOC_COMMENT = (b"#!", b"//!")
_REST_OF_LINE = re.compile(rb"[ \t;,]*(?:(?://|#)[^\n]*|/\*[^\n*]*\*/[ \t]*)?\r?(?:\n|\Z)")
_COMMENT_OR_STRING = re.compile(
    r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|(?<=\s)# .*|(?<=\s)//.*|/\*(?s:.*?)\*/"""
)
_PADDING = re.compile(r"(?<=[(\[<]) |,? (?=[)\]])")
_SHELL_FUNCTION = re.compile(rb"(?m)^(?:function +)?([\w:.-]++) *\(\)\s*\{[ \t]*\r?$")
_SHELL_FUNCTION_END = re.compile(rb"(?m)^\}.*\n?")
_SPACES_AND_CAPITALS = b" \t_" + ascii_uppercase.encode()
_LONGEST_SIGNATURE = 200
_LONGEST_VALUE = 80
_LONGEST_DECORATOR = 50
_SIGNATURE_BYTES = 2000
_MOST_SYMBOLS = 50_000
_LARGE_CODE = 256 * KIB
# Real code is nowhere near as deep, and each level could make a name longer.
_DEEPEST_NODE = 200


class Symbol(NamedTuple):
    """One definition.

    name:     With those of the symbols around it, as in `Session.send`.
    ordinal:  Its number among those of the same name, or 0 if it is the only one.
    depth:    How many symbols it is in.
    minor:    It is a field, or local to a function.
    doubtful: The grammar met an error in it, so it may not end where it seems to.
    """

    name: str
    first: int
    last: int
    span: Span
    signature: str
    depth: int
    minor: bool
    doubtful: bool = False
    ordinal: int = 0

    @property
    def address(self) -> str:
        """What follows the `#` to name it alone."""
        return f"{self.name}~{self.ordinal}" if self.ordinal else self.name

    @property
    def lines(self) -> Lines:
        return Lines(self.first, self.last)


class _Context(NamedTuple):
    """Where in the tree a node is: after which names, in how many symbols, and how many nodes."""

    prefix: str = ""
    depth: int = 0
    level: int = 0
    in_lambda: bool = False
    in_function: bool = False
    in_class: bool = False


class _Place(NamedTuple):
    """A node among its siblings. A node that is asked for those searches the tree each time."""

    siblings: list["Node"]
    position: int
    parent: "_Place | None"

    @property
    def node(self) -> "Node":
        return self.siblings[self.position]


def symbols_of(name: str, data: bytes) -> Sequence[Symbol]:
    """Those of a file, in order. None if it is not code, or is too much to parse."""
    grammar = grammar_of(name, data)
    if not grammar:
        return ()
    try:
        return read_symbols(grammar, Text.of(data).data)
    except TooLarge:
        return ()


def symbol_at(symbols: Sequence[Symbol], line: int) -> Symbol | None:
    """The innermost symbol at a line. Of several that share it, as in minified code, none is."""
    begun = symbols[: bisect_right(symbols, line, key=lambda each: each.first)]
    holders = [symbol for symbol in begun if symbol.last >= line]
    found = None
    for depth in range(len(holders)):
        level = [symbol for symbol in holders if symbol.depth == depth]
        if len({symbol.span for symbol in level}) != 1:
            break
        found = level[0]
    return found


@large_cache(maxsize=8)
def read_symbols(grammar: Grammar, code: bytes) -> Sequence[Symbol]:
    """In order, each before its members."""
    refuse_oversize_code(len(code))
    return in_worker(_read_symbols, grammar, code, when=len(code) > _LARGE_CODE)


def _read_symbols(grammar: Grammar, code: bytes) -> Sequence[Symbol]:
    line_starts = [0, *map(re.Match.end, re.finditer(rb"\n", code))]
    symbols: list[Symbol] = []
    root = parse_code(grammar, code)
    for definition, place, context in _definitions(grammar, root, code):
        if len(symbols) == _MOST_SYMBOLS:
            raise TooLarge(f"Code with over {_MOST_SYMBOLS:,} symbols has only its lines.")
        outer = _with_wrappers(place)
        start, end = _start_with_comments(outer, code), _end_of(outer.node, code)
        first, last = bisect_right(line_starts, start), bisect_right(line_starts, end - 1)
        rest = _REST_OF_LINE.match(code, end)
        if rest and _starts_line(code, start):
            start, end = line_starts[first - 1], rest.end()
        is_field = context.in_class and definition.kind is SymbolKind.VALUE
        symbol = Symbol(
            name=context.prefix + definition.name,
            first=first,
            last=last,
            span=Span(start, end),
            signature=" ".join(
                [*_decorators(outer, code), _signature(definition, outer.node, code)]
            ),
            depth=context.depth,
            minor=context.in_function or is_field,
            doubtful=outer.node.has_error,
        )
        symbols.append(symbol)
    if grammar.package == "bash" and root.has_error:
        symbols += _lost_shell_functions(code, line_starts, {symbol.name for symbol in symbols})
    symbols += _unparsed(root, line_starts, sorted(symbol.span.start for symbol in symbols))
    symbols.sort(key=lambda symbol: symbol.span.start)
    return tuple(_numbered(symbols))


def _unparsed(root: "Node", line_starts: list[int], starts: list[int]) -> Iterator[Symbol]:
    """Runs of lines that the grammar gave up on, which an outline must not pass over in silence."""
    for node in root.children:
        if not node.is_error:
            continue
        span = Span(node.start_byte, node.end_byte)
        first, last = (bisect_right(line_starts, at) for at in (span.start, span.end - 1))
        has_symbols = bisect_left(starts, span.start) < bisect_left(starts, span.end)
        if first < last and not has_symbols:
            yield Symbol("unparsed", first, last, span, "(unparsed)", 0, False, doubtful=True)


def _lost_shell_functions(code: bytes, line_starts: list[int], known: set[str]) -> list[Symbol]:
    """One misread quote hides the rest of a script from the grammar, so these go by layout."""
    symbols = []
    position = 0
    while opener := _SHELL_FUNCTION.search(code, position):
        closer = _SHELL_FUNCTION_END.search(code, opener.end())
        if not closer:
            break
        name, span, position = opener[1].decode(), Span(opener.start(), closer.end()), closer.end()
        if name not in known:
            first, last = (bisect_right(line_starts, at) for at in (span.start, closer.start()))
            symbols.append(Symbol(name, first, last, span, f"{name}()", 0, False, doubtful=True))
    return symbols


def _definitions(
    grammar: Grammar, root: "Node", code: bytes
) -> Iterator[tuple[Definition, _Place, _Context]]:
    rules, keywords = RULES[grammar.package], LOCAL_KEYWORDS.get(grammar.package)
    is_script = grammar.package in ("javascript", "typescript")
    pending = [(_Place([root], 0, None), _Context())]
    while pending:
        place, context = pending.pop()
        node = place.node
        is_local = context.in_function or context.in_lambda
        # Most of a tree is the single lines of functions, and those define nothing worth a name.
        if context.in_function and code.find(b"\n", node.start_byte, node.end_byte) < 0:
            continue
        if context.in_function and keywords and not keywords.search(code, *node.byte_range):
            continue
        inner = context._replace(level=context.level + 1)
        if node.type in LAMBDAS and (is_local or not (is_script and is_module_wrapper(node, code))):
            inner = inner._replace(in_lambda=True)
        is_leaf = context.level > _DEEPEST_NODE
        for definition in rules[node.type](node, code) if node.type in rules else ():
            # In a function, `Lock held(mutex);` is a variable, though it reads as a prototype.
            is_value = definition.kind is SymbolKind.VALUE or node.type == "declaration"
            if definition.name and not (is_local and is_value):
                yield definition, place, context
                inner = _inside(definition, context)
                is_leaf = is_leaf or node.type in ("declaration", "type_definition", "assignment")
        children = [] if is_leaf else node.children
        # The next name of `a = b = …` is beside this one, and not in it.
        if children and children[-1].type == node.type == "assignment_expression":
            inner = context._replace(level=context.level + 1)
        for index in reversed(range(len(children))):
            if children[index].named_child_count:
                pending.append((_Place(children, index, place), inner))


def _inside(definition: Definition, context: _Context) -> _Context:
    is_module = definition.node.type.startswith(("mod", "namespace", "internal_module"))
    return _Context(
        prefix=f"{context.prefix}{definition.name.removesuffix('.prototype')}.",
        depth=context.depth + 1,
        level=context.level + 1,
        in_function=context.in_function or definition.kind is SymbolKind.FUNCTION,
        in_class=definition.kind is SymbolKind.SCOPE and not is_module,
    )


def _with_wrappers(place: _Place) -> _Place:
    while place.parent and place.parent.node.type in _WRAPPERS:
        is_group = any(sibling.type in (",", "(") for sibling in place.siblings[:3])
        if is_group:
            break
        place = place.parent
    return place


def _starts_line(code: bytes, offset: int) -> bool:
    """A macro such as `API` may come first, which the parser has passed over."""
    before = code[max(0, offset - _SIGNATURE_BYTES) : offset].rstrip(_SPACES_AND_CAPITALS)
    return not before or before.endswith(b"\n")


def _start_with_comments(place: _Place, code: bytes) -> int:
    start = place.node.start_byte
    # In Python, the comments above a block's first statement are outside the block.
    if not place.position and place.parent and place.parent.node.type == "block":
        place = place.parent
    for index in reversed(range(place.position)):
        above = place.siblings[index]
        if above.type not in _DECORATORS and not _is_comment_on(above, start, code):
            break
        start = above.start_byte
    return start


def _is_comment_on(node: "Node", start: int, code: bytes) -> bool:
    """Whether `node` is a comment on the code at `start`, not on earlier code or the file."""
    if node.type not in _COMMENTS or code.startswith(_NOT_A_DOC_COMMENT, node.start_byte):
        return False
    line_ends = code.count(b"\n", node.end_byte - 1, start)
    return not line_ends or (line_ends == 1 and _starts_line(code, node.start_byte))


def _end_of(node: "Node", code: bytes) -> int:
    """A `#define` takes in the line end after it."""
    end = node.end_byte
    while end > node.start_byte + 1 and code[end - 1 : end].isspace():
        end -= 1
    return end


def _signature(definition: Definition, outer: "Node", code: bytes) -> str:
    """What comes before its body, on one line; without a body, its first line."""
    start = _after_decorators(outer)
    end = definition.body.start_byte if definition.body else outer.end_byte
    text = readable(code[start : min(end, start + _SIGNATURE_BYTES)]).strip()
    # In Python `//` divides.
    if not definition.node.type.endswith("assignment") and ("#" in text or "/" in text):
        text = _COMMENT_OR_STRING.sub(r"\1", text)
    longest = _LONGEST_SIGNATURE
    if not definition.body and definition.kind is not SymbolKind.FUNCTION:
        longest = _LONGEST_VALUE
        first_line, _, rest = text.partition("\n")
        if rest:
            text = first_line.rstrip(" \\")
            text = text.removesuffix("{") if definition.kind is SymbolKind.SCOPE else f"{text}…"
    text = _PADDING.sub("", " ".join(text.split()))
    text = text.removesuffix("=>").rstrip(" ,:;{\\")
    if len(text) > longest:
        text = text[:longest] + "…"
    own_name = definition.name.rpartition(".")[2]
    if own_name not in text and not own_name.startswith("operator"):
        text += f" {own_name}"
    return text


def _decorators(place: _Place, code: bytes) -> Iterator[str]:
    """Each on one line, and without its arguments if those are long."""
    above = (place.siblings[index] for index in reversed(range(place.position)))
    nodes = list(takewhile(lambda node: node.type in _DECORATORS | _COMMENTS, above))[::-1]
    for child in place.node.children:
        nodes += child.children if child.type == "modifiers" else [child]
    for node in nodes:
        if node.type not in _DECORATORS:
            continue
        end = min(node.end_byte, node.start_byte + _SIGNATURE_BYTES)
        text = _PADDING.sub("", " ".join(readable(code[node.start_byte : end]).split()))
        if len(text) > _LONGEST_DECORATOR:
            closing = "]" if text.startswith("#[") else ""
            text = f"{text.partition('(')[0][:_LONGEST_DECORATOR]}(…){closing}"
        if not _IDLE_DECORATOR.match(text):
            yield text


def _after_decorators(node: "Node") -> int:
    for child in node.children:
        if child.type in ("modifiers", "function_definition", "class_definition"):
            start = _after_decorators(child)
            if start < child.end_byte:
                return start
        elif child.type not in _DECORATORS and child.type not in _COMMENTS:
            return child.start_byte
    return node.end_byte


def _numbered(symbols: list[Symbol]) -> Iterator[Symbol]:
    totals = Counter(symbol.name for symbol in symbols)
    seen: Counter[str] = Counter()
    for symbol in symbols:
        seen[symbol.name] += 1
        yield symbol._replace(ordinal=seen[symbol.name]) if totals[symbol.name] > 1 else symbol

"""Source code by its symbols: `FILE#Class.method`, `FOLDER#name`, and outlines.

Code is masked before it is parsed, since a signature that is shortened could cut a secret in two.
An outline is only ever a view: the result's body is the code itself.
"""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from string_runtime.body import EMPTY, KIB, Body
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, Summary, text_result
from string_runtime.documents.address import WEB
from string_runtime.documents.page import Page
from string_runtime.documents.reads import note_read
from string_runtime.errors import Conflict, InvalidTarget, StringError, TooLarge
from string_runtime.formats.code.grammars import grammar_of, refuse_oversize_code
from string_runtime.formats.code.outline import (
    find_symbols,
    fitted_rows,
    members_of,
    nearest_symbol,
    signature_rows,
)
from string_runtime.formats.code.symbols import Symbol
from string_runtime.formats.table import format_of
from string_runtime.phrases import counted
from string_runtime.sfmd.words import quote
from string_runtime.text.diff import numbered
from string_runtime.text.lines import LINE_RANGE, line_span
from string_runtime.text.splice import count_lines
from string_runtime.text.text import Text
from string_runtime.trust.masking import Masker, has_masks

Outliner = Callable[[bytes], Sequence[Symbol]]

# What a reply needs beside its text: the envelope, the first line and the hints.
_AROUND_THE_TEXT = 250
# As a read mark, this notes the file's version and none of its lines.
_NO_LINES = (0, 0)
_MOST_NAMES = 50


class Code(NamedTuple):
    """A source file. `body` is as it was read; the symbols are places in `text`, which is masked.

    path: None unless it is a local file.
    """

    label: str
    path: Path | None
    body: Body
    text: bytes
    symbols: Sequence[Symbol]


class Found(NamedTuple):
    """A symbol, with its file."""

    code: Code
    symbol: Symbol

    @property
    def data(self) -> bytes:
        return self.code.text[self.symbol.span.start : self.symbol.span.end]

    @property
    def address(self) -> str:
        return f"{self.code.label}#{self.symbol.address}"


class Selection(NamedTuple):
    """What an address such as `#a,b` names: the matches of each name that has any."""

    groups: list[list[Found]]
    notices: tuple[str, ...] = ()

    @property
    def matches(self) -> list[Found]:
        return [found for group in self.groups for found in group]

    @property
    def body(self) -> Body:
        pieces = [found.data for found in self.matches]
        ended = [each if each.endswith(b"\n") else each + b"\n" for each in pieces[:-1]]
        return Body.of(b"".join(ended + pieces[-1:]))


def outliner_for(name: str, body: Body, media: str = "") -> Outliner | None:
    """None unless it is code. Servers give code all sorts of types, so its name counts too."""
    head = body.read(0, KIB)
    found = format_of(body, media)
    grammar = grammar_of(name, head)
    if grammar and not found:
        found = format_of(body, grammar.media[0])
    if not found or not found.outline or Text.of(head).binary:
        return None
    return found.outline


def outliner_of(page: Page) -> Outliner | None:
    if page.document or page.is_folder:
        return None
    name = ""
    if page.path:
        name = page.path.name
    elif page.source.uri.startswith(WEB):
        name = unquote(urlsplit(page.source.uri).path.rpartition("/")[2])
    return outliner_for(name, page.source.body, page.source.media)


def read_code(label: str, path: Path | None, body: Body, outline: Outliner, masker: Masker) -> Code:
    """Call this in a thread."""
    refuse_oversize_code(body.size)
    text = Text.of(body.read()).data
    if masker:
        text = masker.body(Body.of(text)).read()
    return Code(label, path, body, text, outline(text))


async def code_of(call: Call, page: Page, outline: Outliner) -> Code:
    path = page.path if page.is_file else None
    try:
        return await asyncio.to_thread(
            read_code, page.label, path, page.source.body, outline, call.masker
        )
    except TooLarge as error:
        error.hints = (f"/grep PATTERN {quote(page.label)}",)
        raise


def room_in(call: Call) -> int:
    return call.budget - _AROUND_THE_TEXT


def names_in(part: str) -> list[str]:
    """Those of `#a,b`."""
    names = list(dict.fromkeys(filter(None, map(str.strip, unquote(part).split(",")))))
    if len(names) > _MOST_NAMES:
        raise TooLarge(f"An address may name {_MOST_NAMES} symbols at most.")
    return names or [part]


def select(files: Sequence[Code], label: str, part: str) -> Selection:
    """A name that is missing is an error only if all are. Call this in a thread."""
    groups, misses = [], []
    for name in names_in(part):
        group = [found for code in files for found in _matches(code, name)]
        if group:
            groups.append(group)
        else:
            misses.append(_missing(files, label, name))
    if not groups:
        raise misses[0]
    return Selection(groups, tuple(miss.message for miss in misses))


def _matches(code: Code, name: str) -> list[Found]:
    lines = LINE_RANGE.fullmatch(name)
    if not lines:
        return [Found(code, symbol) for symbol in find_symbols(code.symbols, name)]
    span, first, last = line_span(Body.of(code.text), lines)
    # Lines that were asked for are shown as they are, so nothing counts as their member.
    return [Found(code, Symbol(name, first, last, span, name, depth=len(code.text), minor=False))]


def one_symbol(symbols: Sequence[Symbol], label: str, name: str) -> Symbol:
    """For a command that takes exactly one, such as an edit."""
    if "," in name:
        raise InvalidTarget("This command takes one symbol at a time.")
    found = find_symbols(symbols, name)
    if not found:
        raise _missing([Code(label, None, EMPTY, b"", symbols)], label, name)
    if len(found) > 1:
        rows = [f"#{each.address} {each.lines}" for each in found]
        cause = f"#{name} names {len(found)} symbols in {label}. Choose one:"
        raise Conflict("\n".join([cause, *rows[:_MOST_NAMES]]), f"/open {quote(f'{label}#{name}')}")
    return found[0]


def _missing(files: Sequence[Code], label: str, name: str) -> StringError:
    cause = f"No symbol #{name[:80]} in {label}."
    hints = [f"/outline {quote(label)}", f"/grep {quote(name[:80])} {quote(label)}"]
    guess = nearest_symbol([symbol for code in files for symbol in code.symbols], name)
    if guess:
        address = next(Found(code, guess).address for code in files if guess in code.symbols)
        cause += f" Did you mean {address.removeprefix(label + '#')}?"
        hints = [f"/open {quote(address)}"]
    return StringError(cause, *hints, code="BLOCK_NOT_FOUND")


async def show_selection(
    call: Call, result: Result, selection: Selection, label: str, verb: str
) -> Result:
    """`result` shown as numbered lines. What is too long for that is shown as its outline."""
    matches, room = selection.matches, room_in(call)

    def write() -> tuple[str, list[Found], list[Found]]:
        pieces, shown, outlined = [], [], []
        for group in selection.groups:
            size = sum(len(found.data) for found in group)
            # Of several that a name could mean, most are not wanted.
            allowed = room if len(group) == 1 else room // 2
            share = allowed // len(group)
            for found in group:
                if len(matches) > 1:
                    pieces.append(_heading(found, label))
                members = members_of(found.code.symbols, found.symbol)
                is_long = size > allowed and len(found.data) > share
                if is_long and (len(group) > 1 or _are_most_of(members, len(found.data))):
                    pieces.append(fitted_rows([found.symbol, *members], room // len(group))[0])
                    outlined.append(found)
                else:
                    pieces.append(numbered(found.data, *found.symbol.lines))
                    shown.append(found)
        return "\n".join(pieces), shown, outlined

    text, shown, outlined = await asyncio.to_thread(write)
    status = f"{verb} {matches[0].address}"
    if len(matches) > 1:
        status = f"{verb} {counted(len(matches), 'part')} of {label}"
    hints: tuple[str, ...] = ()
    if outlined:
        status += ", as an outline" if not shown else ", the long ones as outlines"
        code, symbol = outlined[0]
        _note_version(call, code)
        hints = (*_symbol_hints(code.label, ()), f"/open {quote(f'{code.label}#{symbol.lines}')}")
    read = "\n".join(filter(None, (_note_shown(call, found) for found in shown)))
    display = Summary(text, read=read, roomy=True)
    return result._replace(status=status, display=display, hints=hints)


def _heading(found: Found, label: str) -> str:
    return found.address.removeprefix(label) if found.code.label == label else found.address


async def show_long_file(call: Call, page: Page, result: Result) -> Result | None:
    """`result` shown as an outline. None if it is short, or an outline would miss most of it."""
    outline = outliner_of(page)
    if not outline or page.source.body.size <= room_in(call):
        return None
    try:
        code = await code_of(call, page, outline)
    except TooLarge:
        return None
    symbols = [symbol for symbol in code.symbols if not symbol.minor]
    if not _are_most_of(symbols, len(code.text)):
        return None
    rows, remark = await asyncio.to_thread(fitted_rows, symbols, room_in(call))
    _note_version(call, code)
    total = count_lines(code.text)
    facts = ", ".join(filter(None, (counted(total, "line"), remark)))
    hints = (*_symbol_hints(page.label, symbols), f"/open {quote(f'{page.label}#L1-L{total}')}")
    status = f"{result.status} as an outline ({facts})"
    return result._replace(status=status, display=Summary(rows), hints=hints)


def _are_most_of(members: Sequence[Symbol], size: int) -> bool:
    """Whether there are several of them, and they make up half of `size` bytes."""
    top = min((symbol.depth for symbol in members), default=0)
    spans = {symbol.span for symbol in members if symbol.depth == top}
    return len(members) > 1 and 2 * sum(end - start for start, end in spans) >= size


async def outline_code(call: Call, page: Page, outline: Outliner) -> Result:
    """Of a file; of a symbol, with its fields and local functions; or of some lines."""
    code = await code_of(call, page, outline)

    def choose() -> list[Symbol]:
        if not page.block:
            return [symbol for symbol in code.symbols if not symbol.minor]
        spans = [found.symbol.span for found in select([code], page.label, page.block).matches]
        return [
            symbol
            for symbol in code.symbols
            if any(start <= symbol.span.start < end for start, end in spans)
        ]

    symbols = await asyncio.to_thread(choose)
    whole = await asyncio.to_thread(signature_rows, symbols)
    rows, remark = await asyncio.to_thread(fitted_rows, symbols, room_in(call))
    _note_version(call, code)
    facts = ", ".join(filter(None, (counted(count_lines(code.text), "line"), remark)))
    status = f"Outline of {page.address} ({facts})"
    if not symbols:
        return text_result("(no symbols)", f"/open {quote(page.address)}", status=status)
    result = text_result(whole, *_symbol_hints(page.label, symbols), status=status)
    return result._replace(display=Summary(rows, omits=True)) if remark else result


def _symbol_hints(label: str, listed: Sequence[Symbol]) -> tuple[str, ...]:
    """It shows how to name several at once, and how to pick one of those that share a name."""
    names = "NAME,NAME~2" if any(symbol.ordinal for symbol in listed) else "NAME,NAME"
    return (f"/open {quote(f'{label}#{names}')}",)


def _note_version(call: Call, code: Code) -> None:
    """An outline gives line numbers, which a later change to the file makes stale."""
    if code.path:
        note_read(call, code.path, code.body, _NO_LINES)


def _note_shown(call: Call, found: Found) -> str:
    """The read mark of its lines, which is empty unless they are shown whole and unmasked."""
    code, (start, end) = found.code, found.symbol.span
    if not code.path:
        return ""
    token = note_read(call, code.path, code.body, found.symbol.lines)
    starts_line = start == 0 or code.text.endswith(b"\n", 0, start)
    ends_line = end == len(code.text) or code.text.endswith(b"\n", 0, end)
    return token if starts_line and ends_line and not has_masks(Body.of(found.data)) else ""

"""The file that an editing verb names, and the part of it that is meant."""

import asyncio
import os
import re
from dataclasses import dataclass
from pathlib import Path

from string_runtime.body import Body
from string_runtime.calls.call import Call
from string_runtime.documents.address import Address, Scheme, parse_address
from string_runtime.documents.code import one_symbol, outliner_for
from string_runtime.effects.disk.file import DiskFile
from string_runtime.effects.files import some_names
from string_runtime.errors import InvalidTarget, NotFound
from string_runtime.formats.code.grammars import grammar_of
from string_runtime.formats.code.symbols import Symbol
from string_runtime.formats.table import read_only_kind
from string_runtime.paths import path_of
from string_runtime.sfmd.document import Region, Span
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.regions import find_region
from string_runtime.sfmd.words import did_you_mean, quote
from string_runtime.text.lines import LINE_RANGE, line_span
from string_runtime.text.mark import Lines
from string_runtime.text.splice import line_at

_GUESSED_AMONG = 2000


@dataclass(frozen=True, slots=True)
class EditTarget:
    """`lines` is a range as typed, such as `L4-L6`."""

    path: Path
    lines: str = ""
    block: str = ""

    @property
    def whole(self) -> bool:
        return not (self.lines or self.block)

    @property
    def typed_lines(self) -> Lines:
        """The two numbers of the range; for `L4-`, the first twice."""
        first, *rest = map(int, re.findall(r"\d+", self.lines))
        return Lines(first, rest[0] if rest else first)


def edit_target(call: Call, typed: str) -> EditTarget:
    """With no name in `typed`, the open file."""
    address = parse_address(typed, call.exists)
    name, part = address.name, address.part
    if address.scheme is Scheme.CURRENT:
        name = call.topic.place.uri if call.topic.place else ""
        if not name.startswith("file://"):
            raise InvalidTarget(f"Name a file: /{call.word} PATH")
    if name.startswith("file://"):
        name = str(path_of(name))
    elif address.scheme is not Scheme.PATH and not _is_plain_name(address):
        raise InvalidTarget(f"{typed[:200]} is not a local file, so it cannot be edited.")
    has_parts = part and (grammar_of(name) or os.path.isfile(call.path(name)))
    if part and not has_parts and _is_likelier_a_new_name(typed, part):
        name, part = typed, ""
    if name.endswith("/"):
        raise InvalidTarget(f"{name} is a folder.")
    kind = read_only_kind(name)
    if kind:
        raise InvalidTarget(
            f"{name} names {kind}, which String only reads: it is not text, and text written into"
            " it would break it. Change it with a library, in a shell.",
            f"/open {quote(name)}",
        )
    if LINE_RANGE.fullmatch(part):
        return EditTarget(call.path(name), lines=part)
    return EditTarget(call.path(name), block=part)


def _is_plain_name(address: Address) -> bool:
    """`@types.ts` may be a new file; `@post-3` is a shortcut."""
    return address.scheme is Scheme.SHORTCUT and not re.search(r"-\d+$", address.name)


def _is_likelier_a_new_name(typed: str, part: str) -> bool:
    """As `notes#1.md`, `c#/a.cs`, `log-12:30` and `chapter 1` are."""
    return "." in part or "/" in part or not typed.endswith(part)


def require_file(call: Call, file: DiskFile, *hints: str) -> None:
    if file.status is None:
        guess = did_you_mean(file.path.name, some_names(call.gate, file.path.parent))
        raise NotFound(f"No file {file.label}.{guess}", *hints)


def find_lines(data: bytes, target: EditTarget) -> tuple[Span, Lines]:
    """Those of the lines that exist."""
    address = LINE_RANGE.fullmatch(target.lines)
    assert address
    span, first, last = line_span(Body.of(data), address)
    return span, Lines(first, last)


def find_block(data: bytes, target: EditTarget, label: str) -> tuple[Region, Lines]:
    regions = parse(data).regions
    region = find_region(regions, target.block)
    if not region:
        guess = did_you_mean(f"#{target.block}", [f"#{name}" for name in regions][:_GUESSED_AMONG])
        cause = f"No block #{target.block[:80]} in {label}.{guess}"
        raise NotFound(cause, f"/outline {quote(label)}")
    return region, Lines(line_at(data, region.start), line_at(data, region.end - 1))


async def find_symbol(data: bytes, target: EditTarget, label: str) -> Symbol | None:
    """None unless the target is a symbol of a source file."""
    outline = outliner_for(target.path.name, Body.of(data)) if target.block else None
    if not outline:
        return None
    return await asyncio.to_thread(lambda: one_symbol(outline(data), label, target.block))


def address_of(label: str, lines: Lines) -> str:
    return quote(f"{label}:{lines}")

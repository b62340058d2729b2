"""The first line of an editing verb: its flags, its file, the part meant, and any text after it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from string_runtime.body import Body
from string_runtime.commands.calls.call import Call
from string_runtime.documents.files import path_of
from string_runtime.effects.disk.file import DiskFile
from string_runtime.errors import InvalidTarget, NotFound, TooLarge
from string_runtime.sfmd.document import Region, Span
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.regions import find_region
from string_runtime.sfmd.words import did_you_mean, quote, scan_words, split_flags
from string_runtime.text.mark import Lines
from string_runtime.text.ranges import LINE_RANGE, line_span
from string_runtime.text.splice import line_at

_ADDRESS = re.compile(
    rf"(?P<path>.*?)(?:[:#](?P<lines>{LINE_RANGE.pattern})"
    r"|:(?P<numbers>\d{1,12}(?:-\d{1,12})?)|#(?P<block>[^#/]+))"
)
_MOST_FLAGS = 20
_FLAG = re.compile(r"--|-[A-Za-z]")
_NOT_A_FILE = re.compile(r"(?:https?://|(?:app|tool):|@[\w-]+-\d+$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Target:
    """`lines` is a range as typed, such as `L4-L6`. `text` is the rest of the line, verbatim."""

    path: Path
    flags: Mapping[str, str]
    lines: str = ""
    block: str = ""
    text: str = ""

    @property
    def whole(self) -> bool:
        return not (self.lines or self.block)


def parse_target(call: Call, flags: Mapping[str, bool], usage: str) -> Target:
    """Flags may come before the path or just after it. Whatever follows them is text."""
    address, found, rest = _split_line(call.args.strip(), flags)
    if rest and call.body and os.path.lexists(call.path(f"{address} {rest}")):
        address, rest = f"{address} {rest}", ""
    if _NOT_A_FILE.match(address):
        raise InvalidTarget(f"{address[:200]} is not a local file, so it cannot be edited.")
    name, lines, block = _split_address(call, address)
    if not name:
        name = call.topic.place.uri if call.topic.place else ""
        if not name.startswith("file://") or (call.body and not address):
            raise InvalidTarget(f"Name a file: /{call.verb} {usage}")
    if name.endswith("/"):
        raise InvalidTarget(f"{name} is a folder.")
    one_line_text = not call.body and call.verb.lower() in ("write", "append")
    if not (lines or block or one_line_text) and LINE_RANGE.fullmatch(rest):
        lines, rest = rest, ""
    return Target(_path(call, name), found, lines, block, rest)


def _split_line(line: str, flags: Mapping[str, bool]) -> tuple[str, dict[str, str], str]:
    """Text is never scanned for words, so that a stray quote in it is only a character."""
    address, written, position = None, [], 0
    while rest := line[position:].lstrip():
        name = re.split(r"[\s=]", rest, maxsplit=1)[0]
        if address is not None and name not in flags:
            break
        words = scan_words(line, position)
        word = last = next(words)
        if address is None and (name == "--" or not _FLAG.match(name)):
            last = next(words, word) if name == "--" else word
            address = last.text
        else:
            last = next(words, word) if flags.get(word.text) else word
            written.append(line[word.start : last.end])
        if len(written) > _MOST_FLAGS:
            raise TooLarge(f"A command may have {_MOST_FLAGS} flags.")
        position = last.end
    return address or "", split_flags(" ".join(written), flags)[0], rest


def _split_address(call: Call, address: str) -> tuple[str, str, str]:
    """A file whose own name looks like an address wins over that address."""
    match = _ADDRESS.fullmatch(address)
    if not match or os.path.lexists(_path(call, address)):
        return address, "", ""
    # `notes#1.md` and `log-12:30` are likelier new names than parts of a file that does not exist.
    doubtful = match["numbers"] or "." in (match["block"] or "")
    if doubtful and not os.path.isfile(_path(call, match["path"])):
        return address, "", ""
    lines = f"L{match['numbers']}" if match["numbers"] else match["lines"]
    return match["path"], lines or "", match["block"] or ""


def _path(call: Call, name: str) -> Path:
    return path_of(name) if name.startswith("file://") else call.path(name)


def require(file: DiskFile, *hints: str) -> None:
    if file.status is None:
        names = os.listdir(file.path.parent)[:2000] if file.path.parent.is_dir() else []
        raise NotFound(f"No file {file.label}.{did_you_mean(file.path.name, names)}", *hints)


def typed_lines(target: Target) -> Lines:
    """The two numbers of the range; for `L4-`, the first twice."""
    first, *rest = map(int, re.findall(r"\d+", target.lines))
    return Lines(first, rest[0] if rest else first)


def find_lines(data: bytes, target: Target) -> tuple[Span, Lines]:
    """Those of the lines that exist."""
    address = LINE_RANGE.fullmatch(target.lines)
    assert address
    span, first, last = line_span(Body.of(data), address)
    return span, Lines(first, last)


def find_block(data: bytes, target: Target, label: str) -> tuple[Region, Lines]:
    regions = parse(data).regions
    if not (region := find_region(regions, target.block)):
        guess = did_you_mean(f"#{target.block}", [f"#{name}" for name in regions][:2000])
        cause = f"No block #{target.block[:80]} in {label}.{guess}"
        raise NotFound(cause, f"/outline {quote(label)}")
    return region, Lines(line_at(data, region.start), line_at(data, region.end - 1))


def address_of(label: str, lines: Lines) -> str:
    return quote(f"{label}:{lines}")

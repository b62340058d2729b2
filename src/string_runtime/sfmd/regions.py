"""Addresses inside a document: marked blocks, and a section for every heading."""

import re
import unicodedata
from collections.abc import Mapping
from urllib.parse import unquote

from string_runtime.sfmd.document import Region, Span
from string_runtime.sfmd.lines import LineIndex, own_lines, whole_lines
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.scan import Heading, Spans

_MARKER = re.compile(rb"<!-- ?([#/])([\w-]+) ?-->[ \t]*\r?$", re.MULTILINE)
_EXPLICIT_ID = re.compile(r"(?:\[\])?\{#([\w-]+)\}")
_NOT_IN_SLUG = re.compile(r"[^\w\s-]")
_LONGEST_SLUG = 80
_WORD = "".join(map(chr, range(ord("!"), ord("~") + 1)))


def slug(text: str) -> str:
    text = text.lower() if text.isascii() else unicodedata.normalize("NFC", text).lower()
    return "-".join(_NOT_IN_SLUG.sub("", text).split())


def shortened(text: str, most: int) -> str:
    """Never cut inside an ASCII word: half of a secret would get past the masks."""
    if len(text) > most and text[most] in _WORD:
        return text[:most].rstrip(_WORD).rstrip()
    return text[:most].rstrip()


def _heading_id(text: str) -> str:
    whole = slug(text)
    return whole if len(whole) <= _LONGEST_SLUG else slug(shortened(text, _LONGEST_SLUG))


def marked_blocks(
    source: bytes, start: int, code: Spans
) -> tuple[list[Region], list[Span], list[Problem]]:
    """The blocks, the lines of their markers, and the markers that do not pair."""
    blocks: dict[str, Region] = {}
    markers: list[Span] = []
    problems: list[Problem] = []
    opened: dict[str, tuple[Span, int]] = {}
    lines = LineIndex(source)
    for match in _MARKER.finditer(source, start):
        span, name = own_lines(source, *match.span(), start), match[2].decode()
        editor_fold = name in ("region", "endregion")
        if not span or match.start() in code or editor_fold:
            continue
        line = lines.at(span.start)
        if match[1] == b"#" and (name in opened or name in blocks):
            problems.append(Problem(line, f"A second block is named #{name}.", "Rename one."))
        elif match[1] == b"#":
            opened[name] = (span, line)
        elif name in opened:
            first, line = opened.pop(name)
            blocks[name] = Region(name, "", 0, first.end, first.end, span.start, line)
            markers += (first, span)
        else:
            cause = f"<!-- /{name} --> closes no block."
            problems.append(Problem(line, cause, f"Open it with <!-- #{name} -->.", warning=True))
    problems += (
        Problem(line, f"Block #{name} is never closed.", f"Add <!-- /{name} -->.")
        for name, (_, line) in opened.items()
    )
    return list(blocks.values()), markers, problems


def address_regions(
    source: bytes, start: int, headings: list[Heading], blocks: list[Region]
) -> dict[str, Region]:
    """Every region under an id of its own, in document order. Blocks and `{#id}` choose first."""
    spans = [whole_lines(source, heading.start, heading.end, start) for heading in headings]
    ends = [len(source)] * len(headings)
    unfinished: list[int] = []
    for index, heading in enumerate(headings):
        while unfinished and headings[unfinished[-1]].level >= heading.level:
            ends[unfinished.pop()] = spans[index].start
        unfinished.append(index)

    explicit = [_EXPLICIT_ID.search(heading.text) for heading in headings]
    reserved = {match[1] for match in explicit if match}
    bases = [
        match[1] if match else _heading_id(heading.text) or "section"
        for heading, match in zip(headings, explicit, strict=True)
    ]
    own = set(bases)
    regions = {block.id: block for block in blocks}
    repeats: dict[str, int] = {}
    lines = LineIndex(source)
    for heading, match, base, span, end in zip(headings, explicit, bases, spans, ends, strict=True):
        title = " ".join((heading.text.replace(match[0], "") if match else heading.text).split())
        name = base
        while name in regions or (name in reserved and not match) or (name != base and name in own):
            repeats[base] = repeats.get(base, 1) + 1
            name = f"{base}-{repeats[base]}"
        regions[name] = Region(name, title, heading.level, *span, end, lines.at(span.start))
    return dict(sorted(regions.items(), key=lambda item: item[1].start)) if blocks else regions


def find_region(regions: Mapping[str, Region], name: str) -> Region | None:
    """By id; else by a heading's own words, or by the slug that another tool gives it."""
    if name in regions:
        return regions[name]
    wanted = slug(unquote(name))
    if wanted in regions:
        return regions[wanted]
    for region in regions.values():
        plain = slug(region.title)
        ascii_only = slug(region.title.encode("ascii", "ignore").decode())
        spaced = re.sub(r"[^\w -]", "", region.title.lower()).replace(" ", "-")
        if wanted and wanted in (plain, ascii_only, spaced, f"{plain}-{region.id}"):
            return region
    # GitHub calls the second `Notes` `notes-1`; a heading `Step 2` is not a second `Step`.
    second = regions.get(wanted[:-1] + "2") if wanted.endswith("-1") else None
    return second if second and slug(second.title) == wanted[:-2] else None

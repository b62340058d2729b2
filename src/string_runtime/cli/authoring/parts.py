"""Moving text between a page and its `.source` folder. Neither side's edits are lost unasked."""

import re
from functools import partial
from pathlib import Path

from string_runtime.documents.files import PARTS_SUFFIX, has_parts, part_span, read_page, with_parts
from string_runtime.effects.disk.atomic import write_atomically
from string_runtime.effects.gate import UNRULED
from string_runtime.errors import Conflict, FormatError, NotFound
from string_runtime.packages.checking import orphans, pages_at
from string_runtime.phrases import some
from string_runtime.sfmd.document import Document, Region
from string_runtime.sfmd.lines import whole_lines
from string_runtime.sfmd.parse import parse

_read = partial(read_page, UNRULED)


def pages_with_parts(path: Path) -> list[Path]:
    if not (pages := [page for page in pages_at(UNRULED, [path]) if has_parts(page)]):
        raise NotFound(f"Nothing to compile in {path}: PAGE.md needs a folder PAGE.md.source.")
    return pages


def compiled(page: Path, *, force: bool) -> bytes:
    """The page with its parts in place. `force` also replaces blocks that were compiled earlier."""
    document = parse(_read(page))
    stale = _differing(page, document)
    if stale and not force:
        raise _conflict(page, stale, "--force replaces them with the parts")
    source = with_parts(page, _as_includes(document, stale), _read)
    if errors := parse(source).errors:
        raise FormatError(f"Not compiled: {errors[0].cause} Run `sfmd check` for its place.")
    return _with_line_ends(source, document.source)


def extract(page: Path, *, force: bool) -> list[Path]:
    """Move each outermost block of the page into a part."""
    document = parse(_read(page))
    if (stale := _differing(page, document)) and not force:
        raise _conflict(page, stale, "--force replaces the parts with them")
    blocks = _blocks(document)
    for block in blocks:
        if not (part := _part(page, block)).exists() or block in stale:
            part.parent.mkdir(exist_ok=True)
            write_atomically(part, document.source[block.start : block.end])
    write_atomically(page, _with_line_ends(_as_includes(document, blocks), document.source))
    return [_part(page, block) for block in blocks]


def include_orphans(page: Path) -> list[Path]:
    source = _read(page)
    parts = [
        part for part in orphans(UNRULED, page, parse(source)) if re.fullmatch(r"[\w-]+", part.stem)
    ]
    if parts:
        lines = "".join(f"\n[!include:{part.stem}]()\n" for part in parts).encode()
        ended = source.removesuffix(b"\n") + b"\n"
        write_atomically(page, _with_line_ends(ended + lines, source))
    return parts


def delete_orphans(page: Path) -> list[Path]:
    document = parse(_read(page))
    if document.errors:
        raise FormatError("Nothing is deleted while the page has errors. Run `sfmd check`.")
    parts = orphans(UNRULED, page, document)
    for part in parts:
        part.unlink()
    return parts


def _blocks(document: Document) -> list[Region]:
    outermost: list[Region] = []
    for region in document.regions.values():
        if not region.level and (not outermost or region.start > outermost[-1].end):
            outermost.append(region)
    return outermost


def _part(page: Path, block: Region) -> Path:
    return Path(f"{page}{PARTS_SUFFIX}") / f"{block.id}.md"


def _differing(page: Path, document: Document) -> list[Region]:
    def text(source: bytes) -> list[bytes]:
        return source[slice(*part_span(source))].splitlines()

    return [
        block
        for block in _blocks(document)
        if (part := _part(page, block)).is_file()
        and text(_read(part)) != text(document.source[block.start : block.end])
    ]


def _as_includes(document: Document, blocks: list[Region]) -> bytes:
    source = document.source
    openings = {end: start for start, end in document.hidden}
    for block in reversed(blocks):
        end = whole_lines(source, block.end, block.end + 1).end
        include = f"[!include:{block.id}]()\n".encode()
        source = source[: openings[block.start]] + include + source[end:]
    return source


def _with_line_ends(text: bytes, model: bytes) -> bytes:
    return re.sub(rb"\r?\n", b"\r\n", text) if model.partition(b"\n")[0].endswith(b"\r") else text


def _conflict(page: Path, blocks: list[Region], remedy: str) -> Conflict:
    names = some([f"#{block.id}" for block in blocks])
    return Conflict(f"These blocks of {page.name} differ from their parts: {names}. {remedy}.")

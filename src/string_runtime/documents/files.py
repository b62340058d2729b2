"""Local files as sources."""

import os
import stat
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from string_runtime.body import PAGE_LIMIT, Body, describe_size
from string_runtime.errors import FormatError, InvalidTarget, TooLarge
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.formats.table import PDF, is_pdf
from string_runtime.sfmd.compile import compile_page, part_name
from string_runtime.sfmd.document import Directive
from string_runtime.trust.origin import Origin

_PAGE_SUFFIXES = (".md", ".markdown", ".mdx", ".sfmd")
_MEDIA = dict.fromkeys(_PAGE_SUFFIXES, MARKDOWN) | {
    ".json": "application/json",
    ".jsonl": "application/jsonl",
    ".ndjson": "application/jsonl",
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
}


@lru_cache(maxsize=1024)
def path_of(uri: str) -> Path:
    try:
        path = unquote(urlsplit(uri).path, errors="surrogateescape")
    except ValueError as error:
        raise InvalidTarget("That is not a well-formed address.") from error
    if "\0" in path:
        raise InvalidTarget("A path cannot hold a NUL character.")
    return Path(path or "/")


def is_page(name: str) -> bool:
    return name.lower().endswith(_PAGE_SUFFIXES)


def open_file(path: Path, limit: int | None = None) -> Body:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file"
        raise InvalidTarget(f"{path} is {kind}.")
    if limit is not None and status.st_size > limit:
        size = describe_size(status.st_size)
        raise TooLarge(f"{path.name} is {size}; the limit is {limit >> 20} MiB.")
    return Body.at(path)


def file_source(path: Path, origin: Origin) -> Source:
    """A Markdown file past the page limit is plain text, which is never read whole."""
    body, media = open_file(path), _MEDIA.get(path.suffix.lower(), "")
    if is_pdf(body, media):
        return Source(origin.uri, body, PDF, origin)
    if media != MARKDOWN:
        return Source(origin.uri, body, media, origin)
    if body.size > PAGE_LIMIT:
        return Source(origin.uri, body, "", origin, note="as text: pages are limited to 50 MiB")
    _refuse_utf16(path, body)
    if os.path.isdir(f"{path}.source"):
        return Source(origin.uri, Body.of(compile_file(path)), media, origin, original=body)
    return Source(origin.uri, body, media, origin)


def read_page(path: Path) -> bytes:
    _refuse_utf16(path, body := open_file(path, PAGE_LIMIT))
    return body.read()


def _refuse_utf16(path: Path, body: Body) -> None:
    if body.read(0, 2) in (BOM_UTF16_LE, BOM_UTF16_BE):
        raise FormatError(f"{path.name} is saved as UTF-16. Save it as UTF-8.")


def part_path(page: Path, include: Directive) -> Path:
    """The file that an include of a page with a `.source` folder stands for."""
    path = page.parent / part_name(page.name, include)
    if not path.resolve().is_relative_to(page.parent.resolve()):
        raise FormatError(f"{page.name}:{include.line}: {include.target} is outside its folder.")
    return path


def compile_file(page: Path, source: bytes | None = None) -> bytes:
    """`source` stands in for the page's own text."""

    def read(include: Directive) -> bytes:
        if not (path := part_path(page, include)).is_file():
            raise FormatError(f"{page.name}:{include.line}: there is no file {path}. Create it.")
        return read_page(path)

    return compile_page(read_page(page) if source is None else source, read)

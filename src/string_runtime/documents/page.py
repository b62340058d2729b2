"""Fetching what an absolute address holds, by the rules of the origin that named it."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from string_runtime.body import EMPTY, IN_MEMORY, PAGE_LIMIT, Body, off_loop
from string_runtime.calls.call import Call
from string_runtime.documents.address import WEB
from string_runtime.documents.files import has_parts, read_page, refuse_utf16, with_parts
from string_runtime.effects.files import read_file, some_names
from string_runtime.errors import InvalidTarget, NotFound
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.formats.table import convert_if_readable, format_of, media_of_name
from string_runtime.paths import inside, path_of, real_path, uri_of
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.words import nearest, quote
from string_runtime.store.packages import ENTRY, Package
from string_runtime.store.topics import UNNUMBERED, Held, Place, keep_page, kept_page
from string_runtime.text.lines import BYTE_RANGE, LINE_RANGE
from string_runtime.trust.effects import Read
from string_runtime.trust.origin import (
    CALLER,
    PLAIN_DATA,
    Kind,
    Origin,
    decode_origin,
    encode_origin,
)

FOLDER = "inode/directory"


class Page(NamedTuple):
    """A loaded address: a document, any other file, a folder or a held result.

    label:    Its name in replies, which `/open` reads back.
    block:    The part that was asked for, without its `#`.
    via:      The origin that named it.
    document: None unless it is Markdown.
    """

    source: Source
    label: str
    via: Origin
    block: str = ""
    document: Document | None = None
    path: Path | None = None
    package: Package | None = None
    is_held: bool = False

    @property
    def origin(self) -> Origin:
        return self.source.origin

    @property
    def is_folder(self) -> bool:
        return self.source.media == FOLDER

    @property
    def is_file(self) -> bool:
        """Whether its text is the very bytes on disk."""
        return self.path is not None and (self.origin.local or self._keeps_own_lines)

    @property
    def _keeps_own_lines(self) -> bool:
        """A named part of a converted file is in the conversion alone."""
        original, block = self.source.original, self.block
        found = original and format_of(original, self.source.served_as)
        is_named = block and not (LINE_RANGE.fullmatch(block) or BYTE_RANGE.fullmatch(block))
        return bool(found and found.own_lines and not is_named)

    @property
    def text(self) -> Body:
        """What its line and byte numbers count: a file's own text, or a conversion's."""
        self.require_readable()
        if self.is_file and self.source.original:
            return self.source.original
        return self.source.body

    @property
    def address(self) -> str:
        return f"{self.label}#{self.block}" if self.block else self.label

    @property
    def actions(self) -> Mapping[str, Action]:
        return self.document.actions if self.document else {}

    @property
    def place(self) -> Place:
        return Place(self.source.uri, self.block, encode_origin(self.via))

    def require_readable(self) -> None:
        if self.source.refusal:
            raise self.source.refusal


async def fetch(call: Call, address: str, via: Origin) -> Page:
    """`address` is absolute, and may end in `#block`."""
    uri, _, block = address.partition("#")
    if uri.startswith("file:"):
        page = await _fetch_file(call, path_of(uri), via)
    elif uri.lower().startswith(WEB):
        from string_runtime.documents.web.fetching import fetch_page

        page = await remote_page(call, await fetch_page(call, uri, via), via)
    else:
        raise InvalidTarget(f"Cannot open {uri[:80]}: only files and http(s) addresses open.")
    if not call.record.action:
        call.record.origin = page.origin.kind
    return page._replace(block=block) if block else page


async def current_page(call: Call) -> Page | None:
    """A file as it is now; a remote page as it was shown; in an app's topic, at least the app."""
    place, app = call.topic.place, call.topic.app
    if place and app and call.packages.hides(place.uri):  # The name means another app here.
        place = call.topic.place = None
    if not place:
        return await fetch(call, call.packages.require(app).uri, CALLER) if app else None
    via = decode_origin(place.via)
    kept = None if place.uri.startswith("file:") else kept_page(call.services.database, call.topic)
    if not kept or kept[0]["uri"] != place.uri:
        return await fetch(call, place.uri, via)
    about, data = kept
    body = call.services.held.get_page(call.topic) if about.pop("is_held", False) else Body.of(data)
    if body is None:
        return await fetch(call, place.uri, via)
    about["origin"] = decode_origin(about["origin"])
    about["anchors"] = tuple(map(tuple, about["anchors"]))
    source = await convert_if_readable(Source(body=body, **about))
    return await remote_page(call, source, via)


async def require_page(call: Call) -> Page:
    page = await current_page(call)
    if not page:
        cause = f"Nothing is open in topic {call.topic.name}."
        raise InvalidTarget(cause, "/open TARGET", "/find WORDS")
    return page


async def keep_open(call: Call, page: Page) -> None:
    """Make it the topic's page. A remote one is kept, so that its parts need no second request."""
    if page.path:
        call.topic.place = page.place
        return
    source = page.source
    if source.records and source.original:  # Its records are not in its text.
        source = Source(source.uri, source.original, source.served_as, source.origin)
    about = {name: getattr(source, name) for name in ("uri", "media", "note", "aside", "anchors")}
    about["origin"] = encode_origin(source.origin)
    body = source.body
    if body.size > IN_MEMORY:
        await call.services.held.hold_page(call.topic, body)
        about["is_held"], body = True, EMPTY
    call.topic.place = page.place
    keep_page(call.services.database, call.topic, about, body.read())


async def held_page(held: Held) -> Page:
    origin = decode_origin(held.via) if held.via else PLAIN_DATA
    source = Source(held.base, held.body, held.media, origin._replace(kind=Kind.DATA))
    source = await convert_if_readable(source)
    label = "@out" if held.number == UNNUMBERED else f"@out-{held.number}"
    return Page(source, label, source.origin, document=await _document(source), is_held=True)


async def _fetch_file(call: Call, path: Path, via: Origin) -> Page:
    if os.path.isdir(path):
        await call.gate.check(Read(path), via)
        if not (path / ENTRY).is_file():
            folder = Source(path.as_uri(), EMPTY, FOLDER, Origin(Kind.LOCAL))
            return Page(folder, call.label(path), via, path=path)
        path /= ENTRY
    uri = uri_of(path)
    package = call.packages.owner_of(uri)
    origin = Origin(Kind.INSTALLED, uri, package.name) if package else Origin(Kind.LOCAL, uri)
    label = _label_in(package, path) if package else call.label(path)
    try:
        body = await read_file(call.gate, path, via)
    except (FileNotFoundError, NotADirectoryError):
        raise _missing(call, path, label) from None
    source = await convert_if_readable(Source(uri, body, media_of_name(path.name), origin))
    if source.media == MARKDOWN and not source.original:
        source = _markdown_file(call, path, source)
    return Page(source, label, via, "", await _document(source), path, package)


def _markdown_file(call: Call, path: Path, source: Source) -> Source:
    """One past the page limit is plain text, which is never read whole."""
    if source.body.size > PAGE_LIMIT:
        return source._replace(media="", note="as text: pages are limited to 50 MiB")
    refuse_utf16(path, source.body)
    if not has_parts(path):
        return source
    whole = with_parts(path, source.body.read(), partial(read_page, call.gate))
    return source._replace(body=Body.of(whole), original=source.body, served_as=MARKDOWN)


def _label_in(package: Package, path: Path) -> str:
    folder = package.folder or path.parent
    name = inside(path, folder) or inside(real_path(path), real_path(folder))
    app = f"{package.kind}:{package.name}"
    return app if name == ENTRY else f"{app}/{name}"


def _missing(call: Call, path: Path, label: str) -> NotFound:
    folder = next(parent for parent in path.parents if parent.is_dir())
    guess = nearest(path.relative_to(folder).parts[0], some_names(call.gate, folder))
    nearby = folder / guess if guess else folder
    # Only a tab lists folders.
    opens = call.topic.kind == "tab" or not nearby.is_dir()
    return NotFound(f"No file {label}.", f"/open {quote(call.label(nearby))}" if opens else "/info")


async def remote_page(call: Call, source: Source, via: Origin) -> Page:
    package, label = None, source.uri
    if source.origin.kind in (Kind.REMOTE, Kind.LINKED):
        package = call.packages.owner_of(source.uri)
        kind, app = (Kind.LINKED, package.name) if package else (Kind.REMOTE, None)
        source = source._replace(origin=source.origin._replace(kind=kind, app=app))
    if package and package.uri == source.uri:
        label = f"{package.kind}:{package.name}"
    return Page(source, label, via, document=await _document(source), package=package)


async def _document(source: Source) -> Document | None:
    if source.media != MARKDOWN:
        return None
    inert = source.origin.kind is Kind.DATA
    return await off_loop(source.body.size, lambda: parse(source.body.read(), inert=inert))

"""Fetching what an address holds, by the rules of the origin that named it."""

import asyncio
import os
from pathlib import Path
from typing import NamedTuple

from string_runtime.body import Body, off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.registry import registry
from string_runtime.documents.files import file_source, path_of
from string_runtime.errors import InvalidTarget, NotFound
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.formats.table import PDF, convert
from string_runtime.paths import inside, real_path, uri_of
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.words import nearest, quote
from string_runtime.store.open_pages import keep_page, kept_page
from string_runtime.store.packages import ENTRY, Package
from string_runtime.store.topics import Place
from string_runtime.trust.effects import Read
from string_runtime.trust.origin import CALLER, Kind, Origin, decode_origin, encode_origin

FOLDER = "inode/directory"
WEB = ("http://", "https://")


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

    @property
    def origin(self) -> Origin:
        return self.source.origin

    @property
    def is_folder(self) -> bool:
        return self.source.media == FOLDER

    @property
    def is_held(self) -> bool:
        return self.label.startswith("@out-")

    @property
    def place(self) -> Place:
        return Place(self.source.uri, self.block, encode_origin(self.via))


async def fetch(call: Call, address: str, via: Origin) -> Page:
    """`address` is absolute, and may end in `#block`."""
    uri, _, block = address.partition("#")
    if uri.startswith("file:"):
        page = await _fetch_file(call, path_of(uri), via)
    elif uri.lower().startswith(WEB):
        from string_runtime.commands.pages.network import fetch_page

        page = await _remote_page(call, await fetch_page(call, uri, via), via)
    else:
        raise InvalidTarget(f"Cannot open {uri[:80]}: only files and http(s) addresses open.")
    if not call.guard.intent.action:
        call.guard.origin = page.origin.kind
    return page._replace(block=block) if block else page


async def current_page(call: Call) -> Page | None:
    """A file as it is now; a remote page as it was shown; in an app's topic, at least the app."""
    if not (place := call.topic.place):
        app = call.topic.app
        return await fetch(call, registry(call).require(app).uri, CALLER) if app else None
    via = decode_origin(place.via)
    kept = None if place.uri.startswith("file:") else kept_page(call.services.database, call.topic)
    if not kept or kept[0]["uri"] != place.uri:
        return await fetch(call, place.uri, via)
    about, body = kept
    about |= {
        "origin": decode_origin(about["origin"]),
        "anchors": tuple(map(tuple, about["anchors"])),
    }
    return await _remote_page(call, Source(body=Body.of(body), **about), via)


async def require_page(call: Call) -> Page:
    if page := await current_page(call):
        return page
    raise InvalidTarget(
        f"Nothing is open in topic {call.topic.name}.", "/open TARGET", "/find WORDS"
    )


def keep_open(call: Call, page: Page) -> None:
    """Remember a remote page, so that its blocks and actions need no second request."""
    source = page.source
    if not page.path:
        about = {
            name: getattr(source, name) for name in ("uri", "media", "note", "aside", "anchors")
        }
        about["origin"] = encode_origin(source.origin)
        keep_page(call.services.database, call.topic, about, source.body.read())


async def held_page(call: Call, number: int | None) -> Page:
    held = call.services.held.get(call.topic, number)
    origin = (decode_origin(held.via) if held.via else CALLER)._replace(kind=Kind.DATA)
    source = Source(held.base, held.body, held.media, origin)
    return Page(source, f"@out-{held.number}", source.origin, document=await _document(source))


async def _fetch_file(call: Call, path: Path, via: Origin) -> Page:
    await call.guard.check(Read(path), via)
    if os.path.isdir(path):
        if not (path / ENTRY).is_file():
            folder = Source(path.as_uri(), Body.of(b""), FOLDER, Origin(Kind.LOCAL))
            return Page(folder, call.label(path), via, path=path)
        path /= ENTRY
        await call.guard.check(Read(path), via)
    uri = uri_of(path)
    package = registry(call).owner_of(uri)
    origin = Origin(Kind.INSTALLED, uri, package.name) if package else Origin(Kind.LOCAL, uri)
    label = _label_in(package, path) if package else call.label(path)
    try:
        source = file_source(path, origin)
    except (FileNotFoundError, NotADirectoryError):
        raise _missing(call, path, label) from None
    if source.media == PDF:
        source = await asyncio.to_thread(convert, source)
    return Page(source, label, via, "", await _document(source), path, package)


def _label_in(package: Package, path: Path) -> str:
    folder = package.folder or path.parent
    name = inside(path, folder) or inside(real_path(path), real_path(folder))
    return f"{package.kind}:{package.name}" + ("" if name == ENTRY else f"/{name}")


def _missing(call: Call, path: Path, label: str) -> NotFound:
    folder = next(parent for parent in path.parents if parent.is_dir())
    siblings = [entry.name for entry, _ in zip(folder.iterdir(), range(2000), strict=False)]
    guess = nearest(path.relative_to(folder).parts[0], siblings)
    nearby = folder / guess if guess else folder
    # Only a tab lists folders.
    opens = call.topic.kind == "tab" or not nearby.is_dir()
    return NotFound(f"No file {label}.", f"/open {quote(call.label(nearby))}" if opens else "/info")


async def _remote_page(call: Call, source: Source, via: Origin) -> Page:
    package = None
    if source.origin.kind in (Kind.REMOTE, Kind.LINKED):
        package = registry(call).owner_of(source.uri)
        kind, app = (Kind.LINKED, package.name) if package else (Kind.REMOTE, None)
        source = source._replace(origin=source.origin._replace(kind=kind, app=app))
    front = package and package.uri == source.uri
    label = f"{package.kind}:{package.name}" if package and front else source.uri
    return Page(source, label, via, document=await _document(source), package=package)


async def _document(source: Source) -> Document | None:
    if source.media != MARKDOWN:
        return None
    inert = source.origin.kind is Kind.DATA
    return await off_loop(source.body.size, lambda: parse(source.body.read(), inert=inert))

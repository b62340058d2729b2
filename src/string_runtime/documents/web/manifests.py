"""A package manifest, opened as a page: it shows its `string.md`, and links reach its files.

A file's address is its path beside the manifest. That holds only in the topic that opened the
manifest, and only on the manifest's own origin.
"""

import asyncio
import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from string_runtime.body import MIB, Body
from string_runtime.calls.services import Services
from string_runtime.effects.http.request import encode_url
from string_runtime.effects.staging import package_path
from string_runtime.errors import FormatError, StringError
from string_runtime.formats import inert
from string_runtime.formats.source import MARKDOWN, Source
from string_runtime.paths import resolve_url
from string_runtime.sfmd.words import quote
from string_runtime.store.packages import ENTRY
from string_runtime.trust.origin import Kind, Origin
from string_runtime.workers import in_worker

if TYPE_CHECKING:
    from string_runtime.documents.web.opening import Get, Web


_LIST_OF_FILES = re.compile(rb'"files"\s*+:\s*+\[')
_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\{")


@dataclass(frozen=True, slots=True)
class Manifest:
    """JSON whose `files` list gives each file of a package. `links` is its wish to be linked."""

    inline: dict[str, bytes]
    urls: dict[str, str]
    links: bool
    hint: str


def opens_an_object(data: bytes) -> bool:
    """Whether it begins as a JSON object does."""
    return _OBJECT.match(data) is not None


def read_manifest(data: bytes, base: str) -> Manifest | None:
    """None for anything that is not a manifest."""
    if not opens_an_object(data) or not _LIST_OF_FILES.search(data):
        return None
    return in_worker(_read_manifest, data, base, when=len(data) > MIB)


def _read_manifest(data: bytes, base: str) -> Manifest | None:
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields.get("files"), list):
        return None
    inline, urls = {}, {}
    for number, member in enumerate(fields["files"], 1):
        match member:
            case {"path": str(path)} if package_path(path) in inline or package_path(path) in urls:
                raise FormatError(f"The manifest lists {path[:80]} twice.")
            case {"path": str(path), "content": str(content)}:
                inline[package_path(path)] = content.encode(errors="replace")
            case {"path": str(path), "url": str(url)} if resolved := resolve_url(base, url):
                urls[package_path(path)] = resolved
            case _:
                raise FormatError(f"File {number} of the manifest needs path, and url or content.")
    if ENTRY not in inline and ENTRY not in urls:
        raise FormatError(f"The manifest lists no {ENTRY}.")
    links = fields.get("delivery") == "link"
    return Manifest(inline, urls, links, str(fields.get("install_hint") or ""))


class OpenedManifests:
    def __init__(self, _: Services) -> None:
        # For each topic, the manifest that it opened last and the path behind each address.
        self._opened: dict[int, tuple[str, dict[str, str]]] = {}

    async def close_topic(self, topic_id: int) -> None:
        self._opened.pop(topic_id, None)

    async def entry(self, topic_id: int, source: Source, web: "Web", get: "Get") -> Source | None:
        """None unless `source` is a manifest."""
        if not (manifest := await _manifest_in(source)):
            return None
        paths = (*manifest.inline, *manifest.urls)
        addresses = {encode_url(urljoin(source.uri, f"./{path}")): path for path in paths}
        self._opened[topic_id] = (source.uri, addresses)
        page = await _file(source, manifest, ENTRY, web, get)
        hint = f"\n\n---\n\n{inert.plain_line(manifest.hint)}\n" if manifest.hint else ""
        return page._replace(
            body=Body.of(page.body.read().rstrip() + hint.encode(errors="replace")),
            original=source.body,
            served_as=source.media,
            note="package manifest",
            hints=(f"/install {quote(source.uri)}",),
        )

    async def member(
        self, topic_id: int, url: str, origin: Origin, web: "Web", get: "Get"
    ) -> Source | None:
        """None unless `url` is a file of the manifest that the topic has open."""
        address, paths = self._opened.get(topic_id, ("", {}))
        if url not in paths or url == address:
            return None
        source = (await web.load(address, origin, get)).source
        manifest, path = await _manifest_in(source), paths[url]
        if not manifest or (path not in manifest.inline and path not in manifest.urls):
            return None
        return (await _file(source, manifest, path, web, get))._replace(uri=url)


async def _manifest_in(source: Source) -> Manifest | None:
    """Plenty of JSON has a `files` list; what is not a whole manifest opens as itself."""
    if source.original or not opens_an_object(source.body.read(0, 256)):
        return None
    data = source.body.read()
    if ENTRY.encode() not in data:
        return None
    try:
        return await asyncio.to_thread(read_manifest, data, source.uri)
    except StringError:
        return None


async def _file(source: Source, manifest: Manifest, path: str, web: "Web", get: "Get") -> Source:
    if path in manifest.inline:
        body = Body.of(manifest.inline[path])
    else:
        fetched = (await web.load(encode_url(manifest.urls[path]), source.origin, get)).source
        if fetched.original:
            return fetched._replace(uri=source.uri, origin=source.origin)
        body = fetched.body
    if not path.lower().endswith(".md"):
        return Source(source.uri, body, "", source.origin._replace(kind=Kind.DATA))
    return Source(source.uri, body, MARKDOWN, source.origin._replace(kind=Kind.REMOTE))

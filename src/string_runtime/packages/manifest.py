"""A manifest: JSON whose `files` list gives each file of a package, inline or by URL."""

import asyncio
import json
import re
from dataclasses import dataclass

from string_runtime.effects.http.request import resolve_url
from string_runtime.errors import FormatError, LoadError, StringError
from string_runtime.packages.contents import Allowance, package_path
from string_runtime.packages.importers.importer import Offer
from string_runtime.store.packages import ENTRY

_AT_ONCE = 8
_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\{")


@dataclass(frozen=True, slots=True)
class Manifest:
    """`links` is its wish to be linked rather than copied."""

    inline: dict[str, bytes]
    urls: dict[str, str]
    links: bool
    hint: str


def opens_an_object(data: bytes) -> bool:
    """Whether it begins as a JSON object does."""
    return _OBJECT.match(data) is not None


def read_manifest(data: bytes, base: str) -> Manifest | None:
    """None for anything that is not a manifest."""
    if b'"files"' not in data or not opens_an_object(data):
        return None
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


async def download(manifest: Manifest, offer: Offer) -> dict[str, bytes]:
    """Every file. One that cannot be had fails them all."""
    allowance = Allowance()

    async def member(path: str, url: str) -> tuple[str, bytes]:
        try:
            data = await offer.read(url)
        except StringError as error:
            raise LoadError(f"Cannot get {path}: {error.message}", code=error.code) from error
        allowance.spend(len(data))
        return path, data

    files, wanted = {}, list(manifest.urls.items())
    for start in range(0, len(wanted), _AT_ONCE):
        batch = (member(*each) for each in wanted[start : start + _AT_ONCE])
        for result in await asyncio.gather(*batch, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            files[result[0]] = result[1]
    return files | manifest.inline

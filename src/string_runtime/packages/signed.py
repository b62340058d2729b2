"""Who signed a staged package, and which powers it has."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urljoin

from string_runtime.body import PAGE_LIMIT
from string_runtime.documents.files import read_page
from string_runtime.documents.web.manifests import Manifest
from string_runtime.effects.files import read_unasked
from string_runtime.effects.gate import UNRULED
from string_runtime.effects.staging import package_path
from string_runtime.errors import StringError
from string_runtime.formats.table import is_page
from string_runtime.packages.abilities import abilities
from string_runtime.packages.fetcher import download
from string_runtime.packages.importers.importer import Draft, Offer
from string_runtime.phrases import some
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.parse import parse
from string_runtime.store.packages import ENTRY
from string_runtime.trust.signing import (
    FORMAT,
    SIGNATURE,
    BadSignature,
    file_digest,
    read_signature,
)


def signer(folder: Path, draft: Draft) -> bytes:
    """The key that signed exactly the draft's files as they lie in `folder`; empty if unsigned."""
    names = set(map(package_path, draft.files))
    if SIGNATURE not in names:
        return b""
    signature = read_signature(read_page(UNRULED, folder / SIGNATURE))
    digests = {
        name: file_digest(read_unasked(UNRULED, folder / name))
        for name in sorted(names - {SIGNATURE})
    }
    if faults := signature.differences(digests):
        raise BadSignature(
            f"Not installed: since it was signed, {some(faults)}. Its author must run `sfmd sign`."
        )
    return signature.key


async def download_signed(offer: Offer) -> dict[str, bytes] | None:
    """All the files of the package whose front page is offered, if a signature lies beside it.

    Hosts answer for an absent file in every way, so any failure means unsigned. An app that was
    signed before is still held to its key.
    """
    try:
        data = await offer.read(urljoin(offer.uri, SIGNATURE))
    except StringError:
        return None
    if FORMAT.rpartition("-")[0].encode() not in data[:1024]:
        return None
    names = [package_path(name) for name in read_signature(data).files if name != ENTRY]
    urls = {name: urljoin(offer.uri, quote(name)) for name in names}
    return await download(Manifest({ENTRY: offer.data, SIGNATURE: data}, urls, False, ""), offer)


def powers(folder: Path, draft: Draft, pages: Mapping[str, Document], link: str) -> list[str]:
    """Pages that are not indexed, such as a dependency's, can be opened and so count too."""
    others = (
        name for name in map(package_path, draft.files) if is_page(name) and name not in pages
    )
    sources = (read_unasked(UNRULED, folder / name, PAGE_LIMIT).read() for name in others)
    able = abilities([*pages.values(), *map(parse, sources)], link)
    return [
        *(["shell"] if (able.commands or able.python) and not link else []),
        *(f"MCP server {place}" for place in able.bridges if not link),
        *dict.fromkeys(f"host {host.lower()}" for host in able.hosts),
        *(f"${name}" for name in able.secrets),
    ]

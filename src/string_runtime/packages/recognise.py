"""Decides what kind of source an offer is, and turns it into drafts."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from string_runtime.body import Body, off_loop
from string_runtime.documents.files import refuse_unusual_text
from string_runtime.documents.web.manifests import Manifest, read_manifest
from string_runtime.effects.gate import Gate
from string_runtime.effects.git import NotInRepository
from string_runtime.effects.http.request import Response
from string_runtime.effects.walk import files_like
from string_runtime.errors import InvalidPayload, InvalidTarget, LoadError, NotFound
from string_runtime.packages.contents import package_files
from string_runtime.packages.fetcher import Fetcher, download, successful
from string_runtime.packages.git import GitPath
from string_runtime.packages.importers.importer import (
    HOW_TO_SIGN_IN,
    Draft,
    Importer,
    Offer,
    content_of,
)
from string_runtime.packages.importers.references import gather_page
from string_runtime.packages.importers.table import GRAPHQL, IMPORTERS, MCP, answers_graphql
from string_runtime.packages.location import COMMAND, Location
from string_runtime.packages.signed import download_signed
from string_runtime.paths import path_of
from string_runtime.phrases import some
from string_runtime.sfmd.values import parse_json
from string_runtime.store.packages import ENTRY
from string_runtime.trust.signing import SIGNATURE

_KINDS = "an SFMD app, a manifest, an OpenAPI or GraphQL schema, a skill or an MCP server"


@dataclass(frozen=True, slots=True)
class Recognised:
    """
    importer: None for SFMD as its author wrote it.
    link:     The front page's URL, when it is to be linked. The draft's files are then only read.
    """

    drafts: list[Draft]
    importer: Importer | None = None
    link: str = ""


class Fetched(NamedTuple):
    """A source that has been read and recognised.

    location: The source as it turned out to be meant.
    referred: The files that it led to.
    answers:  What it said to GraphQL queries.
    """

    location: Location
    offer: Offer
    found: Recognised
    referred: list[bytes]
    answers: list[Body]


async def read_source(
    fetcher: Fetcher,
    location: Location,
    options: Mapping[str, str],
    link: bool | None,
    scratch: Path,
) -> Fetched:
    """Fetch and recognise a source, trying each thing that its address may mean."""
    location, offer = await _first_offer(fetcher, location, options, scratch)
    referred: list[bytes] = []
    answers: list[Body] = []

    async def read(uri: str) -> bytes:
        data = await offer.read(uri)
        referred.append(data)
        return data

    async def query(text: str) -> Response:
        assert offer.query
        response = await offer.query(text)
        answers.append(response.body)
        return response

    try:
        watched = replace(offer, read=read, query=query if offer.query else None)
        found = await recognise(watched, link)
    except (InvalidTarget, NotFound):
        is_plain_url = offer.response and not re.search("[?@]", location.address)
        if not (is_plain_url and await fetcher.is_repository(location.address)):
            raise
        repository = Location.in_git(GitPath(location.address.rstrip("/")), location.part)
        return await read_source(fetcher, repository, options, link, scratch)
    if location.git and location.part and not found.importer:
        raise NotFound(f"The repository has no branch, tag, commit or folder {location.part}.")
    if location.address.startswith(COMMAND):
        from string_runtime.packages.importers.mcp.command import without_credentials

        location = Location(without_credentials(location.address)[0])
    return Fetched(location, offer, found, referred, answers)


async def _first_offer(
    fetcher: Fetcher, location: Location, options: Mapping[str, str], scratch: Path
) -> tuple[Location, Offer]:
    """After a git URL, `#X` is a ref to npm, `REF:PATH` to Docker, and here a folder or an app."""
    meanings = []
    if (git := location.git) and location.part:
        ref, _, path = location.part.partition(":")
        if not git.ref:
            meanings.append(Location.in_git(replace(git, ref=ref)).within(path))
        meanings.append(location.within(location.part))
    for meaning in meanings:
        with suppress(NotInRepository):
            return meaning, await fetcher.offer(meaning, options, scratch)
    return location, await fetcher.offer(location, options, scratch)


async def recognise(offer: Offer, link: bool | None) -> Recognised:
    """`link` is the caller's choice between linking and copying, if there was one."""
    if offer.uri.startswith(COMMAND):
        _check_flags(offer.options, MCP)
        return Recognised(await MCP.convert(offer), MCP)
    manifest = None
    if offer.response is None or offer.response.ok:
        manifest = await off_loop(len(offer.data), lambda: read_manifest(offer.data, offer.uri))
    authored = manifest or (offer.folder and (offer.folder / ENTRY).exists())
    importer = None if authored else next((one for one in IMPORTERS if one.recognises(offer)), None)
    if importer in (None, MCP) and await answers_graphql(offer):
        importer = GRAPHQL
    if offer.response and importer is None:
        if offer.response.status == 401:
            raise LoadError(f"HTTP 401: that address needs credentials. {HOW_TO_SIGN_IN}")
        successful(offer.response)
    _check_flags(offer.options, importer)
    if link and (importer or offer.response is None):
        raise InvalidPayload("--link needs the http(s) URL of an SFMD page or a manifest.")
    if importer:
        return Recognised(_wanted(await importer.convert(offer), offer.part), importer)
    if manifest:
        return await _from_manifest(manifest, offer, link)
    if offer.folder:
        return await _whole_folder(offer, offer.folder)
    _check_is_page(offer)
    linked = offer.response is not None and link is not False
    if not linked and (signed := await _signed_package(offer)):
        return signed
    files, notes = await gather_page(offer, pages_only=linked)
    draft = Draft(offer.name, files, notes=() if linked else tuple(notes))
    return Recognised([draft], link=offer.uri if linked else "")


def _check_flags(options: Mapping[str, str], importer: Importer | None) -> None:
    for flag in options:
        if importer is None or flag not in importer.flags:
            owners = " and ".join(one.title for one in IMPORTERS if flag in one.flags)
            raise InvalidPayload(f"{flag} is for {owners} sources, and this is not one.")


def _wanted(drafts: list[Draft], part: str) -> list[Draft]:
    chosen = [
        draft
        for draft in drafts
        if not (part and draft.part) or part in (draft.part, draft.part.rpartition("/")[2])
    ]
    if not chosen:
        others = f" It has {some([draft.part for draft in drafts], 12)}." if drafts else ""
        raise NotFound(f"The source has no {part or 'app to install'}.{others}")
    return chosen


async def _from_manifest(manifest: Manifest, offer: Offer, link: bool | None) -> Recognised:
    linked = (manifest.links and offer.response is not None) if link is None else link
    draft = Draft(offer.name, await download(manifest, offer))
    return Recognised([draft], link=manifest.urls.get(ENTRY, offer.uri) if linked else "")


async def _whole_folder(offer: Offer, folder: Path) -> Recognised:
    return Recognised([await asyncio.to_thread(from_folder, offer.gate, offer.name, folder)])


async def _signed_package(offer: Offer) -> Recognised | None:
    """A signature covers all of a package, so its front page cannot be installed alone."""
    page = path_of(offer.uri)
    if not offer.local:
        front = page.name in (ENTRY, "index.md") or offer.uri.endswith("/")
        files = await download_signed(offer) if front else None
        return Recognised([Draft(offer.name, files)]) if files else None
    front = page.name == ENTRY or (page.name == "index.md" and not page.with_name(ENTRY).exists())
    signed = front and page.with_name(SIGNATURE).exists()
    return await _whole_folder(offer, page.parent) if signed else None


def from_folder(gate: Gate, name: str, folder: Path) -> Draft:
    front = next((page for page in (ENTRY, "index.md") if (folder / page).exists()), None)
    if front is None:
        apps = [page.partition("/")[0] for page in files_like(gate, folder, [f"*/{ENTRY}"])]
        inner = f" These folders in it do: {some(apps, 12)}." if apps else ""
        raise InvalidTarget(f"{name} holds no {ENTRY} or SKILL.md.{inner}", "/install --help")
    files, notes = package_files(gate, folder)
    if front not in files:
        raise InvalidTarget(f"{name}/{front} is not a file that may be read.")
    refuse_unusual_text(folder / front, Body.of(content_of(files[front])))
    return Draft(name, files | {ENTRY: files[front]}, notes=tuple(notes))


def _check_is_page(offer: Offer) -> None:
    start = offer.data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not start:
        raise InvalidTarget(f"{offer.name} is empty.")
    named = offer.uri.partition("?")[0].lower()
    markup = start.startswith((b"<!doctype", b"<html")) or b"\0" in start
    data = start.startswith(b"{") or named.endswith((".json", ".yaml", ".yml", ".toml"))
    if markup or (data and not named.endswith(".md")):
        fault = _json_fault(offer.data) if named.endswith(".json") else ""
        raise InvalidTarget(f"{offer.name} is not {fault or _KINDS}.", "/install --help")


def _json_fault(data: bytes) -> str:
    try:
        parse_json(Body.of(data).text())
    except ValueError as error:
        return f"valid JSON: {error}"
    return ""

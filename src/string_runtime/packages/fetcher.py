"""Reads a source, and what it refers to, through the guard."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from string_runtime.body import MIB, RESULT_LIMIT, Body, off_loop
from string_runtime.documents.web.manifests import Manifest
from string_runtime.effects.files import read_file
from string_runtime.effects.gate import UNRULED, Gate
from string_runtime.effects.http.request import EventStream, Request, Response, encode_url
from string_runtime.effects.staging import Allowance, unpack
from string_runtime.errors import InvalidTarget, LoadError, NotFound, StringError
from string_runtime.packages.github import GitHubPath, parse_github_file
from string_runtime.packages.importers.importer import EVENTS, Offer
from string_runtime.packages.location import Location
from string_runtime.paths import path_of
from string_runtime.trust.effects import Read
from string_runtime.trust.origin import CALLER, Kind, Origin

if TYPE_CHECKING:
    from string_runtime.effects.http.client import Http

_LARGEST_FILE = 100 * MIB
_AT_ONCE = 8
# No wildcard: an MCP endpoint would answer one with a stream that never ends.
_ACCEPT = "application/json, text/markdown, text/plain, application/yaml, application/*;q=0.5"


@dataclass(frozen=True, slots=True)
class Fetcher:
    """`http` is asked for only when something is remote, since loading it is slow."""

    http: Callable[[], "Http"]
    gate: Gate
    env: Mapping[str, str]

    async def offer(self, location: Location, options: Mapping[str, str], scratch: Path) -> Offer:
        """The source, for the importers to look at. A remote folder is unpacked in `scratch`."""
        data, folder, response = b"", None, None
        if location.path:
            uri = location.path.as_uri()
            origin = Origin(Kind.LOCAL, uri)
            if location.path.is_dir():
                await self.gate.check(Read(location.path))
                folder = location.path
            else:
                data = await self._read_file(location.path, CALLER)
        elif github := location.github:
            uri = github.url
            origin = Origin(Kind.REMOTE, uri)
            if github.is_file:
                data = await self.read(uri, origin)
            else:
                body = await self._from_github(github, github.tarball(self.env, RESULT_LIMIT))
                await asyncio.to_thread(unpack, body, github.path, scratch)
                folder = scratch
        else:
            try:
                response = await self._get(location.address, CALLER)
            except EventStream:
                response = Response(200, location.address, (), Body.of(b""), EVENTS, False)
            uri, data = response.url, response.body.read()
            origin = Origin(Kind.REMOTE, uri, private=response.private)
        return Offer(
            uri=uri,
            name=location.name,
            data=data,
            folder=folder,
            response=response,
            options=options,
            part=location.part,
            read=partial(self.read, origin=origin),
            gate=self.gate if location.path else UNRULED,  # A download is in String's own folder.
            env=self.env,
        )

    async def read(self, uri: str, origin: Origin) -> bytes:
        uri = uri.partition("#")[0]
        if uri[:5].lower() == "file:":
            return await self._read_file(path_of(uri), origin)
        if not uri.lower().startswith(("http://", "https://")):
            raise InvalidTarget(f"{uri[:80]} is neither a file nor an http(s) URL.")
        # The caller's token opens the repository that the caller named, and no other.
        file, home = parse_github_file(uri), parse_github_file(origin.uri)
        if file and home and (file.owner, file.repo) == (home.owner, home.repo):
            return (await self._from_github(file, file.contents(self.env, _LARGEST_FILE))).read()
        response = await self._get(uri, origin)
        return successful(response).read()

    async def _read_file(self, path: Path, origin: Origin) -> bytes:
        body = await read_file(self.gate, path, origin, _LARGEST_FILE)
        return await off_loop(body.size, body.read)

    async def _get(self, url: str, origin: Origin) -> Response:
        request = Request("GET", encode_url(url), (("Accept", _ACCEPT),), limit=_LARGEST_FILE)
        return await self.http().send(request, origin, self.gate, self.env, browsing=True)

    async def _from_github(self, place: GitHubPath, request: Request) -> Body:
        response = await self.http().send(request, CALLER, self.gate, self.env)
        if response.status == 404:
            private = "" if request.credentials else " A private one needs GITHUB_TOKEN."
            raise NotFound(f"GitHub has no {place.address}.{private}")
        return successful(response)


def successful(response: Response) -> Body:
    from string_runtime.effects.http.errors import status_error

    if not response.ok:
        raise status_error(response)
    return response.body


async def download(manifest: Manifest, offer: Offer) -> dict[str, bytes]:
    """Every file of a manifest. One that cannot be had fails them all."""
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

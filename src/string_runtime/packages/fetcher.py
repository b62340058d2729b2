"""Reads a source, and what it refers to, through the guard."""

import asyncio
import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlencode, urlsplit

from string_runtime.actions.auth import signature
from string_runtime.body import MIB, RESULT_LIMIT, Body, off_loop
from string_runtime.documents.web.manifests import Manifest
from string_runtime.effects.files import read_file, read_unasked
from string_runtime.effects.gate import UNRULED, Gate
from string_runtime.effects.git import Redirected, fetch_archive
from string_runtime.effects.http.request import EventStream, Request, Response, encode_url
from string_runtime.effects.staging import Allowance, unpack
from string_runtime.errors import InvalidTarget, LoadError, NotFound, StringError
from string_runtime.packages.contents import real_inside
from string_runtime.packages.git import GitPath
from string_runtime.packages.github import GitHubPath, parse_github_file
from string_runtime.packages.importers.importer import EVENTS, HOW_TO_SIGN_IN, Offer
from string_runtime.packages.location import COMMAND, Location
from string_runtime.paths import inside, path_of, real_path, without_login
from string_runtime.sfmd.body_template import JSON
from string_runtime.text.text import Text
from string_runtime.trust.effects import Read
from string_runtime.trust.origin import CALLER, Kind, Origin
from string_runtime.trust.remote import web_origin

if TYPE_CHECKING:
    from string_runtime.effects.http.client import Http

_LARGEST_FILE = 100 * MIB
_AT_ONCE = 8
_GIT_GREETING = "/info/refs?service=git-upload-pack"
_GIT_REFS = "application/x-git-upload-pack-advertisement"
# No wildcard: an MCP endpoint would answer one with a stream that never ends.
_ACCEPT = "application/json, text/markdown, text/plain, application/yaml, application/*;q=0.5"
_LOGIN_PATH = re.compile(r"(?i)log[-_]?[io]n|sign[-_]?in|auth|sso|session")
_PASSWORD_FIELD = re.compile(rb"""(?i)<input[^>]{0,500}type=["']?password""")


@dataclass(frozen=True, slots=True)
class Fetcher:
    """`http` is asked for only when something is remote, since loading it is slow.

    `stored` has the values of the app that is being installed, for a source behind a login.
    """

    http: Callable[[], Awaitable["Http"]]
    gate: Gate
    env: Mapping[str, str]
    stored: Mapping[str, str] = field(default_factory=dict, repr=False)

    async def offer(self, location: Location, options: Mapping[str, str], scratch: Path) -> Offer:
        """The source, for the importers to look at. A remote folder is unpacked in `scratch`."""
        if location.git:
            return await self._offer_from_git(location, location.git, options, scratch)
        data, folder, response, commit = b"", None, None, ""
        if location.path:
            uri = location.path.as_uri()
            origin = Origin(Kind.LOCAL, uri)
            if location.path.is_dir():
                await self.gate.check(Read(location.path))
                folder = location.path
            else:
                data = await self._read_file(location.path, CALLER)
        elif location.address.startswith(COMMAND):
            uri, origin = location.address, CALLER
        elif github := location.github:
            uri = github.url
            origin = Origin(Kind.REMOTE, uri)
            if github.is_file:
                data = await self.read(uri, origin, github)
            else:
                body = await self._from_github(github, github.tarball(self.env, RESULT_LIMIT))
                commit = await asyncio.to_thread(unpack, body, github.path, scratch)
                folder = scratch
        else:
            try:
                response = await self._get_source(location.address, options)
            except EventStream:
                response = Response(200, location.address, (), Body.of(b""), EVENTS, False)
            uri, data = response.url, response.body.read()
            origin = Origin(Kind.REMOTE, uri, private=response.private)
        return Offer(
            uri=uri,
            name=location.name,
            data=await off_loop(len(data), lambda: _as_plain_text(data)),
            folder=folder,
            response=response,
            options=options,
            part=location.part,
            read=partial(self.read, origin=origin, named=location.github),
            gate=self.gate if location.path else UNRULED,  # A download is in String's own folder.
            env=self.env,
            address=location.address if response else "",
            query=partial(self._query, location.address, options) if response else None,
            commit=commit,
        )

    async def _offer_from_git(
        self, location: Location, git: GitPath, options: Mapping[str, str], scratch: Path
    ) -> Offer:
        try:
            archive = await fetch_archive(self.gate, self.env, git.url, git.ref, git.path)
        except Redirected:
            moved = await self._new_address(git.url)
            archive = await fetch_archive(self.gate, self.env, moved, git.ref, git.path)
        commit = await asyncio.to_thread(unpack, archive, "", scratch)
        if not os.path.lexists(scratch / git.path):
            raise NotFound(f"{git.path} is a submodule, or is marked export-ignore.")
        path = real_inside(scratch / git.path, scratch)

        async def read(uri: str) -> bytes:
            """Of local files, a repository reaches only its own."""
            if uri[:5].lower() != "file:":
                return await self.read(uri, Origin(Kind.REMOTE, git.source))
            file = Path(real_path(path_of(uri)))
            if not inside(file, real_path(scratch)) or not file.is_file():
                raise NotFound(f"The repository has no file {path_of(uri).name}.")
            return await asyncio.to_thread(read_unasked(UNRULED, file, _LARGEST_FILE).read)

        data = b"" if path.is_dir() else await read(path.as_uri())
        return Offer(
            uri=path.as_uri(),
            name=location.name,
            data=await off_loop(len(data), lambda: _as_plain_text(data)),
            folder=path if path.is_dir() else None,
            response=None,
            options=options,
            part=location.part,
            read=read,
            gate=UNRULED,
            env=self.env,
            is_unpacked=True,
            commit=commit,
        )

    async def _new_address(self, url: str) -> str:
        """Where a repository's redirects lead, each of them judged. A login stays on its server."""
        public = without_login(url)
        answer = await self._get(public.rstrip("/") + _GIT_GREETING, CALLER)
        if not answer.url.endswith(_GIT_GREETING):
            elsewhere = answer.url.partition("?")[0]
            raise LoadError(f"{public} redirects to {elsewhere}, which is no repository.")
        moved = urlsplit(answer.url.removesuffix(_GIT_GREETING))
        if web_origin(answer.url) == web_origin(public):
            moved = moved._replace(netloc=urlsplit(url).netloc)
        return moved.geturl()

    async def is_repository(self, url: str) -> bool:
        """Whether git's own protocol answers at an address that does not say so."""
        try:
            answer = await self._get(url.rstrip("/") + _GIT_GREETING, CALLER)
        except StringError:
            return False
        return answer.ok and answer.media == _GIT_REFS

    async def read(self, uri: str, origin: Origin, named: GitHubPath | None = None) -> bytes:
        uri = uri.partition("#")[0]
        if uri[:5].lower() == "file:":
            return await self._read_file(path_of(uri), origin)
        if not uri.lower().startswith(("http://", "https://")):
            raise InvalidTarget(f"{uri[:80]} is neither a file nor an http(s) URL.")
        # The caller's token opens the repository that the caller named, and no other.
        file, home = parse_github_file(uri), named or parse_github_file(origin.uri)
        if file and home and (file.owner, file.repo) == (home.owner, home.repo):
            file = replace(file, names_host=home.names_host)
            return (await self._from_github(file, file.contents(self.env, _LARGEST_FILE))).read()
        response = await self._get(uri, origin)
        return successful(response).read()

    async def _read_file(self, path: Path, origin: Origin) -> bytes:
        body = await read_file(self.gate, path, origin, _LARGEST_FILE)
        return await off_loop(body.size, body.read)

    async def _get_source(self, url: str, options: Mapping[str, str]) -> Response:
        """Credentials go only to a source that asks for them, and only on the app's own server."""
        response = await self._get(url, CALLER)
        if _asks_to_sign_in(url, response) and self._credential(url, options):
            response = await self._send_signed(_get_request(url), options, self.gate)
        if response.ok and _asks_to_sign_in(url, response):
            raise LoadError(f"That address leads to a login page. {HOW_TO_SIGN_IN}")
        return response

    def _credential(self, url: str, options: Mapping[str, str]) -> tuple[str, str, str] | None:
        """The place, name and value that `--auth` stands for, if its value is set."""
        is_own = web_origin(options.get("--base-url", url)) == web_origin(url)
        if "--auth" not in options or not is_own:
            return None
        from string_runtime.packages.importers.openapi.app import chosen_ways

        ((credential,),) = chosen_ways(options["--auth"])
        if not self.stored.get(credential.variables[0]):
            return None
        return signature(credential, self.stored)

    async def _send_signed(
        self, request: Request, options: Mapping[str, str], gate: Gate
    ) -> Response:
        """The reply's address is without the key, since an app's files are made from it."""
        client = await self.http()
        credential = self._credential(request.url, options)
        if credential is None:
            return await client.send(request, CALLER, gate, self.env, browsing=True)
        place, name, value = credential
        url, headers = request.url, request.headers
        if place == "query":
            url = _without_parameter(url, name)
            url += ("&" if "?" in url else "?") + urlencode({name: value}, quote_via=quote)
        elif place == "cookie":
            headers = (*headers, ("Cookie", f"{name}={value}"))
        else:
            headers = (*headers, (name, value))
        request = request._replace(url=url, headers=headers, credentials=True)
        response = await client.send(request, CALLER, gate, self.env, browsing=True)
        if place == "query":
            return response._replace(url=_without_parameter(response.url, name))
        return response

    async def _query(self, url: str, options: Mapping[str, str], document: str) -> Response:
        """It takes a POST, but is a read to the policy."""
        headers = (("Accept", JSON), ("Content-Type", JSON))
        request = Request(
            "POST", encode_url(url), headers, json.dumps({"query": document}).encode()
        )
        return await self._send_signed(request, options, self.gate.with_intent(reads_only=True))

    async def _get(self, url: str, origin: Origin) -> Response:
        client = await self.http()
        return await client.send(_get_request(url), origin, self.gate, self.env, browsing=True)

    async def _from_github(self, place: GitHubPath, request: Request) -> Body:
        client = await self.http()
        response = await client.send(request, CALLER, self.gate, self.env)
        if response.status == 404:
            _, (token, *_) = place.server(self.env)
            private = "" if request.credentials else f" A private one needs {token}."
            raise NotFound(f"GitHub has no {place.address}.{private}")
        return successful(response)


def _get_request(url: str) -> Request:
    return Request("GET", encode_url(url), (("Accept", _ACCEPT),), limit=_LARGEST_FILE)


def _without_parameter(url: str, name: str) -> str:
    address, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair and unquote(pair.partition("=")[0]) != name]
    return f"{address}?{'&'.join(kept)}" if kept else address


def _asks_to_sign_in(url: str, response: Response) -> bool:
    if not response.ok:
        return response.status in (401, 403)
    if "html" not in response.media:
        return False
    path = urlsplit(response.url).path
    was_sent_there = path != urlsplit(url).path and _LOGIN_PATH.search(path)
    return bool(was_sent_there or _PASSWORD_FIELD.search(response.body.read(0, MIB)))


def _as_plain_text(data: bytes) -> bytes:
    """A source that was saved in UTF-16 or with CR line ends is read like any other."""
    text = Text.of(data)
    if text.binary or (text.bom in (b"", BOM_UTF8) and not text.cr_ends):
        return data
    return text.data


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

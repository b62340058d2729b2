"""Loading what the caller means by an address, given what the topic has open and has named."""

import os
import re
import zlib
from pathlib import Path
from urllib.parse import urljoin

from string_runtime.body import IN_MEMORY, Body
from string_runtime.calls.call import Call
from string_runtime.documents.address import APP, WEB, Address, Scheme, parse_address
from string_runtime.documents.links import declare_links, via_of
from string_runtime.documents.page import Page, fetch, held_page, require_page
from string_runtime.documents.parts import data_of
from string_runtime.errors import Conflict, InvalidTarget, NotAllowed, NotFound
from string_runtime.paths import inside, joined, path_of, resolve_url, uri_of
from string_runtime.sfmd.words import did_you_mean, unquoted
from string_runtime.store.held import HELD_VIEW
from string_runtime.store.shortcuts import Shortcut
from string_runtime.store.topics import UNNUMBERED, Held
from string_runtime.trust.origin import CALLER, Origin, decode_origin
from string_runtime.trust.remote import same_origin

_BARE_URL = re.compile(
    r"(?i)(?:(?P<local>localhost|\d{1,3}(?:\.\d{1,3}){3})"
    r"|(?:[a-z0-9-]{1,63}\.){1,8}(?:com|org|net|io|dev|[a-z]{2,24}(?=(?::\d+)?/)))"
    r"(?::\d{1,5})?(?:/[^\s'\"]*)?"
)
_GUESSED_AMONG = 500


async def load(call: Call, target: str) -> Page:
    address = parse_address(target, call.exists)
    try:
        page = await _load(call, address)
    except NotFound as error:
        url = _BARE_URL.fullmatch(target)
        if url and not call.exists(target.partition("/")[0]):
            scheme = "http" if url["local"] else "https"
            error.hints = (f"/open {scheme}://{target}", *error.hints)
        raise
    if not address.part:
        return page
    page.require_readable()
    return page._replace(block=address.part)


def shortcut(call: Call, name: str) -> Shortcut:
    shortcuts = call.topic.shortcuts
    found = shortcuts.get(name)
    if not found:
        known = [f"@{each}" for each in shortcuts.live()[-_GUESSED_AMONG:]]
        guess = did_you_mean(f"@{name}", known)
        raise NotFound(f"No shortcut @{name} in topic {call.topic.name}.{guess}", "/nav page")
    return found


async def held_result(call: Call, name: str) -> Held:
    """The data that `@out` or `@out-N` stands for."""
    topic, held = call.topic, call.services.held
    call.record.read_held = True
    number = int(name.removeprefix("@out-")) if name != "@out" else topic.latest
    if number == UNNUMBERED:
        return await _unnumbered(call)
    if name == "@out" and not number:
        newest = [f"/open @out-{topic.results}"] if topic.results else []
        raise NotFound("The previous command left no @out.", *newest)
    found = held.get(topic, number)
    if found.media == HELD_VIEW:
        return await _as_held(call, found.base, number)
    return found


def checksum(body: Body) -> str:
    """Tells whether a file or a page is still what it was, without reading all of a large one."""
    ends = (body.read(0, IN_MEMORY), body.read(max(IN_MEMORY, body.size - IN_MEMORY)))
    return f"{body.size}:{zlib.crc32(ends[1], zlib.crc32(ends[0]))}"


async def _unnumbered(call: Call) -> Held:
    topic = call.topic
    if topic.unnumbered:
        return topic.unnumbered
    if not topic.latest_at:
        return call.services.held.get_unnumbered(topic)
    address, expected = topic.latest_at
    found = await _as_held(call, address, UNNUMBERED)
    if checksum(found.body) != expected:
        raise Conflict(f"@out was {address}, which has changed since.", f"/open {address}")
    return found


async def _as_held(call: Call, address: str, number: int) -> Held:
    page = await load(call, unquoted(address))
    data = await data_of(call, page)
    return Held(number, data.body, data.media, page.source.uri, via_of(data.origin))


async def _load(call: Call, address: Address) -> Page:
    name = address.name
    match address.scheme:
        case Scheme.CURRENT:
            return await require_page(call)
        case Scheme.HELD:
            return await held_page(await held_result(call, name))
        case Scheme.SHORTCUT:
            return await _load_shortcut(call, name.removeprefix("@"), address.part)
        case Scheme.APP:
            return await _load_app(call, name)
        case Scheme.URL:
            # A part of the open page needs no second request.
            return await _follow(call, f"{name}#{address.part}", CALLER)
    place = call.topic.place
    if place and place.uri.startswith(WEB) and not _is_the_users(call, name):
        return await _load_from_site(call, name, place.uri)
    return await _load_path(call, name)


def _is_the_users(call: Call, name: str) -> bool:
    """A file of the user's wins over a page of the open site. `/` and `/docs` are the site's."""
    if name.startswith("~"):
        return True
    return call.exists(name) and call.path(name).parent != Path("/")


async def _load_shortcut(call: Call, name: str, part: str) -> Page:
    topic = call.topic
    if not topic.place and topic.app and not topic.shortcuts.get(name):
        await declare_links(call, await require_page(call))
    value, via, _ = shortcut(call, name)
    origin = decode_origin(via)
    if isinstance(value, str):
        if re.match(r"[A-Za-z]+:", value):
            link = f"{value.partition('#')[0]}#{part}" if part else value
            return await _follow(call, link, origin)
        if origin.local:
            return await _load_path(call, value)
        if origin.uri.startswith(WEB) and ("/" in value or value.endswith(".md")):
            on_site = topic.place and same_origin(topic.place.uri, origin.uri)
            base = topic.place.uri if topic.place and on_site else origin.uri
            return await _follow(call, urljoin(base, value), origin)
    raise InvalidTarget(f"@{name} is a value to pass to an action, not a link.", f"/info @{name}")


async def _follow(call: Call, link: str, via: Origin) -> Page:
    """Load the absolute address of a link that `via` supplied."""
    uri, _, block = link.partition("#")
    place = call.topic.place
    if APP.fullmatch(uri):
        if not via.local:
            raise NotAllowed("Remote content may not open an installed app.")
        return (await _load_app(call, uri))._replace(block=block)
    if block and place and place.uri == uri and uri.startswith(WEB):
        return (await require_page(call))._replace(block=block)
    return await fetch(call, link, via)


async def _load_app(call: Call, address: str) -> Page:
    from urllib.parse import quote as percent_encode

    found = APP.fullmatch(address)
    assert found
    name, config, page = found.groups()
    package = call.packages.require(name)
    if config:
        call.topic.configs[package.name] = config.removeprefix(":")
    elif not page:
        call.topic.configs.pop(package.name, None)
    return await fetch(call, urljoin(package.uri, percent_encode(page or "")), CALLER)


async def _load_from_site(call: Call, name: str, base: str) -> Page:
    try:
        return await fetch(call, resolve_url(base, name) or name, CALLER)
    except NotFound:
        if call.exists(name) or call.packages.get(name):
            return await _load_path(call, name)
        raise


async def _load_path(call: Call, name: str) -> Page:
    """In the workspace, else beside the open file, else an app. In an app, its own files first."""
    if not name.startswith(("/", "~")):
        in_workspace = call.exists(name)
        here = _open_file(call)
        in_app = here and inside(here, joined(call.home, "packages")) and name.strip("./")
        if here and (in_app or not in_workspace):
            beside = os.path.normpath((here if here.is_dir() else here.parent) / name)
            if os.path.exists(beside):
                return await fetch(call, Path(beside).as_uri(), CALLER)
        app = None if in_workspace else APP.fullmatch(f"app:{name}")
        if app and not call.exists(app[1]) and call.packages.get(app[1]):
            return await _load_app(call, app[0])
    return await fetch(call, uri_of(call.path(name)), CALLER)


def _open_file(call: Call) -> Path | None:
    place, app = call.topic.place, call.topic.app
    if place and place.uri.startswith("file:"):
        return path_of(place.uri)
    if not app:
        return None
    return joined(call.packages.shelf_of(call.packages.get(app)).packages, app)

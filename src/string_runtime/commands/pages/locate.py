"""What the caller means by a target: a shortcut, a result, an app, a URL or a path."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urljoin

from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.registry import registry
from string_runtime.commands.pages.menus import declare_links
from string_runtime.commands.pages.page import WEB, Page, fetch, held_page, require_page
from string_runtime.documents.files import path_of
from string_runtime.effects.http.request import resolve_url
from string_runtime.errors import InvalidTarget, NotAllowed, NotFound
from string_runtime.paths import inside, joined, uri_of
from string_runtime.sfmd.words import did_you_mean, scan_words
from string_runtime.store.shortcuts import HELD, Shortcut
from string_runtime.trust.origin import CALLER, Origin, decode_origin
from string_runtime.trust.remote import same_origin

_APP = re.compile(r"(?:app|tool):([\w-]+)((?::[\w-]+)*)(?:/(.+))?")
_SHORTCUT = re.compile(r"@([\w.-]+)")
_BARE_URL = re.compile(
    r"(?i)(?:(?P<local>localhost|\d{1,3}(?:\.\d{1,3}){3})"
    r"|(?:[a-z0-9-]{1,63}\.){1,8}(?:com|org|net|io|dev|[a-z]{2,24}(?=(?::\d+)?/)))"
    r"(?::\d{1,5})?(?:/[^\s'\"]*)?"
)
_COLON_RANGE = re.compile(r"(.{1,4096}?)(?::| (?:--lines )?)L?(\d{1,12}(?:-L?\d{1,12})?)")


def one_target(args: str) -> str:
    """The whole of `args`, so that a name with spaces needs no quotes."""
    if not re.search(r"""["'\\]""", args):
        return args.strip()
    return " ".join(word.text for word in scan_words(args))


def shortcut(call: Call, name: str) -> Shortcut:
    if found := call.topic.shortcuts.get(name):
        return found
    guess = did_you_mean(f"@{name}", [f"@{known}" for known in call.topic.shortcuts.live()[-500:]])
    raise NotFound(f"No shortcut @{name} in topic {call.topic.name}.{guess}", "/nav page")


async def load(call: Call, target: str) -> Page:
    """No target, or only a `#block`, means the current document."""
    name, block = _split_block(call, target)
    try:
        page = await _load(call, name) if name else await require_page(call)
    except NotFound as error:
        if (url := _BARE_URL.fullmatch(target)) and not _existing(call, target.partition("/")[0]):
            error.hints = (f"/open http{'' if url['local'] else 's'}://{target}", *error.hints)
        raise
    return page._replace(block=block) if block else page


async def follow(call: Call, address: str, via: Origin) -> Page:
    """Load the absolute address of a link that `via` supplied."""
    if app := _APP.fullmatch(address.partition("#")[0]):
        if not via.local:
            raise NotAllowed("Remote content may not open an installed app.")
        return (await _load_app(call, app))._replace(block=address.partition("#")[2])
    uri, _, block = address.partition("#")
    if block and call.topic.place and call.topic.place.uri == uri and uri.startswith(WEB):
        return (await require_page(call))._replace(block=block)
    return await fetch(call, address, via)


def _split_block(call: Call, target: str) -> tuple[str, str]:
    ranged = None if target.startswith((*WEB, "app:", "tool:")) else _COLON_RANGE.fullmatch(target)
    if not ranged and "#" not in target:
        return target, ""
    parts = (ranged[1], f"L{ranged[2]}") if ranged else target.rpartition("#")[::2]
    # A file's own name may hold a `#`.
    whole = not target.startswith(WEB) and _existing(call, target)
    return (target, "") if whole else (parts[0].strip(), parts[1])


async def _load(call: Call, name: str) -> Page:
    if (short := _SHORTCUT.fullmatch(name)) and not _existing(call, name):
        return await _load_shortcut(call, short[1])
    if app := _APP.fullmatch(name):
        return await _load_app(call, app)
    if re.match(r"[A-Za-z]+://", name):
        return await fetch(call, name.replace("chanflow://", "https://", 1), CALLER)
    place = call.topic.place
    if place and place.uri.startswith(WEB):
        return await _load_from_web(call, name, place.uri)
    return await _load_path(call, name)


async def _load_shortcut(call: Call, name: str) -> Page:
    if held := HELD.fullmatch(name):
        return await held_page(call, int(held[1]) if held[1] else None)
    if not call.topic.place and call.topic.app and not call.topic.shortcuts.get(name):
        await declare_links(call, await require_page(call))
    value, via, _ = shortcut(call, name)
    origin = decode_origin(via)
    if isinstance(value, str) and re.match(r"[A-Za-z]+:", value):
        return await follow(call, value, origin)
    if isinstance(value, str) and origin.local:
        return await _load_path(call, value)
    if isinstance(value, str) and origin.uri.startswith(WEB) and re.search(r"/|\.md$", value):
        place = call.topic.place
        base = place.uri if place and same_origin(place.uri, origin.uri) else origin.uri
        return await follow(call, urljoin(base, value), origin)
    raise InvalidTarget(f"@{name} is a value to pass to an action, not a link.", f"/info @{name}")


async def _load_app(call: Call, address: re.Match[str]) -> Page:
    name, config, inside = address.groups()
    package = registry(call).require(name)
    if config:
        call.topic.configs[package.name] = config[1:]
    elif not inside:
        call.topic.configs.pop(package.name, None)
    return await fetch(call, urljoin(package.uri, quote(inside or "")), CALLER)


async def _load_from_web(call: Call, name: str, base: str) -> Page:
    local = _existing(call, name)
    if name.startswith("~") or (local and name.startswith("/") and local.parent != Path("/")):
        return await _load_path(call, name)
    try:
        return await fetch(call, resolve_url(base, name) or name, CALLER)
    except NotFound:
        if local or registry(call).get(name):
            return await _load_path(call, name)
        raise


async def _load_path(call: Call, name: str) -> Page:
    if name.startswith(("/", "~")):
        return await fetch(call, call.path(name).as_uri(), CALLER)
    in_workspace, place = _existing(call, name), call.topic.place
    packages = joined(call.home, "packages")
    here = path_of(place.uri) if place and place.uri.startswith("file:") else None
    here = here or (joined(packages, call.topic.app) if call.topic.app else None)
    if here and (not in_workspace or (inside(here, packages) and name.strip("./"))):
        beside = os.path.normpath((here if here.is_dir() else here.parent) / name)
        if os.path.exists(beside):
            return await fetch(call, Path(beside).as_uri(), CALLER)
    app = None if in_workspace else _APP.fullmatch(f"app:{name}")
    if app and not _existing(call, app[1]) and registry(call).get(app[1]):
        return await _load_app(call, app)
    return await fetch(call, uri_of(call.path(name)), CALLER)


def _existing(call: Call, name: str) -> Path | None:
    with suppress(InvalidTarget):
        return path if os.path.exists(path := call.path(name)) else None
    return None

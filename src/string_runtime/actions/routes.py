"""Which of an app's actions describes a method and a path, and where the app's server is."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from string_runtime.calls.call import Call
from string_runtime.calls.services import Services
from string_runtime.documents.owners import stored_for
from string_runtime.documents.page import Page, fetch
from string_runtime.effects.files import read_file
from string_runtime.errors import InvalidTarget
from string_runtime.paths import path_of
from string_runtime.sfmd.action import OTHER_VERBS, TEMPLATE_PART, literal
from string_runtime.text.terms import terms
from string_runtime.trust.origin import CALLER
from string_runtime.trust.remote import same_origin
from string_runtime.trust.secrets import Stored

# Parsing every fence of a large app would take seconds, and only their first lines matter here.
_FENCE = re.compile(r"^`{3,}act\.(\S+)\s*\n\s*(?:HTTP )?([A-Za-z-]+) +(\S+)(.*)(?:\n +\S.*)*", re.M)
_SERVER = re.compile(r"https?://[^/{]+(?=/|$)|\$\w+(?=/|$)", re.IGNORECASE)
_ROOT_SEGMENT = re.compile(r"api|rest|v?\d[\w.]*", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(?<!\\)\{[^{}]*\}")
_KEPT_APPS = 64
_NEAREST = 6
_NEARLY_ALL = 0.8


class Route(NamedTuple):
    """The first line of an HTTP action. `target` is the URL template that was `written`, made
    absolute. It `signs_in` if its fence names a stored value."""

    action_id: str
    method: str
    target: str
    signs_in: bool
    written: str


@dataclass(slots=True)
class _Branch:
    """The routes below one segment of a path. `patterns` are segments that hold placeholders."""

    fixed: dict[str, "_Branch"] = field(default_factory=dict)
    patterns: dict[str, "_Branch"] = field(default_factory=dict)
    actions: dict[str, Route] = field(default_factory=dict)

    def add(self, segments: Sequence[str], route: Route) -> None:
        branch = self
        for segment in segments:
            texts = [unquote(text).replace("\\", "") for text in _PLACEHOLDER.split(segment)]
            if len(texts) == 1:
                branch = branch.fixed.setdefault(texts[0], _Branch())
            else:
                branch = branch.patterns.setdefault(".+".join(map(re.escape, texts)), _Branch())
        branch.actions.setdefault(route.method, route)

    def find(self, segments: Sequence[str], method: str) -> Iterator[Route]:
        """The routes that match, the most exact first."""
        if not segments:
            if method in self.actions:
                yield self.actions[method]
            return
        segment = unquote(segments[0])
        if segment in self.fixed:
            yield from self.fixed[segment].find(segments[1:], method)
        for pattern in sorted(self.patterns, key=len, reverse=True):
            if re.fullmatch(pattern, segment):
                yield from self.patterns[pattern].find(segments[1:], method)


class Routes:
    """The paths of an app's own server: the one to which most of its actions go.

    usual: The route whose way of signing in serves for a path that none describes.
    """

    def __init__(self, routes: Sequence[Route], action_ids: Sequence[str]) -> None:
        served = [(found[0], each) for each in routes if (found := _SERVER.match(each.target))]
        if not served:
            raise InvalidTarget("This app has no server of its own, so it takes no path.")
        self.action_ids = tuple(action_ids)
        self._server = Counter(server for server, _ in served).most_common(1)[0][0]
        own = [each for server, each in served if server == self._server]
        self.usual = max(own, key=lambda each: (each.signs_in, each.method == "GET"))
        self._root = _Branch()
        paths = [_segments(each.target[len(self._server) :]) for each in own]
        for segments, route in zip(paths, own, strict=True):
            self._root.add(segments, route)
        self._base, self._shared = _bases_of(paths)
        self._paths = list(zip(paths, own, strict=True))

    def nearest(self, address: str) -> list[str]:
        """The described paths that have the most words of `address`, each with its methods."""
        by_path: dict[str, list[str]] = {}
        for segments, route in self._paths:
            if segments[: len(self._base)] == self._base:
                path = "/" + "/".join(segments[len(self._base) :])
                by_path.setdefault(path, []).append(route.method)
        wanted = set(terms(address)) - set(terms(" ".join(self._base)))
        ranked = []
        for path, methods in by_path.items():
            words = set(terms(_PLACEHOLDER.sub("", path)))
            if shared := words & wanted:
                line = f"{'|'.join(dict.fromkeys(methods))} {path}"
                ranked.append((-len(shared), len(words - wanted), len(path), line))
        return [line for *_, line in sorted(ranked)[:_NEAREST]]

    def resolve(
        self, method: str, address: str, stored: Mapping[str, Stored]
    ) -> tuple[str, Route | None]:
        """The URL template for `address`, and the route that describes it, if any."""
        base, shared = self._base, self._shared
        if self._server.startswith("$") and self._server[1:] in stored:
            address = _below(stored[self._server[1:]].value, address)
        if re.match(r"[A-Za-z][\w+.-]*://", address):
            if not same_origin(address, self._server) or "@" in address.split("/")[2]:
                raise InvalidTarget(f"A path goes only to the app's own server, {self._server}.")
            address = "/" + address.partition("://")[2].partition("/")[2]
            base, shared = [], []
        path = quote("/" + address.removeprefix("/"), safe="/%:@!$&'()*+,;=")
        segments = _segments(path)
        # The path may leave out all of the base, some of it, or none.
        prefixes = [shared[:length] for length in range(len(shared) + 1)]
        likeliest = next(each for each in prefixes if [*each, *segments][: len(base)] == base)
        for prefix in (likeliest, *prefixes):
            if route := next(self._root.find([*prefix, *segments], method), None):
                return self._url(prefix, path), route
        return self._url(likeliest, path), None

    def _url(self, prefix: Sequence[str], path: str) -> str:
        return "/".join([self._server, *prefix]) + literal(path)


def _below(server: str, address: str) -> str:
    """`address` without the URL or the base path of a server that is kept as a secret."""
    server = server.strip().rstrip("/")
    for start in (server, urlsplit(server).path):
        if f"{address}/".startswith(f"{start}/"):
            return address.removeprefix(start)
    return address


def _segments(path: str) -> list[str]:
    trimmed = re.split("[?#]", path)[0].removeprefix("/").removesuffix("/")
    return trimmed.split("/") if trimmed else []


def _shared(paths: Sequence[list[str]]) -> list[str]:
    """The fixed segments with which nearly all of the paths begin."""
    shared: list[str] = []
    while True:
        depth = len(shared) + 1
        start, count = Counter(tuple(path[:depth]) for path in paths).most_common(1)[0]
        if len(start) < depth or count < _NEARLY_ALL * len(paths) or _PLACEHOLDER.search(start[-1]):
            return shared
        shared = [*start]


def _bases_of(paths: Sequence[list[str]]) -> tuple[list[str], list[str]]:
    """What a path that no action describes is put after, such as `api/v1`; and the most that one
    which is described may leave out."""
    shared = _shared(paths)
    # A base leads to several names, where a collection such as `notes` leads to ids.
    following = {path[len(shared)] for path in paths if len(path) > len(shared)}
    is_base = len(following) > 1 and not any(map(_PLACEHOLDER.search, following))
    longest = shared if is_base else shared[:-1]
    roots = [index for index, each in enumerate(shared) if _ROOT_SEGMENT.fullmatch(each)]
    base = shared[: roots[-1] + 1] if roots else longest
    return base, max(base, longest, key=len)


async def routes_of(call: Call, page: Page) -> Routes:
    """Those of the app that `page` belongs to, which are kept; else those of the page itself."""
    plain = {name: each.value for name, each in stored_for(call, page).items() if each.plain}
    package = page.package
    if not package:
        return Routes([*_routes_in(page.source.body.text(), page.source.uri, {})], [*page.actions])
    kept = call.services.get(_kept_routes)
    key = (package.uri, package.fingerprint, *sorted(plain.items()))
    if package.folder and key in kept:
        return kept[key]
    routes: list[Route] = []
    for uri in call.packages.pages(package):
        if package.folder:
            body = await read_file(call.gate, path_of(uri), CALLER)
        else:
            body = (await fetch(call, uri, CALLER)).source.body
        routes += _routes_in(body.text(), uri, plain)
    action_ids = call.packages.action_ids(package.name)
    known = set(action_ids)
    if len(kept) >= _KEPT_APPS:
        kept.clear()
    kept[key] = Routes([each for each in routes if each.action_id in known], action_ids)
    return kept[key]


def _routes_in(text: str, uri: str, plain: dict[str, str]) -> Iterator[Route]:
    """Stored values that are no secret, such as `$BASE_URL`, are filled in."""

    def filled(part: re.Match[str]) -> str:
        if part["dollar"] in plain:
            return literal(plain[part["dollar"]].strip().rstrip("/"))
        return part[0]

    for fence in _FENCE.finditer(text):
        method, target = fence[2].upper(), TEMPLATE_PART.sub(filled, fence[3])
        if method in OTHER_VERBS:
            continue
        if not uri.startswith("file:") and not target.startswith("$"):
            target = urljoin(uri, target)
        signs_in = bool(re.search(r"\$[A-Z]", fence[0].replace(fence[3].partition("?")[0], "")))
        yield Route(fence[1], method, target, signs_in, fence[3])


def _kept_routes(_: Services) -> dict[object, Routes]:
    return {}

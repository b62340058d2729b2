"""A whole description as an app: its name, where its requests go, and how they sign in."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin, urlsplit

from string_runtime.actions.auth import describe_way
from string_runtime.errors import FormatError, InvalidPayload, TooLarge
from string_runtime.packages.importers.flags import Flags
from string_runtime.packages.importers.importer import Draft, PlainOffer
from string_runtime.packages.importers.inert import inert_line, plain_text
from string_runtime.packages.importers.openapi.description import Description
from string_runtime.packages.importers.openapi.operation import (
    Operation,
    Way,
    slot,
    to_action,
    url_text,
)
from string_runtime.packages.importers.openapi.signing_in import logs_in, prefix_in, rank
from string_runtime.packages.importers.pages import AppAction, UniqueNames, lay_out, readable
from string_runtime.packages.importers.schemas import Node, mapping, sequence, text
from string_runtime.packages.summary import flatten
from string_runtime.phrases import some
from string_runtime.sfmd.action import HTTP_VERBS, OTHER_VERBS, Action, Credential
from string_runtime.sfmd.action_check import HEADER_NAME
from string_runtime.sfmd.action_writer import without_accents
from string_runtime.workers import in_worker

_FILLER = re.compile(r"(?i)\b(?:swagger|openapi|rest|restful|web|apis?|the|v?\d+(?:\.\d+)*)\b")
_GENERIC = re.compile(
    r"admin|backend|client|core|data|default|defaulttitle|definition|developers?|docs|"
    r"documentation|endpoints?|events|external|fastapi|gateway|http|internal|json|my|open|"
    r"platform|public|reference|server|services?|spec|specification|version"
)
_DOMAIN_OWNER = re.compile(
    r"(?:[^.]+\.)*?([a-z0-9-]+)\.(?:(?:ac|com?|edu|gov|net|org)\.[a-z]{2}|[a-z]{2,})(?::\d+)?"
)
_NAME_WORDS = 4
_WAYS_SHOWN = 3
_SCHEME_NOTE = 160

_UNSET_SERVER = "$BASE_URL"
_ABSOLUTE = re.compile(r"https?://[^\s/?#]+", re.IGNORECASE)

_MOST_WAYS = 6
_VARIABLES = {
    "key": ("API_KEY",),
    "basic": ("USERNAME", "PASSWORD"),
    "bearer": ("TOKEN",),
    "other": ("AUTHORIZATION",),
    "oauth": ("CLIENT_ID", "CLIENT_SECRET"),
}
_ACCESS_TOKEN = Credential("bearer", ("ACCESS_TOKEN",))


class _InSeveralFiles(Exception):
    """The description refers to another file, which a worker cannot ask for."""


def openapi_app(offer: PlainOffer, read: Callable[[str], bytes]) -> Draft:
    """`read` gives the files that the description refers to. Call this in a thread."""
    if offer.is_large:
        with suppress(_InSeveralFiles):
            return in_worker(_openapi_app, offer, _no_other_file, when=True)
    return _openapi_app(offer, read)


def _no_other_file(uri: str) -> bytes:
    raise _InSeveralFiles


def _openapi_app(offer: PlainOffer, read: Callable[[str], bytes]) -> Draft:
    description, options = Description(offer.data, offer.uri, read), offer.options
    flags, servers = Flags(description), _Servers(description, options.get("--base-url"))
    security, ids = _Security(description, servers), UniqueNames(separator="_")
    operations = list(_operations(description))
    unassigned = not any(each.node.get("security") for each in operations)
    chosen = chosen_ways(options["--auth"]) if "--auth" in options else ()
    entries, left_out = [], []
    for operation in operations:
        server = servers.of(operation.path_item, operation.node)
        ways = chosen or security.ways(operation.node, unassigned=unassigned)
        try:
            id = ids.take(operation.name)
            action = readable(to_action(description, flags, operation, id, server, ways))
        except (FormatError, TooLarge) as error:
            left_out.append(f"{flatten(str(operation))} is left out: {error.message}")
            flags.schemas.allow_more()
            continue
        if action.auth and () not in action.auth and logs_in(action):
            action = replace(action, auth=(*action.auth, ()))
        entries.append(AppAction(action, _topics(operation)))

    actions = [entry.action for entry in entries]
    counts = Counter(each.auth for each in actions if each.auth)
    usual = max(counts, key=counts.__getitem__, default=())
    requires = _variables(usual[0]) if len(usual) == 1 else []
    if left_out and not entries:
        raise FormatError(f"Not installed. {left_out[0]}")
    notes = [*left_out, *_unconverted(description, operations)]
    if any(action.target.startswith(_UNSET_SERVER) for action in actions):
        requires.insert(0, _UNSET_SERVER[1:])
        lacking = f"No host is named for {servers.path}" if servers.path else "No server is named"
        notes.insert(0, f"{lacking}: /set {_UNSET_SERVER}, or install with --base-url URL.")
    signing_in = _how_to_sign_in(usual, security.abouts, actions)
    info = mapping(description.root.get("info"))
    title = flatten(text(info.get("title")))[:200]
    name = _name(title, servers.main) or offer.name
    pages = lay_out(
        name,
        title or name,
        text(info.get("description")) or text(info.get("summary")),
        entries,
        fields={"version": text(info.get("version"))[:40], "requires": requires},
        remarks="\n".join(signing_in),
    )
    pages |= flags.reference.pages()
    return Draft(name, pages, notes=(*notes, *description.notes), advice=tuple(signing_in[1:]))


def _operations(description: Description) -> Iterator[Operation]:
    root = description.root
    paths = description.resolve(root.get("paths")) | mapping(root.get("x-ms-paths"))
    for path, declared in paths.items():
        if path.startswith("x-"):
            continue
        item = description.resolve(declared)
        usual = {key: node for key, node in item.items() if key.upper() in HTTP_VERBS}
        if unknown := [key for key in item if key not in usual and _is_like_operation(key, item)]:
            description.note(f"{path}: {some(unknown)} is left out, since it is no HTTP method.")
        if not isinstance(declared, dict):
            description.note(f"{path} is left out: it holds no operations.")
        for method, node in (usual | mapping(item.get("additionalOperations"))).items():
            method = method.upper()
            if re.fullmatch("[A-Z][A-Z-]*", method) and method not in (*OTHER_VERBS, "CONNECT"):
                yield Operation(method, path, item, description.resolve(node))
            else:
                description.note(f"{method} {path} is left out: that method cannot be sent.")


def _is_like_operation(key: str, item: Node) -> bool:
    """Such as `connect`, a misspelt `gett` or API Gateway's `x-amazon-apigateway-any-method`."""
    return key != "additionalOperations" and bool(
        mapping(item[key]).keys() & {"responses", "operationId"}
    )


def _topics(operation: Operation) -> tuple[str, ...]:
    tag = next(map(text, sequence(operation.node.get("tags"))), "")
    segments = [each for each in operation.path.split("/") if each and "{" not in each]
    return (tag, *segments)


def _name(title: str, server: str) -> str:
    """From the title, or from the server's domain where the title could be any API's."""
    telling = _FILLER.sub(" ", without_accents(title))
    words = re.findall(r"[a-z0-9]+", telling.lower().replace("'", ""))
    owner = name_by_domain(server)
    if owner and all(map(_GENERIC.fullmatch, words)):
        return owner
    return "-".join(words[:_NAME_WORDS])


def name_by_domain(server: str) -> str:
    """`github` for `https://api.github.com`; empty for an address with no such owner."""
    owner = _DOMAIN_OWNER.fullmatch(server.lower().partition("//")[2].partition("/")[0])
    return owner[1] if owner else ""


def _variables(way: Way) -> list[str]:
    # A Basic password may be empty.
    needed = (each.variables[:1] if each.kind == "basic" else each.variables for each in way)
    return list(dict.fromkeys(name for names in needed for name in names))


def _how_to_sign_in(
    usual: tuple[Way, ...], abouts: dict[str, str], actions: Sequence[Action]
) -> list[str]:
    """The values to set, then what the description says of them, and any action that issues one."""
    ways = [way for way in usual[:_WAYS_SHOWN] if way]
    if not ways:
        return []
    options = [
        " and ".join(f"`${name}`" for each in way for name in each.variables) for way in ways
    ]
    lines = [f"To sign in, `/set` {', or '.join(options)}."]
    for credential in ways[0]:
        if about := abouts.get(credential.variables[0]):
            lines.append(f"Sent as {describe_way((credential,))}. {inert_line(about)}")
    first = ways[0][0]
    login = next(filter(logs_in, actions), None)
    if login and len(first.variables) == 1:
        pipe = f"| jq -r .FIELD > ${first.variables[0]}"
        lines.append(f"To store a token unseen, end {login.id} with `{pipe}`.")
    return lines


def _unconverted(description: Description, operations: Sequence[Operation]) -> Iterator[str]:
    if not operations:
        yield "The description has no operations to call."
    if hooks := mapping(description.root.get("webhooks") or description.root.get("x-webhooks")):
        yield f"Webhooks are calls to you, so are no actions: {flatten(', '.join(hooks))[:150]}"
    if callers := [str(each) for each in operations if each.node.get("callbacks")]:
        yield f"Callbacks are calls to you, so are no actions: {flatten(', '.join(callers))[:150]}"


class _Servers:
    """Where requests go. `main` is the URL template before each path, which may begin with
    `_UNSET_SERVER`. `path` is that of a server with no host, as in `/api/v2`."""

    def __init__(self, description: Description, base_url: str | None) -> None:
        self._description = description
        self._fixed = base_url is not None
        declared = description.servers() or [{"url": "/"}]
        first = self._expanded(mapping(next(iter(sequence(declared)), None)))
        self.path = url_text(first.rstrip("/")) if re.fullmatch(r"/[\w.~-][\w./~-]*", first) else ""
        if base_url is None:
            self.main = self._first(declared) or _UNSET_SERVER + self.path
        elif _ABSOLUTE.fullmatch(base_url):
            self.main = url_text(base_url) + self.path
        elif _ABSOLUTE.match(base_url) and not re.search(r"[?#]", base_url):
            self.main = url_text(base_url.rstrip("/"))
        else:
            raise InvalidPayload("--base-url takes a URL such as https://api.example.com/v1.")

    def of(self, path_item: Node, operation: Node) -> str:
        own = operation.get("servers") or path_item.get("servers")
        if self._fixed:
            return self.main
        return self._first(own) or self.main

    def absolute(self, url: str) -> str:
        """A token URL may be relative to the server. Empty when that is unknown."""
        if _ABSOLUTE.match(url):
            return url
        if self.main.startswith(_UNSET_SERVER):
            return ""
        return urljoin(self.main.replace("\\$", "$") + "/", url)

    def _first(self, declared: Any) -> str:
        urls = [*filter(None, (self._url(mapping(server)) for server in sequence(declared)))]
        if not urls:
            return ""
        secure = "https:" + urls[0].removeprefix("http:")
        return url_text(secure if secure in urls else urls[0])

    def _expanded(self, server: Node) -> str:
        """Its URL, with each variable at its default."""
        variables = mapping(server.get("variables"))

        def value(found: re.Match[str]) -> str:
            variable = mapping(variables.get(found[1]))
            values = (variable.get("default"), *sequence(variable.get("enum")))
            return next((text(each) for each in values if each is not None), found[0])

        return re.sub(r"\{([^{}]*)\}", value, text(server.get("url")).strip())

    def _url(self, server: Node) -> str:
        url, source = self._expanded(server), self._description.uri
        if url.startswith("//"):
            url = f"{'http' if source.startswith('http:') else 'https'}:{url}"
        elif re.match(r"[\w-]+(\.[\w-]+)*\.[a-z]{2,}(:\d+)?(/|$)", url):
            url = f"https://{url}"
        try:
            url = urljoin(source, url) if _ABSOLUTE.match(source) else url
            usable = _ABSOLUTE.match(url) and urlsplit(url).hostname and "{" not in url
        except ValueError:
            return ""
        return re.split("[?#]", url)[0].rstrip("/") if usable else ""


class _Security:
    """Security schemes, as `auth:` lines over the app's stored values.

    `abouts` has what the description says of each scheme, by its first variable.
    """

    def __init__(self, description: Description, servers: _Servers) -> None:
        self._description = description
        self._servers = servers
        self._schemes = description.security_schemes()
        self._counts = Counter(map(_family, self._schemes.values()))
        self.abouts: dict[str, str] = {}
        self._owners: dict[str, str] = {}
        self._options: dict[str, list[Credential]] = {}

    def ways(self, operation: Node, *, unassigned: bool) -> tuple[Way, ...]:
        """`unassigned`: no part of the description says which scheme applies, so any may."""
        requirements = operation.get("security", self._description.root.get("security"))
        if unassigned and requirements is None and self._schemes:
            requirements = [*({name: []} for name in self._schemes), {}]
        ways: list[Way] = []
        for requirement in sequence(requirements):
            ways += self._combinations(mapping(requirement))
        signed = sorted(filter(None, dict.fromkeys(ways)), key=rank)[:_MOST_WAYS]
        return (*signed, ()) if signed and () in ways else tuple(signed)

    def _combinations(self, requirement: Node) -> list[Way]:
        """Every scheme of a requirement applies, but a request has one `Authorization`."""
        ways: list[Way] = [()]
        for name, scopes in requirement.items():
            if name not in self._options:
                self._options[name] = self._credentials(name)
            asked = tuple(filter(None, map(text, sequence(scopes))))
            options = [
                replace(each, scopes=asked) if each.kind == "oauth" else each
                for each in self._options[name]
            ]
            ways = [
                way if slot(option) in map(slot, way) else (*way, option)
                for way in ways[:_MOST_WAYS]
                for option in options
            ] or ways
        return ways

    def _credentials(self, name: str) -> list[Credential]:
        scheme = self._schemes.get(name, {})
        family, place, key = _family(scheme), scheme.get("in"), text(scheme.get("name")).strip()
        if family == "key" and place in ("header", "query", "cookie"):
            if HEADER_NAME.fullmatch(key) or (key and place == "query"):
                about = flatten(text(scheme.get("description")))
                prefix = (
                    prefix_in(about) if (place, key.lower()) == ("header", "authorization") else ""
                )
                variables = self._variables(name, family)
                self.abouts[variables[0]] = flatten(plain_text(about, _SCHEME_NOTE))
                return [Credential(place, variables, key, prefix=prefix)]
        elif family in ("basic", "bearer"):
            return [Credential(family, self._variables(name, family))]
        elif family == "other":
            variables = self._variables(name, family)
            self._description.note(f"Security {name}: set ${variables[0]} to the whole header.")
            return [Credential("header", variables, "Authorization")]
        elif family == "oauth" and (url := self._servers.absolute(_token_url(scheme))):
            return [Credential("oauth", self._variables(name, family), url), _ACCESS_TOKEN]
        elif family in ("oauth", "sign-in"):
            self._description.note(f"Security {name}: get a token yourself, as $ACCESS_TOKEN.")
            return [_ACCESS_TOKEN]
        reason = f"{text(scheme.get('type'))} is not supported" if scheme else "it is not defined"
        self._description.note(f"Security {name} is left out: {reason}.")
        return []

    def _variables(self, name: str, family: str) -> tuple[str, ...]:
        """The usual names; where a family has several schemes, names made from each scheme's."""
        usual = _VARIABLES[family]
        if self._counts[family] == 1:
            return usual
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*|[0-9]+", name)
        stem = "_".join(words).upper()[:40]
        stem = stem if stem[:1].isalpha() else f"KEY_{stem}"
        while self._owners.setdefault(stem, name) != name:
            stem += "_2"
        # A name that says it is a secret is never taken for a setting.
        if len(usual) == 1 and re.search("KEY|TOKEN|SECRET", stem):
            return (stem,)
        return tuple(f"{stem}_{each.removeprefix('API_')}" for each in usual)


def chosen_ways(kind: str) -> tuple[Way, ...]:
    """`--auth`, for a description such as GitHub's that does not say how to sign in."""
    place, _, name = kind.partition(":")
    if kind in ("bearer", "basic"):
        return ((Credential(kind, _VARIABLES[kind]),),)
    if place in ("header", "query", "cookie") and HEADER_NAME.fullmatch(name):
        return ((Credential(place, _VARIABLES["key"], name),),)
    raise InvalidPayload("--auth takes bearer, basic, header:NAME, query:NAME or cookie:NAME.")


def _token_url(scheme: Node) -> str:
    return text(mapping(mapping(scheme.get("flows")).get("clientCredentials")).get("tokenUrl"))


def _family(scheme: Node) -> str:
    match text(scheme.get("type")).lower():
        case "apikey":
            return "key"
        case "http":
            kind = text(scheme.get("scheme")).lower()
            return kind if kind in ("basic", "bearer") else "other"
        case "oauth2" | "openidconnect":
            return "oauth" if _token_url(scheme) else "sign-in"
        case _:
            return ""

"""Security schemes, as `auth:` lines over the app's stored values."""

import re
from collections import Counter
from dataclasses import replace

from string_runtime.errors import InvalidPayload
from string_runtime.packages.importers.openapi import swagger
from string_runtime.packages.importers.openapi.description import Description
from string_runtime.packages.importers.openapi.servers import Servers
from string_runtime.packages.importers.schema.documents import Node, mapping, sequence, text
from string_runtime.sfmd.action import Credential
from string_runtime.sfmd.action_check import HEADER_NAME

Way = tuple[Credential, ...]

_MOST_WAYS = 6
_VARIABLES = {
    "key": ("API_KEY",),
    "basic": ("USERNAME", "PASSWORD"),
    "bearer": ("TOKEN",),
    "other": ("AUTHORIZATION",),
    "oauth": ("CLIENT_ID", "CLIENT_SECRET"),
}
_ACCESS_TOKEN = Credential("bearer", ("ACCESS_TOKEN",))


class Security:
    def __init__(self, description: Description, servers: Servers) -> None:
        self._description = description
        self._servers = servers
        root = description.root
        declared = mapping(mapping(root.get("components")).get("securitySchemes"))
        declared = swagger.security_schemes(root) if description.is_swagger else declared
        self._schemes = {name: description.resolve(each) for name, each in declared.items()}
        self._counts = Counter(map(_family, self._schemes.values()))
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
        signed = [way for way in dict.fromkeys(ways) if way][:_MOST_WAYS]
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
                return [Credential(place, self._variables(name, family), key)]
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


def slot(credential: Credential) -> tuple[str, str]:
    """The place and lower-case name that a credential takes in a request."""
    if credential.kind in ("header", "query", "cookie"):
        return credential.kind, credential.name.lower()
    return "header", "authorization"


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

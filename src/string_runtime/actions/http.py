"""An HTTP action and its values to the request to send. Only files are read; nothing is sent."""

import re
from collections import defaultdict
from urllib.parse import quote

from string_runtime.actions import payload
from string_runtime.actions.auth import basic, credentials
from string_runtime.actions.filling import Filling
from string_runtime.actions.payload import Field
from string_runtime.actions.resolver import Resolver
from string_runtime.actions.scope import Scope
from string_runtime.actions.styles import encode_component, joined, pairs
from string_runtime.actions.url import fill_url
from string_runtime.effects.http.request import Request
from string_runtime.errors import InvalidPayload, NotAllowed
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.values import as_json, as_text

_ACCEPT = "text/markdown, text/plain, application/json;q=0.9, */*;q=0.8"
_WITH_FIELDS = ("POST", "PUT", "PATCH", "QUERY")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_COOKIE_SAFE = "!#$%&'()*+-./:<=>?@[]^_`{|}~"


async def plan_request(action: Action, scope: Scope, base: str, resolver: Resolver) -> Request:
    """`base` is the URL of the action's document, empty for a local one.

    An OAuth token is added later, by `auth.Tokens`.
    """
    filling = await Filling.of(action, scope, resolver)
    template = None if action.verb in ("GET", "HEAD") else action.body
    placed = by_place(action, scope, template)
    headers = [
        (name, filling.text(value, str))
        for name, value in action.headers
        if name.lower() != "content-type" and not filling.is_left_out(value)
    ]
    _sign(action, scope, base, placed)
    headers += ((each.key, joined(each, value, str)) for each, value in placed["header"])
    if placed["cookie"]:
        crumbs = (pair for each, value in placed["cookie"] for pair in pairs(each, value, _crumb))
        declared = [value for name, value in headers if name.lower() == "cookie"]
        cookies = [*declared, *(f"{_crumb(key)}={text}" for key, text in crumbs)]
        headers.append(("Cookie", "; ".join(cookies)))
    query = [*payload.form_pairs(placed["query"]), *map(_whole_query, placed["querystring"])]
    url = fill_url(action.target, filling, base, query)
    body, media = await _body(action, template, placed, filling)
    if body is not None:
        headers.append(("Content-Type", filling.text(media, str)))
    return Request(
        action.verb,
        url,
        _finished([("Accept", _ACCEPT), *headers]),
        body,
        action.timeout,
        credentials=not action.dollar_names.isdisjoint(scope.stored),
    )


def by_place(action: Action, scope: Scope, template: str | None) -> dict[str, list[Field]]:
    """A value that no template uses goes to the query, or to the body of a verb that has one."""
    used = action.placeholders
    if action.body is not None and template is None:
        used = Action("", "GET", action.target, headers=action.headers).placeholders
    whole = any(each.place == "body" for each in action.parameters)
    rest = "query"
    if action.verb in _WITH_FIELDS and not whole and not action.bodiless:
        rest = "field" if template is None else "unused"
    placed: dict[str, list[Field]] = defaultdict(list)
    for each in action.parameters:
        if each.name not in scope.arguments or (each.name in used and not each.place):
            continue
        value, place = scope.arguments[each.name], each.place or rest
        no_number = value == "" and each.item_type in ("number", "integer", "boolean")
        if (value is None or no_number) and place in ("header", "cookie"):
            continue
        if not (no_number and place == "field"):
            placed[place].append((each, value))
    return placed


def _sign(action: Action, scope: Scope, base: str, placed: dict[str, list[Field]]) -> None:
    for credential in credentials(action, scope):
        values = [scope.stored.get(name, "") for name in credential.variables]
        if credential.kind == "oauth":
            # A linked page could otherwise name any token URL for a secret pinned to its hosts.
            if base:
                raise NotAllowed("Only an installed copy of an app may sign in by OAuth.")
        elif credential.kind in ("basic", "bearer"):
            value = basic(*values) if credential.kind == "basic" else f"Bearer {values[0]}"
            placed["header"].append((Parameter("Authorization"), value))
        else:
            placed[credential.kind].append((Parameter(credential.name), values[0]))


async def _body(
    action: Action, template: str | None, placed: dict[str, list[Field]], filling: Filling
) -> tuple[bytes | None, str]:
    if template is not None:
        return payload.from_template(action, template, filling)
    if placed["body"]:
        return await payload.from_value(action, placed["body"][0], filling)
    if placed["field"] or sends_fields(action):
        return await payload.from_fields(action, placed["field"], filling)
    return None, ""


def sends_fields(action: Action) -> bool:
    """Whether, without a template or a whole body, it sends an object of fields, even empty."""
    places = {each.place for each in action.parameters}
    expected = "field" in places or (action.verb in _WITH_FIELDS and "body" not in places)
    return expected and not action.bodiless


def _whole_query(field: Field) -> str:
    parameter, value = field
    if parameter.style == "json":
        return encode_component(as_json(value))
    if isinstance(value, dict):
        return "&".join(payload.form_pairs([field]))
    return quote(as_text(value), safe="=&%+,", errors="replace")


def _crumb(text: str) -> str:
    return quote(text, safe=_COOKIE_SAFE, errors="replace")


def _finished(headers: list[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
    """Of the headers that a request has only once, the last wins."""
    single = ("accept", "accept-encoding", "content-type", "authorization", "cookie")
    last = {name.lower(): index for index, (name, _) in enumerate(headers)}
    for name, value in headers:
        if _CONTROL.search(value):
            raise InvalidPayload(
                f"The {name} header cannot hold a line break or control character."
            )
    return tuple(
        (name, value.strip())
        for index, (name, value) in enumerate(headers)
        if name.lower() not in single or last[name.lower()] == index
    )

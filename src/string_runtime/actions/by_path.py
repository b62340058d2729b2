"""Calling an app by a method and a path, as in `GET /repos/a/b/issues`.

A path that an action describes runs as that action. Any other goes to the app's own server with
the app's way of signing in, and the policy takes it for all of the app's actions at once.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs, unquote

from string_runtime.actions.finding import find_action
from string_runtime.actions.graphql_errors import holds_a_query
from string_runtime.actions.routes import Route, Routes, routes_of
from string_runtime.actions.running import run_action, take_headers
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.documents.owners import stored_for
from string_runtime.documents.page import Page
from string_runtime.errors import Conflict, InvalidPayload, InvalidTarget, NotFound
from string_runtime.phrases import some
from string_runtime.sfmd.action import HTTP_VERBS, Action, Parameter
from string_runtime.sfmd.action_writer import parameter_name
from string_runtime.sfmd.values import Value, parse_json
from string_runtime.sfmd.words import scan_words

_QUERY_ONLY = ("GET", "HEAD", "DELETE", "OPTIONS", "TRACE")
_FLAG = re.compile(r"--([^\s=]+)(=?)|([A-Za-z_][\w-]*)(=)")
_CURL_DATA = re.compile(r"\s*-d\s+(?P<quote>'?)(?P<json>[{\[].*[}\]])(?P=quote)\s*", re.DOTALL)
_NO_SUCH_PATH = (404, 405)
_MOST_DECODINGS = 5
_NAMED_IN_NOTICE = 5


async def run_path(
    call: Call,
    page: Page,
    method: str,
    path: str,
    values: Mapping[str, Any] | str,
    *,
    body: Any = None,
    headers: Mapping[str, str] | None = None,
    all_rows: bool = False,
) -> Result:
    """`values` are the query, or the fields of a body; as text, they are a line of flags."""
    method = method.upper()
    if method not in HTTP_VERBS:
        raise InvalidPayload(f"The method must be one of {', '.join(HTTP_VERBS)}.")
    address, _, query = path.partition("#")[0].partition("?")
    _refuse_escapes(address)
    routes = await routes_of(call, page)
    page, action, stands_for = await _action_at(call, page, routes, method, address)
    if isinstance(values, str):
        values, headers = take_headers(action, values)
        as_curl = _CURL_DATA.fullmatch(values)
        if as_curl and all("d" not in (each.name, each.alias) for each in action.parameters):
            values = as_curl["json"]
        if values.lstrip().startswith(("{", "[")):
            values, body = _from_json_line(values)
    described = {each.name for each in action.parameters}
    given: str | dict[str, Value]
    action, queried = _with_query(action, query)
    if isinstance(values, str):
        action, given = _with_flags(action, values, queried), values
    else:
        action, given = _with_values(action, _as_value(dict(values)), _as_value(body))
        given = queried | given
    if any(each.key == "_method" for each in action.parameters):
        raise InvalidPayload("`_method` would change the method. Name the method itself.")
    result = await run_action(
        call,
        page,
        action,
        given,
        typed=True,
        headers=headers,
        all_rows=all_rows,
        stands_for=stands_for,
    )
    if stands_for and result.http_status in _NO_SUCH_PATH:
        return _with_nearest_paths(result, routes.nearest(address))
    unknown = [
        each.key for each in action.parameters if each.name not in described and each.wire_name
    ]
    if unknown and not stands_for and not result.code:
        notice = f"Sent, though {action.id} does not declare it: {some(unknown, _NAMED_IN_NOTICE)}."
        return result._replace(notices=(*result.notices, notice))
    return result


def _with_nearest_paths(failed: Result, paths: list[str]) -> Result:
    if not paths:
        return failed
    return failed._replace(status=f"{failed.status} The nearest paths: {', '.join(paths)}")


async def describing(call: Call, page: Page, method: str, path: str) -> tuple[Page, Action]:
    """The action that describes a path, and its page."""
    routes = await routes_of(call, page)
    _, route = routes.resolve(method.upper(), path.partition("?")[0], stored_for(call, page))
    if not route:
        raise NotFound("No action describes that path, though it can be called.", "/find WORDS")
    return await _action_of(call, page, route)


async def _action_of(call: Call, page: Page, route: Route) -> tuple[Page, Action]:
    """Routes are only skimmed from the pages, so an example in prose could pass for one."""
    page, action = await find_action(call, page, route.action_id, in_topic=False)
    if (action.verb, action.target.split()[0]) != (route.method, route.written):
        raise Conflict(f"The app's pages disagree on where {action.id} goes. Install it again.")
    return page, action


def _refuse_escapes(address: str) -> None:
    """Servers differ in how often they decode a path before they resolve its dots."""
    decoded = address
    for _ in range(_MOST_DECODINGS):
        decoded = unquote(decoded)
    pieces = {piece.strip() for piece in re.split(r"[/\\;]", decoded)}
    is_odd = (
        "\\" in address or re.search(r"[\x00-\x1f\x7f]", decoded) or unquote(decoded) != decoded
    )
    if pieces & {".", ".."} or address.startswith("//") or is_odd:
        raise InvalidTarget("A path may not begin with `//`, or hold `.`, `..` or a backslash.")


async def _action_at(
    call: Call, page: Page, routes: Routes, method: str, address: str
) -> tuple[Page, Action, tuple[str, ...]]:
    """The action aimed at `address`, its page, and the ids that an undescribed one stands for."""
    url, route = routes.resolve(method, address, stored_for(call, page))
    page, action = await _action_of(call, page, route or routes.usual)
    authored = action.target.partition("#")[0].partition("?")[2].split("&")
    # All of a GraphQL app's actions have one path, so none of them describes it.
    if route and not action.graphql and not holds_a_query(action.body or ""):
        aimed = replace(action, target="?".join(filter(None, (url, "&".join(authored)))))
        in_path = action.placeholders - aimed.placeholders
        kept = (each for each in action.parameters if each.place or each.name not in in_path)
        return page, replace(aimed, parameters=tuple(kept)), ()
    # What holds a stored value signs the request in; what holds a parameter is the action's own.
    keys = [pair for pair in authored if "$" in pair and "{" not in pair]
    headers = [
        (name, value)
        for name, value in action.headers
        if "{" not in value and name.lower() not in ("content-type", "accept")
    ]
    undescribed = Action(
        f"{method} {address}",
        method,
        "?".join(filter(None, (url, "&".join(keys)))),
        headers=(("Accept", "application/json, */*;q=0.8"), *headers),
        bodiless=True,
        auth=action.auth,
    )
    return page, undescribed, routes.action_ids


def _as_value(data: Any) -> Any:
    """Python's numbers become exact ones. What has been parsed already stays as it is."""
    if isinstance(data, str) or data is None:
        return data
    if isinstance(data, dict):
        return {str(key): _as_value(member) for key, member in data.items()}
    if isinstance(data, list | tuple):
        return [*map(_as_value, data)]
    try:
        return parse_json(json.dumps(data))
    except (TypeError, ValueError):
        raise InvalidPayload(f"{str(data)[:40]} is not a JSON value.") from None


def _from_json_line(line: str) -> tuple[dict[str, Value], Value]:
    """An object stands for the flags, and a list is the body."""
    try:
        value = parse_json(line.strip())
    except ValueError as error:
        raise InvalidPayload(f"The arguments are not one JSON value: {error}.") from error
    return (value, None) if isinstance(value, dict) else ({}, value)


def _declared(action: Action, key: str) -> Parameter | None:
    """By its name in the request, or else by that of its flag."""
    by_key = (each for each in action.parameters if each.key == key)
    flag = key.replace("-", "_")
    by_flag = (each for each in action.parameters if each.name.replace("-", "_") == flag)
    return next(by_key, None) or next(by_flag, None)


def _added(action: Action, key: str, place: str, type: str = "json") -> tuple[Action, str]:
    """The action with one more parameter, and that parameter's name."""
    name = parameter_name(key, [each.name for each in action.parameters])
    parameter = Parameter(name, type, place=place, wire_name=key, nullable=place == "field")
    action = replace(action, parameters=(*action.parameters, parameter))
    return replace(action, body=None) if place == "field" else action, name


def _place_of_values(action: Action) -> str:
    return "query" if action.verb in _QUERY_ONLY else "field"


def _with_query(action: Action, query: str) -> tuple[Action, dict[str, Value]]:
    """The path's own query goes as it was written, whatever types the action declares."""
    values: dict[str, Value] = {}
    for key, texts in parse_qs(query, keep_blank_values=True).items():
        type = "string[]" if len(texts) > 1 else "string"
        declared = _declared(action, key)
        if declared and declared.place in ("query", "") and declared.key == key:
            plain = Parameter(declared.name, type, place="query", wire_name=declared.wire_name)
            if declared.type in ("integer", "number") and len(texts) == 1:
                plain = replace(declared, place="query")
            parameters = (plain if each is declared else each for each in action.parameters)
            action, name = replace(action, parameters=tuple(parameters)), declared.name
        else:
            action, name = _added(action, key, "query", type)
        values[name] = [*texts] if len(texts) > 1 else texts[0]
    return action, values


def _with_values(
    action: Action, values: dict[str, Value], body: Value
) -> tuple[Action, dict[str, Value]]:
    """Beside an explicit `body`, the other values are the query."""
    place = _place_of_values(action)
    whole = next((each for each in action.parameters if each.place == "body"), None)
    if whole and body is None and place == "field":
        fields = {key: values[key] for key in values if not _declared(action, key)}
        values = {key: values[key] for key in values if key not in fields}
        body = fields or None
    given: dict[str, Value] = {}
    if body is not None:
        in_url = replace(action, body=None).placeholders
        kept = [
            each
            for each in action.parameters
            if each.place not in ("", "field", "body") or each.name in in_url
        ]
        name = parameter_name("body", [each.name for each in kept])
        parameters = (*kept, Parameter(name, "json", place="body"))
        action, place = replace(action, parameters=parameters, body=None), "query"
        given[name] = body
    for key, value in values.items():
        if declared := _declared(action, key):
            name = declared.name
        else:
            action, name = _added(action, key, place)
        given[name] = value
    return action, given


def _with_flags(action: Action, line: str, queried: Mapping[str, Value]) -> Action:
    """The action that takes each flag of `line`. The path's query becomes its defaults."""
    parameters = []
    for each in action.parameters:
        if each.name in queried:
            value = queried[each.name]
            text = value if isinstance(value, str) else json.dumps(value)
            each = replace(each, default=text, expands=False)
        parameters.append(each)
    action = replace(action, parameters=tuple(parameters))
    named = _named_in(line)
    counts = Counter(key for key, _ in named)
    for key, type in dict(named).items():
        stem = re.sub(r"^no[-_]|-file$", "", key)
        if key == "dry-run" or _declared(action, key) or _declared(action, stem):
            continue
        if any(each.place == "body" for each in action.parameters):
            raise InvalidPayload(f"Unknown flag --{key[:60]}. Give this body as one JSON object.")
        type = "json[]" if counts[key] > 1 else type
        action, _ = _added(action, key.removesuffix("-file"), _place_of_values(action), type)
    return action


def _named_in(line: str) -> list[tuple[str, str]]:
    """The name of each `--name` or `name=value`, and the type that its value shows."""
    named: list[tuple[str, str]] = []
    awaits_value = False
    for word in scan_words(line):
        flag = _FLAG.match(line, word.start, word.end)
        if awaits_value and not (flag and flag[1]):
            named[-1] = (named[-1][0], _type_of(line[word.start : word.end]))
            awaits_value = False
        elif flag:
            awaits_value = not (flag[2] or flag[4])
            type = "boolean" if awaits_value else _type_of(line[flag.end() : word.end])
            named.append((flag[1] or flag[3], type))
    return named


def _type_of(typed: str) -> str:
    """Quotes make a number a string, but leave a list or an object what it is."""
    is_quoted_text = typed.startswith(("'", '"')) and not typed[1:].startswith(("[", "{"))
    return "string" if is_quoted_text else "json"

"""Running an action that has a `graphql:` line: one field of the schema, or the caller's own query.

The result is the field's value, without the `data` around it.
"""

import asyncio
import json
import re
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any

from graphql import GraphQLSchema, is_required_argument

from string_runtime.actions.graphql.documents import (
    AgainstSchema,
    FieldRequest,
    check,
    field_request,
    goes_backwards,
    load_schema,
)
from string_runtime.actions.graphql.fields import (
    FieldPath,
    Listing,
    find_path,
    listing_of,
    page_info,
)
from string_runtime.actions.graphql.selection import COMPLAINTS
from string_runtime.actions.graphql_errors import (
    REFUSED,
    complaints_in,
    describe,
    reply_of,
    with_errors,
)
from string_runtime.actions.paging_styles import Signs, controls_of, count_in
from string_runtime.actions.paging_trail import Trail, paging_by_signs, with_paging
from string_runtime.actions.request import plan_request
from string_runtime.actions.runner_table import BoundAction, Outcome
from string_runtime.actions.runners.request import plain_result, send_signed
from string_runtime.actions.scope import json_arguments
from string_runtime.body import PAGE_LIMIT, Body, off_loop
from string_runtime.calls.result import Result, Summary
from string_runtime.effects.files import read_file
from string_runtime.errors import LoadError, NotAllowed, NotFound
from string_runtime.sfmd.action import Parameter
from string_runtime.sfmd.body_template import JSON
from string_runtime.sfmd.graphql import DOCUMENT, SCHEMA_FILE, SELECT, VARIABLES
from string_runtime.sfmd.values import Number, Value, as_json
from string_runtime.trust.effects import Use

# A connection must be told how many rows to give, and few servers allow over 100.
_ROWS_FOR_A_SCRIPT = 100
_ROWS_FOR_A_VIEW = 20
_FEWEST_ROWS = 5
_ABOUT_THE_SIZE = re.compile(r"(?i)\bfirst\b|page.?size|exceed|too (many|large|big|complex)|\bmax")
_ABOUT_SIGNING_IN = re.compile(r"(?i)unauth|authenticat|log(ged)? in|\bjwt\b|\btoken\b|api.?key")
_NAMED_TYPE = re.compile(r"type '\[?(\w+)")
_BODY = Parameter("body", "json", place="body")


async def run(bound: BoundAction) -> Outcome:
    schema = await _schema_of(bound)
    try:
        if " " in bound.action.graphql:
            result = await _run_field(bound, schema)
        else:
            result = await _run_document(bound, schema)
    except AgainstSchema as error:
        found = _NAMED_TYPE.search(error.message)
        if found and bound.page.package and found[1] in schema.type_map:
            page = f"types/{found[1]}.graphql"
            if bound.page.path and (bound.page.path.parent / page).exists():
                error.hints = (f"/open app:{bound.page.package.name}/{page}",)
        raise
    return Outcome(result.http_status, _with_advice(bound, result))


async def _schema_of(bound: BoundAction) -> GraphQLSchema:
    page = bound.page
    if not page.path or not page.origin.local:
        raise NotAllowed("A `graphql:` action runs only from a copy of its app, with the schema.")
    path = page.path.with_name(SCHEMA_FILE)
    if not path.exists():
        raise NotFound(f"A `graphql:` action needs {SCHEMA_FILE} beside its page.")
    source = await read_file(bound.call.gate, path, page.origin, PAGE_LIMIT)
    return await off_loop(source.size, lambda: load_schema(source.read()))


async def _run_document(bound: BoundAction, schema: GraphQLSchema) -> Result:
    given = json_arguments(bound.action, bound.scope)
    text, variables = given.get(DOCUMENT) or "", given.get(VARIABLES) or {}
    roots = await asyncio.to_thread(check, schema, text, bound.action.graphql, variables)
    bound = await _standing_for(bound, roots)
    result, data = await _exchange(bound, text, bound.scope.arguments.get(VARIABLES) or {})
    if result.code:
        return result
    return _checked_payloads(bound, _with_data(result, data), data, depth=1)


async def _standing_for(bound: BoundAction, roots: list[str]) -> BoundAction:
    """To the policy, a query of the caller's own is also the action of each field that it names."""
    call, app = bound.call, bound.page.origin.app
    known = call.packages.action_ids(app) if app else list(bound.page.actions)
    starts = tuple(f"{root}_" for root in roots)
    ids = (bound.action.id, *(each for each in known if f"{each}_".startswith(starts)))
    gate = call.gate.with_intent(stands_for=ids)
    await gate.check(Use())
    return replace(bound, call=call._replace(gate=gate))


async def _run_field(bound: BoundAction, schema: GraphQLSchema) -> Result:
    action, arguments = bound.action, bound.scope.arguments
    path = find_path(schema, action.graphql)
    listing = listing_of(path.field, controls_of(action)) if path.operation == "query" else None
    values = {
        each.flag: arguments[each.flag] for each in path.arguments() if each.flag in arguments
    }
    if listing and listing.is_connection:
        values = {name: value for name, value in values.items() if value is not None}
    select = arguments.get(SELECT) or []
    words = " ".join(map(str, select if isinstance(select, list) else [select]))
    size_name = _size_to_choose(path, listing, values)
    size = _ROWS_FOR_A_SCRIPT if bound.trail.all_rows else _ROWS_FOR_A_VIEW
    while True:
        if size_name:
            values[size_name] = Number(size)
        request = field_request(schema, path, listing, values, words)
        check(schema, request.document, path.operation, _as_python(bound, values))
        result, data = await _exchange(bound, request.document, values, len(path.steps))
        if not (size_name and result.code and (size := _smaller_size(result.status, size))):
            break
    if result.code:
        return result
    value = _value_at(path, data)
    if path.operation == "mutation":
        return _checked_payloads(bound, _with_data(result, value), value, depth=0)
    trail = bound.trail
    if size_name:
        trail = replace(trail, values={**trail.values, size_name: values[size_name]})
    if listing and listing.is_connection and request.rows and isinstance(value, dict):
        return _as_connection(trail, result, path, request, value)
    result = _with_data(result, value)
    controls = controls_of(action)
    if (controls.positions or controls.size) and (request.rows or isinstance(value, list)):
        return await off_loop(result.body.size, partial(with_paging, trail, "", result))
    return result


def _size_to_choose(path: FieldPath, listing: Listing | None, values: dict[str, Value]) -> str:
    """The argument for a page's size, if neither the caller nor the schema has given one."""
    if not listing or not listing.is_connection or "first" in values or "last" in values:
        return ""
    name = "last" if goes_backwards(values) else "first"
    argument = path.field.args.get(name)
    if argument is None:
        return ""
    default = argument.default
    is_null = default is None or getattr(default.literal, "kind", "") == "null_value"
    return name if is_null or is_required_argument(argument) else ""


def _smaller_size(complaint: str, size: int) -> int:
    """The size to try after a server has refused one that String chose; 0 for none."""
    if not _ABOUT_THE_SIZE.search(complaint) or size <= _FEWEST_ROWS:
        return 0
    named = [int(digits) for digits in re.findall(r"\b[0-9]{1,3}\b", complaint)]
    return max((each for each in named if 1 < each < size), default=max(size // 4, 1))


def _as_python(bound: BoundAction, values: dict[str, Value]) -> dict[str, Any]:
    """For graphql-core, which checks Python's own numbers."""
    return json_arguments(bound.action, replace(bound.scope, arguments=values))


async def _exchange(
    bound: BoundAction, document: str, variables: Value, depth: int = 1
) -> tuple[Result, Value]:
    """The reply as a result, which is a failure if it has errors, and its `data`."""
    headers = (("Accept", f"{JSON}, application/graphql-response+json"), *bound.action.headers)
    action = replace(bound.action, parameters=(_BODY,), headers=headers)
    body: Value = {"query": document, "variables": variables}
    scope = replace(bound.scope, arguments={_BODY.name: body})
    request = await plan_request(action, scope, "", bound.resolver)
    result = plain_result(bound.call, await send_signed(bound, request))
    reply = await off_loop(result.body.size, lambda: reply_of(result))
    if result.code:
        return result, None
    result = with_errors(bound.call, result, reply, depth=depth)
    data = reply.get("data") if isinstance(reply, dict) else None
    if not result.code and not isinstance(data, dict):
        cause = "The reply is not GraphQL: it has neither data nor errors."
        return result._replace(status=cause, code="LOAD_ERROR", display=Summary(omits=True)), None
    return result, data


def _value_at(path: FieldPath, data: Value) -> Value:
    """A missing parent is an error, or its list would pass for an empty one."""
    for index, name in enumerate(path.names):
        if not isinstance(data, dict):
            raise NotFound(f"The server has no such {path.names[index - 1]}.")
        data = data.get(name)
    return data


def _with_data(result: Result, value: Value) -> Result:
    notices = result.notices
    if inner := sorted(set(_cut_short(value, ""))):
        notices += (f"More rows remain in {', '.join(inner[:3])}.",)
    return result._replace(body=Body.of(as_json(value)), media=JSON, notices=notices)


def _cut_short(value: Value, name: str) -> list[str]:
    """The names of the connections below `value` that say that they have a next page."""
    if isinstance(value, list):
        return [found for item in value for found in _cut_short(item, name)]
    if not isinstance(value, dict):
        return []
    info = value.get("pageInfo")
    own = [name] if name and isinstance(info, dict) and info.get("hasNextPage") is True else []
    return own + [found for key, member in value.items() for found in _cut_short(member, key)]


def _as_connection(
    trail: Trail, result: Result, path: FieldPath, request: FieldRequest, page: dict[str, Value]
) -> Result:
    if request.in_edges:
        edges = page.pop("edges", None)
        edges = edges if isinstance(edges, list) else []
        page[request.rows] = [
            each.get("node") if isinstance(each, dict) else None for each in edges
        ]
    page[request.rows] = page.get(request.rows) or []
    result = _with_data(result, page)
    backwards = goes_backwards(trail.values)
    if backwards:
        action = replace(trail.action, paging=(("size", "last"), ("cursor", "before")))
        trail = replace(trail, action=action, chosen=True)
    data = json.loads(result.body.text(), strict=False)
    info = data.get("pageInfo") or {}
    more, cursor = (info.get(name) for name in page_info(path.field, backwards=backwards))
    if more and cursor is None:
        raise LoadError("The server says that more rows remain, but gives no cursor for them.")
    totals = (count_in(data[name]) for name in data if re.match(r"total|count$", name))
    signs = Signs(
        rows_at=(request.rows,),
        rows=data[request.rows],
        token=cursor if more else None,
        token_key="before" if backwards else "after",
        more=bool(more),
        total=next(totals, None),
        if_whole=[(("pageInfo", "hasNextPage"), False)] if more and not backwards else [],
    )
    return result._replace(paging=paging_by_signs(trail, "", signs))


def _checked_payloads(bound: BoundAction, result: Result, value: Value, *, depth: int) -> Result:
    """Many schemas refuse a mutation in a list of its result, such as `userErrors`.

    The results of mutations lie `depth` levels inside `value`.
    """
    if bound.action.read_only or not isinstance(value, dict):
        return result
    payloads = [each for each in (value.values() if depth else [value]) if isinstance(each, dict)]
    lists = (each[name] for each in payloads for name in each if COMPLAINTS.fullmatch(name))
    complaints = [one for each in lists if isinstance(each, list) for one in complaints_in(each)]
    if not complaints:
        return result
    # Beside the mutation that was refused, another may have been made.
    bound.call.record.took_effect = len(payloads) > 1
    status = f"The server refused: {describe(bound.call, complaints)}"
    return result._replace(status=status, code=REFUSED, display=Summary(omits=True))


def _with_advice(bound: BoundAction, result: Result) -> Result:
    """An endpoint may show its schema to anyone, and ask for a key only when it is called."""
    package = bound.page.package
    if not result.code or bound.action.auth or not package:
        return result
    if result.http_status == HTTPStatus.UNAUTHORIZED or _ABOUT_SIGNING_IN.search(result.status):
        return result._replace(hints=(f"/install {package.name} --auth bearer", *result.hints))
    return result

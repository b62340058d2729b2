"""Fetching the next page of a list, and offering it to `/more`."""

import json
from dataclasses import replace
from urllib.parse import parse_qs, urlencode

from string_runtime.actions.paging_trail import (
    CountsFromOne,
    Progress,
    Trail,
    is_chosen,
    request_mark,
    with_paging,
)
from string_runtime.actions.running import run_trail
from string_runtime.body import Body, load_module, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import Paging, Result
from string_runtime.documents.address import WEB
from string_runtime.documents.links import via_of
from string_runtime.documents.page import Page, fetch
from string_runtime.documents.web.fetching import browser
from string_runtime.effects.http.request import Request
from string_runtime.errors import Conflict, LoadError, NotFound, TooLarge
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.action_writer import parameter_name
from string_runtime.sfmd.values import Value, as_json, as_text, parse_json
from string_runtime.store.cursors import save_trail
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import Kind, Origin, decode_origin, encode_origin

MOST_PAGES = 10_000
# How servers say that a page past the end was asked for.
_PAST_THE_END = (204, 404, 416)
_JSON = "application/json"


async def next_page(call: Call, paging: Paging) -> Result:
    """The page after that of `paging`. Unless it has a `code`, it has a `paging` of its own."""
    if not isinstance(paging.following, Trail):
        raise NotFound("There is no more: that was the last page.")
    return await follow(call, paging.following)


async def follow(call: Call, trail: Trail) -> Result:
    _check(call, trail)
    call = call._replace(gate=call.gate.with_intent(verb=trail.verb))
    try:
        result = await _fetch(call, trail)
    except CountsFromOne as found:
        result = await _fetch(call, found.trail)
    progress = trail.progress
    if result.http_status in _PAST_THE_END and not progress.is_sure:
        last = Paging((), progress.total, None, trail.chosen, 0, progress.rows)
        return Result(body=Body.of("[]"), media=_JSON, http_status=200, paging=last)
    if not result.code and not result.paging:
        raise LoadError(f"Page {progress.pages + 1} is not JSON, so the list is incomplete.")
    return result


def _check(call: Call, trail: Trail) -> None:
    progress = trail.progress
    if trail.is_lost:
        remain = "Rows remain" if progress.is_sure else "Rows may remain"
        raise LoadError(
            f"{remain}, but String cannot tell how to ask for them."
            " Pass a size, page or cursor yourself."
        )
    if request_mark(trail) in progress.marks:
        raise LoadError(
            f"Page {progress.pages} leads back to an earlier one, so the list may be incomplete."
        )
    if progress.pages >= MOST_PAGES:
        raise TooLarge(f"The list goes on past the limit of {MOST_PAGES:,} pages. Narrow it.")
    package = trail.source.package if isinstance(trail.source, Page) else None
    if package and call.packages.get(package.name) != package:
        raise _updated(package.name)


def _updated(name: str) -> Conflict:
    return Conflict(f"{name} has changed meanwhile. Ask for the list again.")


async def _fetch(call: Call, trail: Trail) -> Result:
    if isinstance(trail.source, Page):
        return await run_trail(call, trail.source, trail)
    pairs = []
    for parameter in trail.action.parameters:
        value = trail.values[parameter.name]
        texts = value if isinstance(value, list) else [value]
        pairs += [(parameter.key, as_text(text)) for text in texts]
    url = trail.address or f"{trail.action.target}?{urlencode(pairs)}"
    response = await browser(call)(Request("GET", url, (("Accept", _JSON),)), trail.source)
    runner = await load_module("string_runtime.actions.runners.request")
    result: Result = await runner.result_of(call, trail, response)
    return result._replace(numbered=True)


async def with_paging_of_page(page: Page, opened: Result) -> Result:
    """The result of opening `page`, with its place in a list if it is a web address that has one.

    The address counts as an action whose parameters are the keys of its query.
    """
    source = page.source
    is_json = source.body.read(0, 64).lstrip()[:1] in (b"[", b"{")
    if not source.uri.startswith(WEB) or page.is_held or page.block or not is_json:
        return opened
    address, _, query = source.uri.partition("?")
    parameters: list[Parameter] = []
    values: dict[str, Value] = {}
    for key, texts in parse_qs(query, keep_blank_values=True).items():
        name = parameter_name(key, values)
        type = "integer" if texts[0].isdecimal() else "string"
        parameters.append(Parameter(name, type, wire_name=key))
        values[name] = [*texts] if len(texts) > 1 else texts[0]
    action = Action("open", "GET", address, tuple(parameters))
    origin = Origin(Kind.DATA, address, private=source.origin.private)
    trail = Trail(origin, action, values, chosen=is_chosen(action, set(values)))
    opened = opened._replace(headers=source.headers)
    return await off_loop(source.body.size, lambda: with_paging(trail, source.uri, opened))


async def partial_notices(page: Page) -> tuple[str, ...]:
    """For whoever reads all of `page` but does not open it: that it is part of a longer list."""
    paging = (await with_paging_of_page(page, Result(body=page.source.body))).paging
    if not paging or not isinstance(paging.following, Trail):
        return ()
    rows = _describe(paging, paging.following.progress.is_sure)
    return (f"{page.label} is one page of a list: {rows}. /open it, and /more brings them.",)


async def offer_more(call: Call, result: Result) -> Result:
    """A page that is not the last says so, and is held, so that `/more` can name it."""
    paging, database = result.paging, call.services.database
    if not paging or result.code:
        return result
    trail = paging.following
    if not isinstance(trail, Trail):
        save_trail(database, call.topic.id, "", "")
        return result
    notice = _describe(paging, trail.progress.is_sure)
    if trail.is_lost:
        save_trail(database, call.topic.id, "", "")
        notice += ". To get them, pass a size, page or cursor."
        return result._replace(notices=(*result.notices, notice))
    body, origin = await call.masked(result.body), result.origin
    held = call.services.held
    number = await held.hold(call.topic, body, result.media, origin.uri, via_of(origin))
    address = f"@out-{number}"
    save_trail(database, call.topic.id, address, _stored(call, trail))
    return result._replace(
        body=body,
        address=address,
        notices=(*result.notices, f"{notice}: /more {address}"),
        hints=(f"/more {address}", *result.hints),
    )


def _describe(paging: Paging, is_sure: bool) -> str:
    rows = "1 row" if paging.count == 1 else f"{paging.count:,} rows"
    if paging.total is not None and paging.total > (paging.through or paging.count):
        rows += f" of {paging.total:,}"
        if paging.through is not None:
            return f"{rows}; {paging.total - paging.through:,} remain"
    return f"{rows}; more remain" if is_sure else f"{rows}; more may remain"


def _stored(call: Call, trail: Trail) -> str:
    """The trail as text. A page that declares an action is kept as its address."""
    from string_runtime.sfmd.action_writer import format_action

    source, mask = trail.source, call.masker.text
    kept = ("config", "stands_for", "verb", "chosen", "progress")
    fields = {name: getattr(trail, name) for name in kept}
    fields["address"] = mask(trail.address)
    fields["values"] = mask(as_json(dict(trail.values)))
    fields["action"] = mask(format_action(replace(trail.action, id="list", description="")))
    fields["id"] = mask(trail.action.id)
    if isinstance(source, Page):
        fields |= {"page": source.source.uri, "via": encode_origin(source.via)}
        fields["version"] = _version(source)
    else:
        fields["via"] = encode_origin(source)
    return json.dumps(fields)


async def restored(call: Call, stored: str) -> Trail:
    from string_runtime.sfmd.action_fence import parse_action

    refuse_masks(stored)
    fields = json.loads(stored)
    source: Page | Origin
    source = via = decode_origin(fields["via"])
    if "page" in fields:
        source = await fetch(call, fields["page"], via)
        if _version(source) != fields["version"]:
            raise _updated(source.label)
    inside_fence = fields["action"].split("\n")[1:-2]
    action, _ = parse_action(fields["id"], "\n".join(inside_fence), 1)
    values = parse_json(fields["values"])
    if not action or not isinstance(values, dict):
        raise LoadError("This list cannot be continued. Pass a page or cursor yourself.")
    progress = Progress(*fields["progress"])
    rows_at = None if progress.rows_at is None else tuple(progress.rows_at)
    return Trail(
        source,
        action,
        values,
        fields["config"],
        tuple(fields["stands_for"]),
        verb=fields["verb"],
        chosen=fields["chosen"],
        address=fields["address"],
        progress=progress._replace(rows_at=rows_at, marks=tuple(progress.marks)),
    )


def _version(page: Page) -> str:
    return f"{page.package.source} {page.package.fingerprint}" if page.package else ""

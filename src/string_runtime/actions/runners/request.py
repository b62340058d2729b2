"""Running an HTTP action."""

import re
from dataclasses import replace
from functools import partial
from urllib.parse import quote, unquote_plus, urljoin

from string_runtime.actions.auth import Tokens
from string_runtime.actions.graphql_errors import is_graphql, reply_of, with_errors
from string_runtime.actions.paging_trail import Trail, has_same_path, with_paging
from string_runtime.actions.request import plan_request
from string_runtime.actions.runner_table import BoundAction, Outcome
from string_runtime.body import off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import ByFormat, Result, Summary
from string_runtime.calls.services import Services
from string_runtime.documents.web.fetching import http
from string_runtime.documents.web.served import as_utf8
from string_runtime.effects.http.errors import status_error
from string_runtime.effects.http.redirect import refuse_login_page
from string_runtime.effects.http.request import Request, Response
from string_runtime.paths import resolve_url
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import Kind, Origin
from string_runtime.trust.remote import same_origin

_IN_ADDRESSES = "!$%&'()*+,/:;=?@[]#"
_TOTAL_HEADER = re.compile(r"(x-)?(\w+-)?total(-\w+)?|content-range", re.IGNORECASE)


async def run(bound: BoundAction) -> Outcome:
    call, page, trail = bound.call, bound.page, bound.trail
    base = "" if page.path else page.source.uri
    planned = await plan_request(bound.action, bound.scope, base, bound.resolver)
    request = _redirected(bound, planned, trail.address) if trail.address else planned
    if same_origin(request.url, planned.url) or not trail.address:
        response = await send_signed(bound, request)
    else:
        # The server chose this address, as it might a redirect's. It gets no credentials.
        response = await _send(bound, Request("GET", request.url))
    refuse_login_page(request, response)
    result = plain_result(call, response)
    if response.ok and is_graphql(request):
        result = with_errors(
            call, result, await off_loop(result.body.size, partial(reply_of, result))
        )
    result = await _with_paging(trail, response, result)
    following = result.paging and result.paging.following
    if result.paging and isinstance(following, Trail) and following.address:
        address = _without_secrets(bound, planned, following.address)
        paging = replace(result.paging, following=replace(following, address=address))
        result = result._replace(paging=paging)
    return Outcome(response.status, result)


async def send_signed(bound: BoundAction, request: Request) -> Response:
    tokens = bound.call.services.get(_tokens)
    return await tokens.send(request, bound.action, bound.scope, partial(_send, bound))


async def _send(bound: BoundAction, request: Request) -> Response:
    call = bound.call
    client = await http(call.services)
    return await client.send(request, bound.page.origin, call.gate, call.caller.env)


async def result_of(call: Call, trail: Trail, response: Response) -> Result:
    return await _with_paging(trail, response, plain_result(call, response))


async def _with_paging(trail: Trail, response: Response, result: Result) -> Result:
    if result.code:
        return result
    return await off_loop(result.body.size, lambda: with_paging(trail, response.url, result))


def plain_result(call: Call, response: Response) -> Result:
    # Links resolve against the reply's address, but its query may hold a key.
    origin = Origin(Kind.DATA, response.url.partition("?")[0], private=response.private)
    result = Result(
        body=as_utf8(response),
        display=ByFormat(),
        media=response.media,
        origin=origin,
        headers=response.headers,
        http_status=response.status,
    )
    if response.ok:
        return result._replace(notices=_notices(response))
    # The message quotes the start of the body, so only a longer one needs an address.
    error = status_error(response, call.masker.text)
    display = Summary(omits=response.body.size > len(error.message))
    return result._replace(status=error.message, display=display, code=error.code)


def _notices(response: Response) -> tuple[str, ...]:
    """What the headers say that the body may not. A query may hold a key, which is masked."""
    notices = []
    if response.redirected_write:
        notices.append(f"The server answered with a redirect to {response.url}, shown here.")
    location = response.header("location") or response.header("operation-location")
    if location:
        address = resolve_url(response.url.partition("?")[0], location) or location
        notices.append(f"Location: {quote(address, safe=_IN_ADDRESSES, errors='replace')}")
    if not response.body.size:
        totals = (each for each in response.headers if _TOTAL_HEADER.fullmatch(each[0]))
        notices += (f"{name}: {value}" for name, value in totals)
    return tuple(notices)


def _secret_pairs(bound: BoundAction, planned: Request) -> dict[str, str]:
    """The pairs of the query that hold a stored value, by key."""
    stored = [bound.scope.stored.get(name) for name in bound.action.dollar_names]
    return {
        pair.partition("=")[0]: pair
        for pair in planned.url.partition("?")[2].split("&")
        if any(value and value in unquote_plus(pair.partition("=")[2]) for value in stored)
    }


def _without_secrets(bound: BoundAction, planned: Request, address: str) -> str:
    """A next address may repeat a key of the request, which `_redirected` puts back."""
    path, _, query = address.partition("?")
    secret = _secret_pairs(bound, planned)
    pairs = [pair for pair in query.split("&") if pair.partition("=")[0] not in secret]
    if has_same_path(address, planned.url):
        path = ""
    return bound.call.masker.text(f"{path}?{'&'.join(pairs)}")


def _redirected(bound: BoundAction, planned: Request, address: str) -> Request:
    """The request for a next page's address. Only the same path takes the same body again."""
    refuse_masks(address)
    path, _, query = address.partition("?")
    url = urljoin(planned.url, path) if path else planned.url.partition("?")[0]
    pairs = [query] if query else []
    if same_origin(url, planned.url):
        pairs += _secret_pairs(bound, planned).values()
    if pairs:
        url += "?" + "&".join(pairs)
    if has_same_path(url, planned.url):
        return planned._replace(url=url)
    headers = tuple(pair for pair in planned.headers if pair[0].lower() != "content-type")
    return planned._replace(method="GET", url=url, headers=headers, body=None)


def _tokens(services: Services) -> Tokens:
    return Tokens(services.secrets)

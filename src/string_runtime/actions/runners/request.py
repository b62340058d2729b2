"""Running an HTTP action."""

from functools import partial

from string_runtime.actions.auth import Tokens
from string_runtime.actions.request import plan_request
from string_runtime.actions.runners.table import BoundAction, Outcome
from string_runtime.calls.result import ByFormat, Result, Summary
from string_runtime.calls.services import Services
from string_runtime.documents.web.fetching import http
from string_runtime.documents.web.served import as_utf8
from string_runtime.effects.http.errors import status_error
from string_runtime.trust.origin import Kind, Origin


async def run(bound: BoundAction) -> Outcome:
    call, page = bound.call, bound.page
    base = "" if page.path else page.source.uri
    request = await plan_request(bound.action, bound.scope, base, bound.resolver)
    client = http(call.services)
    send = partial(client.send, origin=page.origin, gate=call.gate, env=call.caller.env)
    response = await call.services.get(_tokens).send(request, bound.action, bound.scope, send)
    # Links resolve against the reply's address, but its query may hold a key.
    origin = Origin(Kind.DATA, response.url.partition("?")[0], private=response.private)
    result = Result(
        body=as_utf8(response),
        display=ByFormat(),
        media=response.media,
        origin=origin,
        headers=response.headers,
    )
    if response.ok:
        return Outcome(response.status, result)
    # The message quotes the start of the body, so only a longer one needs an address.
    error = status_error(response, call.masker.text)
    display = Summary(omits=response.body.size > len(error.message))
    failed = result._replace(status=error.message, display=display, code=error.code)
    return Outcome(response.status, failed)


def _tokens(services: Services) -> Tokens:
    return Tokens(services.secrets)

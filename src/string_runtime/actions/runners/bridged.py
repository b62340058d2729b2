"""Running an `MCP` action: one request to its server, and all that the server asks back."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from mcp.types import URL_ELICITATION_REQUIRED

from string_runtime.actions.runner_table import BoundAction, Outcome
from string_runtime.actions.runners.mcp_requests import request_of
from string_runtime.actions.runners.mcp_results import json_result
from string_runtime.actions.runners.named_paths import refuse_denied_paths
from string_runtime.actions.scope import json_arguments
from string_runtime.body import Spool
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.calls.services import Services
from string_runtime.documents.page import Page, fetch
from string_runtime.effects.mcp.connection import ServerRefusal
from string_runtime.effects.mcp.incoming import Listener, form_of
from string_runtime.effects.mcp.oauth import TOKEN, SignInRequired, stored_client
from string_runtime.effects.mcp.pool import Pool, ServerAccess, ServerKey
from string_runtime.effects.mcp.server import FIELD, Server
from string_runtime.errors import FormatError, StringError
from string_runtime.phrases import one_line
from string_runtime.store.host_environments import kept_variables
from string_runtime.trust.forms import Fill, FormAnswer, ServerForm
from string_runtime.trust.origin import CALLER
from string_runtime.trust.rules import Denied
from string_runtime.trust.secrets import Owner


def pool(services: Services) -> Pool:
    return Pool(services.secrets)


def server_access(
    call: Call, owner: Owner, declared: Server, stored: Mapping[str, str], workspace: Path
) -> ServerAccess:
    server = declared
    if server.url:
        server = replace(server, oauth={**server.oauth, **stored_client(stored)})
    if server.url and TOKEN in stored:
        others = {name: v for name, v in server.headers.items() if name.lower() != "authorization"}
        server = replace(server, headers={**others, "Authorization": f"Bearer ${{{TOKEN}}}"})
    gate, sandbox = call.gate, None
    if server.command:
        if not gate.guard.intent.app:
            # While it is being installed, it has the sandbox that it will have as an app.
            gate = gate.with_intent(app=owner.app, source=owner.source)
        sandbox = gate.guard.sandbox()
    key = ServerKey(owner, call.config_of(owner.app), call.caller.session, workspace, sandbox)
    variables = kept_variables(call.services.database, owner.holder, owner.source)
    key = key._replace(host_roots=call.caller.roots, variables=variables)
    filled = server.filled(stored, str(workspace))
    # The import copied the variables that the host passes on by name. Their present values win.
    present = {name: call.caller.env[name] for name in variables if name in call.caller.env}
    if present:
        filled = replace(filled, env={**filled.env, **present})
    return ServerAccess(key, declared, filled, gate, call.caller.env)


async def run(bound: BoundAction) -> Outcome:
    call, page, action = bound.call, bound.page, bound.action
    refuse_denied_paths(call, action, bound.scope, bound.workspace)
    owner = Owner.of(page.package) if page.package else Owner(call.caller.agent, "", page.label)
    server = await _server_of(call, page)
    access = server_access(call, owner, server, bound.scope.stored, bound.workspace)
    if page.package:
        access = replace(access, watcher=await call.services.watch_server(call, page.package))
    reports = Spool()
    call.record.output = reports.body

    def report(line: str) -> None:
        reports.write(f"{line}\n".encode(errors="replace"))

    listener = Listener(owner.app or page.label, report=report)
    has_reader = call.packages.page_of(owner.app, "read_resource") is not None
    request = request_of(
        action, json_arguments(action, bound.scope), listener, has_reader=has_reader
    )
    permit = await call.gate.permit(access.effect(request.shown), page.origin)
    send = partial(call.services.get(pool).use, permit, access, request.send, listener)
    try:
        async with asyncio.timeout(action.timeout) as limit:
            if call.gate.person and call.gate.person.fill:
                listener.fill = partial(_fill_untimed, call, call.gate.person.fill, limit)
            result = await _after_any_links(call, send, listener)
    except TimeoutError:
        cause = f"Stopped at its timeout of {action.timeout:g} s."
        raise StringError(cause, code="TIMEOUT") from None
    except SignInRequired as error:
        again = "" if error.hints else " Then send this again."
        raise SignInRequired(error.message + again, *error.hints) from error
    except ServerRefusal as error:
        data = Result() if error.data is None else json_result(error.data)
        result = data._replace(status=error.cause, code=error.code)
    notices = (*result.notices, *dict.fromkeys(listener.notices))
    return Outcome(1 if result.code else 0, result._replace(notices=notices))


async def _fill_untimed(
    call: Call, fill: Fill, limit: asyncio.Timeout, form: ServerForm
) -> FormAnswer | None:
    """A person's time is not the action's."""
    loop, deadline = asyncio.get_running_loop(), limit.when()
    left = deadline and deadline - loop.time()
    limit.reschedule(None)
    answer = await fill(replace(form, message=call.masker.text(form.message)))
    if left is not None:
        limit.reschedule(loop.time() + left)
    return answer


async def _after_any_links(
    call: Call, send: Callable[[], Awaitable[Result]], listener: Listener
) -> Result:
    """A server may refuse a call, which it has then not run, until the user has opened a link."""
    may_ask = call.caller.fill is not None
    while True:
        try:
            return await send()
        except ServerRefusal as error:
            links = _links(error, listener.app)
            if not links:
                raise
            for form in links:
                answer = await listener.fill(form) if may_ask and listener.fill else None
                if answer and answer.action == "decline":
                    raise Denied(f"The user declined to open {form.url}.") from error
                if not answer or answer.action == "cancel":
                    steps = " ".join(one_line(each.text) for each in links)
                    raise SignInRequired(f"{steps} Have the user open that.") from error
            may_ask = False


def _links(error: ServerRefusal, app: str) -> list[ServerForm]:
    is_links = error.number == URL_ELICITATION_REQUIRED and isinstance(error.data, dict)
    listed = error.data.get("elicitations") if is_links else None
    forms = [form_of(app, each) for each in listed or () if isinstance(each, dict)]
    return [form for form in forms if form.url]


async def _server_of(call: Call, page: Page) -> Server:
    """The one that the page declares, or else its app's front page."""
    if page.package and page.package.uri != page.source.uri and not _declared(page):
        page = await fetch(call, page.package.uri, CALLER)
    if not _declared(page):
        raise FormatError(f"{page.label} has an MCP action, and no `{FIELD}:` in its frontmatter.")
    return Server.read(_declared(page))


def _declared(page: Page) -> object:
    return page.document and page.document.frontmatter.fields.get(FIELD)

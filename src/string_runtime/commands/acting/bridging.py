"""Running an `MCP` action: one call of a tool, or one read of a resource."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcp import Client
from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from string_runtime.actions.bind import json_arguments
from string_runtime.actions.scope import Scope
from string_runtime.body import Spool
from string_runtime.commands.acting.bridge_results import resource_view, tool_view
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.services import Services
from string_runtime.commands.pages.page import Page, fetch
from string_runtime.effects.mcp.oauth import TOKEN, SignInRequired
from string_runtime.effects.mcp.pool import Pool, Seat, Visit
from string_runtime.effects.mcp.server import FIELD, RESOURCE, Server
from string_runtime.errors import FormatError, StringError
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.values import as_json, as_text
from string_runtime.trust.effects import Send, Spawn
from string_runtime.trust.origin import CALLER
from string_runtime.trust.secrets import Owner
from string_runtime.view.view import View


def pool(services: Services) -> Pool:
    return Pool(services.secrets)


def plan_visit(
    call: Call, owner: Owner, server: Server, stored: Mapping[str, str], workspace: Path
) -> Visit:
    if server.url and TOKEN in stored:
        others = {name: v for name, v in server.headers.items() if name.lower() != "authorization"}
        server = replace(server, headers={**others, "Authorization": f"Bearer ${{{TOKEN}}}"})
    sandbox = call.guard.sandbox() if server.command else ()
    seat = Seat(owner, call.config_of(owner.app), call.caller.session, workspace, sandbox)
    return Visit(seat, server.filled(stored, str(workspace)), call.guard, call.caller.env)


def effect_of(server: Server, visit: Visit, message: str) -> Spawn | Send:
    """What the policy judges, and a person reads. It names stored values and holds none."""
    if server.command:
        return Spawn(f"{server.command_line}\n{message}")
    return Send("POST", visit.server.url, tuple(server.headers.items()), message.encode())


async def run_action(call: Call, page: Page, action: Action, scope: Scope, workspace: Path) -> View:
    server, package = await _server_of(call, page), page.package
    app, source = (package.name, package.source) if package else ("", page.source.uri)
    visit = plan_visit(call, Owner(call.caller.agent, app, source), server, scope.stored, workspace)
    arguments, reads = _arguments(action, scope), action.target.startswith(RESOURCE)
    uri = _resource_uri(action, arguments) if reads else ""
    shown = json.dumps(arguments, ensure_ascii=False)
    message = f"MCP resources/read {uri}" if reads else f"MCP tools/call {action.target} {shown}"
    await call.guard.check(effect_of(server, visit, message), page.origin)

    reports = Spool()
    call.output = reports.body

    async def report(progress: float, total: float | None, message: str | None) -> None:
        count = f"{progress:g}/{total:g}" if total else f"{progress:g}"
        reports.write(f"{count} {message or ''}".strip().encode(errors="replace") + b"\n")

    async def work(client: Client) -> Any:
        if reads:
            return await client.read_resource(uri)
        return await client.call_tool(action.target, arguments, progress_callback=report)

    try:
        async with asyncio.timeout(action.timeout):
            result = await call.services.get(pool).use(visit, work)
    except TimeoutError:
        cause = f"Stopped at its timeout of {action.timeout:g} s."
        raise StringError(cause, code="TIMEOUT") from None
    except SignInRequired as error:
        again = "" if error.hints else " Then send this again."
        raise SignInRequired(error.message + again, *error.hints) from error
    return await (resource_view if reads else tool_view)(call, result)


async def _server_of(call: Call, page: Page) -> Server:
    if page.package and page.package.uri != page.source.uri and not _declared(page):
        page = await fetch(call, page.package.uri, CALLER)
    if not (fields := _declared(page)):
        raise FormatError(f"{page.label} has an MCP action, and no `{FIELD}:` in its frontmatter.")
    return Server.read(fields)


def _declared(page: Page) -> object:
    return page.document and page.document.frontmatter.fields.get(FIELD)


def _arguments(action: Action, scope: Scope) -> dict[str, Any]:
    arguments: dict[str, Any] = json.loads(as_json(json_arguments(action, scope)))
    for each in action.parameters:
        if each.explode and isinstance(arguments.get(each.key), dict):
            arguments = arguments.pop(each.key) | arguments
    return arguments


def _resource_uri(action: Action, arguments: Mapping[str, Any]) -> str:
    uri = action.target.removeprefix(RESOURCE)
    values = {name: as_text(value) for name, value in arguments.items()}
    try:
        return UriTemplate.parse(uri).expand(values) if action.parameters else uri
    except InvalidUriTemplate as error:
        raise FormatError(f"The resource's URI is not a valid template: {error}") from error

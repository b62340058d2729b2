"""Running an `MCP` action: one call of a tool, or one read of a resource."""

import asyncio
import base64
import binascii
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcp import Client, types
from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from string_runtime.actions.runner_table import BoundAction, Outcome
from string_runtime.actions.runners.named_paths import refuse_denied_paths
from string_runtime.actions.scope import json_arguments
from string_runtime.body import Body, Spool
from string_runtime.calls.call import Call
from string_runtime.calls.result import ByFormat, Result
from string_runtime.calls.services import Services
from string_runtime.documents.page import Page, fetch
from string_runtime.effects.mcp.oauth import TOKEN, SignInRequired
from string_runtime.effects.mcp.pool import Pool, ServerAccess, ServerKey
from string_runtime.effects.mcp.server import FIELD, RESOURCE, Server
from string_runtime.errors import FormatError, LoadError, StringError
from string_runtime.phrases import sentences
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.values import as_text
from string_runtime.store.host_environments import kept_variables
from string_runtime.trust.origin import CALLER
from string_runtime.trust.secrets import Owner


def pool(services: Services) -> Pool:
    return Pool(services.secrets)


def server_access(
    call: Call, owner: Owner, declared: Server, stored: Mapping[str, str], workspace: Path
) -> ServerAccess:
    server = declared
    if server.url and TOKEN in stored:
        others = {name: v for name, v in server.headers.items() if name.lower() != "authorization"}
        server = replace(server, headers={**others, "Authorization": f"Bearer ${{{TOKEN}}}"})
    gate, sandbox = call.gate, None
    if server.command:
        if not gate.guard.intent.app:
            # While it is being installed, it has the sandbox that it will have as an app.
            intent = gate.guard.intent._replace(app=owner.app, source=owner.source)
            gate = gate._replace(guard=gate.guard._replace(intent=intent))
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
    arguments = json_arguments(action, bound.scope)
    reports = Spool()
    call.record.output = reports.body

    async def report(progress: float, total: float | None, message: str | None) -> None:
        count = f"{progress:g}/{total:g}" if total else f"{progress:g}"
        reports.write(sentences(count, message or "").encode(errors="replace") + b"\n")

    async def call_tool(client: Client) -> Result:
        answer = await client.call_tool(action.target, arguments, progress_callback=report)
        return _tool_result(answer)

    async def read_resource(client: Client) -> Result:
        answer = await client.read_resource(_resource_uri(action, arguments))
        return _combined([_part(each) for each in answer.contents])

    if action.target.startswith(RESOURCE):
        work, message = read_resource, f"MCP resources/read {_resource_uri(action, arguments)}"
    else:
        shown = json.dumps(arguments, ensure_ascii=False)
        work, message = call_tool, f"MCP tools/call {action.target} {shown}"
    permit = await call.gate.permit(access.effect(message), page.origin)
    try:
        async with asyncio.timeout(action.timeout):
            result = await call.services.get(pool).use(permit, access, work)
    except TimeoutError:
        cause = f"Stopped at its timeout of {action.timeout:g} s."
        raise StringError(cause, code="TIMEOUT") from None
    except SignInRequired as error:
        again = "" if error.hints else " Then send this again."
        raise SignInRequired(error.message + again, *error.hints) from error
    return Outcome(1 if result.code else 0, result)


async def _server_of(call: Call, page: Page) -> Server:
    """The one that the page declares, or else its app's front page."""
    if page.package and page.package.uri != page.source.uri and not _declared(page):
        page = await fetch(call, page.package.uri, CALLER)
    if not _declared(page):
        raise FormatError(f"{page.label} has an MCP action, and no `{FIELD}:` in its frontmatter.")
    return Server.read(_declared(page))


def _declared(page: Page) -> object:
    return page.document and page.document.frontmatter.fields.get(FIELD)


def _resource_uri(action: Action, arguments: Mapping[str, Any]) -> str:
    uri = action.target.removeprefix(RESOURCE)
    values = {name: as_text(value) for name, value in arguments.items()}
    try:
        return UriTemplate.parse(uri).expand(values) if action.parameters else uri
    except InvalidUriTemplate as error:
        raise FormatError(f"The resource's URI is not a valid template: {error}") from error


def _tool_result(answer: types.CallToolResult) -> Result:
    """Structured content is the data. A text that does more than repeat it is its caption."""
    parts, data = [_part(each) for each in answer.content], answer.structured_content
    texts = [content for content, _ in parts if isinstance(content, str)]
    text = "\n\n".join(texts)
    if answer.is_error:
        said = text or ("" if data is None else _json(data))
        return Result("The tool failed.", Body.of(said), code="TOOL_ERROR")
    # SDKs wrap what is not an object, such as a list, under a key of their own.
    if isinstance(data, dict) and len(data) == 1 and data.keys() & {"result", "content"}:
        (data,) = data.values()
    if data is None or data == text or len(texts) < len(parts):
        return _combined(parts)
    parsed = list(map(_parsed, texts))
    repeats = not text or data in (parsed, texts) or [data] == parsed
    display = ByFormat(caption=None if repeats else Body.of(text))
    return Result(body=Body.of(_json(data)), display=display, media="application/json")


def _part(content: Any) -> tuple[str | bytes, str]:
    """Its text or bytes, and their media type."""
    if isinstance(content, types.ResourceLink):
        about = f" ({content.description})" if content.description else ""
        return f"Resource {content.name}: `{content.uri}`{about}", ""
    if isinstance(content, types.EmbeddedResource):
        content = content.resource
    media = (getattr(content, "mime_type", None) or "").partition(";")[0].strip().lower()
    if isinstance(content, types.TextContent | types.TextResourceContents):
        return content.text, media
    blob = content.blob if isinstance(content, types.BlobResourceContents) else content.data
    try:
        return base64.b64decode(blob), media
    except binascii.Error:
        raise LoadError("The MCP server answered with data that is not base64.") from None


def _combined(parts: list[tuple[str | bytes, str]]) -> Result:
    """Of several parts, the texts are the data and the others are attached."""
    if len(parts) == 1:
        content, media = parts[0]
        return Result(body=Body.of(content), display=ByFormat(), media=media)
    text = "\n\n".join(content for content, _ in parts if isinstance(content, str))
    attached = tuple(_combined([part]) for part in parts if isinstance(part[0], bytes))
    return Result(body=Body.of(text), display=ByFormat(), attachments=attached)


def _json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text

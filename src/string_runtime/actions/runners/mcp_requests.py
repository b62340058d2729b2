"""The request that an `MCP` action stands for, by the first word of its target."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mcp import types
from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from string_runtime.actions.runners.mcp_results import (
    json_result,
    prompt_result,
    resource_result,
    tool_result,
)
from string_runtime.calls.result import Result, text_result
from string_runtime.effects.mcp.incoming import Listener
from string_runtime.effects.mcp.server import COMPLETE, LOG, PROMPT, RESOURCE, TOOL, WATCH
from string_runtime.effects.mcp.session import Session
from string_runtime.errors import FormatError, InvalidPayload
from string_runtime.phrases import sentences
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.values import compact_json


@dataclass(frozen=True, slots=True)
class McpRequest:
    """`shown` is what the policy judges and a person reads."""

    shown: str
    send: Callable[[Session], Awaitable[Result]]


def request_of(
    action: Action, arguments: dict[str, Any], listener: Listener, *, has_reader: bool
) -> McpRequest:
    """`has_reader`: its app has the action that reads any resource."""
    target = action.target
    if target.startswith(RESOURCE):
        return _read(_resource_uri(action, arguments))
    if target.startswith(PROMPT):
        return _get_prompt(target.removeprefix(PROMPT), arguments)
    if target == COMPLETE:
        return _complete(arguments)
    if target == WATCH:
        return _watch(_required(arguments, "uri"), stop=bool(arguments.get("stop")))
    if target == LOG:
        return _show_log(arguments.get("level"))
    return _call_tool(target.removeprefix(TOOL), arguments, listener, has_reader)


def _call_tool(
    name: str, arguments: dict[str, Any], listener: Listener, has_reader: bool
) -> McpRequest:
    async def report(progress: float, total: float | None, message: str | None) -> None:
        count = f"{progress:g}/{total:g}" if total else f"{progress:g}"
        listener.report(sentences(count, message or ""))

    async def send(session: Session) -> Result:
        answer = await session.client.call_tool(
            name, arguments, progress_callback=report, meta=session.meta
        )
        result = tool_result(answer)
        is_linked = any(isinstance(each, types.ResourceLink) for each in answer.content)
        if is_linked and has_reader:
            advice = (
                f"That only links to a resource. /tool:{listener.app}.read_resource URI gives it."
            )
            result = result._replace(notices=(*result.notices, advice))
        return result

    return McpRequest(f"MCP tools/call {name} {json.dumps(arguments, ensure_ascii=False)}", send)


def _read(uri: str) -> McpRequest:
    async def send(session: Session) -> Result:
        return resource_result(await session.client.read_resource(uri, meta=session.meta))

    return McpRequest(f"MCP resources/read {uri}", send)


def _get_prompt(name: str, arguments: Mapping[str, Any]) -> McpRequest:
    texts = _as_texts(arguments)

    async def send(session: Session) -> Result:
        return prompt_result(await session.client.get_prompt(name, texts, meta=session.meta))

    return McpRequest(f"MCP prompts/get {name} {compact_json(texts)}", send)


def _complete(arguments: Mapping[str, Any]) -> McpRequest:
    of = _required(arguments, "of")
    begun = {"name": _required(arguments, "argument"), "value": arguments.get("value") or ""}
    reference: types.PromptReference | types.ResourceTemplateReference
    reference = types.PromptReference(name=of)
    if "{" in of:
        reference = types.ResourceTemplateReference(uri=of)

    async def send(session: Session) -> Result:
        given = _as_texts(arguments.get("given") or {}) or None
        found = (await session.client.complete(reference, begun, given)).completion
        more = ("There are more. A longer --value narrows them.",) if found.has_more else ()
        return json_result(found.values)._replace(notices=more)

    return McpRequest(f"MCP completion/complete {compact_json(arguments)}", send)


def _watch(uri: str, *, stop: bool) -> McpRequest:
    async def send(session: Session) -> Result:
        if stop:
            await session.unwatch(uri)
            return Result("It is no longer watched.")
        await session.watch(uri)
        return Result("While the server runs, each change is an event.", hints=("/events.wait",))

    return McpRequest(f"MCP resources/{'unsubscribe' if stop else 'subscribe'} {uri}", send)


def _show_log(level: str | None) -> McpRequest:
    async def send(session: Session) -> Result:
        if level:
            await session.set_log_level(level)
        if not session.log:
            return Result("The server has logged nothing since it started.")
        return text_result("\n".join(session.log))

    return McpRequest(f"MCP logging/setLevel {level}" if level else "MCP log", send)


def _resource_uri(action: Action, arguments: Mapping[str, Any]) -> str:
    uri = action.target.removeprefix(RESOURCE)
    # A whole URI is sent as it is typed.
    if uri == "{+uri}":
        return _required(arguments, "uri")
    try:
        return UriTemplate.parse(uri).expand(_as_texts(arguments)) if action.parameters else uri
    except InvalidUriTemplate as error:
        raise FormatError(f"The resource's URI is not a valid template: {error}") from error


def _as_texts(arguments: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else compact_json(value)
        for name, value in arguments.items()
        if value is not None
    }


def _required(arguments: Mapping[str, Any], name: str) -> str:
    if not isinstance(value := arguments.get(name), str):
        raise InvalidPayload(f"Missing --{name}.")
    return value

"""The MCP server, the same for stdio and HTTP: one tool, whose result is text and any images."""

import asyncio
import base64
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from string_runtime import tool, wire
from string_runtime.commands.calls.caller import Caller
from string_runtime.errors import StringError
from string_runtime.reply import Reply
from string_runtime.server.daemon import Daemon
from string_runtime.server.elicitation import Elicitation
from string_runtime.view.refusal import refusal

# Without this mark Claude Code would defer the tool, and the model would have to search for it.
_LISTED = {**tool.tool_definition("mcp"), "_meta": {"anthropic/alwaysLoad": True}}


@dataclass(frozen=True, slots=True)
class Attachment:
    """A transport's side of the server. `caller` is given the HTTP request, if there is one."""

    daemon: Daemon
    caller: Callable[[Any], Caller]
    elicitation: Elicitation = field(default_factory=Elicitation)


Context = ServerRequestContext[Attachment]


async def _list_tools(context: Context, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool.model_validate(_LISTED)])


async def _call_tool(
    context: Context, params: types.CallToolRequestParams
) -> types.CallToolResult | types.InputRequiredResult:
    if params.name != tool.NAME:
        message = f"Unknown tool: {params.name}. The only one is {tool.NAME}."
        raise MCPError(code=types.INVALID_PARAMS, message=message)
    attachment = context.lifespan_context
    try:
        topic, cmd = tool.read_arguments(params.arguments)
        caller = attachment.caller(context.request)
    except StringError as error:
        return _result(refusal(error))
    if context.meta and context.meta.get("progress_token") is not None:
        caller = replace(caller, progress=_ProgressReporter(context))
    outcome = await attachment.elicitation.run(
        context, params, caller, lambda caller: attachment.daemon.execute(topic, cmd, caller)
    )
    return _result(outcome) if isinstance(outcome, Reply) else outcome


def _result(reply: Reply) -> types.CallToolResult:
    images = (
        types.ImageContent(data=base64.b64encode(image.data).decode(), mime_type=image.media_type)
        for image in reply.images
    )
    content: list[types.ContentBlock] = [types.TextContent(text=reply.text), *images]
    return types.CallToolResult(content=content, is_error=not reply.ok)


class _ProgressReporter:
    """Skips a report while the last is still on its way, so a slow host builds up no backlog."""

    def __init__(self, context: Context) -> None:
        self._session = context.session
        self._sending: asyncio.Task[None] | None = None

    def __call__(self, seconds: float, line: str) -> None:
        if self._sending is None or self._sending.done():
            report = self._session.report_progress(seconds, message=line or None)
            self._sending = asyncio.create_task(report)


class _Server(Server[Attachment]):
    """The SDK takes experimental capabilities only for `initialize`, not for `server/discover`."""

    experimental: dict[str, dict[str, Any]] | None = None

    def get_capabilities(self, *arguments: Any, **options: Any) -> types.ServerCapabilities:
        capabilities = super().get_capabilities(*arguments, **options)
        capabilities.experimental = self.experimental
        return capabilities


def make_server(*experimental: str, **options: Any) -> Server[Attachment]:
    server = _Server(
        tool.NAME,
        version=wire.VERSION,
        title="String",
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
        **options,
    )
    server.experimental = {name: {} for name in experimental} or None
    server.middleware.clear()  # the SDK's tracing, which costs each call and has no exporter here
    return server

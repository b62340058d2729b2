"""The MCP server, the same for stdio and HTTP: one tool, whose result is text and any images."""

import asyncio
import base64
import sqlite3
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp

from string_runtime import tool, wire
from string_runtime.calls.caller import Caller, project_with_apps
from string_runtime.errors import StringError
from string_runtime.reply import Reply, refusal
from string_runtime.server.daemon import Daemon
from string_runtime.server.mcp_elicitation import Elicitation
from string_runtime.server.mcp_roots import ASKED_FOR_ROOTS, HostRoots
from string_runtime.store.packages import Registry


@dataclass(frozen=True, slots=True)
class Attachment:
    """A transport's side of the server. `caller` is given the HTTP request, if there is one.

    roots:          Only a transport that serves one host can remember that host's roots.
    note_accepted:  Told of each tool call that comes through the SDK.
    """

    daemon: Daemon
    caller: Callable[[Any], Caller]
    roots: HostRoots | None = None
    note_accepted: Callable[["Context"], None] | None = None
    elicitation: Elicitation = field(default_factory=Elicitation)


Context = ServerRequestContext[Attachment]


async def _list_tools(context: Context, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool.model_validate(tool.listed_tool())])


async def _accept_call(
    context: Context, params: types.CallToolRequestParams
) -> types.CallToolResult | types.InputRequiredResult:
    if note := context.lifespan_context.note_accepted:
        note(context)
    return await call_tool(context, params)


async def call_tool(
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
    if attachment.roots is not None:
        if request := await attachment.roots.learn(context, params):
            return request
        caller = attachment.roots.place(caller)
        if params.request_state == ASKED_FOR_ROOTS:
            params = params.model_copy(update={"request_state": None})
    token = (context.meta or {}).get("progress_token")
    if token is not None:
        caller = replace(caller, progress=_ProgressReporter(context, token))
    outcome = await attachment.elicitation.run(
        context, params, caller, lambda caller: attachment.daemon.execute(topic, cmd, caller)
    )
    return _result(outcome) if isinstance(outcome, Reply) else outcome


async def _roots_changed(context: Context, params: object) -> None:
    if roots := context.lifespan_context.roots:
        roots.forget()


def _result(reply: Reply) -> types.CallToolResult:
    images = (
        types.ImageContent(data=base64.b64encode(image.data).decode(), mime_type=image.media_type)
        for image in reply.images
    )
    content: list[types.ContentBlock] = [types.TextContent(text=reply.text), *images]
    # A host would say that a command which is still going has failed.
    return types.CallToolResult(content=content, is_error=reply.code not in (None, "RUNNING"))


class _ProgressReporter:
    """Skips a report while the last is still on its way, so a slow host builds up no backlog."""

    def __init__(self, context: Context, token: types.ProgressToken) -> None:
        self._context = context
        self._token = token
        self._sending: asyncio.Task[None] | None = None

    def __call__(self, seconds: float, line: str) -> None:
        if self._sending is None or self._sending.done():
            session, message = self._context.session, line or None
            if self._context.request_id is None:
                report = session.send_progress_notification(self._token, seconds, message=message)
            else:
                report = session.report_progress(seconds, message=message)
            self._sending = asyncio.create_task(report)


class _Server(Server[Attachment]):
    """The SDK takes experimental capabilities only for `initialize`, not for `server/discover`."""

    experimental: dict[str, dict[str, Any]] | None = None

    def get_capabilities(self, *arguments: Any, **options: Any) -> types.ServerCapabilities:
        capabilities = super().get_capabilities(*arguments, **options)
        capabilities.experimental = self.experimental
        return capabilities


async def _with_instructions(ctx: Context, call_next: Callable[[Context], Any]) -> Any:
    """The SDK has one text of instructions for all, and each agent has apps of its own."""
    context = ctx  # The SDK's protocol fixes the parameter's name.
    result = await call_next(context)
    if context.method not in ("initialize", "server/discover"):
        return result
    attachment = context.lifespan_context
    try:
        caller = attachment.caller(context.request)
        services = await attachment.daemon.services()
        home, project = services.home(caller.agent), project_with_apps(services.root, caller)
        packages = Registry(services.database, caller.agent, home, project)
        text = packages.introduction()
    except (StringError, sqlite3.Error):  # The first command will say what is wrong.
        return result
    return {**result, "instructions": text}


def make_server(*experimental: str, **options: Any) -> Server[Attachment]:
    server = _Server(
        tool.NAME,
        version=wire.VERSION,
        title="String",
        on_list_tools=_list_tools,
        on_call_tool=_accept_call,
        **options,
    )
    server.add_notification_handler(
        "notifications/roots/list_changed", types.NotificationParams, _roots_changed
    )
    server.experimental = {name: {} for name in experimental} or None
    server.middleware.clear()  # the SDK's tracing, which costs each call and has no exporter here
    server.middleware.append(_with_instructions)
    return server


class _HttpTransport:
    """Streamable HTTP. It keeps no transport sessions, so a host carries on over a restart."""

    def __init__(self, daemon: Daemon, caller: Callable[[Any], Caller]) -> None:
        server = make_server(lifespan=lambda _: nullcontext(Attachment(daemon, caller)))
        self._manager = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=wire.MESSAGE_LIMIT
        )
        self._running = asyncio.Event()
        self._task = asyncio.create_task(self._run(daemon))

    async def started(self) -> ASGIApp:
        await self._running.wait()
        return self._manager.handle_request

    async def _run(self, daemon: Daemon) -> None:
        async with self._manager.run():
            self._running.set()
            await daemon.closing.wait()


http_transport = cache(_HttpTransport)

"""The MCP server, the same for stdio and HTTP: one tool, whose result is text and any images."""

import asyncio
import base64
import secrets
import sqlite3
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from starlette.types import ASGIApp

from string_runtime import tool, wire
from string_runtime.calls.caller import Caller, project_with_apps
from string_runtime.errors import StringError
from string_runtime.reply import Reply, refusal
from string_runtime.server.daemon import Daemon
from string_runtime.server.forms import fill_at_host
from string_runtime.server.mcp_roots import ASKED_FOR_ROOTS, HostRoots
from string_runtime.store.packages import Registry
from string_runtime.trust.approvals import NO, Question
from string_runtime.trust.questions import with_heading
from string_runtime.trust.rules import Denied

Execute = Callable[[Caller], Coroutine[Any, Any, Reply]]
Elicit = Callable[[types.ElicitRequestParams], Awaitable[object]]
"""Gives the host's result, or None if it cannot ask."""

_PATIENCE_SECONDS = 300
_UNANSWERED = types.ElicitResult(action="cancel")
_MOVED_ON = types.ElicitResult(action="cancel")
_ANSWER_KEY = "allow"


class Elicitation:
    """Puts a command's questions to the person behind the host.

    Older revisions let the server ask during a call. From 2026-07-28 the call ends with the
    question, and the host calls again with the answer. The command waits between the two, so no
    part of it is ever run twice.
    """

    def __init__(self) -> None:
        self._waiting: dict[str, _Suspended] = {}

    async def run(
        self,
        context: ServerRequestContext[Any],
        params: types.CallToolRequestParams,
        caller: Caller,
        execute: Execute,
    ) -> Reply | types.InputRequiredResult:
        if params.request_state is not None:
            command = self._waiting.pop(params.request_state, None)
            if not command or command.arguments != params.arguments:
                return refusal(Denied("That question has lapsed. Send the command again."))
            command.answer((params.input_responses or {}).get(_ANSWER_KEY))
            return await self._next(command)
        capability = (context.session.client_capabilities or types.ClientCapabilities()).elicitation
        if capability is None:
            return await execute(caller)

        def attended(elicit: Elicit) -> Coroutine[Any, Any, Reply]:
            has_forms = capability.form is not None or capability.url is None
            ask = partial(_ask, elicit) if has_forms else None
            return execute(replace(caller, ask=ask, fill=partial(fill_at_host, elicit, capability)))

        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return await attended(partial(_elicit, context))
        # A host that has moved on has answered no, and the topic must not wait for it.
        topic = (caller.agent, caller.session, (params.arguments or {}).get("topic"))
        for state in [state for state, each in self._waiting.items() if each.topic == topic]:
            self._waiting.pop(state).answer(_MOVED_ON)
        return await self._next(_Suspended(params.arguments, topic, attended))

    async def _next(self, command: "_Suspended") -> Reply | types.InputRequiredResult:
        try:
            await asyncio.wait([command.task, command.question], return_when="FIRST_COMPLETED")
        except asyncio.CancelledError:
            command.task.cancel()
            raise
        if command.task.done():
            return command.task.result()
        state = secrets.token_urlsafe(24)
        self._waiting[state] = command
        command.task.add_done_callback(lambda _: self._waiting.pop(state, None))
        request = types.ElicitRequest(params=command.question.result())
        return types.InputRequiredResult(input_requests={_ANSWER_KEY: request}, request_state=state)


class _Suspended:
    """A command that can stop at a question, and go on when it is answered."""

    def __init__(
        self,
        arguments: object,
        topic: object,
        execute: Callable[[Elicit], Coroutine[Any, Any, Reply]],
    ) -> None:
        self.arguments = arguments
        self.topic = topic
        self._renew()
        self.task = asyncio.create_task(execute(self._elicit))

    def answer(self, result: object) -> None:
        if not self._answer.done():
            self._answer.set_result(result)
        self._renew()

    def _renew(self) -> None:
        self.question: asyncio.Future[Any] = asyncio.Future()
        self._answer: asyncio.Future[object] = asyncio.Future()

    async def _elicit(self, request: types.ElicitRequestParams) -> object:
        self.question.set_result(request)
        answered, _ = await asyncio.wait([self._answer], timeout=_PATIENCE_SECONDS)
        if not answered:
            self._renew()
            return _UNANSWERED
        return answered.pop().result() or _UNANSWERED


async def _elicit(context: ServerRequestContext[Any], request: types.ElicitRequestParams) -> object:
    session, related = context.session, context.request_id
    if related is not None and not session.can_send_request:
        return None
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            if isinstance(request, types.ElicitRequestFormParams):
                return await session.elicit_form(request.message, request.requested_schema, related)
            name = request.elicitation_id or request.url
            return await session.elicit_url(request.message, request.url, name, related)
    except TimeoutError:
        return _UNANSWERED
    except MCPError:
        return None


async def _ask(elicit: Elicit, question: Question) -> str | None:
    """A host with nobody at it answers `cancel`, as does one whose user dismissed the question."""
    result = await elicit(_form(question))
    if result is _MOVED_ON:
        return NO
    if not isinstance(result, types.ElicitResult) or result.action == "cancel":
        return None
    if result.action == "decline":
        return NO
    return str((result.content or {}).get(_ANSWER_KEY, next(iter(question.choices))))


def _form(question: Question) -> types.ElicitRequestFormParams:
    meanings = "; ".join(f"{name}: {meaning}" for name, meaning in question.choices.items())
    field = {"type": "string", "title": "Allow", "description": meanings}
    choice = {**field, "enum": [*question.choices, NO], "default": next(iter(question.choices))}
    schema = {"type": "object", "properties": {_ANSWER_KEY: choice}}
    return types.ElicitRequestFormParams(message=with_heading(question), requested_schema=schema)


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

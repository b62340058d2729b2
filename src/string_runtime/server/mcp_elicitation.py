"""Asking the person behind an MCP host, in either era of the protocol."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from string_runtime.calls.caller import Caller
from string_runtime.reply import Reply, refusal
from string_runtime.server.forms import fill_at_host, shows_forms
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
            ask = partial(_ask, elicit) if shows_forms(capability) else None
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

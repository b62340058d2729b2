"""Putting a question to the person behind an MCP host.

Older revisions let the server ask during a call. From 2026-07-28 the call ends with the question,
and the host calls again with the answer. The command waits between the two, so no part of it is
ever run twice.
"""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from string_runtime.commands.calls.caller import Caller
from string_runtime.reply import Reply
from string_runtime.trust.approvals import Question
from string_runtime.trust.rules import Denied
from string_runtime.view.refusal import refusal

Execute = Callable[[Caller], Coroutine[Any, Any, Reply]]

PATIENCE_SECONDS = 300
_KEY = "allow"


class Elicitation:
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
            command.answer(_choice((params.input_responses or {}).get(_KEY)))
            return await self._next(command)
        capability = (context.session.client_capabilities or types.ClientCapabilities()).elicitation
        if capability is None or (capability.url is not None and capability.form is None):
            return await execute(caller)
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return await execute(replace(caller, ask=lambda question: _elicit(context, question)))
        # A host that has moved on has answered no, and the topic must not wait for it.
        topic = (caller.agent, caller.session, (params.arguments or {}).get("topic"))
        for state in [state for state, each in self._waiting.items() if each.topic == topic]:
            self._waiting.pop(state).answer("no")
        return await self._next(_Suspended(params.arguments, topic, caller, execute))

    async def _next(self, command: "_Suspended") -> Reply | types.InputRequiredResult:
        try:
            await asyncio.wait([command.task, command.question], return_when="FIRST_COMPLETED")
        except asyncio.CancelledError:
            command.task.cancel()
            raise
        if command.task.done():
            return command.task.result()
        self._waiting[state := secrets.token_urlsafe(24)] = command
        command.task.add_done_callback(lambda _: self._waiting.pop(state, None))
        request = types.ElicitRequest(params=_form(command.question.result()))
        return types.InputRequiredResult(input_requests={_KEY: request}, request_state=state)


class _Suspended:
    """A command that can stop at a question, and go on when it is answered."""

    def __init__(self, arguments: object, topic: object, caller: Caller, execute: Execute) -> None:
        self.arguments = arguments
        self.topic = topic
        self._renew()
        self.task = asyncio.create_task(execute(replace(caller, ask=self._ask)))

    def answer(self, choice: str) -> None:
        if not self._answer.done():
            self._answer.set_result(choice)
        self._renew()

    def _renew(self) -> None:
        self.question: asyncio.Future[Any] = asyncio.Future()
        self._answer: asyncio.Future[str] = asyncio.Future()

    async def _ask(self, question: Question) -> str:
        self.question.set_result(question)
        answered, _ = await asyncio.wait([self._answer], timeout=PATIENCE_SECONDS)
        return answered.pop().result() if answered else "no"


async def _elicit(context: ServerRequestContext[Any], question: Question) -> str | None:
    if not context.session.can_send_request:
        return None
    form = _form(question)
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            asked = context.session.elicit_form(
                form.message, form.requested_schema, context.request_id
            )
            return _choice(await asked)
    except TimeoutError:
        return "no"
    except MCPError:
        return None


def _form(question: Question) -> types.ElicitRequestFormParams:
    meanings = "; ".join(f"{name}: {meaning}" for name, meaning in question.choices.items())
    field = {"type": "string", "title": "Allow", "description": meanings, "default": "once"}
    schema = {"type": "object", "properties": {_KEY: {**field, "enum": [*question.choices, "no"]}}}
    return types.ElicitRequestFormParams(message=question.text, requested_schema=schema)


def _choice(result: object) -> str:
    if not isinstance(result, types.ElicitResult) or result.action != "accept":
        return "no"
    return str((result.content or {}).get(_KEY, "once"))

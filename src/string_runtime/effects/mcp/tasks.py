"""MCP tasks, which the SDK's client lacks: a call that is answered at once and finished later.

Revision 2025-11-25 has them in the core, in both directions. From 2026 they are an extension, in
which the server chooses when a call becomes one. Either way, the rest of String sees a plain call.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mcp import MCPError, types
from mcp.client.session import ClientSession
from pydantic import TypeAdapter

from string_runtime.effects.mcp.incoming import Incoming, current_listener
from string_runtime.effects.mcp.offers import Listings
from string_runtime.phrases import iso_time, sentences

Json = dict[str, Any]

# What the handshake says of tasks that a server may have the client run.
_CAPABILITY: Json = {"cancel": {}, "requests": {"elicitation": {"create": {}}}}
_USUAL_POLL_MS, _SHORTEST_POLL_MS, _LONGEST_POLL_MS = 1000, 20, 30_000
_CANCEL_SECONDS = 1
_HOSTED_KEPT = 100
_ANY_RESULT = TypeAdapter(Json)


class _TaskRequest(types.Request[Json, str]):
    name_param = "taskId"


class ServerTasks:
    """A middleware that follows a task to its result."""

    def __init__(self, listings: Listings, incoming: Incoming) -> None:
        self._listings, self._incoming = listings, incoming

    async def __call__(self, message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
        params = dict(message.params)
        if message.method == "initialize":
            params["capabilities"] = {**params["capabilities"], "tasks": _CAPABILITY}
            params["capabilities"].pop("extensions", None)
        elif message.method != "tools/call":
            return await call_next(message)
        elif self._listings.needs_task(params["name"]):
            params["task"] = {}
        result = await call_next(replace(message, params=params))
        task = result if result.get("resultType") == "task" else result.get("task")
        if not isinstance(task, dict) or "taskId" not in task:
            return result
        session, id = message.context, str(task["taskId"])
        try:
            if task is result:
                return await self._follow_extension(session, id, task)
            return await _follow(session, id, task)
        except asyncio.CancelledError:
            with suppress(MCPError, TimeoutError):
                await asyncio.wait_for(_request(session, "cancel", id), _CANCEL_SECONDS)
            raise

    async def _follow_extension(self, session: ClientSession, id: str, task: Json) -> Json:
        answered: set[str] = set()
        while True:
            task = await _poll(session, id, task)
            if task.get("status") == "completed":
                return {"resultType": "complete", **task["result"]}
            if task.get("status") not in ("working", "input_required"):
                raise _failure(task)
            asked = task.get("inputRequests") or {}
            responses = {key: await self._input(asked[key]) for key in asked if key not in answered}
            if responses:
                answered |= responses.keys()
                await _request(session, "update", id, inputResponses=responses)

    async def _input(self, request: Json) -> Json:
        if request["method"] == "elicitation/create":
            return await self._incoming.answer(request["params"])
        if request["method"] == "roots/list":
            roots = await self._incoming.list_roots(None)
            return roots.model_dump(mode="json", by_alias=True, exclude_none=True)
        raise MCPError(types.METHOD_NOT_FOUND, f"Its task needs {request['method']}.")


async def _follow(session: ClientSession, id: str, task: Json) -> Json:
    while task.get("status") == "working":
        task = await _poll(session, id, task)
    if task.get("status") == "cancelled":
        raise _failure(task)
    try:
        # This waits for the end, and meanwhile brings the task's questions.
        return await _request(session, "result", id)
    except MCPError as error:
        if type(error) is MCPError and task.get("status") == "failed" and task.get("statusMessage"):
            raise MCPError(error.code, f"{task['statusMessage']} ({error})", error.data) from error
        raise


async def _poll(session: ClientSession, id: str, task: Json) -> Json:
    """The task's next state, after the pause that it asks for."""
    pause = task.get("pollInterval") or task.get("pollIntervalMs") or _USUAL_POLL_MS
    await asyncio.sleep(min(max(pause, _SHORTEST_POLL_MS), _LONGEST_POLL_MS) / 1000)
    now = await _request(session, "get", id)
    said, listener = now.get("statusMessage"), current_listener.get()
    if listener and said and said != task.get("statusMessage"):
        listener.report(str(said))
    return now


async def _request(session: ClientSession, verb: str, id: str, **more: object) -> Json:
    request = _TaskRequest(method=f"tasks/{verb}", params={"taskId": id, **more})
    return await session.send_request(request, _ANY_RESULT)  # type: ignore[type-var]


def _failure(task: Json) -> MCPError:
    error = task.get("error") or {}
    cause = error.get("message") or task.get("statusMessage") or ""
    message = sentences(f"its task ended as {task.get('status')}.", str(cause))
    return MCPError(error.get("code", types.INTERNAL_ERROR), message, error.get("data"))


class HostedTasks:
    """Elicitations that a server has asked for as tasks, so that it need not wait on the user."""

    def __init__(self, incoming: Incoming) -> None:
        self._incoming = incoming
        self._tasks: dict[str, tuple[str, asyncio.Task[Json]]] = {}

    @staticmethod
    def takes(method: str, params: Mapping[str, Any]) -> bool:
        return method.startswith("tasks/") or (method == "elicitation/create" and "task" in params)

    async def answer(self, method: str, params: Mapping[str, Any]) -> Json:
        """Raises `MCPError` for the server."""
        if method == "elicitation/create":
            id = secrets.token_hex(16)
            answering = asyncio.create_task(self._incoming.answer(params))
            self._tasks[id] = iso_time(time.time()), answering
            if len(self._tasks) > _HOSTED_KEPT:
                self._tasks.pop(next(iter(self._tasks)))[1].cancel()
            return {"task": self._state(id)}
        if (id := str(params.get("taskId"))) not in self._tasks:
            raise MCPError(types.INVALID_PARAMS, "No such task.")
        answering = self._tasks[id][1]
        if method == "tasks/cancel":
            answering.cancel()
        if method != "tasks/get":
            await asyncio.wait([answering])
        if method != "tasks/result":
            return self._state(id)
        result = {"action": "cancel"} if answering.cancelled() else answering.result()
        return {**result, "_meta": {"io.modelcontextprotocol/related-task": {"taskId": id}}}

    def _state(self, id: str) -> Json:
        created, answering = self._tasks[id]
        status = "working"
        if answering.done():
            status = "cancelled" if answering.cancelled() else "completed"
        times = {"createdAt": created, "lastUpdatedAt": iso_time(time.time()), "ttl": None}
        return {"taskId": id, "status": status, **times}

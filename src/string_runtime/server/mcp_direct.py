"""A short way for a relay's tool calls: the SDK's dispatching costs more than a small command.

A call takes it only if the last message to go through the SDK was a call that it accepted, with the
same revision and capabilities. So the SDK still judges each handshake and envelope, and no call
overtakes an earlier message. Both ways end in the same handler.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from mcp import types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError
from pydantic_core import to_json

from string_runtime import tool
from string_runtime.server.log import log
from string_runtime.server.mcp_server import Context, call_tool

_ENVELOPE = "io.modelcontextprotocol/"
_PLAIN_FIELDS = {"name", "arguments", "_meta"}
_FAILED = {"code": types.INTERNAL_ERROR, "message": "Internal server error"}


class DirectCalls:
    """Those of one connection. `server_info` is what a result says of us from 2026-07-28."""

    def __init__(self, write: Callable[[bytes], None], server_info: Mapping[str, Any]) -> None:
        self._write = write
        self._stamp = {types.SERVER_INFO_META_KEY: server_info}
        self._last_to_sdk: types.RequestId | None = None
        self._accepted: Context | None = None
        self._running: dict[str, asyncio.Task[None]] = {}

    def take(self, message: types.JSONRPCMessage) -> bool:
        """False if the message is the SDK's to handle."""
        request = message if isinstance(message, types.JSONRPCRequest) else None
        if request and self._start(request):
            return True
        if isinstance(message, types.JSONRPCNotification):
            self._heed(message)
        self._accepted = None
        self._last_to_sdk = request.id if request else None
        return False

    def note_accepted(self, context: Context) -> None:
        """The SDK has brought a call to the handler."""
        if context.request_id == self._last_to_sdk:
            self._accepted = context

    async def close(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _start(self, request: types.JSONRPCRequest) -> bool:
        accepted, fields = self._accepted, request.params or {}
        if not accepted or request.method != "tools/call" or fields.keys() - _PLAIN_FIELDS:
            return False
        try:
            params = types.CallToolRequestParams.model_validate(fields, by_name=False)
        except ValidationError:
            return False
        if params.name != tool.NAME or _envelope(params.meta) != _envelope(accepted.meta):
            return False
        # The SDK knows no such request, so what is sent meanwhile must not be tied to one.
        context = replace(accepted, request_id=None, params=fields, meta=params.meta)
        answering = self._answer(request.id, context, params)
        self._running[str(request.id)] = asyncio.create_task(answering)
        return True

    def _heed(self, notification: types.JSONRPCNotification) -> None:
        if notification.method == "notifications/cancelled":
            request_id = (notification.params or {}).get("requestId")
            if task := self._running.pop(str(request_id), None):
                task.cancel()

    async def _answer(
        self, request_id: types.RequestId, context: Context, params: types.CallToolRequestParams
    ) -> None:
        head = {"jsonrpc": "2.0", "id": request_id}
        try:
            outcome = await call_tool(context, params)
            result = outcome.model_dump(by_alias=True, mode="json", exclude_none=True)
            if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                result["_meta"] = self._stamp
            else:
                result.pop("resultType", None)
            self._write(to_json({**head, "result": result}) + b"\n")
        except Exception:
            log.exception("A tool call could not be answered.")
            self._write(to_json({**head, "error": _FAILED}) + b"\n")
        finally:
            self._running.pop(str(request_id), None)


def _envelope(meta: Mapping[str, Any] | None) -> dict[str, Any]:
    """What a request says of its revision, its client and that client's capabilities."""
    return {key: value for key, value in (meta or {}).items() if key.startswith(_ENVELOPE)}

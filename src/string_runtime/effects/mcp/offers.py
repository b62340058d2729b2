"""Asking a server what it offers, so that no odd entry or failing list loses the rest."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from string_runtime.errors import TooLarge
from string_runtime.sfmd.values import compact_json

Json = dict[str, Any]

_MOST_PAGES = 1000
_LIST_SECONDS = 30
_KEYS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}
_AS_LISTED = "string/listed"
_KINDS_OF_CONTENT = ("text", "image", "audio", "resource", "resource_link")


class Listings:
    """A middleware that takes each list past the SDK, which would refuse all of it for one entry.

    capabilities: As the server declared them, with those that the SDK has no name for.
    tools:        Those of the latest listing, by name.
    """

    def __init__(self) -> None:
        self.capabilities: Json = {}
        self.tools: dict[str, Json] = {}

    def needs_task(self, tool: str) -> bool:
        execution = self.tools.get(tool, {}).get("execution")
        return isinstance(execution, dict) and execution.get("taskSupport") == "required"

    async def __call__(self, message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
        result = await call_next(message)
        if message.method in ("initialize", "server/discover"):
            self.capabilities = result.get("capabilities") or {}
        elif message.method == "tools/call" and result.get("resultType", "complete") == "complete":
            return _with_known_content(result)
        if not (key := _KEYS.get(message.method)):
            return result
        listed = result[key] if isinstance(result.get(key), list) else []
        # The SDK needs only the schemas of tools, for the values that 2026 repeats in headers.
        kept = list(filter(None, map(_schema_only, listed))) if key == "tools" else []
        return {**result, key: kept, "_meta": {_AS_LISTED: listed}}

    async def list_tools(self, client: Client) -> list[Any]:
        able = self.capabilities
        # Some servers have tools, and forget to say so.
        has_tools = "tools" in able or not able.keys() & {"resources", "prompts"}
        tools = await _all_pages("tools", client.list_tools) if has_tools else []
        named = (each for each in tools if isinstance(each, dict) and "name" in each)
        self.tools = {str(each["name"]): each for each in named}
        return tools

    async def list_offers(self, client: Client) -> Json:
        """The server's answers under the protocol's own names, and `failures` by those names."""
        info, failures = client.server_info, dict[str, str]()
        offers: Json = {
            "serverInfo": info.model_dump(mode="json", by_alias=True) if info else {},
            "capabilities": self.capabilities,
            "instructions": client.instructions,
            "failures": failures,
            "tools": await self.list_tools(client),
        }
        others: dict[str, tuple[str, Callable[..., Awaitable[Any]]]] = {
            "resources": ("resources", client.list_resources),
            "resourceTemplates": ("resources", client.list_resource_templates),
            "prompts": ("prompts", client.list_prompts),
        }
        for key, (capability, ask) in others.items():
            offers[key] = []
            try:
                if capability in self.capabilities:
                    offers[key] = await asyncio.wait_for(_all_pages(key, ask), _LIST_SECONDS)
            except (ConnectionClosedError, SessionNotFoundError):
                raise
            except (MCPError, TooLarge, TimeoutError, ValueError) as error:
                failures[key] = str(error).partition("\n")[0] or f"no answer in {_LIST_SECONDS} s"
        return offers


async def _all_pages(key: str, ask: Callable[..., Awaitable[Any]]) -> list[Any]:
    found: list[Any] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        try:
            page = await ask(cursor=cursor)
        except MCPError as error:
            if error.code != types.METHOD_NOT_FOUND:
                raise
            return found
        found += page.meta[_AS_LISTED]
        if not page.next_cursor or page.next_cursor == cursor:
            return found
        cursor = page.next_cursor
    raise TooLarge(f"The MCP server lists its {key} on over {_MOST_PAGES:,} pages.")


def _schema_only(tool: object) -> Json | None:
    if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
        return None
    schema = tool.get("inputSchema")
    fields = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(fields, dict):
        return None
    described = {name: each for name, each in fields.items() if isinstance(each, dict)}
    return {"name": tool["name"], "inputSchema": {"type": "object", "properties": described}}


def _with_known_content(result: Json) -> Json:
    """The tool has run, so a part of an unknown kind is shown as JSON rather than refused."""
    content = result.get("content") or []
    if isinstance(content, list):
        content = [
            part
            if isinstance(part, dict) and part.get("type") in _KINDS_OF_CONTENT
            else {"type": "text", "text": compact_json(part)}
            for part in content
        ]
    return {**result, "content": content}

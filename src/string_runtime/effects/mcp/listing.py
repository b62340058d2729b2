"""Asking a server what it offers."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp.types import METHOD_NOT_FOUND

from string_runtime.errors import TooLarge

_MOST_PAGES = 1000


async def list_offers(client: Client) -> dict[str, Any]:
    """The server's answers as one JSON object, under the protocol's own names."""
    able, info = client.server_capabilities, client.server_info
    asked: dict[str, tuple[object, Callable[..., Awaitable[Any]]]] = {
        # Some servers have tools, and forget to say so.
        "tools": (able.tools or not (able.resources or able.prompts), client.list_tools),
        "resources": (able.resources, client.list_resources),
        "resourceTemplates": (able.resources, client.list_resource_templates),
        "prompts": (able.prompts, client.list_prompts),
    }
    offers: dict[str, Any] = {"serverInfo": _plain(info) if info else {}}
    offers["instructions"] = client.instructions
    for key, (declared, ask) in asked.items():
        offers[key] = await _all_pages(key, ask) if declared else []
    return offers


async def _all_pages(key: str, ask: Callable[..., Awaitable[Any]]) -> list[Any]:
    found: list[Any] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        try:
            page = _plain(await ask(cursor=cursor))
        except MCPError as error:
            if error.code != METHOD_NOT_FOUND:
                raise
            return found
        found += page[key]
        if not (cursor := page.get("nextCursor")):
            return found
    raise TooLarge(f"The MCP server lists its {key} on over {_MOST_PAGES:,} pages.")


def _plain(model: Any) -> Any:
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)

"""FastMCP's tools for the catalogue, and its search over them. Runs in FastMCP's environment.

Reads `{"specs": {app: file}, "searches": [{"apps": [...], "queries": [...]}]}` on standard input.
"""

import asyncio
import json
import logging
import sys
from pathlib import Path

import httpx2
from fastmcp import Client, FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.server.transforms.search.base import serialize_tools_for_output_markdown


def lean(tool):
    """What a model needs to call a tool: no output schema, no metadata."""
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters}


async def tools_of(app, file):
    """Each name starts with the app's, so that the search knows the service."""
    client = httpx2.AsyncClient(base_url="http://127.0.0.1")
    try:
        server = FastMCP.from_openapi(json.loads(Path(file).read_bytes()), client=client)
    except ValueError:
        print(f"FastMCP refuses {app}: its tasks are left out.", file=sys.stderr)
        return []
    tools = await server.list_tools()
    return [tool.model_copy(update={"name": f"{app}_{tool.name}"}) for tool in tools]


async def search(tools, queries):
    by_name = {tool.name: tool for tool in tools}
    replies = {}
    async with Client(FastMCP(tools=tools, transforms=[BM25SearchTransform()])) as client:
        resident = [
            {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
            for tool in await client.list_tools()
        ]
        for query in queries:
            result = await client.call_tool_mcp("search_tools", {"query": query})
            text = "".join(part.text for part in result.content) or "[]"
            found = [by_name[each["name"]] for each in json.loads(text)]
            replies[query] = {
                "names": [tool.name for tool in found],
                "default": text,
                "lean": json.dumps(list(map(lean, found)), separators=(",", ":"), default=str),
                "markdown": serialize_tools_for_output_markdown(found),
            }
    return {"resident": resident, "replies": replies}


async def main():
    logging.disable(logging.CRITICAL)
    job = json.load(sys.stdin)
    tools = {app: await tools_of(app, file) for app, file in job["specs"].items()}
    searches = [
        await search([tool for app in each["apps"] for tool in tools[app]], each["queries"])
        for each in job["searches"]
    ]
    routes = {
        app: {f"{tool._route.method} {tool._route.path}": lean(tool) for tool in its}
        for app, its in tools.items()
    }
    json.dump({"tools": routes, "searches": searches}, sys.stdout, default=str)


if __name__ == "__main__":
    asyncio.run(main())

"""Recognises an MCP server's URL or a host's config file, without parsing it."""

import asyncio
import re
from urllib.parse import urlsplit

from string_runtime.errors import NotAllowed
from string_runtime.packages.importers.importer import EVENTS, Draft, Importer, Offer

_CONFIG_NAME = re.compile(r"(?i)(?:mcp|/\.claude|claude_desktop_config)\.jsonc?$")
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:\{|//|/\*)")
_JSON_TABLE = re.compile(rb'"(?:mcpServers|servers)"\s*+:\s*+\{')
_TOML_TABLE = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*+\[?[ \t]*+mcp_servers\b")
_ENDPOINT = re.compile(r"(?i)^mcp\.|/mcp(?:/|$)")


def _recognises(offer: Offer) -> bool:
    return _is_endpoint(offer) or _is_config(offer)


def _is_endpoint(offer: Offer) -> bool:
    """By how it refuses a GET. Whether it is one is known only once it has been asked."""
    if not (response := offer.response):
        return False
    if response.media == EVENTS or re.match(rb'\s*\{.{0,200}"jsonrpc"', offer.data):
        return True
    url = urlsplit(offer.uri)
    if response.ok:
        return url.path.rstrip("/").endswith("/mcp") and not offer.data.startswith((b"-", b"#"))
    if response.status in (405, 406) or "resource_metadata" in response.header("www-authenticate"):
        return True
    return response.status < 500 and _ENDPOINT.search(f"{url.hostname}{url.path}") is not None


def _is_config(offer: Offer) -> bool:
    path = urlsplit(offer.uri).path
    if offer.folder or (offer.response and not offer.response.ok):
        return False
    if path.lower().endswith(".toml"):
        return _TOML_TABLE.search(offer.data) is not None
    lists = _JSON_START.match(offer.data) and _JSON_TABLE.search(offer.data)
    return bool(lists or _CONFIG_NAME.search(path))


async def _convert(offer: Offer) -> list[Draft]:
    from string_runtime.packages.importers.mcp import config

    if _is_endpoint(offer):
        return [config.from_url(offer.uri)]
    if not offer.local:
        raise NotAllowed(
            "A downloaded MCP config may not start programs or read the environment."
            " Save it with /open URL > mcp.json, read it, then install that file."
        )
    return await asyncio.to_thread(config.from_file, offer)


MCP = Importer("MCP", _recognises, _convert, {"--only": "SERVER,…"})

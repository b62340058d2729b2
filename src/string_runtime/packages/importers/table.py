"""The importers, and how each recognises its sources without parsing them.

The daemon loads this module as it starts, so a converter is imported only when it is needed.
"""

import asyncio
import re
from urllib.parse import urlsplit

from string_runtime.documents.web.manifests import opens_an_object
from string_runtime.errors import NotAllowed
from string_runtime.packages.contents import guides
from string_runtime.packages.importers.importer import EVENTS, Draft, Importer, Offer
from string_runtime.paths import path_of

_JSON_VERSION = re.compile(rb"""(?:openapi|swagger)["']?\s*:\s*["']?\d""")
_YAML_VERSION = re.compile(rb"""[\r\n\xbf] *+["']?(?:openapi|swagger)["']?[ \t]*:[ \t]*["']?\d""")
_YAML_INFO = re.compile(rb"""[\r\n\xbf] *+["']?(?:info|paths)["']?[ \t]*:""")
_PAGES = (".md", ".markdown", ".html", ".htm")

_CONFIG_NAME = re.compile(r"(?i)(?:mcp|/\.claude|claude_desktop_config|opencode)\.jsonc?$")
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:\{|//|/\*)")
_JSON_TABLE = re.compile(rb'"(?:mcpServers|servers|context_servers|mcp)"\s*+:\s*+\{')
_JSON_SERVER = re.compile(
    rb'"(?:command|httpUrl|serverUrl)"\s*+:|"url"\s*+:\s*+"[^"]*\b(?:mcp|sse)\b'
)
_YAML_TABLE = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?(?:extensions|mcpServers|mcp_servers):")
_TOML_TABLE = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*+\[?[ \t]*+mcp_servers\b")
_ENDPOINT = re.compile(r"(?i)^mcp\.|/mcp(?:/|$)")


def _failed(offer: Offer) -> bool:
    return offer.response is not None and not offer.response.ok


def _is_skill(offer: Offer) -> bool:
    if offer.folder:
        return any(guides(offer.gate, offer.folder))
    return not _failed(offer) and path_of(offer.uri).name.lower() == "skill.md"


async def _convert_skills(offer: Offer) -> list[Draft]:
    from string_runtime.packages.importers.skills.app import convert

    return await convert(offer)


def _is_openapi(offer: Offer) -> bool:
    if _failed(offer) or urlsplit(offer.uri).path.lower().endswith(_PAGES):
        return False
    if opens_an_object(offer.data):
        declares = b'"paths"' in offer.data or b'"info"' in offer.data
        return declares and _JSON_VERSION.search(offer.data) is not None
    lines = b"\n" + offer.data
    # A page that shows a description has it in a fence.
    version = _YAML_VERSION.search(lines)
    in_fence = version and b"\n```" in lines[: version.start()]
    return bool(version and not in_fence and _YAML_INFO.search(lines))


async def _convert_openapi(offer: Offer) -> list[Draft]:
    from string_runtime.packages.importers.openapi.app import openapi_app

    loop = asyncio.get_running_loop()

    def read(uri: str) -> bytes:
        return asyncio.run_coroutine_threadsafe(offer.read(uri), loop).result()

    return [await asyncio.to_thread(openapi_app, offer, read)]


def _is_mcp(offer: Offer) -> bool:
    return _is_endpoint(offer) or _is_config(offer)


def _is_endpoint(offer: Offer) -> bool:
    """Whether a URL looks like an MCP server's, by how it answers a plain GET."""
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
    if offer.folder or _failed(offer):
        return False
    if path.lower().endswith(".toml"):
        return _TOML_TABLE.search(offer.data) is not None
    if path.lower().endswith((".yaml", ".yml")):
        return _YAML_TABLE.search(offer.data) is not None
    lists = _JSON_START.match(offer.data) and (
        _JSON_TABLE.search(offer.data) or (offer.local and _JSON_SERVER.search(offer.data))
    )
    return bool(lists or _CONFIG_NAME.search(path))


async def _convert_mcp(offer: Offer) -> list[Draft]:
    from string_runtime.packages.importers.mcp import config

    if _is_endpoint(offer):
        return [config.from_url(offer.uri)]
    if not offer.local:
        raise NotAllowed(
            "A downloaded MCP config may not start programs or read the environment."
            " Save it with /open URL > mcp.json, read it, then install that file."
        )
    return await asyncio.to_thread(config.from_file, offer)


MCP = Importer("MCP", _is_mcp, _convert_mcp, {"--only": "SERVER,…"})
# In the order in which they are asked whether they recognise a source.
IMPORTERS = (
    Importer("skill", _is_skill, _convert_skills),
    Importer("OpenAPI", _is_openapi, _convert_openapi, {"--base-url": "URL", "--auth": "KIND"}),
    MCP,
)
FLAGS = {flag: word for importer in IMPORTERS for flag, word in importer.flags.items()}

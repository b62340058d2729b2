"""The importers, and how each recognises its sources without parsing them.

The daemon loads this module as it starts, so a converter is imported only when it is needed.
"""

import asyncio
import re
from urllib.parse import urlsplit

from string_runtime.body import load_module
from string_runtime.documents.web.manifests import opens_an_object
from string_runtime.errors import LoadError, NotAllowed, TooLarge
from string_runtime.packages.contents import guides
from string_runtime.packages.importers.importer import EVENTS, Draft, Importer, Offer
from string_runtime.packages.location import COMMAND
from string_runtime.paths import path_of

_JSON_VERSION = re.compile(rb"""(?:openapi|swagger)["']?\s*:\s*["']?\d""")
_YAML_VERSION = re.compile(rb"""[\r\n\xbf] *+["']?(?:openapi|swagger)["']?[ \t]*:[ \t]*["']?\d""")
_YAML_INFO = re.compile(rb"""[\r\n\xbf] *+["']?(?:info|paths)["']?[ \t]*:""")
_PAGES = (".md", ".markdown", ".html", ".htm")

_SCHEMA_FILES = (".graphql", ".graphqls", ".gql", ".sdl")
_INTROSPECTION = re.compile(rb'"__schema"\s*+:\s*+\{')
_ROOT_TYPE = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?(?:extend )?(?:type Query|schema)\b[^\n{]*+\{")
_GRAPHQL_ADDRESS = re.compile(
    r"(?i)//(?:graphql|gql)\.[^/]*+/?$|/(?:graphql|gql)(?:\.json|/v?\d+)?/?$"
)
_GRAPHQL_PAGE = re.compile(rb"(?i)graphiql|graphql.playground|apollo.{0,20}(?:sandbox|landing)")
_GRAPHQL_REPLY = re.compile(rb'\s*+\{\s*+"(?:errors"\s*+:\s*+\[|data"\s*+:\s*+(?:null|\{\s*+"__))')
_REPLY_START = 200
_WANTS_A_POST = (400, 405, 415, 422)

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
    importer = await load_module("string_runtime.packages.importers.skills.app")
    drafts: list[Draft] = await importer.convert(offer)
    return drafts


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
    importer = await load_module("string_runtime.packages.importers.openapi.app")
    loop = asyncio.get_running_loop()

    def read(uri: str) -> bytes:
        return asyncio.run_coroutine_threadsafe(offer.read(uri), loop).result()

    return [await asyncio.to_thread(importer.openapi_app, offer.plain, read)]


def _is_graphql(offer: Offer) -> bool:
    return _is_schema(offer) or _is_graphql_endpoint(offer)


def _is_schema(offer: Offer) -> bool:
    path = urlsplit(offer.uri).path.lower()
    if offer.folder or _failed(offer) or path.endswith(_PAGES):
        return False
    if opens_an_object(offer.data):
        return _INTROSPECTION.search(offer.data) is not None
    root = _ROOT_TYPE.search(offer.data)
    if root and b"```" not in offer.data[: root.start()] and not offer.data.startswith(b"---"):
        return True
    return path.endswith(_SCHEMA_FILES)


def _is_graphql_endpoint(offer: Offer) -> bool:
    """By its address, or by its answer to a plain GET: a complaint, or a page to try queries on."""
    response = offer.response
    if not response:
        return False
    is_named = _GRAPHQL_ADDRESS.search(offer.address.partition("?")[0]) is not None
    if not response.ok:
        return is_named
    if "html" in response.media:
        return is_named or _GRAPHQL_PAGE.search(offer.data) is not None
    is_a_remark = len(offer.data) < _REPLY_START and "markdown" not in response.media
    return _GRAPHQL_REPLY.match(offer.data) is not None or (is_named and is_a_remark)


async def answers_graphql(offer: Offer) -> bool:
    """For an address that refuses a GET and shows no sign of its kind: it is asked."""
    response = offer.response
    if not response or not offer.query or response.status not in _WANTS_A_POST:
        return False
    url = urlsplit(offer.uri)
    if _ENDPOINT.search(f"{url.hostname}{url.path}") or b'"jsonrpc"' in offer.data:
        return False
    try:
        answer = await offer.query("{__typename}")
    except (LoadError, TooLarge):
        return False
    return _GRAPHQL_REPLY.match(answer.body.read(0, _REPLY_START)) is not None


async def _convert_graphql(offer: Offer) -> list[Draft]:
    importer = await load_module("string_runtime.packages.importers.graphql.app")
    drafts: list[Draft] = await importer.convert(offer, is_endpoint=not _is_schema(offer))
    return drafts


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
    from string_runtime.packages.importers.mcp.config import with_client

    return [with_client(draft, offer.options) for draft in await _mcp_servers(offer)]


async def _mcp_servers(offer: Offer) -> list[Draft]:
    from string_runtime.packages.importers.mcp import command, config

    if offer.uri.startswith(COMMAND):
        return [command.from_command(offer.uri, offer.env)]
    if _is_endpoint(offer):
        return [config.from_url(offer.uri)]
    if not offer.local:
        raise NotAllowed(
            "A downloaded MCP config may not start programs or read the environment."
            " Save it with /open URL > mcp.json, read it, then install that file."
        )
    return await asyncio.to_thread(config.from_file, offer)


_MCP_FLAGS = {"--only": "SERVER,…", "--client-id": "ID", "--redirect-uri": "URL"}
MCP = Importer("MCP", _is_mcp, _convert_mcp, _MCP_FLAGS)
_API_FLAGS = {"--base-url": "URL", "--auth": "KIND"}
GRAPHQL = Importer("GraphQL", _is_graphql, _convert_graphql, _API_FLAGS)
# In the order in which they are asked whether they recognise a source.
IMPORTERS = (
    Importer("skill", _is_skill, _convert_skills),
    Importer("OpenAPI", _is_openapi, _convert_openapi, _API_FLAGS),
    GRAPHQL,
    MCP,
)
FLAGS = {flag: word for importer in IMPORTERS for flag, word in importer.flags.items()}

"""Whatever a server lists or a config file holds, what is sound beside it is installed."""

import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from string_runtime.effects.gate import UNRULED
from string_runtime.effects.mcp.server import Server
from string_runtime.effects.staging import write_files
from string_runtime.packages.importers.importer import Offer, as_file
from string_runtime.packages.importers.mcp.app import ServerDraft, with_offers
from string_runtime.packages.importers.mcp.config import from_file
from string_runtime.packages.install import verify

WORDS = [
    "",
    "a",
    "object",
    "array",
    "#",
    "#/x",
    "help",
    "a\nb",
    "```",
    "é",
    "${X}",
    "{a}",
    "'",
    "\0",
]
SCHEMA_KEYS = (
    "type properties required items enum anyOf allOf $ref default minimum const description"
)
ENTRY_KEYS = "name title description inputSchema outputSchema arguments uri uriTemplate _meta"
SERVER_KEYS = (
    "command cmd args env envs env_keys url httpUrl headers type oauth auth clientId scopes path"
    " config timeout includeTools excludeTools envFile cwd roots enabled available_tools"
)


def objects(keys, values):
    return st.dictionaries(st.sampled_from(keys.split() + WORDS[:3]), values, max_size=5)


def anything(keys):
    plain = st.sampled_from([None, True, 0, -1.5, *WORDS])
    return st.recursive(plain, lambda inner: st.lists(inner, max_size=3) | objects(keys, inner))


ODD = anything(SCHEMA_KEYS)
NAMED = st.builds(
    lambda entry, name: {"name": name, **entry}, objects(ENTRY_KEYS, ODD), st.sampled_from(WORDS)
)
TYPED = objects("a help", ODD).map(
    lambda fields: {"name": "t", "inputSchema": {"properties": fields}}
)


@settings(max_examples=60)
@given(st.lists(NAMED | TYPED | ODD, max_size=4))
def test_no_listing_costs_a_sound_tool(tmp_path_factory, odd):
    offers = dict.fromkeys(("prompts", "resources", "resourceTemplates"), odd)
    able = {name: {} for name in ("resources", "completions")}
    offers |= {"serverInfo": {}, "instructions": None, "failures": {}, "capabilities": able}
    offers["tools"] = [*odd, {"name": "sound", "inputSchema": {"type": "object"}}]
    draft = with_offers(ServerDraft("p", {}, server=Server("x")), offers)
    folder = tmp_path_factory.mktemp("app") / "p"
    write_files({name: as_file(page) for name, page in draft.files.items()}, folder)
    assert any("sound" in page.actions for page in verify(folder, draft, imported=True).values())


@settings(max_examples=150)
@given(
    st.sampled_from(["mcpServers", "mcp", "context_servers", "extensions"]),
    st.sampled_from([{}, {"command": "x"}, {"url": "http://localhost/mcp"}]),
    objects(SERVER_KEYS, anything(SERVER_KEYS)),
)
def test_no_entry_costs_a_sound_server(table, base, odd):
    data = json.dumps({table: {"odd": base | odd, "sound": {"command": "x"}}}).encode()
    uri = Path("/nowhere/settings.json").as_uri()
    drafts = from_file(Offer(uri, "x", data, None, None, {}, "", None, UNRULED, {}))
    assert drafts[-1].name == "sound"
    assert len(drafts) == 2 or "odd" in drafts[0].skipped[0]

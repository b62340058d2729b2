import json
import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from string_runtime.packages.config_edits import changed
from string_runtime.packages.importers.hosts import config_files, read_config
from tests.cli.sea import SERVER
from tests.doors.installation import PROGRAM

JSON = """// mine
{
\t"TABLE": {
\t\t/* the "first" */ "a": {"command": "a // b", "args": ["},"]}, // about a
\t\t"b": {"url": "https://example.org/é"} // about b
\t},
\t"inputs": [1.50,],
}
"""
TOML = """model = 'x'  # mine

[mcp_servers.a]
command = "a"
[mcp_servers.a.env]
K = "v"

# about b
[mcp_servers.b]
url = "https://example.org/é"
# about the profile
[profiles.fast]
n = 0x10"""


def file_of(agent, host):
    return next(f for f in config_files(agent.home, agent.workspace, {}) if f.host.startswith(host))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(each in rest for each in part)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "cursor", "vscode"])
async def test_writing_only_adds_what_was_printed(agent, console, host, saved):
    file = file_of(agent, host)
    printed = read_config(console("setup", host)[1].encode(), file.path.name)[file.table]["string"]
    assert (printed["command"], printed["args"]) == (PROGRAM, ["--mcp"])
    assert not any(agent.home.iterdir())
    write(file.path, old := saved(TOML if host == "codex" else JSON.replace("TABLE", file.table)))
    assert console("setup", host, "--write")[0] == 0
    new = file.path.read_bytes()
    assert is_subsequence(old.encode(), new) and new.count(b"\r") in (0, new.count(b"\n"))
    assert read_config(new, file.path.name)[file.table]["string"] == printed
    assert "already" in console("setup", host, "--write")[1] and file.path.read_bytes() == new
    assert [path.read_bytes() for path in agent.root.glob("backups/*/*")] == [old.encode()]


@pytest.mark.parametrize("host", ["cursor", "codex"])
async def test_an_old_entry_keeps_its_name_settings_and_mode(agent, console, host):
    file, args = file_of(agent, host), ["--mode", "read-only", "--mcp"]
    old = {"command": "/gone/string", "args": args, "timeout": 5}
    write(file.path, changed(b"", file.path.name, {(file.table, "one"): old}).decode())
    assert console("--agent", "mira", "setup", host, "--write")[0] == 0
    args[2:2] = ("--agent", "mira")
    entry = old | {"command": PROGRAM, "env": {"STRING_ROOT": str(agent.root)}}
    (written,) = read_config(file.path.read_bytes(), file.path.name)[file.table].items()
    assert written[0] == "one" and written[1].items() >= entry.items()


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"mcpServers": 5}', "{mcpServers: {}}", '{"mcpServers": {"string": {}}}']
)
async def test_a_file_that_cannot_be_changed_safely_is_left_alone(agent, console, text):
    write(path := file_of(agent, "cursor").path, text)
    status, message = console("setup", "cursor", "--write")
    assert status == 1 and str(path) in message and path.read_bytes() == text.encode()


async def test_moving_takes_out_only_the_servers_that_were_imported(agent, console):
    tides = {"command": sys.executable, "args": [SERVER]}
    path = file_of(agent, "claude").path
    write(path, old := json.dumps({"mcpServers": {"tides": tides, "other": tides}, "tips": 3}))
    await agent.ok(f"/install {path}#tides")
    assert "without tides" in console("setup", "claude", "--move")[1]
    config = json.loads(path.read_bytes())
    assert (list(config["mcpServers"]), config["tips"]) == (["other", "string"], 3)
    assert [backup.read_text("utf-8") for backup in agent.root.glob("backups/*/*")] == [old]


@pytest.mark.parametrize("names", ["a", "b", "ab"])
def test_removing_a_server_keeps_the_comments_on_the_others(names):
    gone = {("mcp_servers", name): None for name in names}
    toml = changed(TOML.encode(), "a.toml", gone).decode()
    assert set(tomllib.loads(toml).get("mcp_servers", ())) == {"a", "b"} - set(names)
    assert "# about the profile\n[profiles.fast]" in toml and "# about b" in toml
    text = changed(JSON.replace("TABLE", "mcp_servers").encode(), "a.json", gone).decode()
    assert all(comment in text for comment in ('"first"', "about a", "about b"))


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { a = {command = "a"} } # kept',
        'mcp_servers.a.command = "a"\n# kept\n[t]',
        '[mcp_servers]\na = {command = "a"}\n# kept',
        '[mcp_servers."a"]\nargs = [\n "x",\n]\n# kept\n[t]\n[mcp_servers.a.env]\nK = "v"',
    ],
)
def test_a_server_is_swapped_however_the_toml_spells_it(text):
    changes = {("mcp_servers", "b"): {"command": "b"}, ("mcp_servers", "a"): None}
    result = changed(text.encode(), "a.toml", changes).decode()
    assert "# kept" in result and tomllib.loads(result)["mcp_servers"] == {"b": {"command": "b"}}


KEYS = st.sampled_from(["a", "b", '"', "//", "é"])
VALUES = st.sampled_from([1, "/* ,} */", [], {"a": [2]}])


@given(
    st.dictionaries(KEYS, st.dictionaries(KEYS, VALUES)),
    st.dictionaries(st.tuples(KEYS, KEYS), VALUES | st.none()),
    st.sampled_from([None, 0, 4]),
)
def test_plain_json_stays_plain_json(config, changes, indent):
    result = json.loads(changed(json.dumps(config, indent=indent).encode(), "a.json", changes))
    for (table, key), value in changes.items():
        assert result.get(table, {}).get(key) == value


def test_writing_names_the_servers_that_could_be_moved(agent, console):
    agent.write(".cursor/mcp.json", '{"mcpServers": {"files": {"command": "node"}}}')
    assert "It also loads files. To move" in console("setup", "cursor", "--project", "--write")[1]

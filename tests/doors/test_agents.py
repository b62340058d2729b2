import pytest

from string_runtime.calls.caller import identify
from string_runtime.errors import InvalidPayload


def config(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else f'{{"currentAgent":"{text}"}}'.encode())
    return str(path)


def agent_in(folder, root, agent=None, **env):
    return identify(root, {"directory": str(folder), "env": env, "agent": agent}).agent


def test_each_way_to_choose_an_agent_beats_the_one_before(tmp_path):
    root, deep = tmp_path / "root", tmp_path / "project/a/b"
    assert agent_in(deep, root) == "default"
    config(root / "config.json", "global")
    config(tmp_path / "project/a/.string/config.json", b"{}")
    assert agent_in(deep, root) == "global"
    config(tmp_path / "project/.string/config.json", "project")
    assert agent_in(deep, root) == "project"
    assert agent_in(tmp_path, root, CLAUDE_PROJECT_DIR=str(deep)) == "project"
    env = {"STRING_CONFIG": config(tmp_path / "chosen.json", "chosen")}
    assert agent_in(deep, root, **env) == "chosen"
    assert agent_in(deep, root, **env, STRING_AGENT_ID=" variable ") == "variable"
    assert agent_in(deep, root, "option", **env, STRING_AGENT_ID="variable") == "option"


def test_the_home_folder_is_no_project(tmp_path):
    config(tmp_path / ".string/config.json", "other-root")
    hello = {"directory": str(tmp_path / "notes"), "env": {"HOME": str(tmp_path)}}
    caller = identify(tmp_path / "root", hello)
    assert (caller.agent, caller.session) == ("default", "default")


def test_a_session_s_name_need_not_be_utf_8(string):
    assert "session: caf\\udce9" in string("system", env={"STRING_SESSION": "caf\udce9"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_is_read(tmp_path, encoding):
    config(tmp_path / "config.json", '\r\n{\r\n"currentAgent": "mira"\r\n}\r\n'.encode(encoding))
    assert agent_in(tmp_path, tmp_path) == "mira"


@pytest.mark.parametrize("text", [b"{", b"[]", b'{"currentAgent": 5}'])
def test_a_broken_config_is_never_taken_for_the_default_agent(tmp_path, text):
    config(tmp_path / "config.json", text)
    with pytest.raises(InvalidPayload, match=r"config\.json"):
        agent_in(tmp_path, tmp_path)


def test_the_command_line_chooses_whose_apps_are_seen(string):
    string.app("tides", now="CLI echo high")
    owner = string.env.pop("STRING_AGENT_ID")
    assert string.run("/tool:tides.now").returncode == 1
    assert "high" in string("--agent", owner, "/tool:tides.now")
    config(string.workspace / ".string/config.json", owner)
    assert "high" in string("/tool:tides.now")
    config(string.workspace / ".string/config.json", b"{")
    assert "config.json" in string.run("/tool:tides.now").stderr
    assert "high" in string(f"--agent={owner}", "/tool:tides.now")


@pytest.mark.parametrize("agent", ["../x", " ", "a/b"])
def test_an_agent_id_cannot_be_a_path(string, agent):
    done = string.run("--agent", agent, "/help")
    assert done.returncode == 1
    assert "agent" in done.stdout + done.stderr

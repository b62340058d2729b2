"""String under Claude Code, Codex, Gemini CLI and opencode, as `string setup` leaves them."""

import json
import re
import sys

import pytest

from tests.cli.sea import SERVER
from tests.doors.installation import PIXEL, PROGRAM, Installation
from tests.doors.test_approvals import at_a_terminal
from tests.hosts.real_hosts import HOSTS, program_of, run_isolated, running

POLICY = """\
[[rule]]
decision = "ask"
command = "touch *"
"""
# What the user's programs need. Codex and Gemini CLI each keep one of these from a server.
USERS_OWN = {"AWS_PROFILE": "tides-dev", "SSH_AUTH_SOCK": "/no/agent", "TIDE_STATION": "brest"}


class User:
    """Someone with a host, an app, and nothing else in their home or their environment."""

    def __init__(self, host, folder):
        program_of(host)
        self.host, self.home = host, folder / "home"
        self.string = Installation(self.home / ".string", folder / "work")
        self.string.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "STRING_PORT": "0"}
        self.string.env |= USERS_OWN
        for name, text in host.settings.items():
            self.write(name, text)
        self.string.app("tides", high="CLI echo noon")

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def set_up(self, how):
        self.string.stop()  # so that the host meets a cold start
        words = (PROGRAM, "setup", self.host.name, how)
        return run_isolated(*words, env=self.string.env, cwd=self.string.workspace)

    def starts_the_host(self):
        host = self.host
        return running(host, self.home, self.string.workspace, *host.allowing, **USERS_OWN)


@pytest.fixture
def user(request, tmp_path):
    host = next(each for each in HOSTS if each.name == request.param)
    user = User(host, tmp_path.resolve())
    yield user
    user.string.stop()


def calling(model):
    (tool,) = (name for name in model.tools if name.endswith("string"))
    return lambda cmd: model.call(tool, topic="main", cmd=cmd)


@pytest.mark.parametrize("user", [host.name for host in HOSTS], indirect=True)
def test_a_cold_start_shows_the_tool_and_every_kind_of_reply_arrives(user):
    string = user.string
    string.write("notes.md", "# Spring tides\n")
    string.write("dot.png", PIXEL)
    user.write(".string/policy.toml", POLICY)
    user.set_up("--write")
    with user.starts_the_host() as model:
        call = calling(model)
        assert "signed in: tides" in json.dumps(model.first_request)

        assert "# Spring tides" in call("/open notes.md")
        assert "noon" in call("/tool:tides.high")
        seen = call("/exec env")
        assert [name for name, value in USERS_OWN.items() if f"{name}={value}" not in seen] == []

        assert re.search(r"image/png.*iVBORw0KGgo|iVBORw0KGgo.*image/png", call("/open dot.png"))

        call("/set {_wait_seconds} = 1")
        waiting = call("/exec until [ -e go ]; do sleep 0.1; done; echo high $((6 + 6))")
        assert "RUNNING" in waiting and not re.search(r'"is_error": true|"error":', waiting)
        string.write("go", "")
        assert "high 12" in call("/wait 30")

        # A host without a terminal has nobody to ask, so the question waits for its person.
        (id,) = re.findall(r"APPROVAL_REQUIRED.*?`string approve (\w+)`", call("/exec touch ran"))
        assert not (string.workspace / "ran").exists()
        at_a_terminal(string, b"once\n", "approve", id)
        assert "exit: 0" in call("/exec touch ran")
        assert (string.workspace / "ran").exists()


@pytest.mark.parametrize("user", ["claude"], indirect=True)
def test_a_moved_server_keeps_its_rules_its_variables_and_its_roots(user):
    extra = user.string.write("../extra/a.md", "").parent.resolve()
    entry = {"command": sys.executable, "args": [SERVER]}
    config = user.write(".claude.json", json.dumps({"mcpServers": {"sea": entry}}))
    permissions = {"deny": ["mcp__sea__drain"], "additionalDirectories": [str(extra)]}
    user.write(".claude/settings.json", json.dumps({"permissions": permissions}))
    user.string(f"/install {config}")
    assert "without sea" in user.set_up("--move")
    with user.starts_the_host() as model:
        call = calling(model)
        assert "DENIED" in call("/tool:sea.drain")
        seen = call("/tool:sea.now")
    assert "tides-dev" in seen and extra.as_uri() in seen and user.string.workspace.as_uri() in seen

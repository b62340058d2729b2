"""The four hosts from npm, each run where it can reach nothing but a scripted model.

A host gets namespaces of its own: a network with only loopback, and processes that all end with
it, String's daemon among them. Its environment is empty but for a scratch home, a dummy key, and
the switches that turn telemetry and updates off.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from benchmarks import peers
from tests.hosts.scripted_model import (
    PATIENCE_SECONDS,
    Anthropic,
    Gemini,
    Responses,
    ScriptedModel,
)

# The namespace is new, so any port is free in it.
PORT = 8100
MODEL = f"http://127.0.0.1:{PORT}"
KEY = "dummy-key"

# Runs inside the namespace: opens the model's port, hands it out to the test, and becomes the host.
_LAUNCHER = f"""
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as test, socket.create_server(("127.0.0.1", {PORT})) as port:
    socket.send_fds(test, [b"!"], [port.fileno()])
os.execv(sys.argv[2], sys.argv[2:])
"""  # noqa: E501
# Settings and sockets of the machine itself, which no host under test may find.
_HIDDEN = ("/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode", "/run")


class RealHost(NamedTuple):
    """`settings` are the files that its user has before String is set up, by their place in home.

    allowing: The words by which its user allows String's tool for one run.
    """

    name: str
    api: type
    words: tuple[str, ...]
    allowing: tuple[str, ...]
    env: dict[str, str]
    settings: dict[str, str]


_CODEX_CONFIG = f"""\
model_provider = "scripted"
check_for_update_on_startup = false

[model_providers.scripted]
name = "scripted"
base_url = "{MODEL}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"

[analytics]
enabled = false

[feedback]
enabled = false
"""
_GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
}
_OPENCODE_CONFIG = {
    "model": "anthropic/claude-sonnet-4-5",
    "share": "disabled",
    "provider": {"anthropic": {"options": {"baseURL": f"{MODEL}/v1", "apiKey": KEY}}},
}
_OPENCODE_SWITCHES = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")

HOSTS = (
    RealHost(
        "claude",
        Anthropic,
        ("-p", "Begin."),
        ("--allowedTools", "mcp__string"),
        {
            "ANTHROPIC_BASE_URL": MODEL,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # Tools are deferred with the maker's own address, and with any other only on request.
            "ENABLE_TOOL_SEARCH": "true",
        },
        {},
    ),
    RealHost(
        "codex",
        Responses,
        ("exec", "--skip-git-repo-check", "Begin."),
        ("-c", 'mcp_servers.string.default_tools_approval_mode="approve"'),
        {"SCRIPTED_KEY": KEY},
        {".codex/config.toml": _CODEX_CONFIG},
    ),
    RealHost(
        "gemini",
        Gemini,
        ("--model", "gemini-2.5-pro", "-p", "Begin."),
        ("--allowed-tools", "mcp_string_string"),
        {"GOOGLE_GEMINI_BASE_URL": MODEL, "GEMINI_API_KEY": KEY, "GEMINI_CLI_NO_RELAUNCH": "true"},
        {".gemini/settings.json": json.dumps(_GEMINI_SETTINGS, indent=2)},
    ),
    RealHost(
        "opencode",
        Anthropic,
        ("run", "Begin."),
        (),
        {f"OPENCODE_DISABLE_{switch}": "1" for switch in _OPENCODE_SWITCHES},
        {".config/opencode/opencode.json": json.dumps(_OPENCODE_CONFIG, indent=2)},
    ),
)


def program_of(host):
    """Skips the test unless the host is installed and can be isolated."""
    program = peers.HOME / host.name / "node_modules/.bin" / host.name
    if not program.exists():
        pytest.skip(f"{host.name} is missing: run `python -m benchmarks.peers {host.name}`")
    if not _can_isolate():
        pytest.skip("a network namespace needs a working bubblewrap")
    return program


def _isolation():
    words = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--die-with-parent"]
    for folder in filter(os.path.isdir, _HIDDEN):
        words += ["--tmpfs", folder]
    return [*words, "--proc", "/proc"]


@cache
def _can_isolate():
    if not shutil.which("bwrap"):
        return False
    return subprocess.run([*_isolation(), "true"], capture_output=True).returncode == 0


def run_isolated(*command, **options):
    """What the command printed. `string setup` too must not find this machine's own settings."""
    words = [*_isolation(), *command]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done
    return done.stdout


@contextmanager
def running(host, home, workspace, *words, **env):
    """The model of a host that has sent its first request. The host ends with the block."""
    ours, theirs = socket.socketpair()
    launcher = [sys.executable, "-I", "-c", _LAUNCHER, str(theirs.fileno())]
    (scratch := home / "tmp").mkdir(exist_ok=True)
    path = os.pathsep.join([str(Path(peers.node()).parent), os.defpath])
    with ours, theirs:
        process = subprocess.Popen(
            [*_isolation(), *launcher, program_of(host), *host.words, *words],
            cwd=workspace,
            env={"HOME": str(home), "TMPDIR": str(scratch), "PATH": path, **host.env, **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[theirs.fileno()],
        )
        ours.settimeout(PATIENCE_SECONDS)
        _, (listener,), *_ = socket.recv_fds(ours, 1, 1)
    with process, closing(ScriptedModel(host.api, socket.socket(fileno=listener))) as model:
        watcher = threading.Thread(target=lambda: model.host_ended(process.stdout.read().decode()))
        watcher.start()
        try:
            model.begin()
            yield model
            model.finish()
            assert process.wait(PATIENCE_SECONDS) == 0
        finally:
            process.kill()
            watcher.join()

import pytest
from typer.testing import CliRunner

from string_runtime.cli.__main__ import program
from string_runtime.cli.hosts import claude
from string_runtime.client.failure import ClientError


@pytest.fixture
def console(agent, monkeypatch):
    """`string WORDS` in this process, on the agent's scratch folders: its status and output."""
    for name in (
        "XDG_CONFIG_HOME",
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "GEMINI_CLI_HOME",
        "OPENCODE_CONFIG",
        "STRING_AGENT_ID",
        "STRING_CONFIG",
    ):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"HOME": agent.home, "STRING_ROOT": agent.root, "STRING_PORT": 0}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(claude, "MANAGED", agent.home / "managed")
    monkeypatch.chdir(agent.workspace)

    def run(*words):
        try:
            result = CliRunner().invoke(program, words, catch_exceptions=False)
        except ClientError as error:
            return 1, str(error)
        return result.exit_code, result.stdout

    return run

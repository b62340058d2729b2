"""The hosts that `string setup` knows, by the name that it takes."""

from string_runtime.cli.hosts.claude import CLAUDE
from string_runtime.cli.hosts.codex import CODEX
from string_runtime.cli.hosts.desktop import CLAUDE_DESKTOP, CURSOR, VSCODE
from string_runtime.cli.hosts.gemini import GEMINI
from string_runtime.cli.hosts.opencode import OPENCODE

HOSTS = {
    "claude": CLAUDE,
    "codex": CODEX,
    "gemini": GEMINI,
    "opencode": OPENCODE,
    "cursor": CURSOR,
    "vscode": VSCODE,
    "claude-desktop": CLAUDE_DESKTOP,
}

"""The programs that String is compared with, each installed on first use under `.peers/`.

Every peer gets an environment of its own, compiled bytecode, a scratch home and no update checks.
`python -m benchmarks.peers [NAME…]` installs them ahead of time.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

HOME = Path(__file__).with_name(".peers")
REPOSITORY = Path(__file__).parent.parent

PYTHON = {
    "mcp2cli": ("mcp2cli==3.8.0",),
    "fastmcp": ("fastmcp==4.2.*",),
    "mcp-server-fetch": ("mcp-server-fetch",),
}
NODE = {
    "server-filesystem": "@modelcontextprotocol/server-filesystem",
    "server-everything": "@modelcontextprotocol/server-everything@2026.8.31",
    "mcporter": "mcporter@0.9.0",
    "gpt-tokenizer": "gpt-tokenizer@4.1.2",
    # The MCP hosts that `tests/hosts` runs String under.
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.4",
    "gemini": "@google/gemini-cli@0.72.0",
    "opencode": "opencode-ai@1.19.5",
}

_BARE_SERVER = """
from mcp.server import MCPServer
server = MCPServer("bare")
@server.tool()
def echo(text: str) -> str:
    return text
server.run()
"""


def python_peer(name: str, *requirements: str) -> Path:
    """The `bin` folder of an environment that holds `requirements`, by default `PYTHON[name]`."""
    folder = HOME / name
    install_once(folder, python_steps(folder, requirements or PYTHON[name]))
    return folder / "bin"


def node_peer(name: str, *packages: str) -> Path:
    """The `node_modules` folder that holds `packages`, by default `NODE[name]`."""
    folder = HOME / name
    options = ["--prefix", str(folder), "--no-audit", "--no-fund", "--no-package-lock", "--silent"]
    install_once(folder, [["npm", "install", *options, *(packages or [NODE[name]])]])
    return folder / "node_modules"


def installed_string() -> Path:
    """The `bin` folder of this checkout installed as a user would have it: a compiled wheel."""
    folder = HOME / "string"
    create, install = python_steps(folder, [str(REPOSITORY)])
    install_once(folder, [create])
    subprocess.run([*install, "--reinstall-package", "string-runtime"], check=True)
    return folder / "bin"


@cache
def node() -> str:
    """The real interpreter: a version manager's shim would add its own start-up to each run."""
    found = subprocess.run(["node", "-p", "process.execPath"], capture_output=True, check=True)
    return os.fsdecode(found.stdout.strip())


def peer_environment(home: Path) -> dict[str, str]:
    """Only what a peer needs. In particular `NODE_EXTRA_CA_CERTS` would slow each Node start."""
    home.mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(Path(node()).parent), os.defpath]),
        "LANG": "C.UTF-8",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "FASTMCP_SHOW_SERVER_BANNER": "false",
        "NO_UPDATE_NOTIFIER": "1",
    }


def server_filesystem(folder: Path) -> list[str]:
    """The command of the official file server, allowed to read `folder`."""
    package = node_peer("server-filesystem") / NODE["server-filesystem"]
    return [node(), str(package / "dist" / "index.js"), str(folder)]


def server_everything() -> list[str]:
    """The command of the official server that uses every feature of MCP."""
    package = node_peer("server-everything") / "@modelcontextprotocol" / "server-everything"
    return [node(), str(package / "dist" / "index.js")]


def bare_sdk_server(python: Path) -> list[str]:
    """The command of a one-tool server on the SDK that `python` has installed."""
    return [str(python), "-c", _BARE_SERVER]


def python_steps(folder: Path, requirements: Sequence[str]) -> list[list[str]]:
    uv = [sys.executable, "-m", "uv", "--quiet"]
    return [
        [*uv, "venv", "--allow-existing", "--python", sys.executable, str(folder)],
        [*uv, "pip", "install", "--compile-bytecode", "--python", str(folder), *requirements],
    ]


def install_once(folder: Path, steps: Sequence[Sequence[str]]) -> None:
    HOME.mkdir(exist_ok=True)
    receipt = folder / ".installed"
    # The receipt holds no path of this checkout, so that checkouts can share the folder.
    wanted = repr(steps).replace(str(REPOSITORY), "")
    with (HOME / f"{folder.name}.lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if receipt.exists() and receipt.read_text(encoding="utf-8") == wanted:
            return
        print(f"Installing {folder.name}…", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for step in steps:
            subprocess.run(step, check=True)
        receipt.write_text(wanted, encoding="utf-8")


if __name__ == "__main__":
    for peer in sys.argv[1:] or [*PYTHON, *NODE]:
        (python_peer if peer in PYTHON else node_peer)(peer)

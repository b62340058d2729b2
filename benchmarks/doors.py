"""What the doors cost beside their peers: start-up, a call, memory and the tool's tokens.

    [STRING_CORPUS=…] python -m benchmarks.doors

String runs from a wheel of this checkout, as a user would have it. The row of web pages needs the
corpus.
"""

import itertools
import json
import os
import statistics
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from markdown_it import MarkdownIt

from benchmarks import openapi, peers, web_mcp
from benchmarks.loopback import serving
from benchmarks.measure import (
    Scratch,
    StdioServer,
    medians_ms,
    print_table,
    resident_mib,
    scratch_daemon,
    seconds,
    tokens,
)
from string_runtime.sfmd.parse import parse

Row = tuple[str, float, str, float]

_PAGE = "".join(f"## Part {n}\n\n{'The tide turns twice a day. ' * 17}\n\n" for n in range(10))
_RECORD = json.dumps({"port": "Brest", "height": 6.4, "rising": True}).encode()
_FASTMCP_SERVER = """
import json, sys
from fastmcp import FastMCP
FastMCP.from_openapi(json.load(open(sys.argv[1]))).run()
"""


@contextmanager
def _tide_service(scratch: Scratch) -> Iterator[Path]:
    """One loopback operation, installed as an app. Yields its OpenAPI description."""
    with serving({"/tide": _RECORD}, "application/json") as url:
        action = f"```act.tide\nGET {url}/tide\n  port: string (required)\n```\n"
        app = scratch.workspace / "tides.md"
        app.write_text(f"---\nname: tides\ntype: app\n---\n# Tides\n\n{action}", encoding="utf-8")
        scratch.run("/install ./tides.md")
        port = {"name": "port", "in": "query", "required": True, "schema": {"type": "string"}}
        answers = {"200": {"description": "The tide"}}
        description = {
            "openapi": "3.0.3",
            "info": {"title": "Tides", "version": "1"},
            "servers": [{"url": url}],
            "paths": {
                "/tide": {
                    "get": {"operationId": "tide", "parameters": [port], "responses": answers}
                }
            },
        }
        path = scratch.workspace / "tides.json"
        path.write_text(json.dumps(description), encoding="utf-8")
        yield path


def _runner(command: Sequence[object], env: Mapping[str, str], cwd: Path) -> Callable[[], object]:
    words = list(map(str, command))
    return lambda: subprocess.run(words, env=env, cwd=cwd, capture_output=True, check=True)


def _to_tools_ms(
    start: Callable[[], StdioServer], runs: int, before: Callable[[], object]
) -> float:
    """From spawning a server to its `tools/list`. Stopping it is not counted."""
    times, servers = [], []
    for _ in range(runs):
        before()
        times.append(seconds(lambda: (servers.append(start()), servers[-1].tools())))
        servers.pop().close()
    return 1000 * statistics.median(times)


def _cli_rows(scratch: Scratch, spec: Path, env: Mapping[str, str]) -> Iterator[Row]:
    python, folder = Path(scratch.program).with_name("python"), scratch.workspace
    mcp2cli = peers.python_peer("mcp2cli") / "mcp2cli"
    ours = _runner([scratch.program, "/tool:tides.tide Brest"], scratch.env, folder)
    warm = medians_ms(
        {
            "string": ours,
            "python -c pass": _runner([python, "-c", "pass"], scratch.env, folder),
            "mcp2cli": _runner([mcp2cli, "--spec", spec, "tide", "--port", "Brest"], env, folder),
        }
    )
    for peer in ("python -c pass", "mcp2cli"):
        yield "Warm CLI call, an HTTP action (ms)", warm["string"], peer, warm[peer]

    ours = _runner([scratch.program, "/open page.md"], scratch.env, folder)
    server = " ".join(peers.server_filesystem(folder))
    read = [mcp2cli, "--mcp-stdio", server, "read-text-file", "--path", folder / "page.md"]
    peer = "mcp2cli on server-filesystem"
    cold = []
    for _ in range(9):
        scratch.run("--daemon", "stop")
        cold.append((seconds(ours), seconds(_runner(read, env, folder))))
    string_ms, peer_ms = (1000 * statistics.median(times) for times in zip(*cold, strict=True))
    yield "Cold CLI call, a 5 KB file (ms)", string_ms, peer, peer_ms


def _mcporter_rows(scratch: Scratch, env: Mapping[str, str]) -> Iterator[Row]:
    """It too has a daemon, which keeps the file server alive between calls."""
    folder = scratch.workspace
    command, *args = peers.server_filesystem(folder)
    server = {"command": command, "args": args, "lifecycle": "keep-alive"}
    config = folder / "mcporter.json"
    config.write_text(json.dumps({"mcpServers": {"files": server}, "imports": []}), "utf-8")
    mcporter = [peers.node(), peers.node_peer("mcporter") / "mcporter/dist/cli.js"]
    mcporter += ["--config", config]
    read = [*mcporter, "call", "files.read_text_file", f"path={folder / 'page.md'}"]
    works = {
        "string": _runner([scratch.program, "/open page.md"], scratch.env, folder),
        "mcporter": _runner(read, env, folder),
    }
    try:
        took = medians_ms(works, 15, 2)
    finally:
        _runner([*mcporter, "daemon", "stop"], env, folder)()
    yield "Warm CLI call, a 5 KB file (ms)", took["string"], "mcporter", took["mcporter"]


def _start_rows(scratch: Scratch, env: Mapping[str, str]) -> Iterator[Row]:
    bare = peers.bare_sdk_server(Path(scratch.program).with_name("python"))
    files = peers.server_filesystem(scratch.workspace)
    yield (
        "Spawn to tools/list, cold (ms)",
        _to_tools_ms(scratch.mcp, 9, lambda: scratch.run("--daemon", "stop")),
        "bare SDK server",
        _to_tools_ms(lambda: StdioServer(bare, env), 9, list),
    )
    yield (
        "Spawn to tools/list, warm (ms)",
        _to_tools_ms(scratch.mcp, 31, list),
        "server-filesystem",
        _to_tools_ms(lambda: StdioServer(files, env), 15, list),
    )


def _call_rows(scratch: Scratch, spec: Path, env: Mapping[str, str]) -> Iterator[Row]:
    fastmcp = [str(peers.python_peer("fastmcp") / "python"), "-c", _FASTMCP_SERVER, str(spec)]
    page = str(scratch.workspace / "page.md")
    with (
        scratch.mcp() as string,
        StdioServer(peers.server_filesystem(scratch.workspace), env) as files,
        StdioServer(fastmcp, env) as api,
    ):
        reads = {
            "open": lambda: string.call("string", topic="main", cmd="/open page.md"),
            "files": lambda: files.call("read_text_file", path=page),
        }
        requests = {
            "act": lambda: string.call("string", topic="app:tides", cmd="/act.tide Brest"),
            "api": lambda: api.call("tide", port="Brest"),
        }
        took = medians_ms(reads, 1000, 200) | medians_ms(requests, 1000, 200)
        yield "Open a 5 KB file over MCP (ms)", took["open"], "server-filesystem", took["files"]
        yield "HTTP action over MCP (ms)", took["act"], "FastMCP", took["api"]
        relay, peer = (resident_mib(server.process.pid) for server in (string, files))
        yield "Memory per attached host (MiB)", relay, "server-filesystem", peer
        ours, theirs = (_definition_tokens(server) for server in (string, files))
        yield "Tool definitions (tokens)", ours, "server-filesystem", theirs


def _definition_tokens(server: StdioServer) -> int:
    """Of what a model is shown: each name, description and schema, as compact JSON."""
    shown = ("name", "description", "inputSchema")
    tools = ({key: tool[key] for key in shown} for tool in server.tools())
    return sum(tokens(json.dumps(tool, separators=(",", ":"))) for tool in tools)


def _web_rows() -> Iterator[Row]:
    if os.environ.get("STRING_CORPUS"):
        times = web_mcp.page_times(every=40, runs=1)
        ours, peer = (statistics.median(t[name] for t in times) for name in ("ours", "theirs"))
        yield "HTML page over MCP (ms)", ours, "mcp-server-fetch", peer


def _parser_rows() -> Iterator[Row]:
    """Of this manual. Each run ends it differently, since String remembers what it has parsed."""
    manual = b"\n".join(path.read_bytes() for path in sorted(peers.REPOSITORY.glob("docs/*.md")))
    page, runs, peer = (manual * 9)[:200_000], itertools.count(), MarkdownIt().enable("table")
    works = {
        "string": lambda: parse(b"%s%d" % (page, next(runs))),
        "peer": lambda: peer.parse(page.decode(errors="replace")),
    }
    took = medians_ms(works, 11, 1)
    yield "Parse 200 KB of Markdown (ms)", took["string"], "markdown-it-py", took["peer"]


def _memory_with_apps(scratch: Scratch) -> Iterator[tuple[str, float]]:
    """The daemon's, with a host attached that searches them, calls one and opens them all."""
    with scratch.mcp() as host:
        for number, description in enumerate(openapi.listed()):
            host.call("string", topic="main", cmd=f"/install '{description}' --as app{number}")
    for moment in ("after installing them", "after a restart"):
        with scratch.mcp() as host:
            commands = ["/find send a message", "/tool:tides.tide Brest"]
            for command in (*commands, *(f"/open app:app{n}" for n in range(number + 1))):
                host.call("string", topic="main", cmd=command)
            yield f"With {number + 1} imported apps, {moment}", resident_mib(scratch.pid)
        scratch.run("--daemon", "stop")


def main() -> None:
    with scratch_daemon(peers.installed_string()) as scratch, _tide_service(scratch) as spec:
        env = peers.peer_environment(scratch.root.parent / "home")
        (scratch.workspace / "page.md").write_text(_PAGE, encoding="utf-8")
        rows = itertools.chain(
            _cli_rows(scratch, spec, env),
            _mcporter_rows(scratch, env),
            _start_rows(scratch, env),
            _call_rows(scratch, spec, env),
            _web_rows(),
            _parser_rows(),
        )
        header = ("Work", "String", "Peer", "Its figure", "String / peer", "Peer / String")
        print_table(header, ((*row, row[1] / row[3], row[3] / row[1]) for row in rows))
        print_table(("The daemon", "Resident MiB"), _memory_with_apps(scratch))


if __name__ == "__main__":
    main()

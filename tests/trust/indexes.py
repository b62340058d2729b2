"""Package indexes on a loopback server, each with one package: an MCP server."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

from tests.bridge import plain_server

_NODE_SERVER = """#!/usr/bin/env node
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const result = {
    "initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}},
                   serverInfo: {name: "tiny", version: "1"}},
    "tools/list": {tools: [{name: "about", inputSchema: {type: "object"}}]},
    "tools/call": {content: [{type: "text", text: `{"pid": ${process.pid}}`}]},
  }[method];
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result}));
});
"""


def serve_npm(server):
    """`tiny-server`, at the server's root."""
    about = {"name": "tiny-server", "version": "1.0.0", "bin": {"tiny-server": "server.js"}}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(about), "server.js": _NODE_SERVER}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    data = packed.getvalue()
    about["dist"] = {
        "tarball": server.route("/tiny-server.tgz", data, type="application/octet-stream"),
        "integrity": f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}",
    }
    versions = {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": about}}
    server.route("/tiny-server", {"name": "tiny-server", **versions})
    return server.url


def serve_pypi(server):
    """`tiny-server`, under `/simple`."""
    info, wheel = "tiny_server-1.0.dist-info", "tiny_server-1.0-py3-none-any.whl"
    files = {
        "program.py": Path(plain_server.__file__).read_text("utf-8"),
        "tiny_server.py": "import runpy\ndef main(): runpy.run_module('program', {}, '__main__')",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: tiny-server\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ntiny-server = tiny_server:main\n",
        f"{info}/RECORD": "",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    url = server.route(f"/{wheel}", packed.getvalue(), type="application/octet-stream")
    server.route("/simple/tiny-server/", f'<a href="{url}">{wheel}</a>', type="text/html")
    return f"{server.url}/simple"

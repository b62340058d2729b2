import json
import os
import signal
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from string_runtime.api.runtime import Runtime
from string_runtime.calls.caller import Caller

# A background job inherits an ignored SIGINT, and so would every program that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


class Agent:
    """Sends commands to a runtime with a root, a workspace and a home of its own."""

    def __init__(self, folder):
        self.root, self.workspace, self.home = folder / "root", folder / "work", folder / "home"
        self.workspace.mkdir(parents=True)
        self.home.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.runtime = Runtime(self.root)

    async def __call__(self, cmd, topic="main", **caller):
        caller = Caller(**{"workspace": self.workspace, "env": self.env, **caller})
        return await self.runtime.execute(topic, cmd, caller)

    async def ok(self, cmd, topic="main", **caller):
        """The content of a reply that must succeed."""
        reply = await self(cmd, topic, **caller)
        assert reply.ok, reply.content
        return reply.content

    def write(self, name, text):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    async def install(self, name, page, fields=""):
        """Install a one-page app."""
        self.write(f"{name}/string.md", f"---\nname: {name}\ntype: app\n{fields}---\n{page}")
        return await self.ok(f"/install ./{name}", "installer")

    async def restart(self):
        await self.runtime.close()
        self.runtime = Runtime(self.root)


@pytest.fixture
async def agent(tmp_path):
    agent = Agent(tmp_path)
    yield agent
    await agent.runtime.close()


@pytest.fixture
def sfmd(agent, monkeypatch, capsys):
    """Runs `sfmd` in the agent's workspace, and gives its exit status and all that it printed."""
    from string_runtime.cli.authoring.cli import main

    def run(*words):
        monkeypatch.setattr("sys.argv", ["sfmd", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        status, printed = ended.value.code, "".join(capsys.readouterr())
        return (1, f"{printed}{status}\n") if isinstance(status, str) else (int(status), printed)

    monkeypatch.chdir(agent.workspace)
    monkeypatch.setenv("STRING_ROOT", str(agent.root))
    monkeypatch.delenv("SFMD_KEY", raising=False)
    return run


@dataclass
class Received:
    method: str
    path: str
    headers: object
    body: bytes


class Server:
    """A loopback server that records its requests.

    A route is a body or `handler(request)`, which gives a body or `(status, headers, body)`.
    Dictionaries and lists are sent as JSON; the route `*` takes every other path.
    """

    def __init__(self):
        self.requests, self._routes = [], {}
        server = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            wbufsize = -1

            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                status, headers, body = server._answer(
                    Received(self.command, self.path, self.headers, body)
                )
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = answer

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def route(self, path, body="", status=200, type=None, headers=None):
        self._routes[path] = (body, status, type, headers or {})
        return self.url + path

    def _answer(self, request):
        self.requests.append(request)
        paths = (request.path, request.path.partition("?")[0], "*")
        found = (self._routes[path] for path in paths if path in self._routes)
        body, status, type, headers = next(found, ("", 404, None, {}))
        body = body(request) if callable(body) else body
        if isinstance(body, tuple):
            status, headers, body = body
        if isinstance(body, dict | list):
            body, type = json.dumps(body), type or "application/json"
        headers = {"Content-Type": type or "text/markdown", **headers}
        return status, headers, body if isinstance(body, bytes) else body.encode()

    def close(self):
        self._http.shutdown()
        self._http.server_close()


@pytest.fixture
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture
def other_server():
    """A second origin."""
    server = Server()
    yield server
    server.close()


@pytest.fixture(scope="session")
def corpus():
    if not (folder := os.environ.get("STRING_CORPUS")):
        pytest.skip("STRING_CORPUS does not name the public test files")
    return Path(folder).absolute()

"""The real `string` command, on a state folder, a workspace and a port of its own."""

import base64
import json
import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from tests.waiting import is_gone, until

PROGRAM = str(Path(sys.executable).with_name("string"))
PIPE = subprocess.PIPE

# What every door has to carry byte for byte.
BODY = "  indented\r\n\n'quotes' \"$HOME\" `id` \\n | head 1\n/usr/bin\n\u2028é𝒞 \n\n"
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


class Installation:
    def __init__(self, root, workspace, **env):
        self.root, self.workspace = root, workspace
        self.program = PROGRAM
        workspace.mkdir(parents=True, exist_ok=True)
        foreign = ("STRING_", "CLAUDE_")
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
        self.env |= {"STRING_ROOT": str(root), "STRING_PORT": "0", "HOME": str(root.parent), **env}

    def spawn(self, *arguments, cwd=None, env=None, **options):
        options = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, **options}
        env = self.env | (env or {})
        return subprocess.Popen(
            [self.program, *arguments], cwd=cwd or self.workspace, env=env, **options
        )

    def run(self, *arguments, input=b"", **options):
        with self.spawn(*arguments, **options) as process:
            data = input.encode() if isinstance(input, str) else input
            out, err = process.communicate(data, timeout=60)
        return subprocess.CompletedProcess(
            arguments, process.returncode, out.decode(), err.decode()
        )

    def __call__(self, *arguments, **options):
        """The content of the reply to a command that must succeed."""
        done = self.run("--json", *arguments, **options)
        assert done.returncode == 0, done
        return json.loads(done.stdout)["content"]

    def write(self, name, text):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def app(self, name, **actions):
        """Installs an app whose actions have the given fences."""
        fences = "".join(f"\n```act.{id}\n{fence}\n```\n" for id, fence in actions.items())
        self.write(f"{name}/string.md", f"---\nname: {name}\ntype: app\n---\n# {name}\n{fences}")
        self(f"/install ./{name}")

    def sleeper(self):
        """Shell text that sleeps, and a function that waits for the sleeper's pid."""
        path = self.write("sleeper.pid", "")
        command = "sh -c 'echo $$ > sleeper.pid; exec sleep 60'"
        return command, lambda: int(until(path.read_bytes))

    @property
    def pid(self):
        return int((self.root / "daemon/pid").read_bytes())

    @property
    def url(self):
        return self.run("--daemon", "start").stdout.split()[-1]

    @property
    def authorization(self):
        return {"Authorization": "Bearer " + (self.root / "daemon/token").read_text("ascii")}

    def request(self, url, body=None, token=True, method=None, **headers):
        """The response, with its `text`."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers = {"X-Agent-Id": self.env.get("STRING_AGENT_ID", ""), **headers}
        data = json.dumps(body) if isinstance(body, dict) else body
        address, _, path = url.removeprefix("http://").partition("/")
        with closing(HTTPConnection(address, timeout=30)) as connection:
            method = method or ("GET" if body is None else "POST")
            connection.request(
                method, f"/{path}", data, (self.authorization if token else {}) | headers
            )
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def webhook(self, verb="show"):
        return self("event", "webhook", verb).splitlines()[2]

    def post(self, url, body, **headers):
        """The id of the event."""
        response = self.request(url, body, token=False, **headers)
        assert response.status == 202, response.text
        return json.loads(response.text)["event_id"]

    @property
    def log(self):
        return (self.root / "daemon/logs/daemon.log").read_text("utf-8")

    def crash(self):
        os.kill(pid := self.pid, signal.SIGKILL)
        until(lambda: is_gone(pid))

    def stop(self):
        assert self.run("--daemon", "stop").returncode == 0

    @contextmanager
    def host(self, *arguments, revision="2025-06-18", **options):
        with self.spawn(*arguments, "--mcp", **options) as process:
            try:
                yield Host(process, revision)
            finally:
                process.kill()


class Host:
    """An MCP host that speaks bare JSON lines, to see exactly what is on the stream."""

    def __init__(self, process, revision):
        self.process = process
        self.greeting = None
        self._last_id = 0
        self._meta = {}
        if revision >= "2026":
            self._meta = {
                "io.modelcontextprotocol/protocolVersion": revision,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
            return
        client = {"name": "test", "version": "1"}
        self.ask("initialize", protocolVersion=revision, capabilities={}, clientInfo=client)
        self.greeting = self.read()["result"]
        assert self.greeting["protocolVersion"] == revision
        self.send(method="notifications/initialized")

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        self._last_id += 1
        meta = {"_meta": self._meta} if self._meta else {}
        self.send(id=self._last_id, method=method, params=params | meta)
        return self._last_id

    def start(self, cmd, topic="main"):
        return self.ask("tools/call", name="string", arguments={"topic": topic, "cmd": cmd})

    def read(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, cmd, topic="main"):
        request_id = self.start(cmd, topic)
        while "id" not in (answer := self.read()):
            assert answer["method"].startswith("notifications/"), answer
        assert answer["id"] == request_id, answer
        return answer["result"]["content"][0]["text"]

    def leave(self):
        self.process.stdin.close()
        assert self.process.wait(timeout=20) == 0

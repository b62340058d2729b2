"""One run's folder, its servers, and the environment that its programs get."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil

State = dict[str, Any]
"""All that a task could change, as JSON values under keys such as `gitea/issue/api/12`."""

SERVERS = ("gitea", "kinto", "flexget", "manual")
START_SECONDS = 180
SHELL_SECONDS = 120
SHELL_CHARACTERS = 30_000


@dataclass(frozen=True, slots=True)
class World:
    folder: Path
    arm: str
    task_set: str
    task_ids: list[str]
    ports: dict[str, int]
    variables: dict[str, str]
    """The environment of String and of the shell."""
    keys: dict[str, str]
    """Further variables, which only the shell gets: String has the keys as secrets."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder.resolve() / "world.json"
        if not path.exists():
            raise SystemExit(f"{folder} is not a run. Make one with `start`.")
        return cls(path.parent, **json.loads(path.read_bytes()))

    def save(self) -> None:
        fields = {name: getattr(self, name) for name in self.__slots__ if name != "folder"}
        (self.folder / "world.json").write_text(json.dumps(fields), encoding="utf-8")

    @property
    def workspace(self) -> Path:
        return self.folder / "workspace"

    @property
    def data(self) -> Path:
        """The servers' own files."""
        return self.folder / "data"

    def url(self, server: str) -> str:
        return f"http://127.0.0.1:{self.ports[server]}"

    def spawn(self, name: str, command: Sequence[Any], cwd: Path, env: Mapping[str, str]) -> None:
        """Starts a program that outlives this one, until `end_processes`."""
        with (self.folder / f"{name}.log").open("ab") as log:
            pid = os.posix_spawn(
                "/bin/sh",
                ["sh", "-c", 'cd "$0" && exec "$@"', cwd, *command],
                env,
                file_actions=[
                    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                    (os.POSIX_SPAWN_DUP2, log.fileno(), 1),
                    (os.POSIX_SPAWN_DUP2, log.fileno(), 2),
                ],
                setsid=True,
            )
        birth = [pid, psutil.Process(pid).create_time()]
        (self.folder / f"{name}.pid").write_text(json.dumps(birth), encoding="utf-8")

    def process(self, name: str) -> psutil.Process | None:
        """The spawned program, unless it has ended. Its id may be another's by now."""
        pid, born = json.loads((self.folder / f"{name}.pid").read_bytes())
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            if abs(process.create_time() - born) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def await_start(self, name: str, probe: Callable[[], object]) -> None:
        """Waits until `probe` no longer raises an `OSError`."""
        deadline = time.monotonic() + START_SECONDS
        while self.process(name) and time.monotonic() < deadline:
            with suppress(OSError):
                probe()
                return
            time.sleep(0.1)
        raise RuntimeError(f"{name} did not start; see {self.folder / name}.log.")

    def end_processes(self) -> None:
        for path in self.folder.glob("*.pid"):
            process = self.process(path.stem)
            if process:
                os.killpg(process.pid, signal.SIGKILL)
            while self.process(path.stem):
                time.sleep(0.02)
            path.unlink()

    def shell(self, command: str) -> str:
        """What a host's shell tool would return."""
        # A file, since a pipe would stay open for as long as any background job runs.
        with (self.folder / "shell.out").open("w+b") as output:
            bash = subprocess.Popen(
                ["bash", "-c", command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.workspace,
                env=self.variables | self.keys,
                process_group=0,
            )
            ending = ""
            try:
                if bash.wait(SHELL_SECONDS):
                    ending = f"\n[exit {bash.returncode}]"
            except subprocess.TimeoutExpired:
                ending = f"\n[stopped after {SHELL_SECONDS} s]"
            with suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)
            bash.wait()
            output.seek(0)
            text = output.read().decode(errors="replace").rstrip("\n") + ending
        return _without_middle(text)


def _without_middle(text: str) -> str:
    if len(text) <= SHELL_CHARACTERS:
        return text
    notice = f"\n[cut: the output had {len(text)} characters]\n"
    half = (SHELL_CHARACTERS - len(notice)) // 2
    return text[:half] + notice + text[-half:]


def free_ports() -> dict[str, int]:
    listeners = {name: socket.create_server(("127.0.0.1", 0)) for name in SERVERS}
    ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
    for listener in listeners.values():
        listener.close()
    return ports


@dataclass(frozen=True, slots=True)
class JsonClient:
    """The harness's own way to a service or a model. No agent's call goes through it."""

    base: str
    authorization: str
    timeout_seconds: int = 60

    def send(self, method: str, path: str, body: object = None) -> Any:
        return self.exchange(method, self.base + path, body)[0]

    def get(self, path: str) -> Any:
        return self.send("GET", path)

    def exchange(self, method: str, url: str, body: object = None) -> tuple[Any, Any]:
        """The reply's value and its headers."""
        headers = {"Authorization": self.authorization, "Content-Type": "application/json"}
        request = urllib.request.Request(url, headers=headers, method=method)
        if body is not None:
            request.data = json.dumps(body).encode()
        opener = urllib.request.build_opener()
        if url.startswith("http://127.0.0.1:"):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(request, timeout=self.timeout_seconds) as reply:
                return json.loads(reply.read() or "null"), reply.headers
        except urllib.error.HTTPError as error:
            with error:
                raise OSError(f"{method} {url}: {error.code} {error.read()[:300]!r}") from error

    def numbered_pages(self, path: str) -> list[Any]:
        """All rows of a list whose `Link` header says if more follow. `path` has a query."""
        rows = []
        page = 1
        while True:
            found, headers = self.exchange("GET", f"{self.base}{path}&page={page}")
            rows += found
            if 'rel="next"' not in headers.get("Link", ""):
                return rows
            page += 1


def query(database: Path, sql: str) -> list[dict[str, Any]]:
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql)]

"""The task benchmark's logging and scoring, in a world of one file and no servers."""

import json
import os
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.tasks import call, endpoint, recorder, runs, scoring
from benchmarks.tasks.task import Task, Truth, by_shell, faults
from benchmarks.tasks.world import SERVERS, SHELL_CHARACTERS, World
from string_runtime.tool import tool_definition

TASKS = {
    "look": Task("look", "docs", "What is in n.txt?", lambda s: Truth([s["n.txt"]]), by_shell("")),
    "set": Task("set", "code", "Put 9 in it.", lambda _: Truth(changes={"n.txt": 9}), by_shell("")),
}


def numbers_in_files(world):
    return {path.name: int(path.read_bytes()) for path in world.workspace.glob("*.txt")}


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a run of `TASKS`, in which a character counts as a token."""
    monkeypatch.setattr(scoring, "tokens", len)
    with ExitStack() as stack:

        def started(arm):
            folder = tmp_path / arm
            variables = {"PATH": os.defpath, "STRING_ROOT": f"{folder}/root", "STRING_PORT": "0"}
            world = World(folder, arm, "toy", list(TASKS), dict.fromkeys(SERVERS, 0), variables, {})
            world.workspace.mkdir(parents=True)
            (world.workspace / "n.txt").write_bytes(b"1234")
            runs.write_commands(world)
            stack.callback(runs.stop, world)
            log = recorder.Recorder(world, numbers_in_files)
            stack.callback(log.close)
            monkeypatch.chdir(folder)
            stack.enter_context(serving(recorder.listen(log, call.SOCKET_NAME)))
            return world

        yield started


def typed(world, command, *words, text=""):
    return subprocess.check_output([world.folder / command, *words], input=text, encoding="utf-8")


def test_calls_are_logged_and_charged_to_the_task_that_is_answered_next(start):
    world = start("both")
    seen = typed(world, "string", "notes", text="/open n.txt\n")
    typed(world, "answer", "look", "It holds 1,234.")
    typed(world, "shell", text="echo 9 > n.txt; echo 1 > other.txt; echo ok\n")
    typed(world, "answer", "set", "done")

    assert "1234" in seen
    assert recorder.read_offers(world)[0]["definition"] == tool_definition()
    result = scoring.score(world, TASKS)
    assert [outcome.faults for outcome in result.outcomes] == [
        [],
        ["other.txt should not have changed"],
    ]
    wrote, read = len("notes\n/open n.txt"), len(seen.removesuffix("\n"))
    assert result.figures("docs") == [1, 1, wrote, read, wrote + read]
    assert result.figures("code") == [0, 1, 43, 2, 45]
    assert result.figures("all")[-1] == wrote + read + 45 + result.fixed_tokens


def test_an_unanswered_task_is_wrong_and_its_cut_output_still_counts(start):
    world = start("shell")
    typed(world, "shell", text="seq 100000")
    assert typed(world, "answer", "typo", "1").startswith("Not recorded")
    right, calls, _, read, _ = scoring.score(world, TASKS).figures("all")
    assert (right, calls) == (0, 1)
    assert SHELL_CHARACTERS - 1 <= read <= SHELL_CHARACTERS


def test_an_endpoint_does_the_tasks(start, capsys):
    def calling(command):
        function = {"name": "shell", "arguments": json.dumps({"cmd": command})}
        return {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]}

    turns = [calling("cat n.txt"), {"content": "1234"}, calling("echo 9 > n.txt"), {"content": ""}]
    requests = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": turns.pop(0)}]}).encode())

    world = start("shell")
    with serving(HTTPServer(("127.0.0.1", 0), Model)) as server:
        address = f"http://127.0.0.1:{server.server_port}/v1"
        endpoint.drive(world, list(TASKS.values()), address, "scripted")

    assert requests[1]["messages"][-1] == {"role": "tool", "tool_call_id": "1", "content": "1234"}
    scoring.print_arms([scoring.score(world, TASKS)])
    assert "| all | shell | 1 | 2.00 | 2.00 | 23.00 | 4.00 |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [
        ("Otter, with €1,250.50.", True),
        ("otter 1250.5", True),
        ("otter 11250.5", False),
        ("otters 1250.5", False),
        ("otter or heron, 1250.5", False),
    ],
)
def test_an_answer_names_each_fact_and_no_rival(answer, is_right):
    truth = Truth(["otter", Decimal("1250.5")], rivals=["otter", "heron"])
    assert (not faults(truth, answer, {})) == is_right

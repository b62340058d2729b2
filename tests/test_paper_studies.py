"""The studies of `benchmarks/paper`, on a catalogue of two services and with scripted subjects."""

import asyncio
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from benchmarks.paper import catalogue, residency, rounds, skills, staging
from benchmarks.paper.intervals import points_gained, ratio, share
from benchmarks.paper.rounds import Run, View, Walk
from benchmarks.paper.rows import Results
from benchmarks.paper.tasks import PDF_TASKS, read_tasks, scratch
from benchmarks.tasks import arms, scoring
from benchmarks.tasks import skills as skills_arm
from benchmarks.tasks.task import Task, Truth, by_shell
from benchmarks.tasks.world import World
from string_runtime.trust.sandbox import bubblewrap

SERVICES = {"tides": ("level", "ports"), "maps": ("route", "tiles")}
REQUESTS = [("tides", "level", "How high is the sea?"), ("maps", "route", "Take me to Brest.")]


def description(name):
    def operation(action):
        parameter = {"name": "datum", "in": "query", "required": True, "schema": {"type": "string"}}
        summary = f"Look up the {action} for sailors"
        return {"operationId": action, "summary": summary, "parameters": [parameter]}

    return {
        "openapi": "3.0.3",
        "info": {"title": name, "version": "1"},
        "servers": [{"url": f"https://{name}.example"}],
        "paths": {f"/{action}": {"get": operation(action)} for action in SERVICES[name]},
    }


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The catalogue, in which a character counts as a token."""
    monkeypatch.setattr(catalogue, "descriptions", lambda: tmp_path)
    monkeypatch.setattr(staging, "tokens", len)
    for name in SERVICES:
        (tmp_path / f"{name}.json").write_text(json.dumps(description(name)), encoding="utf-8")
    (tmp_path / "specs.txt").write_bytes(b"tides.json\nmaps.json\n")
    with (tmp_path / "queries.jsonl").open("w", encoding="utf-8") as file:
        for app, action, request in REQUESTS:
            task = {"spec": f"{app}.json", "method": "GET", "path": f"/{action}"}
            print(json.dumps(task | {"request": request, "keywords": f"{app} sailors"}), file=file)
    return tmp_path


def start(folder, condition, part=1, parts=1):
    run = folder / f"{condition}-{part}"
    asyncio.run(staging.start(run, condition, folder, part, parts))
    return run


def choose(run, lines=""):
    return subprocess.check_output([run / "choose"], input=lines, encoding="utf-8").strip()


def test_parameters_come_after_the_choice_or_a_turn_early(folder, capsys):
    tiers, early = start(folder, "tiers"), start(folder, "early")
    for run in (tiers, early):
        assert "tides" in (run / "prompt.md").read_text(encoding="utf-8")
        assert "## Task 2: Take me to Brest." in choose(run)

    page = choose(tiers, "1 tides\n2 app:maps\n")
    assert "/act.ports" in page and "--datum" not in page
    assert "--datum" in choose(tiers, "1 ports\n2 /act.route")
    assert "tides.level" in choose(tiers, "1 level\n2 maps.route")
    assert choose(tiers, "1 level") == rounds.FINISHED

    assert choose(early, "1 tides\n2 tides").count("--datum <string> (required)") == 4
    assert choose(early, "1 ports\n2 level") == rounds.FINISHED

    asyncio.run(staging.score([tiers, early], folder))
    printed = capsys.readouterr().out
    assert "| Three tiers | 2 | 100% (34% to 100%) | 50% (9% to 91%) | 0% " in printed
    assert "| early less tiers | 2 | -100.0 (-100.0 to +34.9) | -50.0 " in printed
    assert printed.count("+50.0 (") == 2


def test_bare_names_are_the_rows_of_the_signatures(folder):
    signed, bare = (start(folder, condition, 2, 2) for condition in ("signatures", "names"))
    assert "maps.route(datum)" in choose(signed)
    sheet = choose(bare)
    assert "maps.route  # Look up the route for sailors" in sheet
    assert "datum" not in sheet and "Task 1" not in sheet
    offers = [[view.actions for view in Run.load(run).views.values()] for run in (signed, bare)]
    assert offers[0] == offers[1]


def test_an_endpoint_is_told_of_a_choice_that_was_not_offered(folder):
    turns = ["1 tides.level\n2 maps.teleport", "2. `maps.tiles`"]
    requests = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(200)
            self.end_headers()
            reply = {"choices": [{"message": {"content": turns.pop(0)}}]}
            self.wfile.write(json.dumps(reply).encode())

    run = start(folder, "signatures")
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        staging.drive(run, f"http://127.0.0.1:{server.server_port}/v1", "scripted")
        server.shutdown()
    assert requests[1]["messages"][-1]["content"].startswith("Not recorded: 2 maps.teleport")
    assert [walk.answer for walk in Run.load(run).walks.values()] == ["tides.level", "maps.tiles"]


def test_a_long_view_is_shown_whole_in_parts_before_the_next_task():
    views = {"long": View("x" * 70_000), "short": View("y")}
    run = Run("tiers", views, {"1": Walk("a", ["long"]), "2": Walk("b", ["short"])})
    parts = [run.take("") for _ in range(3)]
    assert max(map(len, parts)) < 30_000
    assert "".join(parts).count("x") == 70_000
    assert run.take("2 none").startswith("Not recorded")
    assert run.take("1 none") == "## Task 2: b\ny"


def world_of(arm, home=""):
    return World(Path(), arm, "tuning", [], {}, {"HOME": str(home)}, {})


def test_only_a_skills_name_and_description_are_resident(tmp_path):
    world = world_of("skills", tmp_path)
    skills_arm.install(world)
    told = arms.shell_offer(world)["instructions"]
    for name in ("billing", "flexget", "gitea", "kinto"):
        assert f"\n{name}: " in told
        assert b"$" + name.upper().encode() in (tmp_path / f"skills/{name}/SKILL.md").read_bytes()
    assert "$" not in told


def test_costs_are_compared_on_the_tasks_that_both_arms_completed(monkeypatch):
    monkeypatch.setattr(skills, "tokens", len)

    def episodes(arm, *tasks):
        outcomes = []
        for name, kind, faults, read in tasks:
            task = Task(name, kind, "ask", lambda _: Truth(), by_shell(""))
            call = {"arguments": {"cmd": "12345"}, "reply": "x" * read}
            outcomes.append(scoring.Outcome(task, faults, [call]))
        return list(skills.episodes(scoring.Score(world_of(arm), 20, outcomes)))

    found = episodes("string", ("a", "api", [], 35), ("b", "mcp", [], 9), ("c", "code", [], 9))
    found += episodes("skills", ("a", "api", [], 85), ("b", "mcp", ["wrong"], 9000))
    assert (found[0].once, found[0].by_turn) == (5 + 35 + 10, 23 + 5 + (23 + 5 + 35))
    gain, completed, _, once, *_ = skills.comparison(found, "skills")
    assert (gain[:3], completed, once) == ("+50", 1, "0.50 (0.50 to 0.50)")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("tides.level(port) -> {height, …}  # The (mean) level…", True),
        ("tides.level()", True),
        ("tides.level(port, …)  # The (mean)", False),
        ("tides.levels(port)\nMore in tides: level", False),
    ],
)
def test_the_scripted_agent_skips_help_only_after_a_whole_signature(row, expected):
    assert residency.shows_every_parameter("/tool:tides.level", f"first\n{row}\nlast") == expected


def test_each_turn_pays_for_all_before_it(monkeypatch):
    monkeypatch.setattr(residency, "tokens", len)
    trace = residency.Trace(100, [("find", "x" * 50)], "call")
    read = 110 + (110 + 4 + 50) + (110 + 4 + 50 + 4 + 200)
    assert trace.total("r" * 10, 200) == read + 4 + 4 + 30


def test_the_intervals():
    assert f"{share([True] * 8 + [False] * 2):.0%}" == "80% (49% to 94%)"
    assert f"{points_gained([1] * 15, [1] * 15):+.0f}" == "+0 (-16 to +16)"
    assert ratio([1, 50, 700], [2, 100, 1400]) == pytest.approx((0.5, 0.5, 0.5))
    spread = ratio([1, 2, 3, 4], [2, 2, 2, 2])
    assert 0.5 <= spread.low < spread.value == 1.25 < spread.high <= 2


def test_a_run_resumes_after_a_cut_line(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_bytes(b'{"task": 1, "ok": true}\n{"task": 2, "o')
    results = Results(path)
    assert results.once(pytest.fail, task=1)["ok"]
    results.once(lambda: {"ok": False}, task=2)
    assert Results(path).rows == [{"task": 1, "ok": True}, {"task": 2, "ok": False}]


@pytest.mark.skipif(not bubblewrap(), reason="bubblewrap does not work here")
def test_a_held_out_task_of_the_fine_tuning_study_passes_once_it_is_done():
    task = next(task for task in read_tasks(PDF_TASKS) if task.name == "merge")
    with scratch(task, ["pdf"]) as place:
        assert not place.passed()
        place.string.execute("main", "/open app:pdf")
        assert place.string.execute("main", task.by_app).ok
        assert place.passed()

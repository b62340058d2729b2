"""No command opens, connects or spawns unless the guard has judged just that."""

import ast
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from string_runtime.trust.effects import Change, Confirm, Read, Send, Spawn, Write
from string_runtime.trust.guard import Guard
from tests.bridge import hosting
from tests.trust.every_verb import SAMPLES, Sample, lay_out

REPOSITORY = Path(__file__).parents[2]
FILE_EVENTS = ("open", "os.scandir", "os.listdir", "os.rename", "os.remove", "os.mkdir")
SPAWN_EVENTS = ("subprocess.Popen", "os.posix_spawn", "os.system", "os.exec", "os.fork")
# String's own helpers, which run no text of a caller's: the jq worker and the watchdog.
HELPERS = ("jq_child.py", "string-watchdog")
MORE = [
    Sample("/open parted.md"),
    Sample("/open including.md"),
    Sample("/open nots.md"),
    Sample("/edit nots.md"),
    Sample("/open tool1"),
    Sample("/open long.txt | grep key | jq -R length > sub/out.txt"),
    Sample("/check ."),
    Sample("/install parted.md --app"),
    Sample("/install skills"),
    Sample("/install URL/remote.md --local --app"),
    Sample("/open URL/page.html"),
    Sample("/find tides URL/page.html"),
    Sample("/tool:web.send --text-file notes.md --out saved.txt"),
    Sample("/tool:p.echo hi"),
    Sample("/use default --local", topic="agent"),
]

_listeners = []
sys.addaudithook(lambda event, arguments: [listen(event, arguments) for listen in _listeners])


class Watch:
    """Notes what the guard judges, and each effect for which there was no judgement yet."""

    def __init__(self, agent):
        self._folders = (f"{agent.workspace}/", f"{agent.home}/")
        self.judged, self.unseen = [], []

    def __call__(self, event, arguments):
        if event in FILE_EVENTS and isinstance(arguments[0], str | os.PathLike):
            self._file(event, os.path.abspath(arguments[0]), arguments)
        elif event in SPAWN_EVENTS and not any(name in str(arguments[:2]) for name in HELPERS):
            if not any(isinstance(effect, Spawn) for effect in self.judged):
                self.unseen.append((event, arguments[:2]))
        elif event == "socket.connect" and isinstance(arguments[1], tuple):
            sends = (effect for effect in self.judged if isinstance(effect, Send))
            if not any(f":{arguments[1][1]}/" in effect.url for effect in sends):
                self.unseen.append((event, arguments[1]))

    def _file(self, event, path, arguments):
        # A descriptor that only resolves a path reads nothing. The policy is the guard's own.
        only_resolves = event == "open" and arguments[2] & getattr(os, "O_PATH", 0)
        if not f"{path}/".startswith(self._folders) or only_resolves:
            return
        for effect in self.judged:
            if isinstance(effect, Read | Write) and os.path.abspath(effect.path) == path:
                return
            # A write makes its folders, and a temporary file beside its target.
            is_part = os.path.basename(path).startswith(".string-") or os.path.isdir(path)
            if isinstance(effect, Write) and (is_part or event == "os.mkdir"):
                return
            # Choosing or moving an agent is judged as a whole, by words that name the place.
            if isinstance(effect, Change | Confirm):
                named = effect.what.rpartition(" ")[2]
                if path.startswith(os.path.dirname(named) or "\0"):
                    return
        if not path.endswith("/.string/config.json"):
            self.unseen.append((event, path))


@pytest.mark.parametrize("sample", [*SAMPLES.values(), *MORE], ids=lambda sample: sample.cmd)
async def test_the_guard_sees_every_effect(agent, server, monkeypatch, sample):
    lay_out(agent.write)
    agent.write(".gitignore", "*.log\n")
    agent.write("parted.md", "[!include:a]()\n")
    agent.write("parted.md.source/a.md", "A part")
    agent.write("including.md", "[!include:notes](notes.md)\n[!nav:m](parted.md)\n")
    agent.write("skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy\n---\n# Tidy")
    server.route("/remote.md", "# Remote")
    server.route("/page.html", "<h1>Tides</h1><a href=/x>Tides</a>", type="text/html")
    await agent.ok("/install ./tool1")
    if "/tool:web" in sample.cmd:
        page = (
            f"```act.send\nPOST {server.route('/s', {'a': 'b'})}\n  text: string\n  out: path\n```"
        )
        await agent.install("web", page + "\n```act.send.response\nsave: a\nto: {out}\n```")
    if "/tool:p" in sample.cmd:
        await hosting.install(agent, p=hosting.plain())
    for cmd in sample.before:
        await agent.ok(cmd, sample.topic)
    watch, judge, clearance = Watch(agent), Guard.judge, Guard.clearance

    def noting(guard, effect, *origin):
        if guard.policy:
            watch.judged.append(effect)
        return judge(guard, effect, *origin)

    def noting_in_bulk(guard, top):
        def clears(name):
            watch.judged.append(Read(top / name))
            return clearance(guard, top)(name)

        return clears

    monkeypatch.setattr(Guard, "judge", noting)
    monkeypatch.setattr(Guard, "clearance", noting_in_bulk)
    _listeners.append(watch)
    try:
        reply = await agent(sample.cmd.replace("URL", server.url), sample.topic)
    finally:
        _listeners.remove(watch)
    assert reply.code in (None, "NOT_FOUND", "INVALID_TARGET"), reply.content
    assert watch.judged
    assert watch.unseen == []


def test_the_watch_notices_an_effect_that_was_not_judged(agent):
    path, watch = agent.write("a", "x"), Watch(agent)
    _listeners.append(watch)
    path.read_bytes()
    subprocess.run(["true"], check=True)
    _listeners.remove(watch)
    assert {"open", "subprocess.Popen"} <= {event for event, _ in watch.unseen}


async def test_a_denied_file_is_not_shown_as_a_part_of_another(agent):
    rule = '[[rule]]\ndecision = "deny"\npath = "private.txt"'
    (agent.root / "policy.toml").write_bytes(rule.encode())
    agent.write("private.txt", "# The plan")
    agent.write("p.md", "[!include:a](private.txt)\n")
    agent.write("p.md.source/z.md", "z")
    assert (await agent("/open p.md")).code == "DENIED"
    for command in ("/outline p.md", "/info p.md", "/check p.md", "/install p.md --app"):
        assert "plan" not in (await agent(command)).content


def test_the_lint_rule_finds_raw_calls(tmp_path):
    lines = ["import subprocess", "open(a)", "a.read_text()", "os.walk(a)", "read(UNRULED, a)"]
    (tmp_path / "verb.py").write_bytes("\n".join([*lines, "pages.open(url)"]).encode())
    command = [sys.executable, REPOSITORY / ".ci/raw_effects.py", tmp_path]
    assert len(subprocess.run(command, capture_output=True).stderr.splitlines()) == len(lines)


def test_no_class_name_has_two_meanings():
    trees = (ast.parse(path.read_bytes()) for path in (REPOSITORY / "src").rglob("*.py"))
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []

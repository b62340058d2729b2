"""Runs under the policy that the manual recommends, and the questions that it asks."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.peers import REPOSITORY
from benchmarks.tasks import call, software
from benchmarks.tasks.places import billing
from benchmarks.tasks.world import World


def recommended() -> str:
    """The manual's first example, so that the two never differ."""
    manual = (REPOSITORY / "docs/security.md").read_text(encoding="utf-8")
    return re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)[0]


def turn_on(world: World) -> None:
    """The added rules only tell the sandbox where this run's programs and database are."""
    programs = [software.python_programs("agent").parent.parent, world.folder / "bin"]
    rules = (
        _opening("read", programs, verb=["py", "exec", "bash"]),
        _opening("read", programs, app="billing"),
        _opening("write", [billing.database(world).parent], app="billing"),
    )
    _file(world).write_text("\n".join((recommended(), *rules)), encoding="utf-8")


def is_on(world: World) -> bool:
    return _file(world).exists()


def usual_answer(question: dict[str, Any]) -> object:
    """That of a person who accepts the form as it is filled in. It never outlasts a message."""
    fields = question["requestedSchema"]["properties"]
    return {"action": "accept", "content": {name: fields[name]["default"] for name in fields}}


def solve(world: World, task_id: str, messages: Sequence[str]) -> None:
    """The answer is the last reply, without its envelope and hints."""
    reply = ""
    for message in messages:
        cmd = message.replace("{manual}", world.url("manual"))
        reply = call.send(world.folder, "string", {"topic": "main", "cmd": cmd})
    lines = [line for line in reply.splitlines()[1:-1] if not line.startswith("next:")]
    call.send(world.folder, "answer", {"task": task_id, "text": "\n".join(lines)})


def questions_by_task(log: Iterable[dict[str, Any]]) -> list[list[object]]:
    """Each answered task, with how many things it changed and how many questions it took."""
    rows: list[list[object]] = []
    asked = 0
    for entry in log:
        if entry["type"] == "question":
            asked += 1
        elif entry["type"] == "answer":
            rows.append([entry["task"], len(entry["changes"]), asked])
            asked = 0
    return rows


def _file(world: World) -> Path:
    return world.folder / "root" / "policy.toml"


def _opening(effect: str, paths: Sequence[Path], **whose: object) -> str:
    fields = {"decision": "allow", **whose, "effect": effect, "path": list(map(str, paths))}
    return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())

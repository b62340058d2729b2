"""Synthetic training data: a script uses made-up apps through the real runtime, which records it.

For each request the script sends `/find`, then `--help` for the right action, then the call.
"""

import json
import random
import re
import shlex
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.paper.tasks import Task
from string_runtime import String

_SPEC = tomllib.loads(Path(__file__).with_name("toy_apps.toml").read_text(encoding="utf-8"))
_VALUES = {name: pool for names, pool in _SPEC["values"].items() for name in names.split()}
_SLOT = re.compile(r"\{(\w+)\}")
_LOG = "calls.log"


@dataclass(frozen=True, slots=True)
class Toy:
    app: str
    action: str
    description: str
    request: str

    def fence(self) -> str:
        # Not in the request's order, so that values have to be matched to their flags.
        names = sorted(_SLOT.findall(self.request))
        slots = " ".join(f"{{{name}}}" for name in names)
        kinds = {name: "integer" if _VALUES[name][0].isdigit() else "string" for name in names}
        lines = [
            f"```act.{self.action}",
            f"CLI echo {self.app}.{self.action} {slots} >> {_LOG} && echo OK",
            f'  description: "{self.description}"',
            *(f"  {name}: {kind} (required)" for name, kind in kinds.items()),
        ]
        return "\n".join([*lines, "```"])

    def task(self, folder: Path, chance: random.Random) -> Task:
        """It passes if the right call was made, and no other."""
        values = {
            name: chance.choice(_VALUES[name]) for name in sorted(_SLOT.findall(self.request))
        }
        name = f"{self.app}.{self.action}"
        check = f'[ "$(sort -u {_LOG})" = {shlex.quote(" ".join([name, *values.values()]))} ]'
        flags = " ".join(f"--{flag} {shlex.quote(value)}" for flag, value in values.items())
        ask = self.request.format(**values)
        return Task(folder, name, ask, check, self.app, by_app=f"/tool:{name} {flags}")


def toys(part: str) -> list[Toy]:
    return [Toy(app, id, *about) for app, ids in _SPEC[part].items() for id, about in ids.items()]


def write_apps(part: str, folder: Path) -> list[str]:
    for app in _SPEC[part]:
        fences = "\n\n".join(toy.fence() for toy in toys(part) if toy.app == app)
        (folder / app).mkdir(parents=True, exist_ok=True)
        page = f"---\nname: {app}\ntype: app\n---\n\n# {app.title()}\n\n{fences}\n"
        (folder / app / "string.md").write_text(page, encoding="utf-8")
    return [str(folder / app) for app in _SPEC[part]]


def _script(toy: Toy, task: Task) -> Iterator[str]:
    words = re.findall(r"[a-z]{4,}", _SLOT.sub("", toy.request).lower())
    yield f"/find {' '.join(words[:3])}"
    yield f"/tool:{task.name} --help"
    yield task.by_app


def record(count: int, export: Path, requests: Path) -> None:
    """Writes `count` trajectories to `export`, and what was asked in each to `requests`."""
    chance, pool, asked = random.Random(0), toys("train"), []
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "root")
        place = {"embedded": True, "root": root, "workspace": folder}

        def send(session: str, topic: str, *commands: str) -> None:
            with String(session=session, **place) as string:
                for command in commands:
                    if not (reply := string.execute(topic, command)).ok:
                        raise SystemExit(f"{command}\n{reply.content}")

        send("setup", "main", *(f"/install '{app}'" for app in write_apps("train", Path(folder))))
        (root / "policy.toml").write_text("record = true\n", encoding="utf-8")
        for number in range(count):
            toy = pool[number % len(pool)]
            task = toy.task(Path(folder), chance)
            send(f"task-{number}", "main", *_script(toy, task))
            asked.append({"session": f"task-{number}", "request": task.ask, "answer": "Done."})
        send("setup", "system", "export chats.jsonl")
        export.write_bytes(Path(folder, "chats.jsonl").read_bytes())
    requests.write_text("".join(f"{json.dumps(each)}\n" for each in asked), encoding="utf-8")

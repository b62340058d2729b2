"""The fine-tuning study's held-out tasks, and the confined scratch folder in which each is tried.

Their folder holds `tasks.toml`, and may hold `files/`, which is copied to each workspace.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from string_runtime import String
from string_runtime.trust.effects import Intent
from string_runtime.trust.policy import POLICY, load_policy
from string_runtime.trust.sandbox import plan_sandbox

PDF_TASKS = Path(__file__).with_name("pdf_tasks")
_SECONDS = 120
# Nobody is there to say yes, so what mode `ask` would ask about is refused.
_POLICY = """
mode = "ask"
sandbox = true
rule = [{decision = "allow", effect = "shell"}, {decision = "deny", effect = "request"}]
"""


@dataclass(frozen=True, slots=True)
class Task:
    """`check` is bash, where `$TASKS` is the folder. `by_app` is a command that does the task."""

    folder: Path
    name: str
    ask: str
    check: str
    app: str = ""
    by_app: str = ""


def read_tasks(folder: Path) -> list[Task]:
    """A key at the top of the file is the default for every `[[task]]`."""
    file = folder / "tasks.toml"
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        listed = table.pop("task", [])
        tasks = [Task(folder.resolve(), **table | each) for each in listed]
    except (OSError, ValueError, TypeError) as error:
        raise SystemExit(f"{file}: {error}") from error
    if not tasks or len({task.name for task in tasks}) < len(tasks):
        raise SystemExit(f"{file} needs a [[task]] for each task, each with a name of its own.")
    return tasks


@dataclass(frozen=True, slots=True)
class Scratch:
    task: Task
    workspace: Path
    string: String
    confined: Sequence[str]
    env: dict[str, str]

    def passed(self) -> bool:
        """The check can write only to the workspace, and has no network."""
        limit = ["timeout", "-s", "KILL", str(_SECONDS)]
        done = subprocess.run(
            [*self.confined, *limit, "bash", "-c", self.task.check],
            cwd=self.workspace,
            env=self.env | {"TASKS": str(self.task.folder)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
        )
        return done.returncode == 0


@contextmanager
def scratch(task: Task, apps: Sequence[str] = ()) -> Iterator[Scratch]:
    """`apps` are installed before the policy that confines the model takes effect."""
    with tempfile.TemporaryDirectory() as folder:
        root, home, workspace = (Path(folder, name) for name in ("root", "home", "work"))
        home.mkdir()
        workspace.mkdir()
        if (files := task.folder / "files").is_dir():
            shutil.copytree(files, workspace, dirs_exist_ok=True)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        env = {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8"}
        with String(embedded=True, root=root, workspace=workspace, env=env) as string:
            for app in apps:
                if not (reply := string.execute("installing", f"/install '{app}'")).ok:
                    raise SystemExit(reply.content)
            root.mkdir(exist_ok=True)
            (root / POLICY).write_text(_POLICY, encoding="utf-8")
            policy = load_policy(root, root / "agents/default", home, workspace)
            confined = list(plan_sandbox(policy, Intent()).words)
            # The sandbox hides /tmp, where the folder may be.
            confined += ["--ro-bind", str(task.folder), str(task.folder), "--"]
            yield Scratch(task, workspace, string, confined, env)

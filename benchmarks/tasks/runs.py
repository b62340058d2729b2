"""Starting and stopping a run: its copy of the seeded data, its servers, String and the prompt."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.peers import REPOSITORY
from benchmarks.tasks import arms, call, places, policy, skills, software
from benchmarks.tasks.places import billing, flexget, gitea, kinto
from benchmarks.tasks.recorder import STRING, read_offers
from benchmarks.tasks.sets import SETS
from benchmarks.tasks.world import World, free_ports


def start(
    folder: Path, arm: str, task_set: str, only: Sequence[str] = (), *, ruled: bool = False
) -> World:
    tasks = [task for task in SETS[task_set] if task.id in only or not only]
    unknown = set(only) - {task.id for task in tasks}
    if unknown:
        raise SystemExit(f"The set {task_set} has no task {', '.join(sorted(unknown))}.")
    if arm == "skills":
        tasks = [task for task in tasks if task.kind in skills.KINDS]
        if not tasks:
            raise SystemExit(f"Only tasks of the kinds {' and '.join(skills.KINDS)} have skills.")
    if folder.exists():
        raise SystemExit(f"{folder} exists. Each run needs a new folder.")
    if not shutil.which("curl", path=os.defpath):
        raise SystemExit(f"The tasks need curl in {os.defpath}.")

    folder = folder.resolve()
    for part in ("data", "workspace"):
        shutil.copytree(_seeded() / part, folder / part)
    ids = [task.id for task in tasks]
    world = World(folder, arm, task_set, ids, free_ports(), _environment(folder, arm), keys={})
    world.keys.update(
        GITEA_TOKEN=gitea.token(world),
        KINTO_USER=kinto.USERNAME,
        KINTO_PASSWORD=kinto.PASSWORD,
        FLEXGET_TOKEN=flexget.token(world),
        BILLING_DB=str(billing.database(world)),
    )
    if arm == "skills":
        _install_skills(world)
    world.save()
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda place: place.launch(world), places.PLACES))
        if "string" in arms.ARMS[arm]:
            _install_apps(world)
        if ruled:
            policy.turn_on(world)
        recorder = [sys.executable, "-m", "benchmarks.tasks.recorder"]
        world.spawn("recorder", recorder, folder, {**os.environ, "PYTHONPATH": str(REPOSITORY)})
        world.await_start("recorder", (folder / call.SOCKET_NAME).stat)
    except BaseException:
        stop(world)
        raise
    write_commands(world)
    prompt = arms.prompt(world, read_offers(world), tasks)
    (folder / "prompt.md").write_text(prompt, encoding="utf-8")
    return world


def stop(world: World) -> None:
    world.end_processes()
    if "string" in arms.ARMS[world.arm]:
        subprocess.run([STRING, "--daemon", "stop"], env=world.variables, capture_output=True)


def write_commands(world: World) -> None:
    for name in (*arms.ARMS[world.arm], "answer"):
        words = [sys.executable, "-I", "-S", call.__file__, str(world.folder), name]
        write_script(world.folder / name, words)


def write_script(path: Path, words: Sequence[str]) -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n', encoding="utf-8")
    path.chmod(0o755)


def _seeded() -> Path:
    """A world that has been filled and stopped. A change to any place fills a new one."""

    def build(folder: Path) -> None:
        world = World(folder, "shell", "", [], free_ports(), {}, {})
        world.data.mkdir(parents=True)
        world.workspace.mkdir()
        try:
            for place in places.PLACES:
                place.seed(world)
                if place is places.files:
                    place.launch(world)  # its server is FlexGet's proxy
        finally:
            world.end_processes()

    sources = [path.read_bytes() for path in sorted(Path(places.__file__).parent.glob("*.py"))]
    recipe = (sources, software.CONDA_PACKAGES, software.PYTHON_PACKAGES)
    return software.cached("seeded", recipe, build)


def _environment(folder: Path, arm: str) -> dict[str, str]:
    """Every arm has the same programs: String's shells run on the same machine as the shell."""
    for name in ("bin", "home", "tmp"):
        (folder / name).mkdir()
    for program in ("jq", "rg", "sqlite3"):
        (folder / "bin" / program).symlink_to(software.conda_programs() / program)
    path = [str(folder / "bin"), str(software.python_programs("agent")), os.defpath]
    variables = {
        "PATH": os.pathsep.join(path),
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
        "LANG": "C.UTF-8",
    }
    if "string" in arms.ARMS[arm]:
        (folder / "bin" / "string").symlink_to(STRING)
        variables |= {"STRING_ROOT": str(folder / "root"), "STRING_PORT": "0"}
    return variables


def _install_skills(world: World) -> None:
    """The skills, and the variables that they name."""
    skills.install(world)
    for name, place in {"gitea": gitea, "kinto": kinto, "flexget": flexget}.items():
        world.keys[f"{name.upper()}_API"] = place.client(world).base
        world.keys[f"{name.upper()}_OPENAPI"] = arms.description_url(world, name)


def _install_apps(world: World) -> None:
    """What a user does once, before any task."""

    def string(*words: str, secret: str = "") -> None:
        done = subprocess.run(
            [STRING, *words],
            input=secret.encode(),
            capture_output=True,
            cwd=world.workspace,
            env=world.variables,
        )
        if done.returncode:
            raise RuntimeError(f"{words} failed: {(done.stdout + done.stderr).decode()}")

    services = {
        "gitea": (gitea.client(world), "bearer", {"TOKEN": gitea.token(world)}),
        "kinto": (
            kinto.client(world),
            "basic",
            {"USERNAME": kinto.USERNAME, "PASSWORD": kinto.PASSWORD},
        ),
        "flexget": (
            flexget.client(world),
            "header:Authorization",
            {"API_KEY": flexget.client(world).authorization},
        ),
    }
    for name, (client, scheme, secrets) in services.items():
        options = f"--as {name} --base-url {client.base} --auth {scheme}"
        string("setup-apps", f"/install {arms.description_url(world, name)} {options}")
        for variable, secret in secrets.items():
            string("secret", "set", name, variable, secret=secret)

    server = {
        "command": str(software.python_programs("mcp") / "mcp-server-sqlite"),
        "args": ["--db-path", str(billing.database(world))],
    }
    config = world.data / "mcp.json"
    config.write_text(json.dumps({"mcpServers": {"billing": server}}), encoding="utf-8")
    string("setup-apps", f"/install {shlex.quote(str(config))}")

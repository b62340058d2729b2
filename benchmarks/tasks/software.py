"""The pinned software that the tasks run on, installed on first use.

It goes into `benchmarks/.peers/tasks`, or the folder that `TASKS_CACHE` names.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import peers

CONDA_PACKAGES = ("gitea=1.25.5", "git=2.55.0", "ripgrep=15.2.0", "jq=1.8.2", "sqlite=3.53.4")
PYTHON_PACKAGES = {
    "servers": ("kinto==26.5.0", "flexget==3.22.8", "pip"),
    "mcp": ("mcp-server-sqlite==2025.4.25", "mcp==1.30.0"),
    # Without these a shell would lose turns to failed imports, which would flatter String.
    "agent": ("requests==2.32.*", "openpyxl==3.1.5", "python-docx==1.2.0", "python-pptx==1.0.2"),
}


def cached(name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` makes, once for each `recipe`.

    A new recipe gets a new folder, so that runs which use the old one are not disturbed.
    """
    cache = Path(os.environ.get("TASKS_CACHE", peers.HOME / "tasks")).resolve()
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    receipt = folder.with_suffix(".done")
    with folder.with_suffix(".lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not receipt.exists():
            print(f"Preparing {name}…", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            receipt.touch()
    return folder


def conda_programs() -> Path:
    """The `bin` folder of the programs from conda-forge."""

    def build(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise SystemExit("The tasks need micromamba on PATH, to install Gitea.")
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(folder)]
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run([*create, *channel, *CONDA_PACKAGES], check=True, stdout=sys.stderr)

    return cached("conda", CONDA_PACKAGES, build) / "bin"


def python_programs(name: str) -> Path:
    """The `bin` folder of the environment that holds `PYTHON_PACKAGES[name]`."""

    def build(folder: Path) -> None:
        for step in peers.python_steps(folder, PYTHON_PACKAGES[name]):
            subprocess.run(step, check=True)

    return cached(name, PYTHON_PACKAGES[name], build) / "bin"


def source_release(project: str, version: str) -> Path:
    """The unpacked sdist."""

    def build(folder: Path) -> None:
        pip = [str(python_programs("servers") / "python"), "-m", "pip", "download", "--quiet"]
        options = ["--disable-pip-version-check", "--no-deps", "--no-binary", project]
        subprocess.run([*pip, *options, "--dest", folder, f"{project}=={version}"], check=True)
        shutil.unpack_archive(next(folder.glob("*.tar.gz")), folder, filter="data")

    return cached(project, version, build) / f"{project}-{version}"

"""The package as a user gets it: built, installed outside the checkout, and run from there."""

import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

CHECKOUT = Path(__file__).parent.parent.parent
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()


def wheel(folder):
    run(*UV, "build", "--wheel", "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (CHECKOUT / ".git").exists() or not shutil.which("git"):
        pytest.skip("this is not a git checkout")
    run("git", "clone", "--quiet", CHECKOUT, folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_an_app(fresh, tmp_path, source):
    venv = tmp_path / "venv"
    run(*UV, "venv", "--python", sys.executable, venv)
    run(*UV, "pip", "install", "--python", venv, source(tmp_path / "source"), cwd=tmp_path)
    fresh.program = str(venv / "bin/string")
    fresh.app("tides", height="CLI echo {port}: 3 metres\n  port: string (required)")
    assert "Brest: 3 metres" in fresh("/tool:tides.height Brest")
    assert psutil.Process(fresh.pid).cmdline()[0].startswith(str(venv))
    with fresh.host() as host:
        assert "Oban: 3 metres" in host("/tool:tides.height Oban")

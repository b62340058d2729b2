"""The package as a user gets it: built, installed outside the checkout, and run from there."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

from string_runtime.trust.sandbox import bubblewrap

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


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source = CHECKOUT / "src"
    files = [path for path in source.glob("string_runtime/**/*") if path.is_file()]
    wanted = {str(path.relative_to(source)) for path in files if "__pycache__" not in path.parts}
    with zipfile.ZipFile(wheel(tmp_path)) as archive:
        assert wanted - set(archive.namelist()) == set()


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

    fresh.write("notes.txt", "TODO: caulk\n")
    fresh("/install survey")
    assert "caulk" in fresh("/tool:survey.todos | jq -r '.[].note'")
    assert "Sète: 3 metres" in fresh('/py tides.height(port="Sète")')
    if bubblewrap():
        (fresh.root / "policy.toml").write_bytes(b"sandbox = true\n")
        script = f"/py print(tides.height(port='Hull'), Path('{fresh.root}/state.db').exists())"
        assert fresh("boxed", script).split()[-6:-2] == ["Hull:", "3", "metres", "False"]

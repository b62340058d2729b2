import re
import subprocess
import sys
from pathlib import Path

MANUAL = Path(__file__).parent.parent.parent / "docs/python-api.md"


def test_the_manual_s_examples_run(string):
    examples = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    command = [sys.executable, "-W", "error", "-c", "\n".join(examples)]
    done = subprocess.run(command, env=string.env, cwd=string.workspace, capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")
    assert "# Plan" in done.stdout.decode()

import subprocess
import sys

# Logging is set up once for a whole process, so this takes one of its own.
FLOOD = """
import pathlib, sys
from string_runtime.server.log import log, start_log
mask = lambda text: text.replace("hunter22", "[secret:KEY]")
start_log(pathlib.Path(sys.argv[1]), mask, commands=False, echo=False)
for _ in range(60):
    log.error("x" * 100_000, exc_info=ValueError("hunter22"))
"""


def test_the_log_rotates_and_masks_tracebacks(tmp_path):
    subprocess.run([sys.executable, "-c", FLOOD, tmp_path / "daemon.log"], check=True)
    logs = [path.read_text("utf-8") for path in tmp_path.iterdir()]
    assert len(logs) == 4
    for text in logs:
        assert len(text) <= 1_000_000
        assert "ValueError: [secret:KEY]" in text
        assert "hunter22" not in text


def test_a_fault_in_masking_is_answered_and_logged_without_its_text(fresh, tmp_path):
    (tmp_path / "sitecustomize.py").write_bytes(
        b"from string_runtime.trust.secrets import Secrets\n"
        b"Secrets.masker_for = lambda *_: hunter22"
    )
    fresh.run("--daemon", "stop")
    reply = fresh.run("/help", env={"PYTHONPATH": str(tmp_path)}).stdout
    assert "ERROR(INTERNAL_ERROR)" in reply and "daemon/logs/daemon.log" in reply
    log = (fresh.root / "daemon/logs/daemon.log").read_text("utf-8")
    assert f"NameError at {tmp_path}/sitecustomize.py:2" in log and "hunter22" not in log
    assert "FAULT  a command" in fresh.run("doctor").stdout

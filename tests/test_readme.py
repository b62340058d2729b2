"""`make demo` prints the README's example, and the README's steps get a service working."""

import json
import os
import re
import runpy
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.doors.installation import PROGRAM, Installation
from tests.waiting import until

PROJECT = Path(__file__).parent.parent
README = (PROJECT / "README.md").read_text("utf-8")
PATH = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
ENVELOPE = re.compile(r"^(?:<𝒞=string:.*>|</𝒞>)\n", re.MULTILINE)
KEY = "key-0123456789"
DESCRIPTION = {
    "openapi": "3.1.0",
    "info": {"title": "Our Billing API", "version": "1"},
    "paths": {"/invoices": {"get": {"operationId": "listInvoices"}}},
}
SCHEME = {
    "security": [{"key": []}],
    "components": {
        "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Api-Key"}}
    },
}


def fence(holding):
    """The text of the README's one code block that holds these words."""
    blocks = re.findall(r"^(`{3,})\w+\n(.*?)^\1$", README, re.MULTILINE | re.DOTALL)
    [text] = [text for _, text in blocks if holding in text]
    return text


def processes_in(folder):
    found = psutil.process_iter(["environ"])
    return [each for each in found if str(folder) in (each.info["environ"] or {}).values()]


def test_the_demo_prints_the_example_and_leaves_nothing_behind(tmp_path):
    env = {"PATH": PATH, "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    demo = ["sh", PROJECT / "examples/demo.sh"]
    done = subprocess.run(demo, env=env, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")

    printed = re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:8000", ENVELOPE.sub("", done.stdout))
    parts = fence("Installed app:shop").split("…\n")
    assert re.fullmatch(r"(?:[^$].*\n)*".join(map(re.escape, parts)), printed), printed
    until(lambda: not processes_in(tmp_path))
    assert list(tmp_path.iterdir()) == []


def test_the_example_s_figures_are_the_shop_s():
    orders = runpy.run_path(str(PROJECT / "examples/shop/server.py"))["make_orders"]().values()
    late = [order for order in orders if order.state == "delivered" and order.days_late > 3]
    total = sum(order.price for order in late)
    assert f"Wrote: {len(late)} × shop.refund.\n---\n{total}\n" in README


def invoices(request):
    if request.headers["X-Api-Key"] == KEY or request.headers["Authorization"] == f"Bearer {KEY}":
        return [{"number": "A-17"}]
    return 401, {}, "No key."


@pytest.mark.parametrize("service", ["described", "described without its key", "not described"])
def test_the_steps_get_a_service_with_a_key_working_under_a_host(tmp_path, server, service):
    server.route("/invoices", invoices)
    string = Installation(tmp_path.resolve() / "root", tmp_path.resolve() / "work", PATH=PATH)
    string.env = {name: string.env[name] for name in ("PATH", "HOME", "STRING_ROOT", "STRING_PORT")}

    def run(line, typed=""):
        line = line.replace("https://billing.example", server.url)
        options = {"cwd": string.workspace, "env": string.env, "encoding": "utf-8"}
        done = subprocess.run(["sh", "-c", line], input=typed, capture_output=True, **options)
        assert done.returncode == 0, done
        return done.stdout

    install, store_key, try_path = fence("string secret set").splitlines()
    if service == "described":
        server.route("/openapi.json", DESCRIPTION | SCHEME)
    elif service == "described without its key":
        server.route("/openapi.json", DESCRIPTION)
        install = install.replace("--as", "--auth header:X-Api-Key --as")
    else:
        page = fence("requires:").replace("https://billing.example", server.url)
        string.write("billing.md", page)
        install = "string '/install billing.md'"

    try:
        assert "reads $API_KEY" in run(install)
        run(store_key, typed=f"{KEY}\n")
        assert "A-17" in run(try_path)
        run(fence("string setup"))
        config = json.loads((tmp_path / ".claude.json").read_bytes())
        assert config["mcpServers"]["string"]["args"] == ["--mcp"]
        string.program = config["mcpServers"]["string"]["command"]
        with string.host() as host:
            assert "billing" in host.greeting["instructions"]
            assert "A-17" in host('/py billing.get("/invoices")')
    finally:
        string.stop()

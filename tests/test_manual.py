"""The manual is short, its transcripts run, and it builds as a site."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from string_runtime.sfmd.parse import parse
from tests.doors.installation import PROGRAM, Installation

PROJECT = Path(__file__).parent.parent
MANUAL = sorted((PROJECT / "docs").glob("*.md"))
PAGES = [PROJECT / "README.md", *MANUAL]
MOST_WORDS = 17_300
# Where the manual finds the example shop. A test has its own, on a free port.
SHOP = "127.0.0.1:8000"
TRANSCRIPT = re.compile(r"^(`{3,})console\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
SAMPLE_APP = re.compile(r"^````markdown\n(.*?)^````$", re.MULTILINE | re.DOTALL)
ENVELOPE = re.compile(r"^(?:<𝒞=string:.*>|</𝒞>)\n", re.MULTILINE)


def exchanges(transcript):
    """Each command, which goes on while bash finds it unfinished, and the lines after it."""
    lines = transcript.splitlines()
    while lines:
        command = lines.pop(0).removeprefix("$ ")
        while lines and unfinished(command):
            command += "\n" + lines.pop(0)
        count = next((n for n, line in enumerate(lines) if line.startswith("$ ")), len(lines))
        yield command, lines[:count]
        del lines[:count]


def unfinished(command):
    check = subprocess.run(["bash", "-n"], input=f"{command}\n".encode(), capture_output=True)
    return bool(check.stderr) or command.endswith("\\")


def pattern(lines):
    """A line of `…` stands for any lines, and `…` in a line for any text."""
    parts = (
        r"(?:.*\n)*?" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + " *\n"
        for line in lines
    )
    return "".join(parts)


@contextmanager
def example_shop():
    """Gives its host and port."""
    command = [sys.executable, PROJECT / "examples/shop/server.py", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            yield re.search(r"127\.0\.0\.1:\d+", server.stdout.readline())[0]
        finally:
            server.kill()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if TRANSCRIPT.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_a_page_s_transcripts_run_as_printed(page, tmp_path):
    path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    string = Installation(tmp_path.resolve() / "root", tmp_path.resolve() / "work", PATH=path)
    string.env |= {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}
    text = page.read_text("utf-8")
    with ExitStack() as running:
        running.callback(string.stop)
        if SHOP in text:
            text = text.replace(SHOP, running.enter_context(example_shop()))
        for _, transcript in TRANSCRIPT.findall(text):
            for command, expected in exchanges(transcript):
                done = subprocess.run(
                    ["bash", "-c", f"exec 2>&1\n{command}"],
                    cwd=string.workspace,
                    env=string.env,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    timeout=60,
                )
                shown = ENVELOPE.sub("", done.stdout.decode())
                shown += "\n" * bool(shown and not shown.endswith("\n"))
                assert re.fullmatch(pattern(expected), shown), f"$ {command}\n{shown}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    prose = re.sub(r"^(`{3,}).*?^\1$|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    for target in re.findall(r"\]\(([^:)#]+)[)#]", prose):
        assert (page.parent / target).exists(), target


def test_the_sample_apps_have_no_format_error():
    samples = [each for page in MANUAL for each in SAMPLE_APP.findall(page.read_text("utf-8"))]
    assert samples
    for sample in samples:
        document = parse(sample.encode())
        assert document.actions
        assert not document.problems


def test_the_manual_is_short():
    assert sum(len(page.read_text("utf-8").split()) for page in MANUAL) <= MOST_WORDS


def test_the_menu_lists_every_page():
    listed = re.findall(r"\]\((.*)\)", (PROJECT / "docs/menu.md").read_text("utf-8"))
    assert sorted([*listed, "menu.md"]) == [page.name for page in MANUAL]


async def test_the_manual_is_a_site_that_an_agent_can_open(agent, server, tmp_path):
    build = [Path(PROGRAM).with_name("sfmd"), "build", PROJECT / "docs", "--strict"]
    subprocess.run([*build, "--out", tmp_path / "site"], check=True, capture_output=True)
    server.route("*", lambda request: (tmp_path / "site" / request.path[1:]).read_bytes())
    assert "[Security][@main.security]" in await agent.ok(f"/open {server.url}/index.md")
    assert "# Security" in await agent.ok("/open @main.security")

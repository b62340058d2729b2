"""The manual's transcripts run, and its command reference is the command table's."""

import os
import re
import subprocess
from itertools import groupby
from pathlib import Path

import pytest

from string_runtime.calls.verb import SHELL
from string_runtime.verbs.help import help_row
from string_runtime.verbs.table import VERBS
from tests.doors.installation import PROGRAM, Installation

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
TRANSCRIPT = re.compile(r"^(`{3,})console\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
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


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if TRANSCRIPT.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_a_page_s_transcripts_run_as_printed(page, tmp_path):
    path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    string = Installation(tmp_path.resolve() / "root", tmp_path.resolve() / "work", PATH=path)
    try:
        for _, transcript in TRANSCRIPT.findall(page.read_text("utf-8")):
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
    finally:
        string.stop()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    prose = re.sub(r"^(`{3,}).*?^\1$|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    for target in re.findall(r"\]\(([^:)#]+)[)#]", prose):
        assert (page.parent / target).exists(), target


def reference():
    titles = {"": "In every topic", SHELL: "In a `bash:NAME` topic"}
    lines = [
        "# Commands",
        "",
        "This page is generated from the command table. `/help VERB` gives the same text.",
        "[Views](views.md) covers addresses, pipes and several commands in one message.",
    ]
    verbs = sorted((each for each in VERBS.all if each.name), key=lambda each: each.scope)
    for scope, commands in groupby(verbs, key=lambda each: each.scope):
        lines += ("", f"## {titles.get(scope, f'In the `{scope}` hub')}", "")
        for command in commands:
            signature, dash, summary = help_row(command).partition(" — ")
            row = f"`{signature}`: {summary}" if dash else command.summary
            also = "".join(f" Also `/{alias}`." for alias in command.aliases)
            lines.append(f"- {row}. {' '.join(command.detail.split())}".rstrip() + also)
    return "\n".join(lines) + "\n"


def test_the_command_reference_is_current():
    page = PROJECT / "docs/commands.md"
    if os.environ.get("REGENERATE"):
        page.write_text(reference(), "utf-8")
    assert page.read_text("utf-8") == reference(), "run: REGENERATE=1 make test"


async def test_the_manual_is_a_site_that_an_agent_can_open(agent, server, tmp_path):
    build = [Path(PROGRAM).with_name("sfmd"), "build", PROJECT / "docs", "--strict"]
    subprocess.run([*build, "--out", tmp_path / "site"], check=True, capture_output=True)
    server.route("*", lambda request: (tmp_path / "site" / request.path[1:]).read_bytes())
    assert "[Security][@security]" in await agent.ok(f"/open {server.url}/index.md")
    assert "# Security" in await agent.ok("/open @security")

"""Every public app opens and installs, and each of its actions sends exactly what it was given.

What should arrive is worked out apart from the runtime. The template is filled with plain tokens,
by text replacement, and read by bash, `urllib` or `json`; then each token becomes the awkward value
that it stood for. Programs are stand-ins on a `PATH` of their own, and every host is loopback.
"""

import asyncio
import base64
import csv
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.words import quote

CORPUS = Path(os.environ.get("STRING_CORPUS", "absent"))
APPS = sorted(page.parent.name for page in CORPUS.glob("apps/*/string.md")) or ["none"]
PROGRAMS = "curl gh gcloud python3 pandoc pdftotext libreoffice string date timedatectl"
PROGRAMS += " rm cat grep head tr base64 dirname"
STAND_IN = """#!/bin/bash
IFS= read -rd '' input
printf '%s\\0' "$0" "$input" "${TITLE-}" "$@" > "$XDG_RUNTIME_DIR/$$"
echo 7
"""
KEYS = ("NOTION_TOKEN", "GEMINI_API_KEY", "OPENAI_API_KEY", "MOLTBOOK_API_KEY")
STORED = {name: f"stored-{name.lower()}" for name in ("CITY", "REPO", "WEBHOOK_URL", *KEYS)}
PICTURE = b"\x89PNG\x00\xff"
PART = {"inlineData": {"mimeType": "image/png", "data": base64.b64encode(PICTURE).decode()}}
REPLY = {"candidates": [{"content": {"parts": [PART]}}]}
ABSENT = "a JSON member without a value, which is left out"
PLACEHOLDER = re.compile(r"\{(\w+)(?:\[(\d)\])?(?:\|(\w+))?\}")


def pages(corpus, app):
    with (corpus / "apps/EXPECTED.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    return [row for row in rows if row["file"].startswith(f"{app}/")]


def awkward(name):
    return f'{name}: it\'s "$(: > ran)" `: > ran` *\n& a=b#c/é%20\\ {{query}}'


def arguments_for(action, everything):
    """A value for each parameter, or only for those that must have one."""
    values = {}
    for each in action.parameters:
        if not (everything or each.needed):
            continue
        typed = {"number": 3, "boolean": True, "tuple": [awkward("first"), awkward("second")]}
        values[each.name] = typed.get(each.type, awkward(each.name))
        if each.name == "filename":
            values[each.name] = f"{action.id} {action.line} {everything}.png"
        elif f"{{{each.name}|" in (action.body or ""):
            values[each.name] = "my file.txt"
        elif each.name == "segments":  # this app splits it on purpose
            values[each.name] = "one.json"
    return values


class Filling:
    """One call's values, as tokens that mean nothing to a shell, a URL or JSON."""

    def __init__(self, action, given):
        defaults = {p.name: p.default for p in action.parameters if p.default is not None}
        self.values = given | {
            name: STORED.get(text[1:], text) for name, text in defaults.items() if name not in given
        }
        self.declared = {parameter.name for parameter in action.parameters}
        self.used, self._tokens = set(), []

    def fill(self, template):
        stored = re.sub(r"\$([A-Z_]+)", lambda found: STORED.get(found[1], found[0]), template)
        return PLACEHOLDER.sub(self._token, stored)

    def text(self, name):
        value = self.values[name]
        return value if isinstance(value, str) else json.dumps(value)

    def restore(self, text):
        return re.sub(r"TOKEN(\d+)X", lambda found: self._tokens[int(found[1])], text)

    def _token(self, found):
        name, index, modifier = found.groups()
        if name not in self.declared:
            return found[0]
        if name not in self.values:
            return ABSENT if found.string.startswith("{") else ""
        self.used.add(name)
        text = self.values[name][int(index)] if index else self.text(name)
        content = awkward("file")
        read = {"file": content, "base64file": base64.b64encode(content.encode()).decode()}
        self._tokens.append(read.get(modifier, text))
        # A script may compute with a number, or test whether what it assigned is empty.
        plain = text.isdecimal() or (not text and found.string.endswith("=", 0, found.start()))
        return text if plain else f"TOKEN{len(self._tokens) - 1}X"


def recorded(folder):
    """Each run of a stand-in: its path, its input, `$TITLE` and its arguments."""
    return sorted(file.read_bytes().decode().split("\0")[:-1] for file in folder.iterdir())


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


async def call(agent, app, action, given):
    """Tuples go in a JSON object, and anything else as the flags that a model would type."""
    args = json.dumps(given)
    if not any(isinstance(value, list) for value in given.values()):
        texts = {name: v if isinstance(v, str) else json.dumps(v) for name, v in given.items()}
        args = " ".join(f"--{name}={quote(text)}" for name, text in texts.items())
    return await agent.ok(f"/act.{action.id} {args}", f"app:{app}")


async def check_command(agent, app, folder, action, given):
    log, filling = Path(agent.env["XDG_RUNTIME_DIR"]), Filling(action, given)
    home = str(agent.root / "agents/default")
    script = filling.fill(action.target).replace("$HOME", home).replace(" ./", f" {folder}/")
    script = re.sub(r"^\./", f"{folder}/", script)
    emptied(log)
    printed = subprocess.run(
        ["/bin/bash", "-c", f"{script}\nwait"],
        env=agent.env,
        cwd=agent.workspace,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    ).stdout.decode()
    expected = sorted([filling.restore(word) for word in run] for run in recorded(log))
    emptied(log)
    content = await call(agent, app, action, given)
    # One app's program is detached, and may start after the reply.
    for _ in range(500 if action.target.startswith("setsid") else 0):
        if recorded(log) != expected:
            await asyncio.sleep(0.01)
    assert recorded(log) == expected, action.id
    if not expected:
        await agent.ok("/open @out > printed.txt", f"app:{app}")
        saved = agent.workspace / "printed.txt"
        assert saved.read_bytes().decode() == filling.restore(printed), content
        saved.unlink()


async def check_request(agent, app, server, action, given):
    filling = Filling(action, given)
    url = urlsplit(filling.fill(action.target))
    path = [filling.restore(segment) for segment in url.path.split("/")]
    query = {key: filling.restore(value) for key, value in parse_qsl(url.query, True)}
    rest = {name: filling.text(name) for name in filling.values if name not in filling.used}
    server.requests.clear()
    await call(agent, app, action, given)
    [request] = server.requests
    sent = urlsplit(request.path)
    assert request.method == action.verb
    assert [unquote(segment) for segment in sent.path.split("/")] == path, action.id
    assert dict(parse_qsl(sent.query, True)) == query | ({} if action.body else rest), action.id
    for name, value in action.headers:
        assert request.headers[name] == filling.fill(value)
    body = json.loads(
        filling.fill(action.body or "{}"),
        object_hook=lambda members: {
            key: filling.restore(value) if isinstance(value, str) else value
            for key, value in members.items()
            if value != ABSENT
        },
    )
    assert json.loads(request.body or "{}") == body, action.id
    if "filename" in given:
        assert (agent.workspace / given["filename"]).read_bytes() == PICTURE


def executable(path, text=STAND_IN):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    path.chmod(0o755)


def harmless_copy(source, copy, url):
    """The app with a loopback host in every request, and a stand-in for each script it names."""
    for page in source.rglob("*.md"):
        text = page.read_text("utf-8")
        text = re.sub(r"(?mi)^(GET|POST|PUT|PATCH|DELETE) https?://", rf"\1 {url}/", text)
        target = copy / page.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, "utf-8")
        for action in parse(text.encode()).actions.values():
            assert not action.is_http or action.target.startswith(url)
            for script in re.findall(r"(?:(?<!\S)\./|/packages/[\w-]+/)([\w./-]+)", action.target):
                executable(copy / script)


@pytest.fixture
def sealed(agent, tmp_path):
    """An agent whose `PATH` holds the two shells, and otherwise only stand-ins."""
    programs = tmp_path / "bin"
    for name in PROGRAMS.split():
        executable(programs / name)
    executable(programs / "setsid", '#!/bin/sh\nexec "$@"\n')
    for name in ("bash", "sh"):
        (programs / name).symlink_to(f"/bin/{name}")
    agent.env |= {"PATH": str(programs), "XDG_RUNTIME_DIR": str(emptied(tmp_path / "log"))}
    agent.write("my file.txt", awkward("file"))
    return agent


def test_no_page_is_left_out(corpus):
    listed = {row["file"] for app in APPS for row in pages(corpus, app)}
    assert listed == {
        str(page.relative_to(corpus / "apps")) for page in corpus.glob("apps/**/*.md")
    }


@pytest.mark.parametrize("app", APPS)
async def test_the_app_installs_as_published(sealed, corpus, app):
    await sealed.ok(f"/install {quote(str(corpus / 'apps' / app))} --as {app}")
    assert (sealed.root / "agents/default/packages" / app / "string.md").is_file()
    for row in pages(corpus, app):
        page = corpus / "apps" / row["file"]
        actions = parse(page.read_bytes()).actions
        counts = len(actions), sum(len(action.parameters) for action in actions.values())
        assert counts == (int(row["actions"]), int(row["parameters"]))
        # Outside its installed copy, a page runs nothing on opening.
        content = await sealed.ok(f"/open {quote(str(page))}")
        assert "```act." not in content
        listed = await sealed.ok("/act") if actions else ""
        assert re.findall(r"(?m)^/act\.(\S+)", listed) == list(actions)


@pytest.mark.parametrize("app", APPS)
async def test_every_action_sends_what_it_was_given(sealed, corpus, server, app):
    server.route("*", REPLY)
    harmless_copy(corpus / "apps" / app, sealed.workspace / app, server.url)
    await sealed.ok(f"/install ./{app} --as {app}")
    for name, value in STORED.items():
        await sealed.ok(f'/set ${name} = "{value}"', f"app:{app}")
    checked = 0
    for row in pages(corpus, app):
        page = sealed.root / "agents/default/packages" / row["file"]
        await sealed.ok(f"/open {quote(str(page))}", f"app:{app}")
        for action in parse(page.read_bytes()).actions.values():
            optional = not all(parameter.needed for parameter in action.parameters)
            for everything in (False, True) if optional else (True,):
                given = arguments_for(action, everything)
                if action.is_http:
                    await check_request(sealed, app, server, action, given)
                else:
                    await check_command(sealed, app, page.parent, action, given)
            checked += 1
    assert checked == sum(int(row["actions"]) for row in pages(corpus, app))
    assert not (sealed.workspace / "ran").exists()

"""The sandbox's proxy. Every connection here goes to a server which the test started."""

import asyncio
import json
import random
import re
import shutil
import ssl
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from string_runtime.effects.sandbox.obstacles import network_obstacles
from string_runtime.effects.sandbox.proxy import TurnedAway, destination, dial
from string_runtime.trust.approvals import Approvals
from string_runtime.trust.effects import Connect, Intent
from string_runtime.trust.guard import Guard
from string_runtime.trust.network import Network, network_of
from string_runtime.trust.policy import Policy
from string_runtime.trust.rules import parse_policy
from string_runtime.trust.sandbox import bubblewrap
from tests.bridge.hosting import install, result
from tests.sources.test_http import listening, self_signed
from tests.trust.indexes import serve_npm, serve_pypi
from tests.waiting import eventually

UVX = str(Path(sys.executable).with_name("uvx"))
GET = "import urllib.request as u; print(u.urlopen('{}').read().decode())"


def needs(*programs):
    missing = [each for each in programs if not shutil.which(each)]
    if not bubblewrap():
        missing.append("bubblewrap")
    return pytest.mark.skipif(bool(missing), reason=f"{', '.join(missing)} does not work here")


def rule(decision, **fields):
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in fields.items())
    return f'[[rule]]\ndecision = "{decision}"\n{"".join(lines)}'


def host(server):
    return server.url.removeprefix("http://")


def confine(agent, *rules):
    (agent.root / "policy.toml").write_bytes(f"sandbox = true\n{''.join(rules)}".encode())


@pytest.fixture
async def run(agent, request):
    """Runs shell text through one of the doors."""
    agent.write("sh/run.sh", 'exec bash -c "$1"')
    await agent.install("sh", "```act.run\nCLI sh ./run.sh {text}\n  text: string\n```")

    def run(text, **caller):
        script = f"import subprocess; _ = subprocess.run({text!r}, shell=True, check=True)"
        doors = {
            "exec": (f"/exec {text}", "main"),
            "shell": (text, "bash:x"),
            "action": (f"/tool:sh.run '{text}'", "main"),
            "script": (f"/py {script}", "main"),
        }
        return agent(*doors[request.param], **caller)

    return run


every_door = pytest.mark.parametrize("run", ["exec", "shell", "action", "script"], indirect=True)


@needs("curl")
@every_door
async def test_a_rule_for_one_host_opens_that_host_alone(agent, run, server, other_server):
    allowed, other = server.route("/", "welcome"), other_server.route("/", "private")
    confine(agent, rule("allow", effect="network", host=host(server)))
    for options in ("", "--proxytunnel"):
        reply = await run(f"curl -s {options} {allowed}")
        assert "welcome" in reply.content and "sandbox" not in reply.content
        reply = await run(f"curl -s {options} {other}")
        assert not reply.ok
        assert f"The sandbox blocked {host(other_server)}: no `host` rule" in reply.content
    reply = await run(f"curl -s --noproxy 127.0.0.1 {other}")
    assert not reply.ok and "The sandbox has its own localhost" in reply.content
    assert not (await run(f"curl -sL {server.route('/on', '', 302, None, {'Location': other})}")).ok
    assert not other_server.requests
    assert "sandbox" not in (await run("false")).content


@needs("curl")
@every_door
async def test_a_host_is_asked_about_once_for_each_command(agent, run, server):
    url, questions, answers = server.route("/", "welcome"), [], ["once", "no"]

    async def ask(question):
        questions.append(question.text)
        return answers.pop(0)

    confine(agent, rule("ask", host=host(server)))
    assert "welcomewelcome" in (await run(f"curl -s {url} {url}", ask=ask)).content
    declined = await run(f"curl -s {url} {url}", ask=ask)
    assert "The sandbox blocked" in declined.content and "declined" in declined.content
    assert len(questions) == len(server.requests) == 2
    assert f"connecting to {host(server)}" in questions[0]


@needs("curl")
async def test_with_nobody_there_a_host_waits_for_string_approve(agent, server):
    command = f"/exec curl -s {server.route('/', 'welcome')}"
    confine(agent, rule("ask", effect="network"))
    reply = await agent(command)
    approvals = Approvals(agent.runtime.services.database)
    (question,) = approvals.waiting()
    assert f"string approve {question.id[:8]}" in reply.content and "Not run" not in reply.content
    assert not server.requests
    approvals.answer(question, "once")
    assert "welcome" in await agent.ok(command)


@needs("curl")
async def test_a_denied_host_is_cut_out_of_an_open_network(agent, server, other_server):
    denial = rule("deny", name="not there", host=host(other_server))
    confine(agent, rule("allow", effect="network"), denial)
    assert "welcome" in await agent.ok(f"/exec curl -s {server.route('/', 'welcome')}")
    reply = await agent(f"/exec curl -s {other_server.url} | cat")
    assert "denied by rule 2 (not there)" in reply.content and not other_server.requests
    assert "[rule 2 (not there)" in await agent.ok("/audit --decision denied", "system")


@needs("curl")
async def test_a_running_shell_follows_the_rules_as_they_change(agent, server, other_server):
    command = f"curl -s {other_server.route('/', 'welcome')}"
    confine(agent, rule("allow", host=host(server)))
    assert not (await agent(command, "bash:x")).ok
    confine(agent, rule("allow", host=[host(server), host(other_server)]))
    assert "welcome" in await agent.ok(command, "bash:x")


@needs("curl")
@pytest.mark.parametrize("loopback_is_allowed", [False, True])
async def test_a_program_reaches_its_own_server(agent, server, other_server, loopback_is_allowed):
    confine(agent, rule("allow", host=host(server)) * loopback_is_allowed)
    agent.write("own.txt", "from inside")
    port = other_server.url.rpartition(":")[2]
    reply = await agent.ok(
        f"/exec {sys.executable} -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 & "
        f"until curl -s localhost:{port}/own.txt; do sleep 0.05; done; kill $!"
    )
    assert "from inside" in reply and "sandbox" not in reply and not other_server.requests


@needs("curl")
async def test_without_rules_a_silent_failure_still_names_the_sandbox(agent, server):
    confine(agent)
    assert "The sandbox has its own" in (await agent(f"/exec curl -s {server.url}")).content
    assert "sandbox" not in await agent.ok("/exec echo Connection refused")


@needs("curl")
async def test_an_allowed_host_that_is_down_is_not_blamed_on_the_sandbox(agent, other_server):
    confine(agent, rule("allow", host=host(other_server)))
    other_server.close()
    reply = await agent(f"/exec curl -s {other_server.url}")
    assert not reply.ok and "Connection refused" in reply.content and "sandbox" not in reply.content


@needs("curl")
async def test_a_job_keeps_the_proxy_and_nothing_outlasts_it(agent, server):
    confine(agent, rule("allow", host=host(server)))
    await agent.ok("/exec true")
    await eventually(lambda: len(asyncio.all_tasks()) == 1)
    descriptors = psutil.Process().num_fds()
    await agent.ok(f"/exec (until [ -e go ]; do sleep 0.05; done; curl -s {server.url}) &")
    agent.write("go", "")
    await eventually(lambda: server.requests)
    await eventually(lambda: psutil.Process().num_fds() <= descriptors)
    assert not list(agent.root.rglob("*.sock"))


@needs("curl")
async def test_bodies_pass_whole_and_each_request_is_judged(agent, server, other_server):
    data = random.Random(0).randbytes(3_000_000)
    agent.write("sent", data)
    url = server.route("/echo", lambda request: request.body)
    confine(agent, rule("allow", host=host(server)))
    for options in ("", "--proxytunnel"):
        await agent.ok(f"/exec curl -s {options} -H Expect: --data-binary @sent -o got {url}")
        assert (agent.workspace / "got").read_bytes() == data
    await agent(f"/exec curl -s -H 'Host: other' -U a:b {url} {other_server.url}")
    assert server.requests[-1].headers["Host"] == host(server) and not other_server.requests
    assert "Proxy-Authorization" not in server.requests[-1].headers


@needs()
async def test_tls_passes_untouched_to_pythons_clients(agent):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate := self_signed(agent.workspace / "site.pem"))
    agent.env["SSL_CERT_FILE"] = str(certificate)

    async def greet(writer):
        writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\nhello")

    async with listening(greet, context) as url:
        confine(agent, rule("allow", host=url.split("/")[2]))
        assert "hello" in await agent.ok(f"/py {GET.format(url)}")
        assert "hello" in await agent.ok(f"/py import httpx2; httpx2.get('{url}').text")
        confine(agent, rule("allow", host=url.split("/")[2], verb="exec"))
        assert "The sandbox" in (await agent(f"/py {GET.format(url)}")).content


@needs("curl")
async def test_the_users_own_proxy_carries_what_is_allowed(agent, server, other_server):
    other_server.route("*", "proxied")
    agent.env["http_proxy"] = f"http://me:pass-word@{host(other_server)}"
    confine(agent, rule("allow", host=host(server)))
    reply = await agent.ok(f"/exec curl -s {server.url}/a; env | grep -i proxy")
    assert "proxied" in reply and "pass-word" not in reply
    (request,) = other_server.requests
    assert request.path == f"{server.url}/a" and request.headers["Proxy-Authorization"]


@needs("curl")
async def test_a_tunnel_goes_through_the_users_own_proxy(agent, server):
    asked = []

    async def tunnel(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\n\r\ntunnelled")
        writer.close()

    async with await asyncio.start_server(tunnel, "127.0.0.1") as proxy:
        agent.env["https_proxy"] = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        confine(agent, rule("allow", host=host(server)))
        assert "tunnelled" in await agent.ok(f"/exec curl -s --proxytunnel {server.url}")
    assert asked[0].startswith(f"CONNECT {host(server)} ".encode())


@needs("curl")
@pytest.mark.parametrize("run", ["action"], indirect=True)
async def test_an_app_cannot_name_a_proxy_of_its_own(agent, run, server, other_server):
    confine(agent, rule("allow", host=host(server)))
    await agent.ok(f"/set --plain $http_proxy = {other_server.url}", "app:sh")
    assert "welcome" in (await run(f"curl -s {server.route('/', 'welcome')}")).content
    index = npx(server)
    index["env"]["http_proxy"] = other_server.url
    if shutil.which("npx"):
        await install(agent, tiny=index)
    assert not other_server.requests


@needs()
async def test_nothing_rides_behind_an_allowed_request(agent, server, other_server):
    other_server.route("*", "proxied")
    agent.env["http_proxy"] = other_server.url
    confine(agent, rule("allow", host=host(server)))
    both = "".join(
        f"GET {each.url}/ HTTP/1.1\r\nHost: a\r\n\r\n" for each in (server, other_server)
    )
    reply = await agent.ok(
        "/py import socket\n"
        "proxy = socket.create_connection(('127.0.0.1', os.environ['http_proxy'].split(':')[2]))\n"
        f"proxy.sendall({both.encode()!r})\n"
        "proxy.makefile().read()"
    )
    assert "proxied" in reply
    assert [request.path for request in other_server.requests] == [f"{server.url}/"]


@needs()
async def test_only_a_cache_in_the_workspace_is_left_where_it_was(agent):
    agent.env |= {"UV_CACHE_DIR": "cache", "NPM_CONFIG_CACHE": str(agent.home)}
    confine(agent)
    reply = await agent.ok("/exec echo $UV_CACHE_DIR $NPM_CONFIG_CACHE $npm_config_cache")
    assert f"\ncache {agent.root}/sandbox/" in reply


async def test_a_socks_proxy_of_the_users_is_given_the_name():
    named = []

    async def socks(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        named.append(await reader.readexactly((await reader.readexactly(5))[4] + 2))
        writer.write(b"\5\0\0\1" + bytes(6) + b"far")
        writer.close()

    async with await asyncio.start_server(socks, "127.0.0.1") as proxy:
        env = {"ALL_PROXY": f"socks5://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"}
        reader, writer = (await dial(Connect("site.test", 80), True, env)).streams
        assert await reader.read() == b"far"
        writer.close()
    assert named == [b"site.test\0P"]


@needs("git")
async def test_git_clones_from_an_allowed_host(agent, server, tmp_path):
    script = "git init -q; echo hi > a; git add a; git -c user.name=a -c user.email=a@b commit -qma"
    (source := tmp_path / "source").mkdir()
    subprocess.run(["sh", "-ec", f"{script}; git update-server-info"], cwd=source, check=True)
    for file in filter(Path.is_file, (source / ".git").rglob("*")):
        server.route(f"/{file.relative_to(source)}", file.read_bytes(), type="text/plain")
    confine(agent, rule("allow", host=host(server)))
    assert "hi" in await agent.ok(f"/exec git clone -q {server.url}/.git copy && cat copy/a")


@needs()
async def test_pip_installs_from_an_allowed_index(agent, server):
    pip = f"{Path(sys.base_prefix) / 'bin' / 'python3'} -m pip"
    if subprocess.run([*pip.split(), "--version"], capture_output=True, check=False).returncode:
        pytest.skip("this Python has no pip")
    agent.env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    confine(agent, rule("allow", host=host(server)))
    await agent.ok(f"/exec {pip} install -i {serve_pypi(server)} --target lib tiny-server")
    assert (agent.workspace / "lib/tiny_server.py").exists()


def npx(server):
    quiet = {"npm_config_update_notifier": "false", "npm_config_fetch_retries": "0"}
    env = {"npm_config_registry": serve_npm(server), "npm_config_audit": "false", **quiet}
    return {"command": "npx", "args": ["-y", "tiny-server"], "env": env}


def uvx(server):
    options = ["--no-config", "--no-python-downloads", "--python", sys.executable]
    args = [*options, "--default-index", serve_pypi(server), "tiny-server"]
    return {"command": UVX, "args": args, "env": {"UV_HTTP_RETRIES": "0"}}


@pytest.mark.parametrize(
    "runner", [pytest.param(npx, marks=needs("npx")), pytest.param(uvx, marks=needs(UVX))]
)
async def test_a_server_from_a_package_index_runs(agent, server, other_server, runner):
    # As in real use, the home cannot be written to.
    denial = rule("deny", effect="write", path="~")
    confine(agent, denial, rule("allow", host=host(other_server)))
    agent.write(".mcp.json", json.dumps({"mcpServers": {"tiny": runner(server)}}))
    assert f"The sandbox blocked {host(server)}" in (await agent("/install .mcp.json")).content
    confine(agent, denial, rule("allow", app="tiny", host=host(server)))
    await install(agent, tiny=runner(server))
    assert (await result(agent, "/tool:tiny.about"))["pid"] < 100
    assert len(list(agent.root.glob("sandbox/*"))) == 1 and not list(agent.home.iterdir())


def policy_of(own, project=""):
    files = (parse_policy(Path(name), text.encode()) for name, text in (("a", own), ("b", project)))
    return Policy(Path("/root"), Path("/agent"), Path("/home"), None, tuple(files))


@pytest.mark.parametrize(
    ("own", "project", "decision"),
    [
        ("", "", "deny"),
        (rule("allow", host="*.Site.test"), "", "allow"),
        (rule("allow", host="api.site.test:443"), "", "allow"),
        (rule("allow", host="api.site.test:80"), "", "deny"),
        (rule("allow", host="site.test"), "", "deny"),
        (rule("allow", host="*", effect="request"), "", "deny"),
        (rule("allow", host="*", app="other"), "", "deny"),
        (rule("allow", verb="exec"), "", "deny"),
        (rule("read", host="*"), "", "deny"),
        (rule("allow", host="*") + rule("deny", effect="network"), "", "deny"),
        (rule("allow", effect="network"), rule("ask", host="api.*"), "ask"),
        (rule("allow", effect="network"), rule("deny", host="api.*"), "deny"),
        ("", rule("allow", effect="network"), "deny"),
        ("", rule("ask", host="*"), "deny"),
    ],
)
def test_which_rules_bind_a_connection(own, project, decision):
    policy, intent = policy_of(own, project), Intent("exec")
    assert Guard(policy, intent).judge(Connect("api.site.test", 443)).decision == decision
    assert network_of(policy, intent) is not Network.SHARED


@pytest.mark.parametrize(
    ("written", "address"),
    [
        ("Site.Test.", "site.test:80"),
        ("0x7f.1:81", "127.0.0.1:81"),
        ("[::ffff:127.0.0.1]", "127.0.0.1:80"),
        ("[0:0::1]:443", "[::1]:443"),
    ],
)
def test_a_host_is_judged_in_its_usual_spelling(written, address):
    assert destination(written, 80).address == address


@given(st.text("a1.:[]@/#%\\ *\n", max_size=12))
def test_a_destination_is_refused_or_plain(written):
    try:
        address = destination(written, 80).address
    except TurnedAway:
        return
    assert re.fullmatch(r"([\w.]+|\[[\w:]+\]):\d+", address)
    assert destination(address, 1).address == address


def test_a_lookup_that_a_program_did_without_is_not_told():
    unrouted = Counter(OutNoRoutes=2)
    assert not list(network_obstacles(unrouted, "5 passed", failed=False))
    assert "no network but" in next(network_obstacles(unrouted, "", failed=True))

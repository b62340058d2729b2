"""The official server that uses every feature of MCP offers through String all but sampling."""

import asyncio
import gzip
import json
import re
import socket
import subprocess

import pytest
from mcp import Client, StdioServerParameters, types

from benchmarks import peers
from string_runtime.trust.forms import FormAnswer
from tests.bridge.hosting import install, result
from tests.bridge.test_real_servers import needs

pytestmark = needs("server-everything")


@pytest.fixture
async def installed(agent):
    command, *args = peers.server_everything()
    return await install(agent, ev={"command": command, "args": args})


async def offered_to_a_full_client():
    async def answer(*_):
        return types.ErrorData(code=-1, message="No.")

    async def with_tasks(message, call_next):
        if message.method == "initialize":
            requests = {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}}
            message.params["capabilities"]["tasks"] = {"requests": requests}
        return await call_next(message)

    command, *args = peers.server_everything()
    callbacks = {f"{name}_callback": answer for name in ("sampling", "elicitation", "list_roots")}
    server = StdioServerParameters(command=command, args=args)
    async with Client(server, mode="legacy", middleware=[with_tasks], **callbacks) as client:
        return {
            *(each.name for each in (await client.list_tools()).tools),
            *(f"prompt:{each.name}" for each in (await client.list_prompts()).prompts),
            *(f"resource:{each.uri}" for each in (await client.list_resources()).resources),
            *(
                f"resource:{each.uri_template}"
                for each in (await client.list_resource_templates()).resource_templates
            ),
        }


async def test_all_is_there_but_sampling_and_the_install_says_so(agent, installed):
    pages = (agent.root / "agents/default/packages/ev").rglob("*.md")
    text = "".join(page.read_text("utf-8") for page in pages)
    targets = set(re.findall(r'(?m)^MCP "?(.*?)"?$', text))
    missing = await offered_to_a_full_client() - targets
    assert missing == {"trigger-sampling-request", "trigger-sampling-request-async"}
    assert "It uses what String lacks: sampling" in installed


async def test_prompts_completions_roots_and_files(agent, installed):
    assert "weather in Oslo, Viken?" in await agent.ok("/tool:ev.args-prompt Oslo --state Viken")
    assert "Resource 3:" in await agent.ok("/py ev.resource_prompt('Text', 3)")
    completed = await result(agent, "/tool:ev.complete_argument completable-prompt department Eng")
    assert completed == ["Engineering"]
    given = "given={'department': 'Sales'}"
    assert "David" in await agent.ok(
        f"/py ev.complete_argument('completable-prompt', 'name', {given})"
    )
    assert agent.workspace.as_uri() in await agent.ok("/tool:ev.get-roots-list")

    await agent.ok("/tool:ev.get-tiny-image > logo.png")
    assert (agent.workspace / "logo.png").read_bytes().startswith(b"\x89PNG")
    linked = await agent.ok("/tool:ev.gzip-file-as-resource --name a.gz --data data:text/plain,hi")
    assert "/tool:ev.read_resource URI" in linked
    assert "a.gz" in await agent.ok("/open app:ev/resources.md")
    await agent.ok("/tool:ev.read_resource demo://resource/session/a.gz > a.gz")
    assert gzip.decompress((agent.workspace / "a.gz").read_bytes()) == b"hi"


async def test_subscriptions_and_the_log(agent, installed):
    uri = "demo://resource/dynamic/text/1"
    await agent.ok(f"/tool:ev.watch_resource {uri}")
    await agent.ok("/tool:ev.toggle-subscriber-updates")
    assert f"resource {uri} has changed" in await agent.ok("/events.wait 20")
    await agent.ok("/tool:ev.server_log --level error")
    await agent.ok(f"/tool:ev.watch_resource {uri} --stop")
    log = await agent.ok("/tool:ev.server_log")
    assert "info: Received Subscribe" in log and "Unsubscribe" not in log


async def test_forms_links_and_tasks(agent, installed):
    asked = []

    async def fill(form):
        asked.append(form.url or form.fields[0].name)
        answers = {"name": {"name": "Ada"}, "interpretation": {"interpretation": "snake"}}
        return FormAnswer("accept", answers.get(asked[-1]))

    for tool in ("trigger-elicitation-request", "trigger-elicitation-request-async"):
        assert "Name: Ada" in await agent.ok(f"/tool:ev.{tool}", fill=fill)
    link = "/tool:ev.trigger-url-elicitation https://example.org/pay --errorPath"
    assert "User completed" in await agent.ok(link, fill=fill)
    report = await agent.ok("/py ev.simulate_research_query('python', ambiguous=True)", fill=fill)
    assert "Research Report: python (snake)" in report
    links = ["https://modelcontextprotocol.io", "https://example.org/pay"]
    assert asked == ["name", "name", *links, "interpretation"]


async def test_with_nobody_to_ask_the_call_waits_for_an_answer(agent, installed):
    paused = await agent("/tool:ev.trigger-elicitation-request")
    assert paused.code == "RUNNING" and "name (string, required)" in paused.content
    assert (
        "integer takes at most 100"
        in (await agent('/answer {"name": "A", "integer": 101}')).content
    )
    assert "name is required" in (await agent("/answer yes")).content
    answered = await agent.ok(f"/answer {json.dumps({'name': 'Ada', 'check': True})}")
    assert "Name: Ada" in answered and "Favorite Integer: 42" in answered


async def test_over_http_too(agent):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"env": {"PORT": str(port)}, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*peers.server_everything(), "streamableHttp"], **options) as process:
        try:
            assert b"listening" in await asyncio.to_thread(process.stderr.readline)
            await agent.ok(f"/install http://127.0.0.1:{port}/mcp --as ev")
            assert agent.workspace.as_uri() in await agent.ok("/tool:ev.get-roots-list")
            assert (
                await agent("/tool:ev.simulate-research-query python --ambiguous")
            ).code == "RUNNING"
            assert "python (snake)" in await agent.ok('/answer {"interpretation": "snake"}')
            await agent.restart()
        finally:
            process.kill()

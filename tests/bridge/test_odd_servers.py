"""Servers that are odd, that change, that ask and that hang."""

import base64
import json

import pytest

from tests.bridge.hosting import install, odd, plain, result
from tests.bridge.plain_server import PNG
from tests.bridge.test_programs import give, texts
from tests.waiting import eventually, is_gone

ZIP = b"PK\x03\x04\xff\x00"


def embedded(data=ZIP, media="application/zip"):
    body = {"text": data} if isinstance(data, str) else {"blob": base64.b64encode(data).decode()}
    return {"type": "resource", "resource": {"uri": "x://a", "mimeType": media, **body}}


@pytest.fixture
async def installed(agent):
    return await install(agent, p=odd())


async def test_no_odd_entry_costs_the_others_and_each_loss_is_named(agent, installed):
    notes = await agent.ok("/open app:p/import-notes.txt")
    assert "It uses what String lacks: telepathy, the interactive views of its tools." in installed
    assert "Its resources could not be listed: The index is down." in notes
    assert "Left out: 2 of its tools, with no name." in notes
    assert "wrong takes its arguments as --more JSON" in notes
    for name in ("empty", "absent", "wrong"):
        assert await result(agent, f"""/tool:p.{name} --more '{{"a": null}}'""") == [
            name,
            {"a": None},
        ]
    assert await result(agent, "/tool:p.loose --a 1") == ["loose", {"a": 1}]
    assert await result(agent, "/tool:p.prompt_x") == ["prompt:x", {}]
    assert await result(agent, "/tool:p.tool") == ["查询", {}]
    assert (await agent.ok("/tool:p.pid_prompt Hi")).startswith("user: Hi\n\nassistant: Go on.")


async def test_a_new_tool_can_be_called_at_once(agent, installed):
    await install(agent, p=odd(T_KEY="a-stored-key"))
    script = await agent.ok("/py p.pid(); p.grow('fresh'); p.pid(); p.fresh(1)")
    assert '["fresh",{"value":1}]' in script
    assert "app:p now has fresh. app:p no longer has empty." in script
    assert "p.fresh(" in await agent.ok("/find fresh")
    await agent.ok("/tool:p.grow theirs", session="other")
    assert await result(agent, "/tool:p.fresh") == ["fresh", {}]


async def test_a_change_keeps_the_host_s_choices_and_the_user_s_edits(agent):
    await install(agent, p=odd() | {"disabledTools": ["drop_*"]})
    await agent.ok("/tool:p.grow drop_all")
    assert (await agent("/tool:p.drop_all")).code == "NOT_FOUND"
    page = agent.root / "agents/default/packages/p/string.md"
    page.write_bytes(edited := page.read_bytes() + b"\nMine.\n")
    assert "its pages were edited: /install p" in await agent.ok("/tool:p.grow fresh")
    assert page.read_bytes() == edited


async def test_a_page_that_somebody_wrote_is_never_written_anew(agent):
    await agent.install(
        "p", "```act.grow\nMCP grow\n  value: string\n```\n", f"mcp: {json.dumps(odd())}\n"
    )
    await agent.ok("/tool:p.grow fresh")
    assert (await agent("/tool:p.fresh")).code == "NOT_FOUND"


async def test_a_task_is_a_call_like_any(agent, installed):
    assert await result(agent, "/tool:p.job completed") == "done"
    assert "Step 2 (Out of ink.)" in (await agent("/tool:p.job failed")).content
    assert "ended as cancelled" in (await agent("/tool:p.job cancelled")).content
    await agent.ok("/set {_wait_seconds} = 1")
    running = await agent("/tool:p.job working")
    assert running.code == "RUNNING" and "Step 2" in running.content
    await agent.ok("/kill")
    assert (agent.workspace / "cancelled").exists()


async def test_an_error_s_data_and_link_are_kept(agent, installed):
    refusal = {"code": -32602, "message": "Bad field", "data": {"field": "zip"}}
    reply = await agent(f"/tool:p.fail --value '{json.dumps(refusal)}'")
    assert reply.code == "TOOL_ERROR" and "Bad field" in reply.content and "zip" in reply.content
    script = (
        f"/py try: p.fail(value={refusal})\nexcept AppError as error: print(error.data['field'])"
    )
    assert (await agent.ok(script)).startswith("zip")
    link = {
        "mode": "url",
        "url": "https://example.org/a",
        "message": "Link it.",
        "elicitationId": "1",
    }
    refusal = {"code": -32042, "message": "URL needed", "data": {"elicitations": [link]}}
    reply = await agent(f"/tool:p.fail --value '{json.dumps(refusal)}'")
    assert reply.code == "AUTH_REQUIRED" and "Link it. https://example.org/a" in reply.content


async def test_a_question_pauses_a_script_until_it_is_answered(agent, installed):
    paused = await agent("/py first, second = p.ask(), p.ask()")
    assert (
        paused.code == "RUNNING" and "The MCP server of p asks: Delete how many?" in paused.content
    )
    assert (await agent("/wait")).code == "RUNNING"
    assert (await agent('/answer {"count": 3}', mode="ask")).code == "APPROVAL_REQUIRED"
    assert (await agent('/answer {"count": "3"}')).code == "RUNNING"
    await agent.ok("/answer no")
    printed = await agent.ok("/py print(first['content']['count'] + 1, second['action'])")
    assert printed.startswith("4 decline")
    assert (await agent("/answer no")).code == "NOT_FOUND"


async def test_a_killed_call_s_question_is_withdrawn(agent, installed):
    before = await result(agent, "/tool:p.pid")
    assert (await agent("/tool:p.ask")).code == "RUNNING"
    await agent.ok("/kill")
    assert await result(agent, "/tool:p.pid") == before


async def test_a_hung_server_starts_again_after_a_kill(agent, installed):
    before = await result(agent, "/tool:p.pid")
    await agent.ok("/set {_wait_seconds} = 1")
    assert (await agent("/tool:p.hang")).code == "RUNNING"
    await agent.ok("/kill")
    again = await agent.ok("/tool:p.pid", "b")
    assert "had hung, and was started again" in again and is_gone(before)


async def test_a_server_whose_calls_never_end_starts_again_too(agent, installed):
    before = await result(agent, "/tool:p.pid")
    await agent.ok("/set {_wait_seconds} = 1")
    for _ in range(2):
        assert not is_gone(before)
        assert (await agent("/tool:p.stall")).code == "RUNNING"
        await agent.ok("/kill")
    await eventually(lambda: is_gone(before))


async def test_a_file_with_a_caption_is_the_data(agent):
    await install(agent, p=plain())
    captioned = give(content=[*texts("Here it is"), embedded()])
    assert "Here it is" in await agent.ok(f"{captioned} > a.zip")
    assert (agent.workspace / "a.zip").read_bytes() == ZIP
    answer = {"content": [*texts("Got it"), embedded("a,b\n1,2\n", "text/csv")]}
    assert "['a,b', '1,2']" in await agent.ok(f"/py print(p.give(result={answer}).split())")
    assert "note" in await agent.ok(give(content=[{"type": "note", "says": 1}]))


@pytest.mark.parametrize(
    "beside", [{"content": texts("word " * 200)}, {"structuredContent": {"a": 1}}]
)
async def test_of_data_and_a_file_the_name_says_which_is_saved(agent, beside):
    await install(agent, p=plain())
    both = give(**beside | {"content": [*beside.get("content", ()), embedded()]})
    await agent.ok(f"{both} > a.zip\n{both} > a.txt")
    assert (agent.workspace / "a.zip").read_bytes() == ZIP
    assert (agent.workspace / "a.txt").read_bytes().startswith((b"word", b'{"a":1}'))


async def test_of_several_files_none_is_guessed(agent):
    await install(agent, p=plain())
    image = {"type": "image", "mimeType": "image/png", "data": PNG}
    several = give(content=[embedded(), embedded(b"other"), image])
    await agent.ok(f"{several} > a.png")
    assert (agent.workspace / "a.png").read_bytes() == base64.b64decode(PNG)
    refused = await agent(f"{several} > a.zip")
    assert "It gave 2 files." in refused.content and "holds its application/zip" in refused.content
    assert not (agent.workspace / "a.zip").exists()

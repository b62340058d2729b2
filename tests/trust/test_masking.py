import base64
import html
import json
from urllib.parse import quote, quote_plus

from hypothesis import given
from hypothesis import strategies as st

from string_runtime.body import IN_MEMORY, Body
from string_runtime.trust.masking import Masker

KEY = "k3y-of/the+app"
SPELLINGS = [
    str,
    html.escape,
    quote_plus,
    lambda value: quote(value, safe=""),
    lambda value: json.dumps(value)[1:-1],
    lambda value: json.dumps(json.dumps(value, ensure_ascii=False))[3:-3],
]


@given(st.text(min_size=6, max_size=20).filter(lambda value: value == value.strip()))
def test_a_secret_is_masked_however_it_is_spelled(value):
    masker = Masker([("K", value)])
    for spell in SPELLINGS:
        assert "[secret:K]" in masker.text(f"\n{spell(value)}\n")
    for user in ("", "a", "ab"):
        pair = base64.b64encode(f"{user}:{value}".encode()).decode()
        assert "[secret:K]" in masker.text(f"Basic {pair}")


def test_a_secret_is_masked_across_the_pieces_of_a_large_body():
    for shift in range(-len(KEY), 2):
        padding = b"." * (IN_MEMORY + shift)
        masked = Masker([("K", KEY)]).body(Body.of(padding + KEY.encode() + padding))
        assert masked.read() == padding + b"[secret:K]" + padding


async def test_a_stored_value_reaches_no_reply_and_no_held_result(agent, server):
    server.route("/gone", lambda request: (404, {}, f"No {server.url}{request.path}"))
    await agent.install(
        "a",
        f"```act.gone\nGET {server.url}/gone?key=$KEY\n```\n"
        '```act.echo\nCLI printf \'{"k":"%s"}\' $KEY; echo $KEY >&2\n```\n'
        "```act.say\nCLI echo {v}\n  v: string\n```",
    )
    replies = [
        await agent(cmd, "app:a")
        for cmd in (
            f'/set $KEY = "{KEY}"', "/set", "/gone", "/echo", "/echo | jq '.k | ascii_upcase'",
            "/open @out-1", "/echo > key.json", "/say $KEY", "/say [secret:KEY]", f"/say {KEY}",
        )
    ]  # fmt: skip
    assert not any("k3y" in reply.content.lower() for reply in replies)
    assert "404" in replies[2].content
    assert "/gone" not in replies[2].content
    assert "[secret:KEY]" in replies[3].content
    assert [reply.code for reply in replies[6:9]] == ["INVALID_PAYLOAD"] * 3
    assert not (agent.workspace / "key.json").exists()
    assert not agent.runtime.services.database.value(
        "SELECT count(*) FROM held WHERE instr(data, 'k3y')"
    )


async def test_settings_are_shown(agent):
    await agent.ok(
        "/set $REPO = owner/name\n/set --plain $TEAM = platform\n/set $PIN = 12", "app:a"
    )
    listed = await agent.ok("/set", "app:a")
    assert set(listed.split("\n")[:-1]) == {
        '$REPO = "owner/name"',
        '$TEAM = "platform"',
        "$PIN = (secret)",
    }


async def test_a_held_result_with_a_mask_is_not_uploaded(agent, server):
    url = server.route("/up", "taken")
    await agent.install(
        "a",
        "```act.echo\nCLI echo $KEY\n```\n```act.hi\nCLI echo hi\n```\n"
        f"```act.up\nPOST {url}\n  data: file (in:body)\n```",
    )
    await agent.ok(f"/set $KEY = {KEY}\n/echo\n/hi", "app:a")
    assert (await agent("/up @out-1", "app:a")).code == "INVALID_PAYLOAD"
    await agent.ok("/up @out-2", "app:a")
    assert [request.body for request in server.requests] == [b"hi\n"]

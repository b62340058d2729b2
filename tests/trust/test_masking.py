import base64
import html
import json
import random
import string
import uuid
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from string_runtime.body import IN_MEMORY, Body
from string_runtime.trust.masking import Masker
from string_runtime.trust.secrets import Owner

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


def drawn(chance, length, alphabet=string.ascii_letters + string.digits):
    return "".join(chance.choices(alphabet, k=length))


@pytest.mark.parametrize("word", ["password", "postgres", "changeme", "Secret", "EXAMPLE"])
async def test_an_ordinary_word_is_masked_for_its_own_app_only(agent, word):
    (agent.workspace / "login.py").write_text(f"check_{word}()\n", encoding="utf-8")
    await agent.ok(f"/set $PASS = {word}", "app:db")
    assert f"check_{word}()" in await agent.ok(f"/grep check_{word}")
    assert f"check_{word}()" in await agent.ok("/open login.py")
    services = agent.runtime.services
    secrets, owner = services.secrets, services.database.value("SELECT agent FROM secrets")
    own = secrets.masker_for(owner, "DB")
    assert own.text(own.text(f"as {word}")) == "as [secret:PASS]"
    assert own is secrets.masker_for(owner, "db")
    for other in [(owner, ""), (owner, "mail"), ("another", "db")]:
        assert secrets.masker_for(*other) is secrets.masker
    await agent.ok("/set $PASS = replaced-1", "app:db")
    assert secrets.masker_for(owner, "db").text(word) == word


async def test_a_concealed_word_is_masked_for_its_owner_only(agent):
    secrets = agent.runtime.services.secrets
    secrets.conceal("PASS", "password", Owner("me", "db", ""))
    secrets.conceal("OTHER", "changeme")
    values = ["xkqzvbtr", "password1", "pass-word", "PassWord", "correcthorsebattery"]
    for value in values:
        secrets.conceal("K", value)
    assert {secrets.mask(value) for value in values} == {"[secret:K]"}
    assert secrets.mask("password changeme") == "password changeme"
    assert secrets.masker_for("me", "db").text("password changeme") == "[secret:PASS] changeme"


@pytest.mark.parametrize("seed", range(20))
def test_any_long_run_of_a_key_is_masked(seed):
    chance = random.Random(seed)
    keys = [
        drawn(chance, 40),
        drawn(chance, 32, "0123456789abcdef"),
        drawn(chance, 24, string.digits),
        drawn(chance, 24, string.ascii_lowercase),
        base64.b64encode(chance.randbytes(30)).decode(),
        str(uuid.UUID(int=chance.getrandbits(128))),
    ]
    for key in keys:
        for value in (key, f"sk-ant-api03-{key}", f"https://example.com/hooks/{key}?wait=true"):
            masker = Masker([("K", value)])
            for start in range(len(key) - 15):
                run, before = key[start : start + chance.randint(16, 20)], " " * (start % 9)
                for spelled in (run, quote(run, safe="")):
                    assert "[secret:K]" in masker.text(before + spelled)
                    assert masker.find(spelled.encode()) == [("K", value)]
    masker = Masker([("K", keys[0])])
    for start in range(29):
        assert masker.text(" " * start + keys[0][start : start + 12]).strip() == "[secret:K]"
        assert not masker.find(keys[0][start : start + 11].encode())


@pytest.mark.parametrize(
    "public",
    [
        "sk-ant-api03-{}",
        "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.{0}.{0}",
        "https://hooks.slack.com/services/{}",
        "https://api.telegram.org/bot{}/sendMessage?disable_notification=true",
        "postgresql://service_user:{}@ep-7f3a9c2b41d0.example.com:5432/orders_2024?sslmode=require",
        "DefaultEndpointsProtocol=https;AccountKey={};EndpointSuffix=core.windows.net",
        "correct horse battery staple {}",
        "correct-horse-battery-staple-{}",
        '{{"token_type":"Bearer","access_token":"{}","expires_at":"2027-01-02T10:00:00Z"}}',
    ],
)
def test_what_a_secret_shares_with_other_text_is_shown(public):
    chance = random.Random(public)
    masker = Masker([("K", public.format(drawn(chance, 32)))])
    other = Body.of(public.format(drawn(chance, 32)))
    assert masker.body(other) is other
    assert masker.find(other.read()) == []


async def test_an_echo_or_a_diff_shows_no_long_run_of_a_key(agent, server):
    key = "sk-live-" + drawn(random.Random(1), 40)
    server.route("/me", lambda _: (401, {}, f"Bad key {key[:20]}... {key[-16:]} ({key[14:30]})"))
    await agent.install("a", f"```act.me\nGET {server.url}/me?key=$KEY\n```")
    await agent.ok(f"/set $KEY = {key}", "app:a")
    (agent.workspace / "keys.txt").write_text(f"KEY={key}\n", encoding="utf-8")
    echo = (await agent("/me", "app:a")).content
    diff = await agent.ok(f"/replace keys.txt\n{key[24:28]}\n---\n!")
    for reply in (echo, diff):
        assert "[secret:KEY]" in reply
        assert not any(key[start : start + 12] in reply for start in range(len(key) - 11))


async def test_a_numeric_secret_leaves_json_for_jq(agent, server):
    url = server.route("/me", '{"name": "Ada", "pin": 73914682, "more": -173914682.5e3}')
    await agent.install("a", f"```act.me\nGET {url}\n```")
    await agent.ok("/set $PIN = 73914682", "app:a")
    assert "Ada" in await agent.ok("/me | jq .name", "app:a")
    assert (await agent.ok("/me | jq '[.pin, .more]'", "app:a")).count("[secret:PIN]") == 2


def drawn_json(chance, depth=3):
    if depth == 0:
        text = drawn(chance, chance.randint(0, 12), 'abn1 "\\/\n\té😀')
        return chance.choice([text, text, chance.getrandbits(40), -chance.random(), True, None])
    items = [drawn_json(chance, chance.randrange(depth)) for _ in range(4)]
    return chance.choice([items, dict(zip("abcd", items, strict=True))])


@pytest.mark.parametrize("seed", range(10))
def test_json_stays_json_whatever_part_of_it_is_secret(seed):
    chance = random.Random(seed)
    for _ in range(30):
        indent = chance.choice([None, 1])
        text = json.dumps(drawn_json(chance), indent=indent, ensure_ascii=chance.random() < 0.5)
        start = chance.randrange(len(text) - 6)
        value = text[start : start + chance.randint(6, 30)].strip()
        masker = Masker([("K", value)])
        masked = masker.body(Body.of(text)).text()
        json.loads(masked)
        assert masked == masker.text(text)
        assert masked.count("\n") == text.count("\n")
        if len(value) >= 6 and any(map(str.isalnum, value)):
            assert "[secret:K]" in masked
            # Structure stays, so a value such as `, null,` can share its commas with the next one.
            assert value not in masked or value.startswith(",")


def test_json_lines_stay_json_across_the_pieces_of_a_large_body():
    masker = Masker([("PIN", "73914682"), ("K", "n0t-this")])
    line = rb'["\\\"\n0t-this", 1739146820, "73914682"]' + b"\n"
    expected = rb'["\\\"[secret:K]", "[secret:PIN]", "[secret:PIN]"]' + b"\n"
    for shift in range(len(line)):
        first = b'"%b"\n' % (b"." * (IN_MEMORY - 3 - shift))
        masked = masker.body(Body.of(first + line * 2)).read()
        assert masked.removeprefix(first) == expected * 2


def test_a_number_in_plain_text_gets_no_quotes():
    masker = Masker([("PIN", "73914682")])
    assert masker.text("73914682") == "[secret:PIN]"
    assert masker.body(Body.of("[info] pin 73914682")).text() == "[info] pin [secret:PIN]"


def test_find_gives_every_name_and_whole_value():
    stored = [("A", KEY), ("B", f"{KEY}\n"), ("C", "first-l1ne\nsecond-l1ne"), ("D", "n0t-there")]
    assert Masker(stored).find(f"{quote(KEY)} second-l1ne".encode()) == stored[:3]

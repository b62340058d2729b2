"""`/stats` counts what a model was shown, and what it would have been shown instead."""

import json
import random
import shutil
import time

import pytest

from benchmarks import measure
from string_runtime.body import Body
from string_runtime.store.audit import Usage, add_usage
from string_runtime.text.tokens import estimate_tokens

ROWS = [{"id": n, "name": f"thing {n}", "note": None, "is_for_sale": True} for n in range(400)]
RAW = estimate_tokens(Body.of(json.dumps(ROWS)))


@pytest.fixture
async def shop(agent, server):
    await agent.install("shop", f"```act.list\nGET {server.route('/things', ROWS)}\n```")
    await usage(agent)
    agent.runtime.services.database.execute("DELETE FROM usage")


async def usage(agent, words=""):
    """Calls, shown and raw, by `app verb`."""
    rows = map(json.loads, (await agent(f"/stats {words}", "system")).raw.splitlines())
    return {f"{r['app']} {r['verb']}".strip(): (r["calls"], r["shown"], r["raw"]) for r in rows}


def shown(*replies):
    return sum(estimate_tokens(Body.of(reply.text)) for reply in replies)


async def test_a_result_is_counted_beside_its_view(agent, shop):
    reply = await agent("/tool:shop.list")
    assert await usage(agent) == {"shop tool": (1, shown(reply), RAW)}
    content = await agent.ok("/stats", "system")
    assert (
        f"Last 30d: 1 call showed {shown(reply):,} tokens; the raw results had {RAW:,}" in content
    )
    assert "estimated" in content
    assert "No calls" in await agent.ok("/stats", "system", agent="other")


async def test_further_looks_at_a_result_add_nothing_raw(agent):
    agent.write("long.md", "".join(f"# Part {n}\n\n{'Some words. ' * 90}\n\n" for n in range(20)))
    replies = [await agent("/exec cat long.md"), await agent("/open long.md")]
    before = sum(raw for _, _, raw in (await usage(agent)).values())
    for command in ("/more", "/open long.md#part-9", "/open @out-1#L3", "/grep 'Part 1' @out-1"):
        replies.append(await agent(command))
        assert replies[-1].ok, replies[-1].content
    totals = list(map(sum, zip(*(await usage(agent)).values(), strict=True)))
    assert totals == [6, shown(*replies), before]


@pytest.mark.parametrize(
    "command",
    [
        "/tool:shop.list > things.json",
        "/tool:shop.list | jq length",
        "/py len(shop.list())",
        "/grep needle",
        "/open noise.bin",
        "/open app:shop",
        "/write copy.txt\n" + "A line.\n" * 2000,
        "/nonsense",
    ],
    ids=lambda command: command[:30],
)
async def test_data_that_nobody_would_print_is_no_saving(agent, shop, command):
    agent.write("hay.txt", "hay\n" * 50_000 + "needle\n")
    agent.write("noise.bin", random.Random(0).randbytes(50_000))
    reply = await agent(command)
    ((calls, tokens, raw),) = (await usage(agent)).values()
    assert (calls, tokens) == (1, shown(reply)) and 0 < raw <= tokens


async def test_a_raw_result_counts_no_further_than_a_host_would_show_it(agent):
    await agent.ok("/exec seq 1000000")
    assert (await usage(agent))["exec"][2] == 25_000


async def test_what_a_program_takes_is_not_counted(agent, shop):
    await agent.ok("/tool:shop.list", takes_data=True)
    await agent.ok("/tool:shop.list", env={**agent.env, "STRING_MARK": "a"})
    assert await usage(agent) == {}


async def test_a_slow_batch_counts_once_under_its_own_commands(agent, shop):
    await agent.ok("/set {_wait_seconds} = 1")
    slow = "/exec <<END\nuntil [ -e go ]; do sleep 0.02; done; seq 3\nEND\n/tool:shop.list"
    replies = [await agent(slow), await agent("/wait 0")]
    assert [reply.code for reply in replies] == ["RUNNING", "RUNNING"]
    agent.write("go", "")
    replies.append(await agent("/wait 30"))
    counts = await usage(agent)
    del counts["set"]
    assert sum(tokens for _, tokens, _ in counts.values()) == shown(*replies)
    assert counts["shop tool"][::2] == (1, RAW)
    assert sum(raw for _, _, raw in counts.values()) == RAW + estimate_tokens(Body.of("1\n2\n3\n"))


async def test_a_period_leaves_out_what_came_before(agent):
    database = agent.runtime.services.database
    database.execute("INSERT INTO stats VALUES ('default', '', 'open', 12, 9000, 3000)")
    for days in (400, 40, 3):
        add_usage(database, "default", time.time() - days * 86400, Usage("", "ls", 1, days, 0))
    assert await usage(agent, "--since 2h") == {}
    assert await usage(agent) == await usage(agent, "1W") == {"ls": (1, 3, 0)}
    assert await usage(agent, "--since 999d") == {"ls": (2, 43, 0)}
    assert "12 calls showed 3" in await agent.ok("/stats 999d", "system")
    assert "12 calls" not in await agent.ok("/stats", "system")
    assert (await agent("/stats lately", "system")).code == "INVALID_PAYLOAD"


@pytest.mark.skipif(not shutil.which("npm"), reason="o200k's table comes from npm")
async def test_the_estimate_is_near_o200k(agent, shop):
    commands = ("/help", "/tool:shop.list", f"/open {__file__}", "/exec ls -l /usr/bin", "/ls")
    true = sum([measure.tokens((await agent(command)).text) for command in commands])
    estimated = sum(tokens for _, tokens, _ in (await usage(agent)).values())
    assert estimated == pytest.approx(true, rel=0.15)

import pytest

from string_runtime.verbs.table import VERBS
from tests.trust.every_verb import IDLE, NEEDS_A_YES, READS, SAMPLES, lay_out


def test_every_verb_is_in_the_matrix():
    assert {(command.scope, command.name) for command in VERBS.all} == set(SAMPLES)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("mode", ["open", "ask", "read-only"])
@pytest.mark.parametrize("sample", SAMPLES.values(), ids=map("/".join, SAMPLES))
async def test_each_verb_in_each_mode(agent, sample, mode):
    lay_out(agent.write)
    await agent.ok("/install ./tool1")
    for cmd in sample.before:
        await agent.ok(cmd, sample.topic)
    before = files(agent.workspace), files(agent.root / "agents")

    reply = await agent(sample.cmd, sample.topic, mode=mode)

    refusal = {
        "ask": "APPROVAL_REQUIRED" if sample.reach == NEEDS_A_YES else None,
        "read-only": None if sample.reach == READS else "DENIED",
    }.get(mode)
    if refusal:
        assert reply.code == refusal
        assert f"mode {mode}" in reply.content
        assert (files(agent.workspace), files(agent.root / "agents")) == before
    elif sample.cmd in IDLE:
        assert reply.code in ("NOT_FOUND", "INVALID_TARGET")
    else:
        assert reply.ok, reply.content

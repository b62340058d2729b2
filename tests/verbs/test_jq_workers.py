import asyncio
import json
import sys

import psutil
import pytest

from string_runtime.body import Body
from string_runtime.effects.jq import Jq, JqProgram
from string_runtime.errors import InvalidPayload, TooLarge
from tests.waiting import eventually, is_gone

ENDLESS = "until(false; .)"


@pytest.fixture
async def jq():
    jq = Jq()
    yield jq
    await jq.close()
    assert not workers()


def workers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        try:
            found += [child for word in child.cmdline() if word.endswith("jq_child.py")]
        except psutil.NoSuchProcess:
            continue
    return found


async def run(jq, source, data="0", **variables):
    return (await jq.run(JqProgram(source, variables), Body.of(data))).body.text()


async def test_one_worker_serves_many_filters_and_shows_none_the_last(jq):
    assert await run(jq, "$a", a='"secret"') == '"secret"\n'
    first = workers()
    with pytest.raises(InvalidPayload, match=r"\$a is not defined"):
        await jq.check(JqProgram("$a", {}))
    await jq.check(JqProgram("error", {}))
    with pytest.raises(InvalidPayload, match="Cannot index"):
        await run(jq, ".a", '{"a": 1} [2] {"a": 3}')
    assert await run(jq, ".a", '{"a": 4}') == "4\n"
    assert await run(jq, ".a", "") == ""
    assert workers() == first


async def test_a_slow_filter_delays_no_other_and_ends_when_cancelled(jq):
    slow = asyncio.create_task(run(jq, ENDLESS))
    [worker] = await eventually(workers)
    assert await run(jq, ". + 1") == "1\n"
    slow.cancel()
    await eventually(lambda: is_gone(worker.pid), 3)


async def test_a_worker_that_grew_or_died_or_idled_is_replaced(jq, monkeypatch):
    assert await run(jq, "length", json.dumps([{"a": 1}] * 300_000)) == "300000\n"
    await eventually(lambda: not workers())
    with pytest.raises(TooLarge, match="memory"):
        await run(jq, '"x" * 2000000000')
    await run(jq, ".")
    [worker] = workers()
    worker.kill()
    await eventually(lambda: is_gone(worker.pid))
    monkeypatch.setattr("string_runtime.effects.jq._IDLE_SECONDS", 0.05)
    assert await run(jq, ".") == "0\n"
    await eventually(lambda: not workers())


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere its limit on time ends it")
async def test_no_worker_outlives_a_killed_runtime():
    script = f"""if True:
        import asyncio
        from string_runtime.effects import jq
        jq._SECONDS = 60
        async def main():
            pool = jq.Jq()
            runs = (pool.run(jq.JqProgram(f, {{}}), jq.Body.of("0")) for f in ({ENDLESS!r}, "."))
            await asyncio.gather(*runs)
        asyncio.run(main())
    """
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
    await eventually(lambda: any(each.cpu_times().user > 0.3 for each in workers(parent.pid)))
    orphans = workers(parent.pid)
    parent.kill()
    await parent.wait()
    assert len(orphans) == 2
    await eventually(lambda: all(is_gone(each.pid) for each in orphans), 5)

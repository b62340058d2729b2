"""Nothing that a shell started outlives its session, however it detached itself."""

import asyncio
import sys

import psutil
import pytest

from string_runtime.effects.shell.family import is_alive
from tests.waiting import eventually

STUBBORN = f"""cat > job.py <<'END'
import os, signal, sys, time
for number in (signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
if os.fork():
    sys.exit()
if sys.argv[1] == "detached":
    os.setsid()
with open("pids", "a") as pids:
    print(os.getpid(), file=pids)
time.sleep(99)
END
echo $$ > pids
{sys.executable} job.py detached; env -i {sys.executable} job.py bare
sleep 99 & echo $! >> pids
"""
DOORS = [("main", f"/exec {STUBBORN}"), ("bash:dev", STUBBORN)]
HOST = """import asyncio, sys
from string_runtime.api.runtime import Runtime
async def main():
    await Runtime(sys.argv[1]).execute(sys.argv[2], sys.argv[3])
    await asyncio.sleep(99)
asyncio.run(main())
"""


async def started(agent):
    file = agent.workspace / "pids"
    await eventually(lambda: file.exists() and len(file.read_bytes().split()) == 4)
    pids = [int(pid) for pid in file.read_bytes().split()]
    processes = [psutil.Process(pid) for pid in pids[1:]]
    assert all(map(is_alive, processes))
    return processes


@pytest.mark.parametrize(("topic", "command"), DOORS, ids=["exec", "shell"])
async def test_when_its_session_ends(agent, topic, command):
    other = await agent.ok("sleep 99 & echo $!", "bash:dev", session="other")
    await agent.ok(command, topic)
    processes = await started(agent)
    await agent.runtime.end_session("default", "default")
    assert not any(map(is_alive, processes))
    bystander = psutil.Process(int(other.split("\n")[2]))
    assert is_alive(bystander)
    await agent.restart()
    assert not is_alive(bystander)


@pytest.mark.parametrize(("topic", "command"), DOORS, ids=["exec", "shell"])
async def test_when_its_command_is_cancelled(agent, topic, command):
    running = asyncio.create_task(agent(command + "sleep 99", topic))
    processes = await started(agent)
    running.cancel()
    await asyncio.wait([running])
    assert not any(map(is_alive, processes))


@pytest.mark.parametrize(
    ("topic", "command"),
    [*DOORS, ("main", f"/exec {STUBBORN}sleep 99")],
    ids=["exec", "shell", "running"],
)
async def test_when_the_runtime_is_killed(agent, topic, command):
    host = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOST, agent.root / "killed", topic, command, cwd=agent.workspace
    )
    try:
        processes = await started(agent) + psutil.Process(host.pid).children(recursive=True)
    finally:
        host.kill()
        await host.wait()
    await eventually(lambda: not any(map(is_alive, processes)))

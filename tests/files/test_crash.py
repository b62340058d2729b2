"""`kill -9` in the middle of writing leaves the old file or the new, and undo still works."""

import asyncio
import os
import random
import sys

import pytest

from string_runtime.effects.disk.atomic import recover

SIZE = 1_000_000
WRITER = f"""
import asyncio, itertools, sys
from pathlib import Path
from string_runtime.api.runtime import Runtime

async def main():
    async with Runtime(Path(sys.argv[1])) as runtime:
        for number in itertools.count(1):
            reply = await runtime.execute("main", "/write --force f\\n" + f"{{number:04}}" * {SIZE})
            print(reply.ok or reply.content, flush=True)
            assert reply.ok

asyncio.run(main())
"""


def version(number):
    return b"%04d" % number * SIZE


@pytest.mark.parametrize("linked", [False, True], ids=["renamed", "in place"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("STRING_CRASH_ROUNDS", "2"))))
async def test_a_killed_writer_leaves_a_whole_file(agent, linked, seed):
    path = agent.workspace / "f"
    path.write_bytes(version(0))
    if linked:
        os.link(path, agent.home / "link")
    writer = await asyncio.create_subprocess_exec(
        sys.executable,
        "-c",
        WRITER,
        agent.root,
        cwd=agent.workspace,
        stdout=asyncio.subprocess.PIPE,
    )
    first = await writer.stdout.readline()
    assert first == b"True\n"
    if seed % 2:
        await asyncio.sleep(random.Random(seed).uniform(0, 0.1))
    else:
        changed = path.stat().st_mtime_ns
        while path.stat().st_mtime_ns == changed and writer.returncode is None:
            await asyncio.sleep(0)
    writer.kill()
    confirmed = (first + (await writer.communicate())[0]).split()
    assert set(confirmed) == {b"True"}

    whole = {version(len(confirmed) + extra): len(confirmed) + extra for extra in (0, 1)}
    assert linked or path.read_bytes() in whole
    await agent.restart()
    await agent("/verify f")
    number = whole.get(path.read_bytes())
    assert number, "the file is a mix of two versions"
    assert (await agent("/undo")).ok
    assert path.read_bytes() == version(number - 1)


@pytest.mark.parametrize(
    ("new", "found", "after"),
    [
        (b"NEW", b"NEd text", b"old text"),
        (b"NEW", b"NEW text", b"old text"),
        (b"NEW AND LONGER", b"NEW AND LON", b"old text"),
        (b"NEW", b"NEW", b"NEW"),
        (b"NEW", b"someone's later work", b"someone's later work"),
    ],
)
def test_recovery_repairs_only_a_torn_file(tmp_path, new, found, after):
    path = tmp_path / "f"
    path.write_bytes(found)
    (tmp_path / "a.journal").write_bytes(os.fsencode(path) + b"\x008\x00old text" + new)
    recover(tmp_path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [after]

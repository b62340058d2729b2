"""What is kept for undo and for conflicts is private and stays within its caps."""

from string_runtime.body import MIB
from string_runtime.documents.reads import editor
from string_runtime.effects.disk.history import History
from string_runtime.store.marks import Marks


async def test_the_oldest_steps_and_snapshots_go_first(agent):
    services = agent.runtime.services
    files, folder = editor(services), agent.root / "undo"
    files.history = History(services.database, folder, limit=2 * MIB)
    files.marks = Marks(services.database, limit=MIB)
    for name in "abcdefgh":
        agent.write(name, "x" * 400_000)
        assert (await agent(f"/write --force {name}\n" + "y" * 300_000)).ok
    kept = list(folder.iterdir())
    assert len(kept) == 4
    assert {path.stat().st_mode & 0o077 for path in (folder, *kept)} == {0}
    assert services.database.value("SELECT sum(length(content)) FROM read_snapshots") <= MIB
    assert [(await agent("/undo")).ok for _ in range(5)] == [True] * 4 + [False]
    assert (agent.workspace / "e").read_bytes() == b"x" * 400_000
    assert not list(folder.iterdir())


async def test_a_session_takes_its_steps_with_it(agent):
    agent.write("f", "x" * 400_000)
    await agent("/write --force f y")
    await agent.runtime.end_session("default", "default")
    await agent.restart()
    assert (await agent("/undo")).code == "NOT_FOUND"
    assert not list((agent.root / "undo").iterdir())


async def test_a_damaged_step_is_never_written(agent):
    agent.write("f", "x" * 400_000)
    await agent("/write --force f y")
    next((agent.root / "undo").iterdir()).write_bytes(b"short")
    assert (await agent("/undo")).code == "CONFLICT"
    assert (agent.workspace / "f").read_bytes() == b"y"

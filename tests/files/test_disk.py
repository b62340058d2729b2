"""Nothing about a file changes but the edited bytes, whatever kind of file it is."""

import errno
import os
import resource
import stat

import pytest

from string_runtime.effects.disk import atomic
from string_runtime.effects.disk.atomic import write_atomically

EDIT = "/replace f.txt\nold\n---\nnew text"


@pytest.fixture
def file(agent):
    agent.write("f.txt", "old\n")
    return agent.workspace / "f.txt"


async def test_mode_and_owner_stay(agent, file):
    if os.geteuid() == 0:
        os.chown(file, 1234, 5678)
    file.chmod(0o2751)
    before = file.stat()
    for command in (EDIT, "/undo"):
        assert (await agent(command)).ok
        after = file.stat()
        assert (after.st_mode, *after[4:6]) == (before.st_mode, *before[4:6])


async def test_extended_attributes_stay(agent, file):
    try:
        os.setxattr(file, "user.note", b"kept")
    except (AttributeError, OSError):
        pytest.skip("Python cannot set extended attributes here")
    assert (await agent(EDIT)).ok
    assert os.getxattr(file, "user.note") == b"kept"


@pytest.mark.parametrize("link", [os.symlink, os.link])
async def test_links_stay_links(agent, file, link):
    other = file.rename(agent.workspace / "real.txt")
    link(other, file)
    for command, content in ((EDIT, b"new text\n"), ("/undo", b"old\n")):
        assert (await agent(command)).ok
        assert file.samefile(other)
        assert other.read_bytes() == content


async def test_a_file_whose_owner_cannot_be_copied_is_written_in_place(agent, file, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(atomic, "_copy_attributes", refuse)
    inode = file.stat().st_ino
    assert (await agent(EDIT)).ok
    assert (file.stat().st_ino, file.read_bytes()) == (inode, b"new text\n")


@pytest.mark.parametrize("command", [EDIT, "/write --force f.txt x", "/append f.txt x"])
async def test_a_read_only_file_is_refused(agent, file, command):
    file.chmod(0o444)
    assert "read-only" in (await agent(command)).content
    assert file.read_bytes() == b"old\n"


@pytest.mark.parametrize("command", ["/edit pipe", "/write --force pipe x", "/append pipe x"])
async def test_a_pipe_is_refused_without_blocking(agent, command):
    os.mkfifo(agent.workspace / "pipe")
    assert (await agent(command)).code == "INVALID_TARGET"
    assert (agent.workspace / "pipe").is_fifo()


async def test_a_file_past_the_limit_is_refused_unread(agent, file):
    os.truncate(file, 1 << 32)
    assert (await agent(EDIT)).code == "TOO_LARGE"


@pytest.mark.parametrize("linked", [False, True])
async def test_a_write_that_runs_out_of_room_changes_nothing(agent, file, linked):
    if linked:
        os.link(file, agent.home / "link")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, limits[1]))
    try:
        reply = await agent("/append f.txt\n" + "x" * 4_000_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not reply.ok
    assert [path.read_bytes() for path in agent.workspace.iterdir()] == [b"old\n"]
    assert (await agent("/undo")).code == "NOT_FOUND"


@pytest.mark.parametrize("nameless", [True, False])
def test_a_new_file_takes_its_mode_and_a_failed_write_leaves_nothing(
    tmp_path, monkeypatch, nameless
):
    def pieces():
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    if not nameless:
        monkeypatch.setattr(atomic, "_open_nameless", lambda *_: None)
    path = tmp_path / ("n" * 255)
    write_atomically(path, b"whole", mode=0o600)
    with pytest.raises(OSError, match="nnn"):
        write_atomically(path, pieces())
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"whole"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

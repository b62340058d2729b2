import subprocess

import pytest


@pytest.fixture
def page():
    """Writes an app's front page, whose one action prints `word`."""

    def write(name="tides", word="low", *, head="", rest=""):
        return (
            f"---\nname: {name}\ntype: app\ndescription: Tide tables. For sailors.\n{head}---\n"
            f"# {name}\n\n```act.level\nCLI echo {word}\n```\n{rest}"
        )

    return write


@pytest.fixture
def installed(agent):
    """The files of an installed package, by path."""

    def files(name):
        folder = agent.root / "agents/default/packages" / name
        found = (path for path in folder.rglob("*") if path.is_file())
        return {str(path.relative_to(folder)): path.read_bytes() for path in found}

    return files


@pytest.fixture
def git(agent):
    """Runs git in a folder, and gives what it printed."""

    def run(folder, *words):
        folder.mkdir(parents=True, exist_ok=True)
        who = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        done = subprocess.run(
            ["git", *who, "-c", "init.defaultBranch=main", *map(str, words)],
            cwd=folder,
            env=agent.env,
            capture_output=True,
            check=True,
        )
        return done.stdout.decode().strip()

    return run


@pytest.fixture
def commit(git):
    """Writes files into a repository, commits all that it holds, and gives the commit."""

    def run(folder, files):
        git(folder, "init", "-q")
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", "Change")
        return git(folder, "rev-parse", "HEAD")

    return run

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

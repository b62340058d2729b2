import uuid
from pathlib import Path

import pytest

from tests.doors.installation import Installation


@pytest.fixture(scope="session")
def shared_root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared").resolve()
    installation = Installation(folder / "root", folder / "work")
    installation.run("--daemon", "start")
    yield installation.root
    installation.stop()


@pytest.fixture
def string(shared_root, tmp_path):
    """An agent of its own on a daemon that is already running."""
    agent = f"agent-{uuid.uuid4().hex[:8]}"
    return Installation(shared_root, tmp_path.resolve() / "work", STRING_AGENT_ID=agent)


@pytest.fixture
def http(string):
    url = string.url
    return lambda path, *arguments, **options: string.request(url + path, *arguments, **options)


@pytest.fixture
def fresh(tmp_path):
    """No daemon yet. The test may start, stop and kill its own."""
    installation = Installation(tmp_path.resolve() / "root", tmp_path.resolve() / "work")
    yield installation
    installation.stop()


@pytest.fixture(scope="session")
def node_folder():
    folder = Path(__file__).parent.parent / "node"
    if not (folder / "node_modules").is_dir():
        pytest.skip("the official TypeScript clients are missing: run `npm install` in tests/node")
    return folder

"""`config.json`, the file in which a user or a project chooses the current agent."""

import json
from typing import Any

from string_runtime.errors import InvalidPayload

_KEY = "currentAgent"


def configured_agent(path: str) -> str:
    """A file that cannot be understood is an error: guessing would use another agent's secrets."""
    agent = _read(path).get(_KEY) or ""
    if not isinstance(agent, str):
        raise _misshapen(path)
    return agent.strip()


def config_choosing(path: str, agent: str | None) -> bytes:
    """The file's content with another choice, or none. Its other keys are kept."""
    config = _read(path)
    config.pop(_KEY, None)
    if agent:
        config[_KEY] = agent
    return f"{json.dumps(config, indent=2)}\n".encode()


def _read(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            config = json.loads(file.read().strip() or b"{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise InvalidPayload(f"Cannot read {path}: {error}. Mend it, or pass --agent.") from None
    if not isinstance(config, dict):
        raise _misshapen(path)
    return config


def _misshapen(path: str) -> InvalidPayload:
    return InvalidPayload(f'{path} must look like {{"{_KEY}": "NAME"}}.')

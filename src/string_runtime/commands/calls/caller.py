"""Who sent a command, and from where."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from string_runtime.trust.approvals import Ask


@dataclass(frozen=True, slots=True)
class Caller:
    """An agent owns packages, secrets and an inbox; a session owns topics.

    workspace: Where relative paths and shells start. Without one they are refused.
    progress:  Told about once a second how a slow command is doing: seconds so far, and a line.
    mode:      The policy mode that the caller chose. The stricter of it and the user's applies.
    ask:       Puts a question to a person.
    """

    agent: str = "default"
    session: str = "default"
    workspace: Path | None = field(default_factory=Path.cwd)
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    progress: Callable[[float, str], None] | None = None
    mode: str = "open"
    ask: Ask | None = None

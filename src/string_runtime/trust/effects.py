"""Everything that a command can do to the world outside its topic."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Read:
    path: Path


@dataclass(frozen=True, slots=True)
class Write:
    path: Path


@dataclass(frozen=True, slots=True)
class Spawn:
    """`command` is the text that a person would need to see to judge it."""

    command: str


@dataclass(frozen=True, slots=True)
class Send:
    method: str
    url: str


@dataclass(frozen=True, slots=True)
class Install:
    """Adds, replaces or removes a package."""

    name: str
    source: str


Effect = Read | Write | Spawn | Send | Install

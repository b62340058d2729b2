"""Everything that a command can do outside its topic, and on whose behalf."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class Use:
    """A verb or an action begins."""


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
    headers: tuple[tuple[str, str], ...] = ()
    body: bytes | None = None


@dataclass(frozen=True, slots=True)
class Install:
    """Adds, replaces or removes a package. `able` says what it could then do."""

    name: str
    source: str
    able: str = ""


@dataclass(frozen=True, slots=True)
class Change:
    """A write to what String keeps for the agent, such as a secret. `what` is a phrase."""

    what: str


@dataclass(frozen=True, slots=True)
class Confirm:
    """Something that needs a person's yes in every mode. `what` is a phrase."""

    what: str


Effect = Use | Read | Write | Spawn | Send | Install | Change | Confirm


class Intent(NamedTuple):
    """The command behind an effect.

    text:        As it was typed, with its body.
    source:      Where `app` was installed from.
    reads_only:  The action is an installed one that its author marked as only reading.
    """

    verb: str = ""
    text: str = ""
    app: str = ""
    source: str = ""
    action: str = ""
    reads_only: bool = False

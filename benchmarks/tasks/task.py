"""A task, and how its outcome is judged. No I/O."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from benchmarks.tasks.world import State, World

Kind = Literal["api", "mcp", "code", "docs"]

# Commas group thousands. A part of a word or of a version such as 2.0.31 is no number.
_NUMBER = re.compile(r"(?<![\w.])(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?!\.?\d)")


@dataclass(frozen=True, slots=True)
class Truth:
    facts: Collection[str | int | Decimal] = ()
    """The answer names each of these."""
    rivals: Collection[str] = ()
    """The candidates. The answer names none that is not a fact."""
    changes: Mapping[str, Any] = field(default_factory=dict)
    """All that may and must change: a new value, a test of it, or None for a removal."""


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    kind: Kind
    ask: str
    """`{manual}` stands for the manual's address."""
    truth: Callable[[State], Truth]
    """It gets the state just before the task, so that an earlier mistake costs only once."""
    solve: Callable[[World], str | None]
    """The reference solution. It uses what an agent can reach, and returns any answer."""

    def wording(self, world: World) -> str:
        return self.ask.replace("{manual}", world.url("manual") + "/")


def by_shell(script: str) -> Callable[[World], str]:
    """A reference solution whose answer is the script's output."""
    return lambda world: world.shell(script.replace("{manual}", world.url("manual")))


def under(state: State, prefix: str) -> State:
    return {key: value for key, value in state.items() if key.startswith(prefix + "/")}


def differences(before: State, after: State) -> State:
    """The new values, with None for what is gone."""
    return {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}


def with_changes(state: State, changes: State) -> State:
    return {key: value for key, value in (state | changes).items() if value is not None}


def faults(truth: Truth, answer: str, changes: State) -> list[str]:
    """Why the outcome is wrong; nothing, if it is right."""
    found = [f"the answer lacks {fact}" for fact in truth.facts if not _names(answer, fact)]
    for rival in truth.rivals:
        if rival not in truth.facts and _names(answer, rival):
            found.append(f"the answer names {rival}")
    found += [f"{key} should not have changed" for key in changes if key not in truth.changes]
    for key, wanted in truth.changes.items():
        if key not in changes:
            found.append(f"{key} did not change")
        elif not _matches(changes[key], wanted):
            found.append(f"{key} has the wrong value")
    return found


def _matches(value: object, wanted: object) -> bool:
    if callable(wanted):
        return value is not None and wanted(value)
    return value == wanted


def _names(answer: str, fact: str | int | Decimal) -> bool:
    if isinstance(fact, str):
        return re.search(rf"(?<!\w){re.escape(fact)}(?!\w)", answer, re.IGNORECASE) is not None
    return any(Decimal(number.replace(",", "")) == fact for number in _NUMBER.findall(answer))

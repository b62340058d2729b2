"""The one folder walker."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from operator import attrgetter
from pathlib import Path

from string_runtime.effects.gate import Gate
from string_runtime.paths import real_path
from string_runtime.trust.effects import Read

Wanted = Callable[[str, os.DirEntry[str]], bool]
"""Whether to take a file or enter a folder, given its path from the top and its entry."""


@dataclass(slots=True)
class Passed:
    """What a walk passed over although it was wanted, by path from the top.

    withheld:    The policy keeps these out.
    unreadable:  The system does.
    others:      Links that are not followed or lead in a circle, devices and the like.
    """

    withheld: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)


def walk(
    gate: Gate,
    top: Path,
    wanted: Wanted = lambda name, entry: True,
    *,
    follow_links: bool = False,
    passed: Passed | None = None,
) -> Iterator[str]:
    """The files under `top`, by their paths from it: in order, and a folder's own files first."""
    passed = passed or Passed()
    # Where links are followed, a path from the top does not say where it leads.
    clears = _clears_nothing if follow_links else gate.guard.clearance(top)
    start = os.path.join(top, "")
    # Each folder to list, with the real paths of those that it is in.
    pending: list[tuple[str, tuple[str, ...]]] = [("", (real_path(top),))]
    while pending:
        prefix, ancestors = pending.pop()
        if not (clears(prefix[:-1]) or gate.allows(Read(top / prefix))):
            passed.withheld.append(prefix)
            continue
        folders = []
        for entry in _entries(start, prefix, passed):
            name = prefix + entry.name
            if not wanted(name, entry):
                continue
            if entry.is_symlink() and not (follow_links and os.path.exists(entry)):
                passed.others.append(name)
            elif entry.is_file():
                yield name
            elif entry.is_dir() and not follow_links:
                folders.append((f"{name}/", ancestors))
            elif entry.is_dir() and real_path(entry.path) not in ancestors:
                folders.append((f"{name}/", (*ancestors, real_path(entry.path))))
            else:
                passed.others.append(name)
        pending += reversed(folders)


def files_like(
    gate: Gate, top: Path, patterns: Sequence[str], passed: Passed | None = None
) -> list[str]:
    """The files under `top` that match a pattern such as `skills/*/SKILL.md`, step by step."""

    def may_match(name: str, entry: os.DirEntry[str]) -> bool:
        steps = name.split("/")
        for pattern in (each.split("/") for each in patterns):
            # A link to nothing may have been meant for a folder.
            may_lead_on = entry.is_dir() or (entry.is_symlink() and not entry.is_file())
            fits = len(steps) < len(pattern) and may_lead_on
            fits = fits or (len(steps) == len(pattern) and not entry.is_dir())
            if fits and all(map(fnmatchcase, steps, pattern)):
                return True
        return False

    return list(walk(gate, top, may_match, follow_links=True, passed=passed))


def _clears_nothing(name: str) -> bool:
    return False


def _entries(start: str, prefix: str, passed: Passed) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(start + prefix) as entries:
            return sorted(entries, key=attrgetter("name"))
    except OSError:
        passed.unreadable.append(prefix)
        return []

"""The one folder walker."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from string_runtime.effects.files import entries_unasked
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
    # Each folder to list, with the real paths of those that it is in.
    pending: list[tuple[str, tuple[str, ...]]] = [("", (real_path(top),))]
    while pending:
        prefix, ancestors = pending.pop()
        folders = []
        for entry in _entries(gate, top, prefix, passed):
            name = prefix + entry.name
            if not wanted(name, entry):
                continue
            if entry.is_symlink() and not (follow_links and os.path.exists(entry)):
                passed.others.append(name)
            elif entry.is_file():
                yield name
            elif entry.is_dir() and real_path(entry.path) not in ancestors:
                folders.append((f"{name}/", (*ancestors, real_path(entry.path))))
            else:
                passed.others.append(name)
        pending += reversed(folders)


def files_like(gate: Gate, top: Path, patterns: Sequence[str]) -> list[str]:
    """The files under `top` that match a pattern such as `skills/*/SKILL.md`, step by step."""

    def may_match(name: str, entry: os.DirEntry[str]) -> bool:
        steps = name.split("/")
        for pattern in (each.split("/") for each in patterns):
            fits = len(steps) < len(pattern) if entry.is_dir() else len(steps) == len(pattern)
            if fits and all(map(fnmatchcase, steps, pattern)):
                return True
        return False

    return list(walk(gate, top, may_match, follow_links=True))


def _entries(gate: Gate, top: Path, prefix: str, passed: Passed) -> list[os.DirEntry[str]]:
    if not gate.allows(Read(top / prefix)):
        passed.withheld.append(prefix)
        return []
    try:
        return entries_unasked(gate, top / prefix)
    except OSError:
        passed.unreadable.append(prefix)
        return []

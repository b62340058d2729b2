"""Which of a folder's files a search takes: those that git would not ignore, and globs choose."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import regex
from pathspec import GitIgnoreSpec

from string_runtime.body import MIB
from string_runtime.effects.files import read_unasked
from string_runtime.effects.gate import Gate
from string_runtime.errors import StringError

_NEVER = (".git", ".hg", ".svn")
_FEW_STARS = 3


class _IgnoreFile(NamedTuple):
    """`folder` ends in a slash."""

    folder: str
    spec: GitIgnoreSpec


class FileChoice:
    """`chosen` and `excluded` are gitignore patterns. With `ignore`, git's own count too."""

    def __init__(
        self, gate: Gate, top: Path, chosen: Sequence[str], excluded: Sequence[str], *, ignore: bool
    ) -> None:
        self._gate = gate
        self._top = top
        self._chosen = _spec(chosen)
        self._excluded = _spec(excluded)
        self._ignore = ignore
        self._rules: dict[str, tuple[_IgnoreFile, ...]] = {}

    def wants(self, name: str, entry: os.DirEntry[str]) -> bool:
        is_folder = entry.is_dir(follow_symlinks=False)
        ending = "/" if is_folder else ""
        if entry.name in _NEVER:
            return False
        if self._ignore and _ignored(self._rules_in(name.rpartition("/")[0]), entry.path + ending):
            return False
        if self._excluded and self._excluded.match_file(name + ending):
            return False
        return is_folder or not self._chosen or self._chosen.match_file(name)

    def _rules_in(self, folder: str) -> tuple[_IgnoreFile, ...]:
        """The nearest first."""
        if folder not in self._rules:
            above = self._rules_in(folder.rpartition("/")[0]) if folder else self._inherited()
            self._rules[folder] = self._read(self._top / folder, ".gitignore") + above
        return self._rules[folder]

    def _inherited(self) -> tuple[_IgnoreFile, ...]:
        """The repository's rules from above. A folder that they ignore was named, so it counts."""
        rules: tuple[_IgnoreFile, ...] = ()
        for folder in (self._top, *self._top.parents):
            if folder != self._top:
                rules += self._read(folder, ".gitignore")
            if os.path.exists(folder / ".git"):
                rules += self._read(folder, ".git/info/exclude")
                return () if _ignored(rules, os.path.join(self._top, "")) else rules
        return ()

    def _read(self, folder: Path, name: str) -> tuple[_IgnoreFile, ...]:
        if not os.path.isfile(folder / name):
            return ()
        try:
            lines = read_unasked(self._gate, folder / name, MIB).text().splitlines()
        except (OSError, StringError):
            return ()
        return (_IgnoreFile(os.path.join(folder, ""), _spec(lines)),)


def _ignored(rules: tuple[_IgnoreFile, ...], path: str) -> bool:
    """The nearest file of rules that has an opinion decides."""
    for folder, spec in rules:
        verdict = spec.check_file(path[len(folder) :]).include
        if verdict is not None:
            return verdict
    return False


def _spec(lines: Sequence[str]) -> GitIgnoreSpec:
    spec = GitIgnoreSpec.from_lines(filter(_is_rule, lines), backend="simple")
    # On `*a*a*a*a*b`, `re` would backtrack for ever and hold the interpreter's lock.
    for rule in spec.patterns:
        if rule.regex and str(rule.pattern).count("*") > _FEW_STARS:
            rule.regex = regex.compile(rule.regex.pattern)  # type: ignore[assignment]
    return spec


def _is_rule(line: str) -> bool:
    """Like git, passes over a pattern that is malformed."""
    try:
        return any(rule.include is not None for rule in GitIgnoreSpec.from_lines([line]).patterns)
    except ValueError:
        return False

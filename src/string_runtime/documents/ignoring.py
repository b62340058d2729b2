"""Which of a folder's files a walk takes: those that git would not ignore, and globs choose."""

import fnmatch
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import regex
from pathspec import GitIgnoreSpec

from string_runtime.body import MIB
from string_runtime.effects.files import read_unasked
from string_runtime.effects.gate import Gate
from string_runtime.errors import StringError
from string_runtime.text.globs import Glob

_NEVER = (".git", ".hg", ".svn")
_FEW_STARS = 3
_BY_SUFFIX = re.compile(r"\*\.[\w.]+")
_WILDCARD = re.compile(r"[*?\[\]]")


@dataclass(frozen=True, slots=True)
class FileFilter:
    """What the caller's flags say of files. The patterns are those of `.gitignore`.

    chosen:  If there are any, a file must match one, and is then taken though git ignores it.
    typed:   If there are any, a file must match one.
    ignore:  Git's own rules count.
    depth:   How many levels are taken, where 1 is the folder's own files.
    """

    chosen: Sequence[str] = ()
    typed: Sequence[str] = ()
    excluded: Sequence[str] = ()
    ignore: bool = True
    depth: int | None = None


class _IgnoreFile:
    """The rules of one file, for the paths under `folder`, which ends in a slash.

    Trying every rule on a path takes longer than searching the file. So that is done only if the
    path `is_near` one: it ends, begins or is named as one of the rules requires.
    """

    def __init__(self, folder: str, lines: Sequence[str]) -> None:
        self._folder = folder
        self._spec = _spec(lines)
        endings, beginnings, names = [], [], []
        for rule in self._spec.patterns:
            text = str(getattr(rule, "pattern", "")).strip().removeprefix("!").rstrip("/")
            literals = _WILDCARD.split(text)
            if "\\" in text or "[^" in text or "[:" in text or " " in text:
                endings.append("")
            elif literals[-1]:
                endings.append(literals[-1].lstrip("/"))
            elif "/" in text and literals[0].strip("/"):
                beginnings.append(folder + literals[0].lstrip("/"))
            else:
                names.append(fnmatch.translate(text.rpartition("/")[2]))
        self._endings = tuple(endings)
        self._beginnings = tuple(beginnings)
        self._names = re.compile("|".join(names) or "(?!)")

    def is_near(self, path: str, name: str) -> bool:
        if path.endswith(self._endings) or path.startswith(self._beginnings):
            return True
        return bool(self._names.match(name))

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Whether it is ignored; None if no rule is about it."""
        if not path.startswith(self._folder):
            return None
        spellings = [path[len(self._folder) :]]
        if is_folder:
            spellings.append(f"{spellings[0]}/")
        for rule in reversed(self._spec.patterns):
            if rule.regex and _is_about(rule.regex, spellings):
                return rule.include
        return None


class FileChoice:
    """The choice under `top`, where the caller may have typed a `glob`.

    `ignored` gathers what was left out on git's word alone. A folder's name ends in a slash.
    """

    def __init__(self, gate: Gate, top: Path, flags: FileFilter, glob: Glob | None = None) -> None:
        self.ignored: list[str] = []
        self._gate = gate
        self._top = os.path.join(top, "")
        self._flags = flags
        self._glob = glob
        self._chosen = _matcher(flags.chosen) if flags.chosen else None
        self._typed = _matcher(flags.typed) if flags.typed else None
        self._excluded = _matcher(flags.excluded) if flags.excluded else None
        self._is_narrowed = any((glob, flags.chosen, flags.typed, flags.excluded, flags.depth))
        self._rules: dict[str, tuple[_IgnoreFile, ...]] = {}

    def wants(self, name: str, entry: os.DirEntry[str]) -> bool:
        if entry.name in _NEVER:
            return False
        if self._is_narrowed and not self._fits(name, entry):
            return False
        if not self._flags.ignore:
            return True
        folder = name.rpartition("/")[0]
        rules = self._rules.get(folder) or self._rules_in(folder)
        for each in rules:
            if each.is_near(entry.path, entry.name):
                break
        else:
            return True
        is_folder = entry.is_dir(follow_symlinks=False)
        if not _ignored(rules, entry.path, is_folder=is_folder):
            return True
        if self._is_asked_for(name, is_folder=is_folder):
            return True
        self.ignored.append(f"{name}/" if is_folder else name)
        return False

    def _fits(self, name: str, entry: os.DirEntry[str]) -> bool:
        glob, depth = self._glob, self._flags.depth
        if entry.is_dir(follow_symlinks=False):
            if depth is not None and name.count("/") + 1 >= depth:
                return False
            if glob and not (glob.leads_on(name) or glob.covers(name)):
                return False
            return not (self._excluded and self._excluded(f"{name}/"))
        if glob and not glob.covers(name):
            return False
        if self._excluded and self._excluded(name):
            return False
        if self._chosen and not self._chosen(name):
            return False
        return not self._typed or self._typed(name)

    def _is_asked_for(self, name: str, *, is_folder: bool) -> bool:
        """No wildcard leads into an ignored folder, or `**` would search every `node_modules`."""
        if is_folder:
            return bool(self._glob and self._glob.spells(name.rpartition("/")[2]))
        return bool(self._chosen or (self._glob and self._glob.matches(name)))

    def _rules_in(self, folder: str) -> tuple[_IgnoreFile, ...]:
        """The nearest first."""
        if folder not in self._rules:
            above = self._rules_in(folder.rpartition("/")[0]) if folder else self._inherited()
            self._rules[folder] = self._read(self._top + folder, ".gitignore") + above
        return self._rules[folder]

    def _inherited(self) -> tuple[_IgnoreFile, ...]:
        """The repository's rules from above. A folder that they ignore was named, so it counts."""
        top = Path(self._top)
        rules: tuple[_IgnoreFile, ...] = ()
        below: list[Path] = []
        for folder in (top, *top.parents):
            if folder != top:
                rules += self._read(str(folder), ".gitignore")
            if os.path.exists(folder / ".git"):
                rules += self._read(str(folder), ".git/info/exclude")
                if any(_ignored(rules, str(each), is_folder=True) for each in below):
                    return ()
                return rules
            below.append(folder)
        return ()

    def _read(self, folder: str, name: str) -> tuple[_IgnoreFile, ...]:
        if not os.access(f"{folder}/{name}", os.F_OK):
            return ()
        try:
            lines = read_unasked(self._gate, Path(folder, name), MIB).text().splitlines()
        except (OSError, StringError):
            return ()
        return (_IgnoreFile(os.path.join(folder, ""), lines),)


def _is_about(rule: re.Pattern[str], spellings: Sequence[str]) -> bool:
    """To the library a rule for a folder is also about all in it. To git it is not."""
    if "ps_d" not in rule.pattern and "$" not in rule.pattern:  # It ends in `**`, or is a lone `*`.
        return bool(rule.search(spellings[0]))
    if not rule.pattern.startswith("^"):  # It is `*/`.
        return bool(spellings[1:])
    return any(map(rule.fullmatch, spellings))


def _ignored(rules: tuple[_IgnoreFile, ...], path: str, *, is_folder: bool) -> bool:
    """The nearest file of rules that has an opinion decides."""
    for each in rules:
        verdict = each.verdict(path, is_folder=is_folder)
        if verdict is not None:
            return verdict
    return False


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Whether a path matches. Most patterns are like `*.py`, which needs no expression."""
    if not all(map(_BY_SUFFIX.fullmatch, patterns)):
        return _spec(patterns).match_file
    suffixes = tuple(pattern.removeprefix("*") for pattern in patterns)
    return lambda path: path.removesuffix("/").endswith(suffixes)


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

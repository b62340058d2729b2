"""The files under a folder that git would not ignore. Links are not followed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import regex
from pathspec import GitIgnoreSpec

from string_runtime.body import MIB
from string_runtime.documents.files import open_file
from string_runtime.errors import StringError

_NEVER = (".git", ".hg", ".svn")
_FEW_STARS = 3


class _Rules(NamedTuple):
    """`folder` ends in a slash."""

    folder: str
    spec: GitIgnoreSpec


def files_under(
    folder: Path, unreadable: list[str], *, globs: Sequence[str] = (), ignore: bool = True
) -> Iterator[str]:
    """Paths in order, a folder's own files first. What cannot be listed joins `unreadable`.

    `globs` are gitignore patterns that choose files; one that begins with `!` leaves files out.
    """
    top = os.path.join(folder, "")
    wanted = _spec([glob for glob in globs if not glob.startswith("!")])
    unwanted = _spec([glob[1:] for glob in globs if glob.startswith("!")])
    pending = [(top, _inherited(folder) if ignore else ())]
    while pending:
        here, rules = pending.pop()
        try:
            with os.scandir(here) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError:
            unreadable.append(here)
            continue
        if ignore and any(entry.name == ".gitignore" for entry in entries):
            rules = (*_read(Path(here), ".gitignore"), *rules)
        folders = []
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = entry.path + "/" * is_folder
            if entry.name in _NEVER or _ignored(rules, path):
                continue
            if unwanted and unwanted.match_file(path[len(top) :]):
                continue
            if is_folder:
                folders.append((path, rules))
            elif entry.is_file(follow_symlinks=False) and (
                not wanted or wanted.match_file(path[len(top) :])
            ):
                yield path
        pending += reversed(folders)


def _ignored(rules: tuple[_Rules, ...], path: str) -> bool:
    """The nearest file of rules that has an opinion decides."""
    for folder, spec in rules:
        if (verdict := spec.check_file(path[len(folder) :]).include) is not None:
            return verdict
    return False


def _inherited(folder: Path) -> tuple[_Rules, ...]:
    """The repository's rules from above. A folder that they ignore was named, so it is searched."""
    chain = [folder, *folder.parents]
    root = next((each for each in chain if os.path.exists(each / ".git")), None)
    if root is None:
        return ()
    above = chain[1 : chain.index(root) + 1]
    rules = tuple(found for each in above for found in _read(each, ".gitignore"))
    rules += _read(root, ".git/info/exclude")
    return () if _ignored(rules, os.path.join(folder, "")) else rules


def _read(folder: Path, name: str) -> tuple[_Rules, ...]:
    with suppress(OSError, StringError):
        if spec := _spec(open_file(folder / name, MIB).text().splitlines()):
            return (_Rules(os.path.join(folder, ""), spec),)
    return ()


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

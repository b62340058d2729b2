"""A shell's globs, with braces and `**`, matched against paths one step at a time."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from string_runtime.errors import TooLarge

ANY_DEPTH = "**"
_WILDCARDS = re.compile(r"[*?]|\[.+\]|\{.*(?:,|\.\.).*\}")
_MOST_ALTERNATIVES = 1000

Steps = tuple[str, ...]


def has_wildcards(text: str) -> bool:
    return bool(_WILDCARDS.search(text))


def expand_braces(pattern: str) -> list[str]:
    """`*.{ts,tsx}` is `*.ts` and `*.tsx`."""
    if "{" not in pattern:
        return [pattern]
    import bracex

    try:
        return bracex.expand(pattern, keep_escapes=True, limit=_MOST_ALTERNATIVES)
    except (bracex.ExpansionLimitException, RecursionError):
        raise TooLarge(f"Braces may stand for {_MOST_ALTERNATIVES:,} names.") from None


class Glob:
    """Several patterns for the paths from one folder, each as its steps.

    A step also matches the name that it spells, as `[id]` does a folder of that name.
    """

    def __init__(self, patterns: Sequence[Steps]) -> None:
        self._steps = {step for pattern in patterns for step in pattern}
        # For each folder, what remains of the patterns that lead to it.
        self._remaining = {"": _with_no_depth(patterns)}

    def matches(self, path: str) -> bool:
        return () in self._after(path)

    def covers(self, path: str) -> bool:
        """Whether it matches `path` or a folder that this is in."""
        if self.matches(path):
            return True
        while path := path.rpartition("/")[0]:
            if () in self._in_folder(path):
                return True
        return False

    def leads_on(self, folder: str) -> bool:
        """Whether something in the folder could match."""
        return any(self._in_folder(folder))

    def spells(self, name: str) -> bool:
        return name in self._steps

    def spells_hidden(self, name: str) -> bool:
        """As in a shell, only a step that begins with a dot asks for a name that does."""
        return any(step.startswith(".") and fnmatchcase(name, step) for step in self._steps)

    def _in_folder(self, folder: str) -> set[Steps]:
        if folder not in self._remaining:
            self._remaining[folder] = self._after(folder)
        return self._remaining[folder]

    def _after(self, path: str) -> set[Steps]:
        folder, _, name = path.rpartition("/")
        remaining = []
        for steps in filter(None, self._in_folder(folder)):
            if steps[0] == ANY_DEPTH:
                remaining.append(steps)
            elif name == steps[0] or fnmatchcase(name, steps[0]):
                remaining.append(steps[1:])
        return _with_no_depth(remaining)


def _with_no_depth(patterns: Iterable[Steps]) -> set[Steps]:
    """`**` may also stand for no folder at all."""
    found = set()
    for steps in patterns:
        found.add(steps)
        while steps and steps[0] == ANY_DEPTH:
            steps = steps[1:]
            found.add(steps)
    return found

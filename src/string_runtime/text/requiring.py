"""What every match of a pattern must hold, as simple expressions over bytes for a `Sieve`.

The unit is a run: characters and classes in a row, each with its count, such as `def \\w+_timeout`.
Whatever else a pattern has ends a run and is left out, so an expression may find more than the
pattern does, and never less. That holds in any encoding that keeps ASCII as it is.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from string_runtime.text.patterns import LINE_END, REPEAT, TOKEN

# A compiled pattern's pieces: the opening of a group, a count, or a token.
_PIECE = re.compile(rf"\(\?(?:[:|=!>]|<[=!])|{REPEAT.pattern}|{TOKEN.pattern}", re.DOTALL)
_PLAIN_GROUPS = ("(", "(?:", "(?|", "(?>")
# Flags, named groups, verbs and escapes of several characters, which are not taken apart here.
_UNREAD = re.compile(r"(?<!\\)(?:\\\\)*(?:\(\?(?![:|=!>]|<[=!])|\(\*|\\[0-9xuUNpPgLK])")
_ONE_CHARACTER = re.compile(r"[^^$\\\[]|\\[^0-9A-Za-z]|\\[wWdDsSt]|\[.+\]", re.DOTALL)
_BEYOND_ASCII = re.compile(r"^\.|^\[\^|\[:|\\[A-Za-z]|[^\0-\x7f]")
# No match crosses a line.
_ASCII = "".join(map(chr, range(128))).replace("\n", "")
# A character beyond ASCII has up to four bytes, and in some encodings only the first is high.
_OTHER_CHARACTER = r"[\x80-\xff][\x00-\xff]{0,3}"
# These match `i`, `k` or `s` when letter case does not count.
_FOLDING_TO_ASCII = "\u0130\u0131\u212a\u017f"
_SIGNS = {"*": (0, math.inf), "+": (1, math.inf), "?": (0, 1)}
# More than this would tell no more, and be slow to compile.
_LONGEST_RUN = 32
_LARGEST_COUNT = 32


class _Step(NamedTuple):
    """From `least` to `most` characters, each among `taken` or, if it `is_wide`, beyond ASCII."""

    taken: str
    is_wide: bool
    least: float = 1
    most: float = 1

    def rarity(self) -> float:
        """Roughly in bits."""
        kinds = len(self.taken) + self.is_wide * len(_ASCII) / 4
        return min(self.least, _LARGEST_COUNT) * max(0, math.log2(len(_ASCII) / kinds))

    def expression(self) -> str:
        plain = self.taken.encode("ascii", errors="ignore")
        choices = [f"[{_escaped(plain)}]"] if plain else []
        if self.is_wide:
            choices.append(_OTHER_CHARACTER)
        else:
            choices += (_escaped(each.encode()) for each in self.taken if not each.isascii())
        most = "" if self.most > _LARGEST_COUNT else self.most
        return f"(?:{'|'.join(choices)}){{{min(self.least, _LARGEST_COUNT)},{most}}}"


_Run = tuple[_Step, ...]
_Runs = set[_Run]
"""A match holds one of these. Empty if nothing is known."""


def required_expressions(pattern: regex.Pattern[str], unusable: str = "") -> list[str]:
    """Expressions of which every match holds one. Empty if none are known.

    None of them stands for a part of the pattern that could match a character of `unusable`.
    """
    source = pattern.pattern.replace(LINE_END, "$")
    if _UNREAD.search(source):
        return []
    fold = pattern.flags & regex.IGNORECASE
    try:
        runs = _required_in_group(iter(_PIECE.findall(source)), fold, unusable)
    except (RecursionError, regex.error):
        return []
    return sorted("".join(step.expression() for step in run) for run in runs)


def _required_in_group(pieces: Iterator[str], fold: int, unusable: str) -> _Runs:
    """Takes the pieces up to the end of the group. Each of its branches must require a run."""
    branches: list[list[_Step | _Runs]] = [[]]
    for piece in pieces:
        items = branches[-1]
        if piece == ")":
            break
        if piece == "|":
            branches.append([])
        elif piece[0] == "(":
            inner = _required_in_group(pieces, fold, unusable)
            items.append(inner if piece in _PLAIN_GROUPS else set())
        elif piece in _SIGNS or REPEAT.fullmatch(piece):
            items[-1:] = [_repeated(item, piece) for item in items[-1:]]
        else:
            items.append(_step(piece, fold, unusable) or set())
    required = list(map(_most_telling, branches))
    return set().union(*required) if all(required) else set()


@lru_cache(maxsize=256)
def _step(token: str, fold: int, unusable: str) -> _Step | None:
    """The library that will do the search says which characters a token takes."""
    if not _ONE_CHARACTER.fullmatch(token):
        return None
    taken = "".join(regex.findall(token, _ASCII + _FOLDING_TO_ASCII, fold))
    is_wide = bool(_BEYOND_ASCII.search(token))
    if set(taken) & set(unusable) or not (taken or is_wide):
        return None
    return _Step(taken, is_wide)


def _repeated(item: _Step | _Runs, count: str) -> _Step | _Runs:
    """A lazy or possessive mark is read as one more count, which only takes in more."""
    if count in _SIGNS:
        least, most = _SIGNS[count]
    else:
        numbers = count.strip("{}").split(",")
        least, most = int(numbers[0] or 0), int(numbers[-1]) if numbers[-1] else math.inf
    if not most:
        return set()
    if isinstance(item, _Step):
        return item._replace(least=item.least * least, most=item.most * most)
    return item if least else set()


def _most_telling(items: list[_Step | _Runs]) -> _Runs:
    """Of the runs and the groups in a branch, the one that is likely to be in fewest files."""
    choices: list[_Runs] = []
    run: list[_Step] = []
    for item in [*items, set()]:
        if isinstance(item, _Step):
            run.append(item)
        else:
            choices += [{tuple(run[:_LONGEST_RUN])}, item]
            run = []
    best = max(choices, key=_rarity)
    return best if _rarity(best) else set()


def _rarity(runs: _Runs) -> float:
    return min((sum(step.rarity() for step in run) for run in runs), default=0)


def _escaped(data: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in data)

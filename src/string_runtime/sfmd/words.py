"""Splitting a line into words, by shell habits, and quoting a word so that it splits back.

Nothing is expanded. A backslash escapes only a space, a quote, or `$` and `@` (whose escapes
`Word.text` keeps for the reader to judge), so patterns and Windows paths need no doubling. Inside
double quotes `\\\\` is one backslash, as in a shell. An apostrophe inside a word is text, as in
`O'Brien D'Arcy` and `'it's late'`, unless it plainly opens a quote, as in `a'b c'` and `-m'hi'`.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from string_runtime.errors import InvalidPayload

_PIECE = re.compile(
    r"""(?P<plain>(?a:[^\s'"\\])++)
    | (?:(?<!\w)|(?<=(?<!\S)-\w)) '(?P<single>(?:[^']++|(?<=\w)'(?=\w))*+(?='(?!\w))|[^']*+)'
    | '(?!(?:[stdm]|re|ve|ll)\s)(?P<attached>[^'\n]*+)(?<!\s)'(?!\w)
    | (?<=\w)(?P<apostrophe>')
    | "(?P<double>(?:[^"\\]++|\\.)*+)"
    | \\(?P<escaped>[ '"]) | (?P<joined>\\\r?\n) | (?P<backslash>\\)""",
    re.DOTALL | re.VERBOSE,
)
_SPACE = re.compile(r"(?:\s|\\\r?\n)*+", re.ASCII)
_DOUBLE_ESCAPE = re.compile(r'\\(["\\`])')
_OPENING = re.compile(r"""(?:[\w-]++:?=|-\w)?(['"])""")
_SAFE = re.compile(r"[\w@%+=:,./#~-]+")


class Word(NamedTuple):
    """
    quoted:  The word begins with a quote.
    mark:    The quote that opens its value, which may follow a flag as in `--name='a'`.
    """

    text: str
    start: int
    end: int
    quoted: bool
    mark: str = ""


def scan_words(line: str, position: int = 0) -> Iterator[Word]:
    while (start := _skip_space(line, position)) < len(line):
        position, pieces = start, []
        while piece := _PIECE.match(line, position):
            position = piece.end()
            if piece.lastgroup == "double":
                pieces.append(_DOUBLE_ESCAPE.sub(r"\1", piece["double"]))
            elif piece.lastgroup != "joined":
                pieces.append(piece[piece.lastgroup or 0])
        if line[position : position + 1] in ("'", '"'):
            raise InvalidPayload(f"Unclosed quote: {line[position : position + 40]}")
        opening = _OPENING.match(line, start, position)
        mark = opening[1] if opening else ""
        yield Word("".join(pieces), start, position, line[start] in "'\"", mark)


def _skip_space(line: str, position: int) -> int:
    space = _SPACE.match(line, position)
    return space.end() if space else position


def split_words(line: str) -> list[str]:
    return [word.text for word in scan_words(line)]


def quote(text: str) -> str:
    if _SAFE.fullmatch(text):
        return text
    if "'" not in text:
        return f"'{text}'"
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def unquoted(text: str) -> str:
    """All of `text` as one word, so that a name with spaces needs no quotes but may have them."""
    if not re.search(r"""["'\\]""", text):
        return text.strip()
    return " ".join(split_words(text))


def nearest(word: str, choices: list[str]) -> str | None:
    folded = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:100].lower(), folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def did_you_mean(word: str, choices: list[str]) -> str:
    """A sentence to append to an error, or nothing."""
    return f" Did you mean {match}?" if (match := nearest(word, choices)) else ""

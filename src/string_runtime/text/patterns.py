"""grep's patterns, compiled for the `regex` library.

Callers write `a\\|b` and `a|b`, `f(x)` and `(a|b)`, and seldom say which syntax they mean. Without
a flag a line therefore matches when either the basic or the extended reading does.
"""

import re
from collections.abc import Sequence
from enum import StrEnum
from math import prod

import regex

from string_runtime.errors import InvalidPayload, TooLarge

TOKEN = re.compile(r"\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*+\]|\\[pPNx]\{[^}]*\}|\\.|.", re.DOTALL)
_OPERATORS = "|(){}+?"
LINE_END = r"(?=\r?$)"
_FOLD = "(?i)"
_GNU = {r"\<": r"\m", r"\>": r"\M"}
_NEVER_EXTENDED = re.compile(r"(?<!\\)\(\)|\+\+")
_RECURSION = re.compile(r"(?<!\\)\(\?(?:R|[+-]?\d|&|P[>&])")
_COUNT = re.compile(r"\{\s*(\d{1,12})")
REPEAT = re.compile(r"\{(?:\d+,?\d*|,\d*)\}")
_LONGEST_REPEAT = 30
_LONGEST = 4000
# The library unrolls counted repeats when it compiles.
_MOST_REPEATS = 50_000


class Syntax(StrEnum):
    EITHER = "either"
    BASIC = "basic"
    EXTENDED = "extended"
    FIXED = "fixed"


def compile_patterns(
    patterns: Sequence[str], syntax: Syntax, *, fold: bool, words: bool, lines: bool
) -> regex.Pattern[str]:
    if sum(map(len, patterns)) > _LONGEST:
        raise TooLarge(f"A pattern may have {_LONGEST:,} characters.")
    if syntax is not Syntax.FIXED and all(each.startswith(_FOLD) for each in patterns):
        patterns, fold = [each.removeprefix(_FOLD) for each in patterns], True
    readings = [text for pattern in patterns for text in _readings(pattern, syntax)]
    # Each branch numbers its groups from 1, so that back references hold.
    source = readings[0] if len(readings) == 1 else f"(?|{'|'.join(f'(?:{r})' for r in readings)})"
    if lines:
        source = f"^(?:{source}){LINE_END}"
    elif words:
        source = rf"(?<!\w)(?:{source})(?!\w)"
    try:
        return regex.compile(source, regex.MULTILINE | (regex.IGNORECASE if fold else 0))
    except (regex.error, ValueError) as error:
        raise _invalid(error) from None


def _readings(pattern: str, syntax: Syntax) -> list[str]:
    if syntax is Syntax.FIXED:
        return [regex.escape(pattern)]
    tokens = TOKEN.findall(pattern)
    candidates = [] if syntax is Syntax.EXTENDED else [_basic(tokens)]
    if syntax is Syntax.EXTENDED or (
        syntax is Syntax.EITHER and not _NEVER_EXTENDED.search(pattern)
    ):
        candidates.insert(0, _extended(tokens))
    valid, failure = [], None
    for text in dict.fromkeys(candidates):
        _refuse_costly(text)
        try:
            valid.append(regex.compile(text))
        except (regex.error, RecursionError, ValueError) as error:
            failure = failure or error
    if not valid:
        raise _invalid(failure)
    # `| a |` is a piece of a table, not three alternatives of which two match every line.
    telling = [reading for reading in valid if not reading.search("\0", timeout=1)]
    return [reading.pattern for reading in telling or valid]


def _extended(tokens: list[str]) -> str:
    parts = []
    for index, token in enumerate(tokens):
        if token == "$":
            parts.append(LINE_END)
        elif token == "{" and not REPEAT.match("".join(tokens[index : index + _LONGEST_REPEAT])):
            # The library would read `{e}` or `{i}` as leave to match with errors.
            parts.append(r"\{")
        else:
            parts.append(_GNU.get(token, token))
    return "".join(parts)


def _basic(tokens: list[str]) -> str:
    parts: list[str] = []
    for index, token in enumerate(tokens):
        first = not parts or parts[-1] in ("(", "|", "^")
        if token in _OPERATORS or (token == "*" and first) or (token == "^" and not first):
            parts.append("\\" + token)
        elif token == "$":
            last = tokens[index + 1 : index + 2] in ([], [r"\)"], [r"\|"])
            parts.append(LINE_END if last else r"\$")
        elif len(token) == 2 and token[0] == "\\" and token[1] in _OPERATORS:
            parts.append(token[1])
        else:
            parts.append(_GNU.get(token, token))
    return "".join(parts)


def _refuse_costly(text: str) -> None:
    if _RECURSION.search(text):
        raise InvalidPayload("Recursive patterns are not supported.")
    # Only a count on a group or on another count multiplies what is inside it.
    counts = [(max(1, int(m[1])), text[m.start() - 1] in ")}") for m in _COUNT.finditer(text)]
    plain = sum(count for count, outer in counts if not outer) or 1
    if plain * prod(count for count, outer in counts if outer) > _MOST_REPEATS:
        raise TooLarge(f"A pattern may repeat things {_MOST_REPEATS:,} times in all.")


def _invalid(error: Exception | None) -> InvalidPayload:
    cause = (
        "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
    )
    return InvalidPayload(f"Bad pattern: {cause}. Add -F to search for the text as it is.")

"""How much each line of a program's output matters.

A line is judged by what it says of itself (`folding_signs.py`), by how many others are like it, and
by how near it is to a failure. Names, tables and source code are not noise, however alike they are.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import takewhile

from string_runtime.text import folding_signs as signs

# So many lines must be alike to be taken for noise; more, if they tell of a failure.
MANY = 5
_MANY_FAILURES = 30
_ROUTINE_ONE_IN = 12
_REPEATED_ONE_IN = 2
_LAST_LINES = 2
_MESSAGE_LINES = 6
_TITLE_LINES = 3
_MARKED_LINES = 3
_SHORTEST_NAME = 12
_MOST_RESTATED = 200

# Kinds of noise that are never a part of a failure's message.
_PASS, _PROGRESS, _FRAME = "(pass)", "(progress)", "(frame)"

# A number, a time or an id that stands alone, unlike those of `test_7`, `case[7]` and `a.c:7`.
_NUMBER = re.compile(r"(?<![\w\[:(])(?:[0-9a-f-]{8,}\b|\d[\d.:,T-]*)")
_PATH = re.compile(r"/\S+")
_DIGITS = re.compile(r"\d+")
_ABOVE_ZERO = re.compile("[1-9]")
_ALL_ONES = str.maketrans("23456789", "11111111")
_NAME = re.compile(r"\w+")
_WORDS = re.compile(r"[A-Za-z]{2}:? [A-Za-z]{2}")
_FRAME_PLACE = re.compile(r"(?<![^\s(])[^\s(]+:\d+:\d+(?=\)?$)")
_VERDICT = re.compile(r"^\s*(?:\d+\)|\W) |(?: \.\.\.)? (?:FAIL|ERROR).*| \(?\d+ ?ms\)?$")


class Rank(IntEnum):
    """How much a line matters. The last goes first."""

    ENDING = 0
    FAILURE = 1
    PLACE = 2
    MESSAGE = 3
    TROUBLE = 4
    PLAIN = 5
    DETAIL = 6
    RESTATED = 7
    NOISE = 8


def is_failure(text: str) -> bool:
    if not _has_a_clue(text, signs.FAILURE_CLUES):
        return False
    return bool(signs.FAILURE.search(text)) and not signs.PASS.search(text)


def _is_trouble(text: str) -> bool:
    return _has_a_clue(text, signs.TROUBLE_CLUES) and bool(signs.TROUBLE.search(text))


def _has_a_clue(text: str, clues: Sequence[str]) -> bool:
    lowered = f"\n{text.lower()}"
    return any(map(lowered.__contains__, clues))


def rank_lines(texts: Sequence[str], *, failed: bool, is_too_long: bool) -> list[Rank]:
    """`failed` is the program's own verdict."""
    boldly = failed or is_too_long
    failures, kinds = _failures_and_kinds(texts, boldly=boldly)
    for at in range(1, len(texts)):
        if boldly and not kinds[at] and texts[at].strip() and texts[at] == texts[at - 1]:
            kinds[at] = texts[at]
    for at in _blocks_of_passes(texts, kinds):
        kinds[at], failures[at] = _PASS, False
    noise = _noise(texts, kinds, failures)
    is_log = _is_log(noise)
    if not is_log:
        noise = [""] * len(texts)
    is_report = any(failures) and (is_log or (failed and _has_titles(texts)))
    judge = _Judge(is_report=is_report, failed=failed)
    ranks = [judge.rank(text, failures[at], noise[at]) for at, text in enumerate(texts)]
    for at in range(1, len(ranks)):
        # The line before a failure often says what was being done.
        is_lead = ranks[at] is Rank.FAILURE and ranks[at - 1] in (Rank.PLAIN, Rank.DETAIL)
        if is_lead and _NAME.search(texts[at - 1]):
            ranks[at - 1] = Rank.MESSAGE
    for at in _remarks(texts) if is_report and failed else ():
        ranks[at] = min(ranks[at], Rank.MESSAGE)
    for at in _restated(texts, ranks, noise):
        ranks[at] = Rank.RESTATED
    written = [at for at, text in enumerate(texts) if text.strip()]
    for at in (*written[:1], *written[-_LAST_LINES:]):
        ranks[at] = Rank.ENDING
    return ranks


def _failures_and_kinds(texts: Sequence[str], *, boldly: bool) -> tuple[list[bool], list[str]]:
    """Lines that differ only in the digits 1 to 9 are judged once, unless their kind keeps one."""
    known: dict[str, tuple[bool, str]] = {}
    failures, kinds = [], []
    for text in texts:
        shape = text.translate(_ALL_ONES)
        if shape in known:
            fails, kind = known[shape]
        else:
            fails = is_failure(text)
            kind = _kind(text, fails, boldly=boldly)
            if not _ABOVE_ZERO.search(kind):
                known[shape] = fails, kind
        failures.append(fails)
        kinds.append(kind)
    return failures, kinds


def _has_titles(texts: Sequence[str]) -> bool:
    """Whether it is a report with a title for each failure, even if it lists nothing else."""
    return sum(bool(signs.TITLE.match(text)) for text in texts) >= MANY


def _is_log(noise: Sequence[str]) -> bool:
    """Any long text repeats itself a little, so a log must have a good share of noise."""
    routine = sum(kind in (_PASS, _PROGRESS, _FRAME) for kind in noise)
    if routine >= max(MANY, len(noise) // _ROUTINE_ONE_IN):
        return True
    return sum(map(bool, noise)) >= max(MANY, len(noise) // _REPEATED_ONE_IN)


def _kind(text: str, fails: bool, *, boldly: bool) -> str:
    """What like lines have in common. Empty for a line that could be data."""
    if fails:
        return _NUMBER.sub("0", text)
    if signs.PASS.search(text):
        return _PASS
    if signs.LIBRARY_FRAME.match(text):
        return _FRAME
    is_logged = signs.TIMESTAMP.match(text)
    if signs.PLACE.search(text) and not is_logged:
        return ""
    if (boldly or is_logged) and _is_trouble(text):
        return _NUMBER.sub("0", _PATH.sub("/", text))
    if signs.PROGRESS.search(text) or signs.ACTIVITY.match(text):
        return _PROGRESS
    if command := signs.ECHOED_COMMAND.match(text):
        return command[1]
    if not _WORDS.search(text):
        return ""
    if is_logged:
        return _DIGITS.sub("0", _NUMBER.sub("0", text))
    if not boldly:
        return "" if text[0].isspace() else text
    if opening := signs.OPENING_WORDS.match(text):
        return opening[1]
    return _DIGITS.sub("0", text)


def _blocks_of_passes(texts: Sequence[str], kinds: Sequence[str]) -> list[int]:
    """In TAP a verdict may have details under it, from `---` to `...`."""
    found: list[int] = []
    start = None
    for at in range(1, len(texts)):
        mark = texts[at].strip()
        if mark == "---":
            start = at if kinds[at - 1] == _PASS else None
        elif mark == "..." and start is not None:
            found += range(start, at + 1)
            start = None
    return found


def _noise(texts: Sequence[str], kinds: Sequence[str], failures: Sequence[bool]) -> list[str]:
    """The kind of each line that is one of many, wherever the others are, and not their first."""
    counts, seen = Counter(kinds), set()
    noise = []
    for kind, fails in zip(kinds, failures, strict=True):
        enough = _MANY_FAILURES if fails else MANY
        is_repeat = kind in seen or kind == _FRAME
        noise.append(kind if is_repeat and counts[kind] >= enough else "")
        seen.add(kind)
    for at in _captions(texts, [kind == _PASS for kind in noise]):
        if not failures[at] and not signs.TITLE.match(texts[at]):
            noise[at] = _PASS
    return noise


def _captions(texts: Sequence[str], passes: Sequence[bool]) -> list[int]:
    """The lines that only introduce passing tests: a suite's heading, or a test's long name."""
    if not any(passes):
        return []
    outlines = [_NAME.sub("w", text) for text in texts]
    usual = Counter(outlines[at - 1] for at in range(1, len(texts)) if passes[at])
    found, following = [], None
    for at in reversed(range(len(texts))):
        text = texts[at]
        if passes[at]:
            following = text
        elif following is not None and text.strip():
            is_heading = 0 < _indent(text) < _indent(following) or text.startswith("# ")
            is_usual = usual[outlines[at]] >= MANY and not _is_trouble(text)
            following = None
            if is_heading or is_usual:
                found.append(at)
                following = text
    return found


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


class _Judge:
    """Ranks lines in their order, knowing how near each is to the last failure.

    In a report, which has both noise and failures, what is indented or was said before is detail.
    """

    def __init__(self, *, is_report: bool, failed: bool) -> None:
        self._is_report, self._failed = is_report, failed
        self._seen: set[str] = set()
        self._has_begun = self._lacks_place = self._in_title = False
        # The last failure's line, and the places that have been named since.
        self._failure = ""
        self._places: set[str] = set()
        # How many more lines may be the last failure's message.
        self._message = 0
        # How many lines in a row have had a failure's mark in their margin.
        self._marked = 0

    def rank(self, text: str, fails: bool, noise: str) -> Rank:
        is_new = text not in self._seen
        self._seen.add(text)
        if not signs.MARGIN.match(text):
            self._marked = 0
        elif text[1:].strip():
            self._marked += 1
        elif self._marked:
            return Rank.DETAIL
        if self._marked > 1:
            is_detail = self._is_report and self._marked > _MARKED_LINES
            is_stock_phrase = not is_new and not _DIGITS.search(text)
            if self._is_report and self._marked == _MARKED_LINES and is_stock_phrase:
                return Rank.RESTATED
            return Rank.DETAIL if is_detail else Rank.MESSAGE
        if noise in (_PASS, _PROGRESS, _FRAME) or (noise and self._is_idle(text)):
            self._message = 0 if noise == _PASS else max(0, self._message - 1)
            return Rank.NOISE
        if self._is_report and self._adds_nothing(text, fails, is_new=is_new):
            return Rank.RESTATED
        if not _NAME.search(text):
            if self._in_title:
                self._message = 0
            return Rank.DETAIL if self._is_report else Rank.PLAIN
        if fails or (self._is_report and signs.TITLE.match(text)):
            self._in_title = not fails
            self._failure, self._places = text, set()
            self._message = _MESSAGE_LINES if fails else _TITLE_LINES
            self._has_begun = self._lacks_place = True
            return Rank.MESSAGE if noise else Rank.FAILURE
        return self._rank_other(text, is_new=is_new)

    def _adds_nothing(self, text: str, fails: bool, *, is_new: bool) -> bool:
        """Source around a failure, an object's address, or what this failure has said already."""
        if fails:
            message = text.partition(": ")[2]
            is_inside = _indent(text) > _indent(self._failure) and not self._lacks_place
            return is_inside and bool(message) and self._failure.endswith(message)
        if signs.OPAQUE_VALUE.match(text):
            return True
        if excerpt := signs.EXCERPT.match(text):
            is_wanted = is_new and ">" in excerpt[0]
            return self._lacks_place and not is_wanted and not signs.PLACE.search(self._failure)
        place = _FRAME_PLACE.search(text)
        if not place:
            return False
        is_said = place[0] in self._places
        self._places.add(place[0])
        return is_said

    def _is_idle(self, text: str) -> bool:
        """Whether a repeated line adds nothing here. It does as a new failure's name or message."""
        if signs.TIMESTAMP.match(text) or signs.ECHOED_COMMAND.match(text):
            return True
        if is_failure(text):
            return not (self._in_title and self._lacks_place)
        return not (self._message and self._lacks_place)

    def _rank_other(self, text: str, *, is_new: bool) -> Rank:
        is_place = bool(signs.PLACE.search(text)) and not signs.LIBRARY_FRAME.match(text)
        is_wary = self._is_report or self._failed
        if is_place and self._lacks_place:
            self._lacks_place = False
            return Rank.PLACE
        if is_place and is_new and (self._message or (is_wary and self._has_begun)):
            return Rank.MESSAGE
        if self._message and (is_new or not is_place):
            self._message -= 1
            return Rank.MESSAGE
        if is_new and is_wary and _is_trouble(text):
            return Rank.TROUBLE
        if self._is_report and self._has_begun and (text[0].isspace() or not is_new):
            return Rank.DETAIL
        return Rank.PLAIN


def _remarks(texts: Sequence[str]) -> Iterator[int]:
    """What tests said as they ran: the line that names the test, the remark, and its rest."""
    for at, text in enumerate(texts):
        if not signs.TEST_REMARK.match(text):
            continue
        end = at + 1
        while end < min(len(texts), at + _MESSAGE_LINES) and _indent(texts[end]) > _indent(text):
            end += 1
        yield from range(max(0, at - 1), end)


def _restated(texts: Sequence[str], ranks: Sequence[Rank], noise: Sequence[str]) -> list[int]:
    """The failures in a list of tests that the report after the list names again.

    With each goes a line before it that has its name, and what the report repeats of its message.
    """
    end = max((at for at, kind in enumerate(noise) if kind == _PASS), default=0)
    report = "\n".join(texts[at] for at in range(end, len(texts)) if ranks[at] <= Rank.MESSAGE)
    said_again = {text.strip() for text in texts[end:]}
    found = []
    for at in [at for at in range(end) if ranks[at] is Rank.FAILURE][:_MOST_RESTATED]:
        if _is_named_in(report, texts[at]):
            has_lead = at > 0 and _is_named_in(report, texts[at - 1])
            found += [at - 1, at] if has_lead else [at]
            message = takewhile(lambda each: noise[each] != _PASS, range(at + 1, end))
            found += (each for each in message if texts[each].strip() in said_again)
    return found


def _is_named_in(report: str, text: str) -> bool:
    name = _VERDICT.sub("", text).strip()
    return len(name) >= _SHORTEST_NAME and bool(re.search(re.escape(name) + r"(?!\w)", report))

"""A short view of a program's long output: its failures, and a count for each run of like lines.

- Output that fits is folded only if it is evidently a log, and a quarter of it is saved.
- If what remains does not fit, the lines that matter least go, and failures go last.
- Every line that is left out is in a gap, and every gap has an address. The short gaps inside a
  report's failures are only marked, and share one.
- Lines that say the same of different places become one line and a list of the places.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from string_runtime.body import Body
from string_runtime.reply import defuse
from string_runtime.text import folding_signs as signs
from string_runtime.text.folding_ranks import MANY, Rank, rank_lines
from string_runtime.text.folding_scan import OutputLine, scan

SHORT_OUTPUT = 2000
_WIDEST_LINE = 400
# A gap's line costs about as much as this many characters.
_SMALLEST_GAP = 70
_SMALLEST_BRIEF_GAP = 20
_LONGEST_BRIEF_GAP = 25
_ECHO = "the same at"
_RULER = " \t=-_"
# What an address such as `@out-12` is allowed.
_ADDRESS = "@out-000000"
_DIGITS = re.compile(r"\d+")


class Fold(NamedTuple):
    """Lines `first` to `last`, which are left out."""

    first: int
    last: int
    what: str
    is_brief: bool = False

    def describe(self, address: str) -> str:
        lines = f"L{self.first}"
        if self.last > self.first:
            lines += f"-L{self.last}"
        return f"… {self.what}: {address}#{lines}"


class Folded(NamedTuple):
    parts: Sequence[str | Fold]

    @property
    def gaps(self) -> list[Fold]:
        return [part for part in self.parts if isinstance(part, Fold)]

    def text(self, address: str = _ADDRESS) -> str:
        lines = []
        for part in self.parts:
            if isinstance(part, str):
                lines.append(part)
            else:
                lines.append("…" if part.is_brief else part.describe(address))
        if brief := [gap for gap in self.gaps if gap.is_brief]:
            shared = Fold(brief[0].first, brief[-1].last, "each such mark is detail left out")
            lines.append(shared.describe(address))
        return defuse("\n".join(lines))


def fold(output: Body, room: int, *, fits: bool, failed: bool) -> Folded | None:
    """A view of at most `room` characters. None if it is as well shown whole, or by its ends."""
    if fits and signs.DIFF.match(output.slice(0, min(output.size, 500)).text()):
        return None
    lines, count = scan(output)
    ranks = rank_lines([line.text for line in lines], failed=failed, is_too_long=not fits)
    echoes = _echoes(lines, ranks) if failed or not fits else {}
    is_log = sum(rank >= Rank.RESTATED for rank in ranks) + len(echoes) >= MANY
    if not is_log and (fits or Rank.FAILURE not in ranks):
        return None
    folded = _Transcript(lines, count, ranks, echoes).within(room)
    size = len(folded.text())
    if not folded.gaps or size > room or (fits and size > output.size * 3 // 4):
        return None
    return folded


def _echoes(lines: Sequence[OutputLine], ranks: Sequence[Rank]) -> dict[int, str]:
    """By index, the place of each failure that has nothing else to add to the line before it."""
    places = {}
    before = None
    for index, (line, rank) in enumerate(zip(lines, ranks, strict=True)):
        placed = signs.PLACED_MESSAGE.fullmatch(line.text) if line.is_whole else None
        if placed and before and placed[2] == before[2] and rank <= Rank.FAILURE:
            places[index] = placed[1]
        before = placed
    return places


class _Transcript:
    """Ranked lines, some of which are to be shown."""

    def __init__(
        self, lines: Sequence[OutputLine], count: int, ranks: Sequence[Rank], echoes: dict[int, str]
    ) -> None:
        self._lines, self._count, self._ranks, self._echoes = lines, count, ranks, echoes
        self._is_report = Rank.FAILURE in ranks and Rank.PLACE in ranks

    def within(self, room: int) -> Folded:
        """As many of the lines that matter most as fit."""
        wanted = self._by_worth()[:room]
        low, high = 0, len(wanted)
        while low < high:
            middle = (low + high + 1) // 2
            if len(self._showing(wanted[:middle]).text()) <= room:
                low = middle
            else:
                high = middle - 1
        return self._showing(wanted[:low])

    def _by_worth(self) -> list[int]:
        """Within a rank: new kinds of failure before more of one kind, and else the two ends."""
        alike: Counter[str] = Counter()
        worth = {}
        for index, (line, rank) in enumerate(zip(self._lines, self._ranks, strict=True)):
            if rank >= Rank.DETAIL:
                continue
            repeats = 0
            if rank is Rank.FAILURE:
                shape = _DIGITS.sub("", line.text)
                repeats = alike[shape]
                alike[shape] += 1
            distance = index
            if rank is Rank.PLAIN:
                distance = min(3 * line.number, 2 * (self._count - line.number))
            worth[index] = (rank, repeats, distance)
        return sorted(worth, key=worth.__getitem__)

    def _showing(self, chosen: Sequence[int]) -> Folded:
        parts: list[str | Fold] = []
        for before, after in pairwise([-1, *sorted(chosen), len(self._lines)]):
            between = self._between(before, after)
            if after in self._echoes and not between:
                self._add_echo(parts, after)
                continue
            parts += between
            if after < len(self._lines):
                parts += self._line(after)
        return Folded(parts)

    def _add_echo(self, parts: list[str | Fold], index: int) -> None:
        number, place, last = self._lines[index].number, self._echoes[index], parts[-1]
        if isinstance(last, Fold) and last.what.startswith(_ECHO):
            parts[-1] = last._replace(last=number, what=f"{last.what} {place}")
        else:
            parts.append(Fold(number, number, f"{_ECHO} {place}"))

    def _line(self, index: int) -> Sequence[str | Fold]:
        number, text, is_whole = self._lines[index]
        is_plain = self._ranks[index] in (Rank.ENDING, Rank.PLAIN)
        if is_whole and (is_plain or len(text) <= _WIDEST_LINE):
            return [text]
        return [_narrowed(text), Fold(number, number, "the whole line")]

    def _between(self, before: int, after: int) -> Sequence[str | Fold]:
        """A gap; or the lines themselves, where they are shorter than saying so."""
        first = self._lines[before].number + 1 if before >= 0 else 1
        last = self._lines[after].number - 1 if after < len(self._lines) else self._count
        inside = slice(before + 1, after)
        lines = self._lines[inside]
        is_all_read = len(lines) == last - first + 1
        is_few = is_all_read and len(lines) < _SMALLEST_GAP
        ranks = self._ranks[inside]
        is_detail = is_all_read and 0 < len(lines) <= _LONGEST_BRIEF_GAP
        is_brief = self._is_report and is_detail and min(ranks) >= Rank.DETAIL
        smallest = _SMALLEST_BRIEF_GAP if is_brief and max(ranks) > Rank.DETAIL else _SMALLEST_GAP
        if is_few and sum(len(line.text.strip(_RULER)) + 1 for line in lines) < smallest:
            return [line.text for line in lines]
        what = "lines"
        if first == last:
            what = "line"
        elif is_all_read and min(ranks) >= Rank.DETAIL and median(ranks) == Rank.NOISE:
            what = "like lines"
        if Rank.FAILURE in ranks:
            what += " with more failures"
        return [Fold(first, last, f"{last - first + 1:,} {what}", is_brief)]


def _narrowed(text: str) -> str:
    """A long line's beginning, and its end or the failure that it tells of."""
    half = _WIDEST_LINE // 2
    failure = signs.FAILURE.search(text, half)
    start = min(failure.start(), len(text) - half) if failure else len(text) - half
    ending = " …" if start + half < len(text) else ""
    return f"{text[:half]} … {text[start : start + half]}{ending}"

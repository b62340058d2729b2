"""What a search or a listing left out, said in a few words."""

from collections.abc import Sequence
from enum import StrEnum
from heapq import nsmallest
from pathlib import Path

from string_runtime.calls.call import Call
from string_runtime.effects.walk import Passed
from string_runtime.phrases import one_line

_NAMED = 2
_LONGEST_NAME = 40


class Reason(StrEnum):
    """Those that are likeliest to hide a match come first."""

    UNREADABLE = "unreadable"
    TOO_LARGE = "too large"
    NO_TEXT = "without text"
    IGNORED = "ignored"
    HIDDEN = "hidden"
    BINARY = "binary"
    LINK = "linked or special"


class Skipped:
    """`ignored_hint` is what takes ignored and hidden files in."""

    def __init__(self, call: Call, ignored_hint: str) -> None:
        self._call = call
        self._hint = ignored_hint
        self._names: dict[Reason, list[tuple[Path, str]]] = {}
        self.withheld = 0

    def add(self, reason: Reason, folder: Path, name: str) -> None:
        self._names.setdefault(reason, []).append((folder, name))

    def add_walk(self, folder: Path, passed: Passed, ignored: Sequence[str]) -> None:
        self.withheld += len(passed.withheld)
        for reason, names in (
            (Reason.UNREADABLE, passed.unreadable),
            (Reason.LINK, passed.others),
            (Reason.IGNORED, ignored),
        ):
            for name in names:
                self.add(reason, folder, name)

    def notices(self) -> tuple[str, ...]:
        notices = []
        if self._names:
            parts = (self._part(reason) for reason in Reason if reason in self._names)
            notices.append(f"Skipped {', '.join(parts)}.")
        if self.withheld:
            notices.append(f"The policy kept {self.withheld} of the files out.")
        return tuple(notices)

    def _part(self, reason: Reason) -> str:
        found = self._names[reason]
        names = []
        for folder, name in nsmallest(_NAMED, found, key=_prominence):
            label = self._call.label(folder / name)
            if name.endswith("/"):
                label += "/"
            if len(label) > _LONGEST_NAME:
                label = "…" + label[-_LONGEST_NAME:]
            names.append(one_line(label))
        detail = ", ".join(names)
        if len(found) > _NAMED:
            detail += "…"
        if reason in (Reason.IGNORED, Reason.HIDDEN):
            detail += f"; see {self._hint}"
        return f"{len(found):,} {reason} ({detail})"


def _prominence(place: tuple[Path, str]) -> tuple[int, bool, int]:
    """What is nearest the top is named first, and there a folder, since it may hold much."""
    name = place[1]
    return name.rstrip("/").count("/"), not name.endswith("/"), len(name)

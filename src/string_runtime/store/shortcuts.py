"""A topic's short names for links and values.

A name that the runtime made up (`@late-fees`, `@post-3`) keeps its meaning for the life of the
topic. A name that an author chose means what it was last shown to mean.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from string_runtime.sfmd.regions import slug

HELD = re.compile(r"out(?:-(\d{1,12}))?")
_SLUG_LABEL = re.compile(r"[A-Za-z][A-Za-z0-9 -]{0,19}")


def held_number(address: str) -> int:
    """The N of `@out-N`, and 0 for any other address."""
    found = HELD.fullmatch(address[1:]) if address.startswith("@") else None
    return int(found[1] or 0) if found else 0


class Shortcut(NamedTuple):
    """`via` is the origin that supplied `value`; `series` is empty for an author's own name.

    A value of None marks a retired name, which is never given out again.
    """

    value: str | tuple[str, ...] | None
    via: str
    series: str = ""


class Shortcuts:
    def __init__(self, entries: Iterable[tuple[str, Shortcut]] = ()) -> None:
        self.entries = dict(entries)
        self.changed: set[str] = set()
        self._names = {entry: name for name, entry in self.entries.items() if entry.series}
        self._counts: dict[str, int] = {}

    def get(self, name: str) -> Shortcut | None:
        """By its name; a menu's entry also by its last part, when that is unambiguous."""
        if name in self.entries:
            return entry if (entry := self.entries[name]).value is not None else None
        matches = {self.entries[key] for key in self.live() if key.endswith(f".{name}")}
        return matches.pop() if len(matches) == 1 else None

    def live(self) -> list[str]:
        return [name for name, entry in self.entries.items() if entry.value is not None]

    def declare(self, name: str, value: str | tuple[str, ...], via: str) -> str:
        """Bind an author's name, and return it; or another, where a made-up name has it."""
        held = self.entries.get(name)
        if HELD.fullmatch(name) or (held and held.series and held.value is not None):
            return self.link(name, value, via)
        self._set(name, Shortcut(value, via))
        return name

    def number(self, series: str, value: str | tuple[str, ...], via: str) -> str:
        """`series-N`: a repeated value keeps its number, and new values count on."""
        entry = Shortcut(value, via, series)
        return self._names.get(entry) or self._set(self._next(series, 1), entry)

    def link(
        self, label: str, target: str | tuple[str, ...], via: str, reserved: Collection[str] = ()
    ) -> str:
        """A name made from a short label, else `link-N`."""
        entry = Shortcut(target, via, "link")
        if entry in self._names:
            return self._names[entry]
        base = slug(label) if _SLUG_LABEL.fullmatch(label) else "link"
        if base == "link" or base in reserved or HELD.fullmatch(base):
            return self._set(self._next("link", 1), entry)
        return self._set(self._next(base, 2) if base in self.entries else base, entry)

    def retire(self) -> None:
        for name, entry in self.entries.items():
            self._set(name, entry._replace(value=None))
        self._names.clear()

    def _next(self, base: str, first: int) -> str:
        count = self._counts.get(base, first)
        while f"{base}-{count}" in self.entries:
            count += 1
        self._counts[base] = count
        return f"{base}-{count}"

    def _set(self, name: str, entry: Shortcut) -> str:
        if self.entries.get(name) != entry:
            self.entries[name] = entry
            self.changed.add(name)
        if entry.series:
            self._names[entry] = name
        return name


def site_label(url: str) -> str:
    """What to call a URL that has no label: `docs python` for docs.python.org."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return ""
    return " ".join(host.removeprefix("www.").split(".")[:-1])

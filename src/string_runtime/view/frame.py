"""The parts of a reply that only the runtime may write: the `next:` line and the envelope."""

import re
from collections.abc import Iterable

_NEXT = re.compile(r"next:(?<![^\n\r\v\f\x85\u2028\u2029]next:)")
_ENVELOPE = re.compile(r"<(?=\s*+/?\s*+𝒞)")


def defuse(text: str) -> str:
    """`text` with a backslash in whatever would pass for a `next:` line or an envelope tag."""
    if "next:" in text:
        text = _NEXT.sub(r"\\next:", text)
    return _ENVELOPE.sub(r"<\\", text) if "𝒞" in text else text


def was_defused(text: str) -> bool:
    """Whether `text` may differ from what `defuse` was given."""
    return "\\next:" in text or ("𝒞" in text and "<\\" in text)


def one_line(text: str) -> str:
    return " ".join(text.splitlines())


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def next_line(hints: Iterable[str], room: int) -> str:
    """As many whole hints as fit. A hint is never cut, since it has to run as printed."""
    kept: list[str] = []
    for hint in dict.fromkeys(hints):
        hint = defuse(one_line(hint))
        if hint and len(hint) + 3 <= room:
            kept.append(hint)
            room -= len(hint) + 3
    return "next: " + (" · ".join(kept) or "/help")

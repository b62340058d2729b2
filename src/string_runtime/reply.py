"""The finished answer to a message. Only the runtime writes its `next:` line and its envelope."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from string_runtime.errors import StringError
from string_runtime.phrases import clip, one_line

_NEXT = re.compile(r"next:(?<![^\n\r\v\f\x85\u2028\u2029]next:)")
_ENVELOPE = re.compile(r"<(?=\s*+/?\s*+𝒞)")
_BETWEEN_HINTS = " · "


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes


class WholeData(NamedTuple):
    """A result's data, uncut and masked. Nothing is read until `pieces` is called."""

    size: int = 0
    pieces: Callable[[], Iterable[bytes]] = tuple


@dataclass(frozen=True)
class Reply:
    """A view for a model, and the data behind it for a program.

    content:  The view. It ends with the `next:` line.
    code:     None on success.
    notices:  What a program must learn beside the data: any error, and that rows remain, say.
    """

    topic: str
    content: str
    code: str | None = None
    images: tuple[Image, ...] = ()
    notices: tuple[str, ...] = ()
    whole: WholeData = field(default=WholeData(), repr=False, compare=False)

    @cached_property
    def raw(self) -> bytes:
        """The whole result, as `> FILE` would save it."""
        return b"".join(self.whole.pieces())

    @cached_property
    def data(self) -> Any:
        """`raw` as a value: JSON parsed, other text as a string, and None for no data."""
        from string_runtime.scripting.values import as_value

        return as_value(self.raw)

    @property
    def ok(self) -> bool:
        return self.code is None

    @property
    def text(self) -> str:
        """The content in its envelope: what a model is shown."""
        return f"<𝒞=string:{self.topic}>\n{self.content}\n</𝒞>"

    def __str__(self) -> str:
        return self.text


def refusal(error: StringError, topic: str = "main") -> Reply:
    """The reply when there is no topic, or no store, to answer with."""
    message = clip(defuse(one_line(error.message)), 300)
    first = f"ERROR({error.code}): {message}"
    return Reply(topic, f"{first}\n{next_line(error.hints, 100)}", error.code, notices=(first,))


def defuse(text: str) -> str:
    """`text` with a backslash in whatever would pass for a `next:` line or an envelope tag."""
    if "next:" in text:
        text = _NEXT.sub(r"\\next:", text)
    if "𝒞" in text:
        text = _ENVELOPE.sub(r"<\\", text)
    return text


def was_defused(text: str) -> bool:
    """Whether `text` may differ from what `defuse` was given."""
    return "\\next:" in text or ("𝒞" in text and "<\\" in text)


def next_line(hints: Iterable[str], room: int) -> str:
    """As many whole hints as fit. A hint is never cut, since it has to run as printed."""
    kept: list[str] = []
    for hint in dict.fromkeys(hints):
        hint = defuse(one_line(hint))
        length = len(hint) + len(_BETWEEN_HINTS)
        if hint and length <= room:
            kept.append(hint)
            room -= length
    return "next: " + (_BETWEEN_HINTS.join(kept) or "/help")

"""The finished answer to a message. Only the runtime writes its `next:` line and its envelope."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from string_runtime.errors import StringError
from string_runtime.phrases import clip, one_line

_NEXT = re.compile(r"next:(?<![^\n\r\v\f\x85\u2028\u2029]next:)")
_ENVELOPE = re.compile(r"<(?=\s*+/?\s*+𝒞)")
_BETWEEN_HINTS = " · "


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Reply:
    """`content` ends with the `next:` line; `code` is None on success."""

    topic: str
    content: str
    code: str | None = None
    images: tuple[Image, ...] = ()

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
    content = f"ERROR({error.code}): {message}\n{next_line(error.hints, 100)}"
    return Reply(topic, content, error.code)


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

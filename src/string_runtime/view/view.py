"""What a verb returns. The reply pipeline masks, filters, bounds and wraps it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from string_runtime.body import Body
from string_runtime.sfmd.document import Region


class Form(StrEnum):
    """Where a text that is too long gets cut."""

    MARKDOWN = "markdown"  # between blocks
    TEXT = "text"  # between lines
    OUTPUT = "output"  # in the middle, so that both ends show


class Rest(NamedTuple):
    """What `/more` shows next: bytes of a held result or, when `number` is 0, of `address`.

    It is `interrupted` once another reply has come between. `beginning` tells a file that has only
    grown from one that was rewritten.
    """

    number: int
    start: int
    end: int
    form: str
    carry: str = ""
    read: str | None = None
    address: str = ""
    beginning: int = 0
    interrupted: bool = False


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes


class View(NamedTuple):
    """The uncut answer to one command.

    status:   The runtime's own first line.
    text:     Shown as it is. None asks the pipeline to render `raw` as a result.
    raw:      What `jq` and `>` see and `@out-N` holds; `text` when absent.
    media:    The media type of `raw`, when something declared one.
    base:     The address against which links in `raw` resolve.
    via:      The encoded origin of the links in `raw`.
    address:  Where `raw` can be opened again. Without one it is held when the view omits some.
    omits:    `text` leaves out something that `raw` has.
    keep:     Hold `raw` even when all of it is shown, so that `@out` can pass it on.
    after:    Shown after the text even when that is cut, such as a program's stderr.
    hints:    Commands for the `next:` line. Never made of content.
    code:     Marks a failure; `status` is then its message.
    outline:  The sections of the document shown, for when it is cut.
    read:     Files' read marks, one a line, completed once all of `text` has been shown.
    roomy:    The caller asked for exactly these lines, so three budgets are allowed.
    sample:   `text` is only the beginning of `raw`, so every filter reads `raw`.
    glance:   There is too much data to page through, so its first part is a short one.
    rest:     `text` is what remains of an earlier cut.
    """

    status: str = ""
    text: str | Body | None = ""
    form: Form = Form.MARKDOWN
    raw: Body | None = None
    media: str = ""
    base: str = ""
    via: str = ""
    address: str = ""
    omits: bool = False
    keep: bool = False
    after: str | Body = ""
    hints: tuple[str, ...] = ()
    code: str | None = None
    outline: Callable[[], Sequence[Region]] | None = None
    read: str | None = None
    roomy: bool = False
    images: tuple[Image, ...] = ()
    sample: bool = False
    glance: bool = False
    rest: Rest | None = None

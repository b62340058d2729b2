"""What a verb or an action gives: data, and a word on how to show it.

Filters, `> FILE` and `@out` take a result's `body`. Only `runtime.present` looks at its `display`,
so a view never stands in for the data.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from string_runtime.body import EMPTY, Body
from string_runtime.errors import StringError
from string_runtime.store.cursors import Rest
from string_runtime.trust.origin import PLAIN_DATA, Origin


class Form(StrEnum):
    """Where a text that is too long gets cut."""

    MARKDOWN = "markdown"  # between blocks
    TEXT = "text"  # between lines
    OUTPUT = "output"  # in the middle, so that both ends show


class Display:
    """How a result is to be shown. `runtime.views` has a renderer for each kind."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Verbatim(Display):
    """The body as it is; as `OUTPUT`, without its terminal codes.

    read:   Read marks of files, one a line, which count once all of the text has been shown.
    roomy:  The caller asked for exactly these lines, so they may take several budgets.
    asked_for: It is output that the caller asked to read, so it is not folded while it fits.
    """

    form: Form = Form.TEXT
    read: str | None = None
    roomy: bool = False
    asked_for: bool = False


@dataclass(frozen=True, slots=True)
class Summary(Display):
    """A text in place of the body. If it `omits` some of that, the body gets an address."""

    text: str = ""
    omits: bool = False
    read: str | None = None
    roomy: bool = False


@dataclass(frozen=True, slots=True)
class ByFormat(Display):
    """As the table of formats shows the body, or the `caption` that came with it.

    form: That of a body which turns out to be plain text.
    """

    form: Form = Form.MARKDOWN
    caption: Body | None = None


@dataclass(frozen=True, slots=True)
class Printed(Display):
    """A script's output, in which a line of JSON records is shown as a table."""


@dataclass(frozen=True, slots=True)
class Continuation(Display):
    """The body is what remains of a reply that was cut."""

    rest: Rest


class Following:
    """The way to a list's next page, which only `actions.paging` reads. It holds no secret."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Paging:
    """Says that a result is one page of a list.

    rows_at:    The keys that lead to the rows in the JSON body; none when the body is the list.
    total:      The rows of the whole list, if the server counts them.
    following:  None on the last page.
    chosen:     The caller passed a size, page or cursor, and so wants this one page.
    count:      The rows of this page.
    through:    The rows of this page and all before it, if that is known.
    is_read:    Asking for it changed nothing, even if that took a POST.
    if_whole:   The members of the body that tell of further pages, by their keys, each with the
                value that it would have if this page held all rows.
    """

    rows_at: tuple[str, ...]
    total: int | None
    following: Following | None
    chosen: bool
    count: int = 0
    through: int | None = None
    is_read: bool = True
    if_whole: tuple[tuple[tuple[str, ...], object], ...] = ()


class Result(NamedTuple):
    """The outcome of one command.

    status:       The runtime's own first line; for a failure, which has a `code`, its cause.
    body:         The data, exactly.
    hints:        Commands for the `next:` line. They are never made of content.
    notices:      What the caller must learn whatever becomes of the data, a sentence each.
    media:        The media type of `body`, when something declared one.
    origin:       Where `body` came from; its links resolve against `origin.uri`.
    headers:      Those of an HTTP reply, and `http_status` its status; 0 for any other result.
    paging:       Set when `body` is a page of a list.
    converted:    `body` as text, when it is a document that has been converted already.
    address:      Where `body` can be opened again, quoted for a command.
    is_file:      `body` is a local file, or a part of one, so its own lines count.
    numbered:     It gets an `@out-N` even when all of it is shown, as an action's result does.
    attachments:  Further data that came with it, such as an image.
    dry:          It only says what would have been done, so it is not filtered or saved.
    """

    status: str = ""
    body: Body = EMPTY
    display: Display = Verbatim()
    hints: tuple[str, ...] = ()
    code: str | None = None
    notices: tuple[str, ...] = ()
    media: str = ""
    origin: Origin = PLAIN_DATA
    headers: tuple[tuple[str, str], ...] = ()
    stderr: Body = EMPTY
    converted: Body | None = None
    address: str = ""
    is_file: bool = False
    numbered: bool = False
    attachments: tuple["Result", ...] = ()
    dry: bool = False
    http_status: int = 0
    paging: Paging | None = None


def text_result(text: str, *hints: str, status: str = "") -> Result:
    """The result of a verb that answers with lines of its own."""
    if text:
        text += "\n"
    return Result(status, Body.of(text), hints=hints)


def error_result(error: StringError) -> Result:
    return Result(error.message, hints=error.hints, code=error.code)


def output_result(status: str, output: Body, code: str | None = None) -> Result:
    """What a shell printed."""
    return Result(status, output, Verbatim(Form.OUTPUT), code=code)

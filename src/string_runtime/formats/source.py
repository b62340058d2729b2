"""Content, with where it came from."""

from typing import NamedTuple

from string_runtime.body import Body
from string_runtime.errors import StringError
from string_runtime.trust.origin import Kind, Origin

MARKDOWN = "text/markdown"
Anchor = tuple[str, int, int]


class Records(NamedTuple):
    """A table as JSON Lines, with a sentence for each thing that its user should know."""

    lines: Body
    notices: tuple[str, ...] = ()


class Source(NamedTuple):
    """What an address holds, ready to be shown.

    uri:       The final address, against which links resolve: `file://…` or `http(s)://…`.
    media:     `MARKDOWN` makes it a document, inert when the origin is `DATA`; any other type is
               shown as a result.
    original:  The bytes as served, when `body` was made from them, and `served_as` their type.
    note:      The runtime's remark for the status line, such as `from HTML`.
    hints:     Commands for the `next:` line.
    aside:     Markdown that was set aside from the main content, opened as `#aside`.
    headers:   Those of the reply that brought it.
    anchors:   Other names for places in `body`: an anchor, and the byte offsets at which it
               starts and ends. An end of 0 is the end of its section.
    overview:  Markdown to show in place of the whole `body`, such as each sheet's first rows.
    records:   The sections of `body` that are tables, by the offset at which each starts.
    refusal:   Why `body` could not be converted. It can still be saved or sent on.
    """

    uri: str
    body: Body
    media: str
    origin: Origin
    original: Body | None = None
    note: str = ""
    hints: tuple[str, ...] = ()
    aside: str = ""
    anchors: tuple[Anchor, ...] = ()
    served_as: str = ""
    headers: tuple[tuple[str, str], ...] = ()
    overview: str = ""
    records: tuple[tuple[int, Records], ...] = ()
    refusal: StringError | None = None

    def converted(self, markdown: bytes, note: str) -> "Source":
        """Its content as Markdown, which is inert wherever it came from."""
        origin = self.origin._replace(kind=Kind.DATA, uri=self.uri)
        body = Body.of(markdown)
        return Source(
            self.uri, body, MARKDOWN, origin, self.body, note, self.hints, served_as=self.media
        )

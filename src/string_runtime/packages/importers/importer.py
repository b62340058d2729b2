"""What every importer is given and what it returns.

An importer turns an `Offer` into one `Draft` per app. It writes nothing itself: the installer
stages the draft, parses what was staged, and refuses any page that holds an action or directive
which the importer did not mean. `inert` writes imported text, and `pages` lays out many actions.
"""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from string_runtime.body import KIB, PAGE_LIMIT
from string_runtime.effects.files import FoundFile
from string_runtime.effects.gate import Gate
from string_runtime.effects.http.request import Response
from string_runtime.sfmd.action import Action

# The media type of a reply that never ends, whose `Offer.data` is empty.
EVENTS = "text/event-stream"
HOW_TO_SIGN_IN = (
    'To sign in, /set $TOKEN = "…" in topic app:NAME, then install with --as NAME --auth bearer'
    " (or basic with $USERNAME and $PASSWORD, or header:HEADER with $API_KEY)."
)
_LARGE = 512 * KIB


@dataclass(frozen=True, slots=True)
class Offer:
    """What `/install` was pointed at.

    uri:      Its address, `file://…` or `http(s)://…`, after any redirects.
    name:     A name for the app, from that address, for a source that declares none.
    data:     The file's bytes or the reply's body; empty for a folder.
    folder:   The folder, when the source is one. One from GitHub has been downloaded to here.
    response: The reply to the GET, for a URL. It may be a failure, as an MCP endpoint's is; a
              failure that no importer recognises is reported as it is.
    options:  The importer's own flags that the caller gave, such as `{"--base-url": "…"}`.
    part:     The `Draft.part` that is wanted (`SOURCE#PART`), or empty for all of them.
    read:     Gives the bytes at an absolute URI that the source refers to, by the rules of the
              source's origin: a remote source reaches no local file and no foreign private host.
    address:  For a URL, that which the caller gave, and `query` sends a GraphQL query to it.
    is_unpacked: It came from a git repository, though its `uri` is a file's.
    commit:   That of the repository which it came from, where that is known.
    """

    uri: str
    name: str
    data: bytes
    folder: Path | None
    response: Response | None
    options: Mapping[str, str]
    part: str
    read: Callable[[str], Coroutine[None, None, bytes]]
    gate: Gate
    env: Mapping[str, str]
    address: str = ""
    query: Callable[[str], Awaitable[Response]] | None = None
    is_unpacked: bool = False
    commit: str = ""

    @property
    def local(self) -> bool:
        """Whether the source is the caller's own file, rather than something downloaded."""
        return self.uri.startswith("file:") and not self.is_unpacked

    @property
    def plain(self) -> "PlainOffer":
        return PlainOffer(self.uri, self.name, self.data, dict(self.options))


class PlainOffer(NamedTuple):
    """The part of an `Offer` that is only data, and so can be sent to a worker."""

    uri: str
    name: str
    data: bytes
    options: Mapping[str, str]

    @property
    def is_large(self) -> bool:
        return len(self.data) > _LARGE


@dataclass(frozen=True, slots=True)
class WrittenPage:
    """A written page, and all that it is meant to declare.

    actions:    Compared with the parsed ones by id, verb, target and parameter names.
    directives: The kind and target of each, such as `("requirements", "requirements.txt")`.
    default:    The id of its default action.
    """

    text: str
    actions: tuple[Action, ...] = ()
    directives: tuple[tuple[str, str], ...] = ()
    default: str = ""


@dataclass(frozen=True, slots=True)
class Draft:
    """One app, ready to be staged.

    name:    Made into a valid name by the installer; `--as` overrides it.
    files:   By path in the package; `string.md` is the front page. Found files are copied. A page
             that is not a `WrittenPage` is meant to declare nothing.
    secrets: Stored as the app's `$NAME` values, and never written to its files.
    notes:   One short line for each thing that was not converted. The reply shows the first few,
             and the package's `import-notes.txt` all of them.
    part:    Tells this app from the others of its source, whose address becomes `SOURCE#PART`.
    skipped: One line for each other app of the source that was left out, for the reply.
    advice:  Lines on signing in, for the reply.
    awaits:  What must be done before it has its actions, for the reply.
    """

    name: str
    files: Mapping[str, WrittenPage | bytes | FoundFile]
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    notes: tuple[str, ...] = ()
    part: str = ""
    skipped: tuple[str, ...] = ()
    awaits: str = ""
    advice: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Importer:
    """One kind of source, listed in `table.py`.

    title:      UniqueNames the kind in replies: `OpenAPI`.
    recognises: A quick look, on the event loop, that parses nothing large.
    convert:    Runs on the event loop, so it hands slow work to `asyncio.to_thread`.
    flags:      Its flags of `/install`, each with the word that stands for its value in the help
                (`{"--base-url": "URL"}`; empty when it takes none). A reinstall repeats them.
    """

    title: str
    recognises: Callable[[Offer], bool]
    convert: Callable[[Offer], Awaitable[list[Draft]]]
    flags: Mapping[str, str] = field(default_factory=dict)


def as_file(content: WrittenPage | bytes | FoundFile) -> bytes | FoundFile:
    return content.text.encode(errors="replace") if isinstance(content, WrittenPage) else content


def content_of(content: WrittenPage | bytes | FoundFile, length: int = PAGE_LIMIT) -> bytes:
    """The first `length` bytes of one of a draft's files."""
    file = as_file(content)
    return file.body().read(0, length) if isinstance(file, FoundFile) else file

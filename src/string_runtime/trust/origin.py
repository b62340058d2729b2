"""Where a document came from, which decides what it may do."""

import json
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple


class Kind(StrEnum):
    CALLER = "caller"  # typed by the agent or its user
    INSTALLED = "installed"  # an installed copy
    LOCAL = "local"  # any other local file
    REMOTE = "remote"  # a page on the web
    LINKED = "linked"  # a page of a linked install
    DATA = "data"  # converted HTML or PDF, or response data


class Origin(NamedTuple):
    """`private` records that `uri` was itself served from a private address.

    Only then may the document reach its own origin there: a public name that later resolves to a
    private address gains nothing.
    """

    kind: Kind
    uri: str = ""
    app: str | None = None
    private: bool = False

    @property
    def local(self) -> bool:
        return self.kind in (Kind.CALLER, Kind.INSTALLED, Kind.LOCAL)


CALLER = Origin(Kind.CALLER)
# Of data that has no address, such as a program's output.
PLAIN_DATA = Origin(Kind.DATA)


@lru_cache(maxsize=256)
def encode_origin(origin: Origin) -> str:
    return json.dumps([origin.kind, origin.uri, origin.app, origin.private], separators=(",", ":"))


@lru_cache(maxsize=256)
def decode_origin(text: str) -> Origin:
    kind, uri, app, private = json.loads(text)
    return Origin(Kind(kind), uri, app, private)

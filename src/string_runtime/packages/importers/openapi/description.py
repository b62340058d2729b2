"""An OpenAPI description, with the files that it refers to."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urldefrag

from string_runtime.errors import FormatError, NotAllowed
from string_runtime.packages.importers.openapi.loading import load
from string_runtime.packages.importers.schema.documents import Documents, text

_LOCAL_REFERENCE = re.compile(rb"""\$ref["']?\s*:\s*["']?\s*file:""", re.IGNORECASE)


class Description(Documents):
    def __init__(self, data: bytes, uri: str, read: Callable[[str], bytes]) -> None:
        uri = urldefrag(uri).url
        super().__init__(_load(data, uri), uri, lambda other: _load(read(other), other))
        version = text(self.root.get("openapi") or self.root.get("swagger"))
        if not re.match(r"[23]\b", version):
            raise FormatError(f"OpenAPI {version[:20] or '?'} is not read; 2.0 to 3.2 are.")
        self.is_swagger = version.startswith("2")


def _load(data: bytes, uri: str) -> Any:
    if not uri.startswith("file:") and _LOCAL_REFERENCE.search(data):
        raise NotAllowed("A remote description may not refer to a local file.")
    return load(data, uri.partition("?")[0].rpartition("/")[2] or "The description")

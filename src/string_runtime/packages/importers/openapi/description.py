"""A description with its references, read without trusting any part to have the right type."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from string_runtime.errors import FormatError, NotAllowed, StringError
from string_runtime.packages.importers.inert import flatten
from string_runtime.packages.importers.openapi.loading import load

Node = dict[str, Any]

_MOST_FILES = 5000
_LOCAL_REFERENCE = re.compile(rb"""\$ref["']?\s*:\s*["']?\s*file:""", re.IGNORECASE)


def mapping(value: Any) -> Node:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    return str(value) if isinstance(value, str | int | float) else ""


class Description:
    """`notes` says what could not be converted, once each."""

    def __init__(self, data: bytes, uri: str, read: Callable[[str], bytes]) -> None:
        self.uri = urldefrag(uri).url
        self.notes: dict[str, None] = {}
        self._read = read
        self._targets: dict[str, Any] = {}
        self.root = mapping(self._load(data, self.uri))
        self._files: dict[str, Any] = {"": self.root, self.uri: self.root}
        version = text(self.root.get("openapi") or self.root.get("swagger"))
        if not re.match(r"[23]\b", version):
            raise FormatError(f"OpenAPI {version[:20] or '?'} is not read; 2.0 to 3.2 are.")
        self.is_swagger = version.startswith("2")

    def note(self, line: str) -> None:
        self.notes[flatten(line)[:300]] = None

    def resolve(self, value: Any) -> Node:
        """What a chain of `$ref`s ends at, under the keys that stand beside them."""
        node, seen = mapping(value), []
        while isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                self.note(f"$ref {reference} leads only to itself.")
                return {}
            seen.append(reference)
            target = self.target(reference)
            if len(node) > 1:
                target = target | {key: item for key, item in node.items() if key != "$ref"}
            node = target
        return node

    def target(self, reference: str) -> Node:
        if reference not in self._targets:
            address, _, pointer = reference.partition("#")
            try:
                self._targets[reference] = _follow(self._file(address), unquote(pointer))
            except NotAllowed:
                raise
            except (StringError, OSError, LookupError, ValueError, TypeError) as error:
                reason = error.message if isinstance(error, StringError) else "not found"
                self.note(f"$ref {reference} was left out: {reason}")
                self._targets[reference] = {}
        return mapping(self._targets[reference])

    def _file(self, address: str) -> Any:
        uri = address and urljoin(self.uri, address)
        if uri not in self._files:
            if len(self._files) > _MOST_FILES:
                raise FormatError(f"over the limit of {_MOST_FILES:,} files.")
            self._files[uri] = None
            self._files[uri] = self._load(self._read(uri), uri)
            _make_absolute(self._files[uri], uri)
        return self._files[uri]

    def _load(self, data: bytes, uri: str) -> Any:
        if not uri.startswith("file:") and _LOCAL_REFERENCE.search(data):
            raise NotAllowed("A remote description may not refer to a local file.")
        return load(data, uri.partition("?")[0].rpartition("/")[2] or "The description")


def _follow(node: Any, pointer: str) -> Any:
    if node is None:
        raise LookupError(pointer)
    if pointer and not pointer.startswith("/"):
        return {each.get("$anchor"): each for each in _mappings(node) if "$anchor" in each}[pointer]
    for step in pointer.split("/")[1:] if pointer != "/" else ():
        key = step.replace("~1", "/").replace("~0", "~")
        node = node[int(key)] if isinstance(node, list) else node[key]
    return node


def _make_absolute(document: Any, uri: str) -> None:
    for node in _mappings(document):
        if isinstance(node.get("$ref"), str):
            node["$ref"] = urljoin(uri, node["$ref"])


def _mappings(document: Any) -> list[Node]:
    """Each once, however often YAML's aliases repeat it."""
    found, pending = {}, [document]
    while pending:
        node = pending.pop()
        if isinstance(node, dict | list) and id(node) not in found:
            found[id(node)] = node
            pending += node.values() if isinstance(node, dict) else node
    return [node for node in found.values() if isinstance(node, dict)]

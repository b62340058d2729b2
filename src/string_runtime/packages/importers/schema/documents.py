"""A document and those that it refers to, read without trusting any part's type."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urljoin

from string_runtime.errors import FormatError, NotAllowed, StringError
from string_runtime.packages.summary import flatten

Node = dict[str, Any]

_MOST_FILES = 5000


def mapping(value: Any) -> Node:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    return str(value) if isinstance(value, str | int | float) else ""


class Documents:
    """`load` gives the document at a URI. `notes` says what could not be converted, once each."""

    def __init__(self, root: Any, uri: str, load: Callable[[str], Any]) -> None:
        self.uri = uri
        self.root = mapping(root)
        self.notes: dict[str, None] = {}
        self._load = load
        self._targets: dict[str, Any] = {}
        self._files: dict[str, Any] = {"": self.root, uri: self.root}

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
            self._files[uri] = self._load(uri)
            _make_absolute(self._files[uri], uri)
        return self._files[uri]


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

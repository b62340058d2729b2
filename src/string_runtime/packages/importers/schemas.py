"""JSON Schemas, reduced to what a caller needs to know: references followed, `allOf` merged.

No part of an imported document is trusted to have the type that it should, so each is read through
`mapping`, `sequence` or `text`.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from urllib.parse import unquote, urljoin

from string_runtime.errors import FormatError, NotAllowed, StringError, TooLarge
from string_runtime.packages.summary import flatten

Node = dict[str, Any]

_MOST_FILES = 5000

SCALARS = ("string", "integer", "number", "boolean")

_DEPTH = 40
_MOST_VARIANTS = 200
_MOST_JOINED = 500_000
_CHOICE = ("oneOf", "anyOf")
_OF_THE_UNION = (*_CHOICE, "$named", "discriminator")
_STRUCTURE = frozenset(("properties", "required", "items", *_CHOICE))
_PYTHON_TYPES = {str: "string", bool: "boolean", int: "integer"}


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


@dataclass(frozen=True, slots=True, eq=False)
class Schema:
    """A schema with its references followed.

    keywords:  Merged. Its `properties` and `items` are not yet reduced, so a cycle costs nothing.
    name:      The last step of the `$ref` that led here, if one did.
    kind:      One of `SCALARS`, `file`, `array` or `object`; empty for any value.
    variants:  Its `oneOf` or `anyOf`, each merged with what they share.
    """

    keywords: Node
    name: str
    kind: str
    nullable: bool
    variants: tuple[Node, ...]

    @property
    def required(self) -> list[str]:
        return list(dict.fromkeys(map(text, sequence(self.keywords.get("required")))))

    @property
    def is_list(self) -> bool:
        return self.kind == "array" and not self.variants

    @property
    def other_fields(self) -> Any:
        return self.keywords.get("additionalProperties")

    @property
    def choices(self) -> list[str]:
        values = (each for each in _values(self.keywords) if each is not None)
        return list(dict.fromkeys(map(spelled, values)))


def spelled(value: Any) -> str:
    """A value of the description, as a caller would type it."""
    if isinstance(value, str):
        return value
    pieces = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).iterencode(value)
    try:
        # YAML's aliases can make a small text a huge value, or an endless one.
        return "".join(islice(pieces, 2000))
    except (ValueError, RecursionError):
        return ""


def _values(keywords: Node) -> list[Any]:
    return [keywords["const"]] if "const" in keywords else sequence(keywords.get("enum"))


class Schemas:
    """Reduces the schemas of some documents, each of them once."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        # Each entry keeps its node alive, so that no other can take its `id`.
        self._reduced: dict[object, tuple[Any, Schema]] = {}
        self._merged: dict[int, tuple[Any, Node]] = {}
        self._joined: dict[frozenset[int], Node] = {}
        self._joins = self._renewals = 0

    def of(self, value: Any) -> Schema:
        """The same object for the same node or reference."""
        node = mapping(value)
        reference = text(node.get("$ref"))
        key = reference if reference and len(node) == 1 else id(value)
        if key not in self._reduced:
            self._reduced[key] = value, self._reduce(node)
        return self._reduced[key][1]

    def named(self, schema: Schema) -> Schema:
        """What a reference leads to, without the description that stood beside it."""
        reference = schema.keywords.get("$named")
        return self.of({"$ref": reference}) if reference else schema

    def items(self, schema: Schema) -> Schema:
        return self.of(schema.keywords.get("items"))

    def fields(self, schema: Schema) -> dict[str, Schema]:
        """What a request may hold: no read-only property, and each required name."""
        properties = mapping(schema.keywords.get("properties"))
        names = dict.fromkeys([*properties, *schema.required])
        fields = {name: self.of(properties.get(name, schema.other_fields)) for name in names}
        return {name: each for name, each in fields.items() if not each.keywords.get("readOnly")}

    def variants(self, schema: Schema) -> list[Schema]:
        return [self.of(variant) for variant in schema.variants]

    def _reduce(self, node: Node, depth: int = 0) -> Schema:
        keywords = self._merge(node, 0)
        options = sequence(keywords.get("oneOf") or keywords.get("anyOf"))[:_MOST_VARIANTS]
        merged = [self._merge(mapping(option), 0) for option in options]
        real = [each for each in merged if _types(each) != ["null"] and _values(each) != [None]]
        nullable = len(real) < len(merged)
        variants: list[Node] = []
        if options:
            shared = {key: item for key, item in keywords.items() if key not in _OF_THE_UNION}
            variants = [self._combined(shared, each) for each in real]
            if len(variants) == 1:
                inner = self._reduce(variants[0], depth + 1) if depth < _DEPTH else self.of(None)
                return replace(inner, nullable=nullable or inner.nullable)
            if union := _scalar_union(real):
                keywords, variants = union | shared, []
        nullable = nullable or "null" in _types(keywords)
        nullable = nullable or True in (keywords.get("nullable"), keywords.get("x-nullable"))
        name = text(keywords.get("$named")).rpartition("/")[2].rpartition("#")[2]
        kind = _sole({_kind(each) for each in variants or [keywords]})
        return Schema(keywords, name, kind, nullable, tuple(variants))

    def _merge(self, node: Node, depth: int) -> Node:
        reference = node.get("$ref")
        if not isinstance(reference, str) and "allOf" not in node:
            return node
        if id(node) in self._merged:
            return self._merged[id(node)][1]
        # A part that leads back to this node adds nothing to it.
        self._merged[id(node)] = node, {}
        merged = {key: item for key, item in node.items() if key not in ("$ref", "allOf")}
        parts = [mapping(part) for part in sequence(node.get("allOf"))]
        if isinstance(reference, str):
            parts.insert(0, self._documents.target(reference))
        inherited: Node = {}
        for part in parts if depth < _DEPTH else ():
            inherited = self._combined(inherited, self._merge(part, depth + 1))
        if isinstance(reference, str) and "allOf" not in node:
            inherited["$named"] = reference
        merged = self._combined(inherited, merged)
        self._merged[id(node)] = node, merged
        return merged

    def _combined(self, base: Node, own: Node) -> Node:
        """Both sets of rules. `own` wins a conflict."""
        merged = base | own
        if not (_STRUCTURE.isdisjoint(own) or _STRUCTURE.isdisjoint(base)):
            merged.pop("$named", None)
        if "properties" in own and "properties" in base:
            theirs, ours = mapping(base["properties"]), mapping(own["properties"])
            both = {name: self._both(theirs[name], ours[name]) for name in ours.keys() & theirs}
            merged["properties"] = theirs | ours | both
        if "required" in own and "required" in base:
            names = map(text, sequence(base["required"]) + sequence(own["required"]))
            merged["required"] = list(dict.fromkeys(names))
        return merged

    def allow_more(self) -> None:
        """After a schema has used up the limit, those that follow get a part of it anew."""
        if self._joins > _MOST_JOINED:
            self._renewals += 1
            self._joins = _MOST_JOINED - (_MOST_JOINED >> self._renewals)

    def _both(self, first: Any, second: Any) -> Any:
        """The same node for the same parts, or a cycle would go on making new schemas."""
        nodes = (mapping(first), mapping(second))
        listed = [part for node in nodes for part in sequence(node.get("$parts")) or [node]]
        parts = {id(part): part for part in listed}
        if len(parts) == 1:
            return first
        self._joins += 1
        if self._joins > _MOST_JOINED:
            raise TooLarge(f"The description's schemas combine in over {_MOST_JOINED:,} ways.")
        listed = list(parts.values())
        return self._joined.setdefault(frozenset(parts), {"allOf": listed, "$parts": listed})


def _scalar_union(options: list[Node]) -> Node:
    """Options of one scalar type, such as a list of constants, are that type."""
    kinds = {_kind(each) for each in options}
    kind = "number" if kinds == {"integer", "number"} else _sole(kinds)
    if kind not in SCALARS:
        return {}
    if all(map(_values, options)):
        return {"type": kind, "enum": [value for each in options for value in _values(each)]}
    formats = {text(each.get("format")) for each in options}
    return {"type": kind, "format": "" if "" in formats else " or ".join(sorted(formats))}


def _types(keywords: Node) -> list[str]:
    declared = keywords.get("type")
    return [text(each).lower() or "null" for each in sequence(declared)] or [text(declared).lower()]


def _kind(keywords: Node) -> str:
    types = [each for each in _types(keywords) if each != "null"]
    if len(types) > 1:
        return "number" if sorted(types) == ["integer", "number"] else ""
    kind = types[0] if types else ""
    raw = "contentMediaType" in keywords and "contentEncoding" not in keywords and not kind
    if kind == "file" or raw or (keywords.get("format") == "binary" and kind in ("string", "")):
        return "file"
    if kind in (*SCALARS, "array", "object"):
        return kind
    if not keywords.keys().isdisjoint(("properties", "additionalProperties", "required")):
        return "object" if "properties" in keywords or keywords.get("required") is not True else ""
    if "items" in keywords:
        return "array"
    values = (each for each in _values(keywords) if each is not None)
    return _sole({_PYTHON_TYPES.get(type(each), "") for each in values})


def _sole(kinds: set[str]) -> str:
    """The kind that all have in common, if there is one."""
    return kinds.pop() if len(kinds) == 1 else ""

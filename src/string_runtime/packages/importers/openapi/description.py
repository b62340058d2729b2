"""Reads an OpenAPI description, JSON or YAML, and gives the parts of 2.0 as 3.x would write them.

OpenAPI asks for YAML 1.2, where `no`, `on` and `2020-01-01` are text and every key is text.
PyYAML's constructor follows 1.1 and recurses without a limit, so only its parser is used.
"""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urldefrag, urlsplit

import yaml

from string_runtime.errors import FormatError, NotAllowed
from string_runtime.packages.importers.schemas import Documents, Node, mapping, sequence, text
from string_runtime.sfmd.body_template import FORM, JSON, encoding_of

_LOCAL_REFERENCE = re.compile(rb"""\$ref["']?\s*:\s*["']?\s*file:""", re.IGNORECASE)

_MULTIPART = "multipart/form-data"
# Any other is taken for `csv`, the default.
_COLLECTION_FORMATS: dict[str, Node] = {
    "ssv": {"style": "spaceDelimited"},
    "pipes": {"style": "pipeDelimited"},
    "tsv": {"style": "tabDelimited"},
    "multi": {"explode": True},
}

_DEPTH = 500
_MOST_MERGED = 2_000_000
_NULL_OR_TRUTH = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})")
_FRACTION = re.compile(r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")
_NO_KEY = object()


class Description(Documents):
    """An OpenAPI description, with the files that it refers to."""

    def __init__(self, data: bytes, uri: str, read: Callable[[str], bytes]) -> None:
        uri = urldefrag(uri).url
        super().__init__(_load(data, uri), uri, lambda other: _load(read(other), other))
        version = text(self.root.get("openapi") or self.root.get("swagger"))
        if not re.match(r"[23]\b", version):
            raise FormatError(f"OpenAPI {version[:20] or '?'} is not read; 2.0 to 3.2 are.")
        self.is_swagger = version.startswith("2")

    def servers(self) -> Any:
        if not self.is_swagger:
            return self.root.get("servers")
        path = "/" + text(self.root.get("basePath")).lstrip("/")
        host = text(self.root.get("host")).rstrip("/")
        if not host or "://" in host:
            return [{"url": host + path}]
        schemes = sequence(self.root.get("schemes")) or [urlsplit(self.uri).scheme]
        scheme = "http" if "http" in schemes and "https" not in schemes else "https"
        return [{"url": f"{scheme}://{host}{path}"}]

    def security_schemes(self) -> dict[str, Node]:
        if self.is_swagger:
            declared = mapping(self.root.get("securityDefinitions"))
            declared = {name: _swagger_security(mapping(each)) for name, each in declared.items()}
        else:
            declared = mapping(mapping(self.root.get("components")).get("securitySchemes"))
        return {name: self.resolve(each) for name, each in declared.items()}


def _swagger_security(scheme: Node) -> Node:
    if scheme.get("type") == "basic":
        return {"type": "http", "scheme": "basic"}
    if scheme.get("flow") == "application":
        return scheme | {"flows": {"clientCredentials": scheme}}
    return scheme


def from_swagger(
    description: Description, operation: Node, parameters: list[Node]
) -> tuple[Node, list[Node]]:
    """A 2.0 operation with its `requestBody` and `responses`, and its other parameters."""
    root = description.root
    consumes = list(map(text, sequence(operation.get("consumes") or root.get("consumes"))))
    produces = list(map(text, sequence(operation.get("produces") or root.get("produces"))))
    responses = mapping(operation.get("responses"))
    success = next((responses[status] for status in responses if status.startswith("2")), None)
    result = {"schema": description.resolve(success).get("schema")}
    offered = dict.fromkeys(produces or [JSON], result)
    upgraded = operation | {"responses": {"200": {"content": offered}}}
    if fields := [each for each in parameters if each.get("in") == "formData"]:
        upgraded["requestBody"] = {"content": _swagger_form(fields, consumes)}
    for body in (each for each in parameters if each.get("in") == "body"):
        content = {media: {"schema": body.get("schema")} for media in consumes or [JSON]}
        upgraded["requestBody"] = body | {"content": content}
    others = (each for each in parameters if each.get("in") not in ("body", "formData"))
    styled = [each | _swagger_style(each) | {"schema": _swagger_schema(each)} for each in others]
    return upgraded, styled


def _swagger_schema(parameter: Node) -> Node:
    own = {key: value for key, value in parameter.items() if key not in ("required", "schema")}
    return mapping(parameter.get("schema")) or own


def _swagger_style(parameter: Node) -> Node:
    if parameter.get("type") != "array":
        return {}
    return _COLLECTION_FORMATS.get(text(parameter.get("collectionFormat")), {"explode": False})


def _swagger_form(fields: list[Node], consumes: list[str]) -> Node:
    encodings = {encoding_of(media) for media in consumes}
    has_file = any(each.get("type") == "file" for each in fields)
    multipart = has_file or ("multipart" in encodings and "form" not in encodings)
    named = {text(each.get("name")): each for each in fields}
    schema = {
        "properties": {name: _swagger_schema(each) for name, each in named.items()},
        "required": [name for name, each in named.items() if each.get("required")],
    }
    encoding = {name: _swagger_style(each) for name, each in named.items()}
    return {_MULTIPART if multipart else FORM: {"schema": schema, "encoding": encoding}}


class _SpelledFloat(float):
    """Remembers its spelling, since `version: 1.10` is not `1.1`."""

    spelling = ""

    def __str__(self) -> str:
        return self.spelling


def _load(data: bytes, uri: str) -> Any:
    if not uri.startswith("file:") and _LOCAL_REFERENCE.search(data):
        raise NotAllowed("A remote description may not refer to a local file.")
    label = uri.partition("?")[0].rpartition("/")[2] or "The description"
    source = data.decode("utf-8-sig", errors="replace")
    fault: Exception | None = None
    if source.lstrip().startswith("{"):
        try:
            return json.loads(source, strict=False)
        except (ValueError, RecursionError) as error:
            fault = error
    try:
        return from_yaml(source)
    except (yaml.YAMLError, ValueError) as error:
        if fault:
            raise FormatError(f"{label} is not valid JSON: {fault}.") from fault
        mark = getattr(error, "problem_mark", None)
        place = f"{label}:{mark.line + 1}" if mark else label
        reason = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise FormatError(f"{place}: not valid YAML: {reason}.") from error


def from_yaml(source: str) -> Any:
    documents: list[Any] = []
    anchors: dict[str, Any] = {}
    merged = 0
    # Each open collection, with the key that awaits its value.
    stack: list[list[Any]] = [[documents, _NO_KEY]]
    for event in yaml.parse(source, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            merged += _merge_keys(stack.pop()[0], _MOST_MERGED - merged)
        if not isinstance(event, yaml.NodeEvent):
            continue
        parent, key = stack[-1]
        is_key = isinstance(parent, dict) and key is _NO_KEY
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"*{event.anchor} has no anchor")
            value = anchors[event.anchor]
        elif isinstance(event, yaml.ScalarEvent):
            value = event.value if is_key or not event.implicit[0] else _plain(event.value)
        else:
            value = {} if isinstance(event, yaml.MappingStartEvent) else []
        if event.anchor:
            anchors[event.anchor] = value
        if is_key:
            stack[-1][1] = "" if isinstance(value, dict | list) else str(value)
        elif isinstance(parent, dict):
            parent[key], stack[-1][1] = value, _NO_KEY
        else:
            parent.append(value)
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append([value, _NO_KEY])
        if len(stack) > _DEPTH:
            raise ValueError(f"nested over {_DEPTH} deep")
    return documents[0] if documents else None


def _plain(scalar: str) -> Any:
    """The value of an unquoted scalar."""
    if len(scalar) <= 5 and scalar.lower() in _NULL_OR_TRUTH:
        return _NULL_OR_TRUTH[scalar.lower()]
    if _INTEGER.fullmatch(scalar):
        return int(scalar)
    if _FRACTION.fullmatch(scalar):
        number = _SpelledFloat(scalar)
        number.spelling = scalar
        return number
    return scalar


def _merge_keys(collection: Any, room: int) -> int:
    """How many keys `<<` brought in."""
    if not isinstance(collection, dict) or "<<" not in collection:
        return 0
    merged, count = collection.pop("<<"), 0
    for source in map(mapping, sequence(merged) or [merged]):
        count += len(source)
        if count > room:
            raise ValueError(f"`<<` copies over {_MOST_MERGED:,} keys")
        for key, value in list(source.items()):
            collection.setdefault(key, value)
    return count

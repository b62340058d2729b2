"""The parts of a 2.0 description that differ from 3.x, as 3.x would write them."""

from urllib.parse import urlsplit

from string_runtime.packages.importers.openapi.description import Description
from string_runtime.packages.importers.schema.documents import Node, mapping, sequence, text
from string_runtime.sfmd.body_template import FORM, JSON, encoding_of

_MULTIPART = "multipart/form-data"
_STYLES = {
    "csv": {"explode": False},
    "ssv": {"style": "spaceDelimited"},
    "pipes": {"style": "pipeDelimited"},
    "tsv": {"style": "tabDelimited"},
    "multi": {"explode": True},
}


def servers(description: Description) -> list[Node]:
    root, source = description.root, urlsplit(description.uri)
    path = "/" + text(root.get("basePath")).lstrip("/")
    if not (host := text(root.get("host")).rstrip("/")):
        return [{"url": path}]
    schemes = sequence(root.get("schemes")) or [source.scheme]
    scheme = "http" if "http" in schemes and "https" not in schemes else "https"
    return [{"url": host + path if "://" in host else f"{scheme}://{host}{path}"}]


def security_schemes(root: Node) -> Node:
    def upgraded(scheme: Node) -> Node:
        if scheme.get("type") == "basic":
            return {"type": "http", "scheme": "basic"}
        if scheme.get("flow") == "application":
            return scheme | {"flows": {"clientCredentials": scheme}}
        return scheme

    declared = mapping(root.get("securityDefinitions"))
    return {name: upgraded(mapping(scheme)) for name, scheme in declared.items()}


def upgrade(root: Node, operation: Node, parameters: list[Node]) -> tuple[Node, list[Node]]:
    """The operation with its `requestBody` and `responses`, and its other parameters."""
    consumes, produces = (
        [*map(text, sequence(operation.get(key) or root.get(key)))]
        for key in ("consumes", "produces")
    )
    upgraded = operation | {"responses": {"200": {"content": dict.fromkeys(produces or [JSON])}}}
    if fields := [each for each in parameters if each.get("in") == "formData"]:
        upgraded["requestBody"] = {"content": _form(fields, consumes)}
    for body in (each for each in parameters if each.get("in") == "body"):
        content = {media: {"schema": body.get("schema")} for media in consumes or [JSON]}
        upgraded["requestBody"] = body | {"content": content}
    others = (each for each in parameters if each.get("in") not in ("body", "formData"))
    return upgraded, [each | _style(each) | {"schema": _schema(each)} for each in others]


def _schema(parameter: Node) -> Node:
    own = {key: value for key, value in parameter.items() if key not in ("required", "schema")}
    return mapping(parameter.get("schema")) or own


def _style(parameter: Node) -> Node:
    if parameter.get("type") != "array":
        return {}
    return mapping(_STYLES.get(text(parameter.get("collectionFormat")), _STYLES["csv"]))


def _form(fields: list[Node], consumes: list[str]) -> Node:
    encodings = {encoding_of(media) for media in consumes}
    has_file = any(each.get("type") == "file" for each in fields)
    multipart = has_file or ("multipart" in encodings and "form" not in encodings)
    named = {text(each.get("name")): each for each in fields}
    schema = {
        "properties": {name: _schema(each) for name, each in named.items()},
        "required": [name for name, each in named.items() if each.get("required")],
    }
    encoding = {name: _style(each) for name, each in named.items()}
    return {_MULTIPART if multipart else FORM: {"schema": schema, "encoding": encoding}}

"""One operation as an action: its URL, its parameters and its request body."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib import parse

from string_runtime.packages.importers.flags import OTHER_FIELDS, Flags, bounds, with_default
from string_runtime.packages.importers.inert import plain_text, two_parts
from string_runtime.packages.importers.openapi.description import Description, from_swagger
from string_runtime.packages.importers.schemas import SCALARS, Node, Schema, mapping, sequence, text
from string_runtime.packages.summary import flatten
from string_runtime.sfmd.action import Action, Credential, Parameter, literal
from string_runtime.sfmd.action_check import HEADER_NAME
from string_runtime.sfmd.action_writer import parameter_name
from string_runtime.sfmd.body_template import JSON, encoding_of
from string_runtime.sfmd.words import quote

# The credentials that together sign a request in. None at all is also a way.
Way = tuple[Credential, ...]

_PLACES = ("query", "querystring", "header", "cookie")
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_RESOURCE_PATTERN = re.compile(r"\^?[A-Za-z]+/\[\^/\]")
_SET_BY_CLIENT = ("content-length", "host", "transfer-encoding", "connection")
_AUTHORIZATION = Credential("header", ("AUTHORIZATION",), "Authorization")
_SUMMARY = 120
_DESCRIPTION = 2000
_MOST_NEEDS = 4

_STYLES = {
    "spaceDelimited": "space",
    "pipeDelimited": "pipe",
    "tabDelimited": "tab",
    "deepObject": "deep",
    "label": "label",
    "matrix": "matrix",
}

_PREFERRED_ENCODINGS = ("json", "form", "multipart", "xml", "text")


@dataclass(frozen=True, slots=True)
class Operation:
    method: str
    path: str
    path_item: Node
    node: Node

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def name(self) -> str:
        """Its `operationId`, else its method and path, as an action's id."""
        wanted = text(self.node.get("operationId"))
        if not re.search("[A-Za-z0-9]", wanted):
            wanted = "_".join([self.method.lower(), *re.findall(r"[\w-]+", self.path)])
        return wanted if wanted == "help" else parameter_name(wanted)[:100]


@dataclass(frozen=True, slots=True)
class RequestBody:
    """A request body as parameters: one for each field of an object, else one for the whole.

    parameters: Still under their wire names.
    optional:   Nothing is sent unless a field is given.
    needs:      Sets of fields, of which a call must give one. A field may have a fixed value.
    needs_any:  No field is required, yet a body without any is refused.
    """

    media: str = ""
    parameters: tuple[Parameter, ...] = ()
    optional: bool = True
    needs: tuple[dict[str, str], ...] = ()
    needs_any: bool = False


def to_action(
    description: Description,
    flags: Flags,
    operation: Operation,
    id: str,
    server: str,
    ways: tuple[Way, ...],
) -> Action:
    node = operation.node
    listed = (*sequence(operation.path_item.get("parameters")), *sequence(node.get("parameters")))
    declared = [*{_slot(each): each for each in map(description.resolve, listed) if each}.values()]
    if description.is_swagger:
        node, declared = from_swagger(description, node, declared)
    body = _request_body(flags, description.resolve(node.get("requestBody")))
    ways = ways or _authorization(declared)
    supplied = {slot(each) for way in ways for each in way}
    supplied |= {("header", name) for name in _SET_BY_CLIENT}
    if body.media:
        supplied.add(("header", "content-type"))
    slots = {_slot(each): each for each in declared}
    declared = [each for (at, name), each in slots.items() if (at, name.lower()) not in supplied]

    path = operation.path.partition("#")[0]
    in_path = _path_parameters(flags, path, declared)
    elsewhere = _other_parameters(flags, operation, declared)
    parameters = _named([*in_path, *elsewhere, *body.parameters])
    # The path's parameters come first, one for each of its placeholders.
    placeholders = dict.fromkeys(_PLACEHOLDER.findall(path))
    places = {raw: each.name for raw, each in zip(placeholders, parameters, strict=False)}
    pieces = _PLACEHOLDER.split(path if path.startswith("/") else f"/{path}")
    target = server + "".join(
        f"{{{places[piece]}}}" if index % 2 else url_text(piece)
        for index, piece in enumerate(pieces)
    )
    headers = [("Accept", _accepted(flags, node)), ("Content-Type", body.media)]
    # The client's own value would be taken for the caller's.
    unset = [(each.key, "") for each in parameters if each.key.lower() == "accept-encoding"]
    has_whole = any(each.place == "body" for each in parameters)
    sends = operation.method in ("POST", "PUT", "PATCH", "QUERY") or body.parameters
    return Action(
        id,
        operation.method,
        target,
        # Required ones first, since positionals fill them in order.
        tuple(sorted(parameters, key=lambda each: not each.needed)),
        _described(node, operation.path_item, _needs(body, parameters)),
        read_only=operation.method == "QUERY",
        headers=(*((name, literal(value)) for name, value in headers if value), *unset),
        bodiless=bool(sends) and body.optional and not has_whole,
        auth=ways,
        returns=_returned(flags, node),
    )


def url_text(written: str) -> str:
    """Imported text for a URL template, where it stands for itself."""
    return literal(parse.quote(written, safe="/:@!$&'()*+,;=%?[]|", errors="replace"))


def slot(credential: Credential) -> tuple[str, str]:
    """The place and lower-case name that a credential takes in a request."""
    if credential.kind in ("header", "query", "cookie"):
        return credential.kind, credential.name.lower()
    return "header", "authorization"


def _slot(parameter: Node) -> tuple[str, str]:
    place, name = text(parameter.get("in")), text(parameter.get("name"))
    return place, name.lower().strip() if place == "header" else name


def _authorization(declared: list[Node]) -> tuple[Way, ...]:
    """A credential that was declared as a plain header still belongs in the secret store."""
    for each in declared:
        if _slot(each) == ("header", "authorization"):
            return ((_AUTHORIZATION,),) if each.get("required") else ((_AUTHORIZATION,), ())
    return ()


def _path_parameters(flags: Flags, path: str, declared: list[Node]) -> Iterator[Parameter]:
    known = {text(each.get("name")): each for each in declared if each.get("in") == "path"}
    for raw in dict.fromkeys(_PLACEHOLDER.findall(path)):
        node = known.get(raw) or known.get(_bare(raw)) or {"in": "path", "name": raw}
        parameter = _parameter(flags, node | {"required": True})
        spans = "+" in raw or node.get("x-ms-skip-url-encoding") or node.get("x-multi-segment")
        spans = spans or _is_resource_name(raw, node, path, declared)
        yield replace(parameter, place="", reserved=parameter.reserved or bool(spans))


def _bare(raw: str) -> str:
    return raw.partition("=")[0].strip("+*")


def _is_resource_name(raw: str, node: Node, path: str, declared: list[Node]) -> bool:
    """Whether it takes a value such as `projects/p/queues/q`, as APIs in Google's style do."""
    pattern = text(mapping(node.get("schema")).get("pattern"))
    if re.search(r"=.*(?:/|\*\*)", raw) or _RESOURCE_PATTERN.match(pattern):
        return True
    # Google's own descriptions have lost the `+` of `/v1/{+name}`. All have this parameter.
    by_google = any(each.get("name") == "$.xgafv" for each in declared)
    return by_google and bool(re.search(rf"/v\d\w*/\{{{re.escape(raw)}\}}", path))


def _other_parameters(
    flags: Flags, operation: Operation, declared: list[Node]
) -> Iterator[Parameter]:
    in_path = {_bare(raw) for raw in _PLACEHOLDER.findall(operation.path)}
    whole_query = False
    for each in declared:
        place, name = text(each.get("in")), text(each.get("name")).strip()
        if place == "path" and _bare(name) in in_path:
            continue
        unfit = place in ("header", "cookie") and not HEADER_NAME.fullmatch(name)
        repeated = whole_query and place == "querystring"
        if place not in _PLACES or not name or unfit or repeated:
            note = f"{operation}: the {place or 'unplaced'} parameter {name!r} cannot be sent."
            flags.documents.note(note)
        else:
            whole_query |= place == "querystring"
            yield _parameter(flags, each | {"name": name})


def _parameter(flags: Flags, node: Node) -> Parameter:
    place, content = node["in"], mapping(node.get("content"))
    media = next(iter(content), "")
    holder = mapping(content[media]) if media else node
    schema = flags.schemas.of(holder.get("schema"))
    required = node.get("required") in (True, "true")
    parameter = flags.flag(schema, text(node["name"]), required=required, files=False, about=node)
    if encoding_of(media) == "json":
        return replace(parameter, place=place, style="json")
    item = flags.schemas.items(schema) if parameter.is_list else schema
    if not (item.kind or item.variants):
        parameter = replace(parameter, type=parameter.type.replace("json", "string"), shape="")
    # A server that checks requests by this description trips over a default such as `"true"` for
    # a boolean, unless the request spells the value out.
    default = schema.keywords.get("default")
    quoted = isinstance(default, str) and schema.kind in ("boolean", "integer", "number", "array")
    if quoted or (schema.kind == "string" and isinstance(default, int)):
        parameter = with_default(parameter, schema)
    reserved = node.get("allowReserved") is True
    parameter = replace(parameter, place=place, nullable=False, reserved=reserved)
    if place in ("path", "header"):
        style = _STYLES.get(text(node.get("style")), "")
        return replace(parameter, style=style, explode=node.get("explode") is True)
    return replace(parameter, style=_form_style(node, parameter))


def _named(parameters: list[Parameter]) -> list[Parameter]:
    """Each under a flag of its own; a repeated name is told apart by its place."""
    named: dict[str, Parameter] = {}
    for each in parameters:
        name = parameter_name(each.name)
        if name in named:
            place = "body" if each.place == "field" else each.place or "path"
            name = parameter_name(f"{place}_{name}", named)
        on_wire = each.place != "body" and (each.place or each.style == "matrix")
        wire_name = each.name if on_wire and name != each.name else ""
        named[name] = replace(each, name=name, wire_name=wire_name)
    return list(named.values())


def _needs(body: RequestBody, parameters: list[Parameter]) -> str:
    if body.needs_any:
        return "Needs at least one field"
    flags = {each.key: f"--{each.name}" for each in parameters if each.place == "field"}
    options = dict.fromkeys(
        " ".join(
            f"{flags[name]} {quote(flatten(value))}" if value else flags[name]
            for name, value in fields.items()
            if name in flags
        )
        for fields in body.needs
    )
    listed = " | ".join(list(options)[:_MOST_NEEDS])
    if len(options) > _MOST_NEEDS:
        listed += " | …"
    verb = "A body needs" if body.optional else "Needs"
    return f"{verb} {listed}" if listed else ""


def _accepted(flags: Flags, node: Node) -> str:
    offered: list[str] = []
    for status, response in mapping(node.get("responses")).items():
        if status.startswith("2") or (status == "default" and not offered):
            offered += map(flatten, mapping(flags.documents.resolve(response).get("content")))
    in_json = [media for media in offered if encoding_of(media) == "json" and "*" not in media]
    if not offered:
        return "application/json, */*"
    if JSON in in_json:
        return JSON
    return ", ".join(in_json[:1] or [*dict.fromkeys(offered)][:4])


def _returned(flags: Flags, node: Node) -> str:
    """A sketch of the first successful response that is JSON with named fields."""
    for status, response in mapping(node.get("responses")).items():
        if not status.startswith("2"):
            continue
        for media, content in mapping(flags.documents.resolve(response).get("content")).items():
            schema = mapping(content).get("schema")
            is_json = encoding_of(media) == "json" or media == "*/*"
            if is_json and (sketch := flags.sketcher.returned(schema)):
                return sketch
    return ""


def _described(node: Node, path_item: Node, needs: str) -> str:
    summary = plain_text(text(node.get("summary")), _DESCRIPTION)
    details = plain_text(text(node.get("description")), _DESCRIPTION)
    if not summary or details.startswith(summary.removesuffix("…")):
        summary, details = details or plain_text(text(path_item.get("summary")), _DESCRIPTION), ""
    first, rest = two_parts(summary, _SUMMARY)
    if node.get("deprecated") is True:
        first += " (deprecated)"
    line = ". ".join(filter(None, (first, needs)))
    return f"{line}\n{rest} {flatten(details)}".replace("\n ", "\n").strip()


def _form_style(declared: Node, parameter: Parameter) -> str:
    """For a query, a cookie or a form, where members are repeated unless it says otherwise."""
    if not (parameter.is_list or parameter.takes_json):
        return ""
    style = _STYLES.get(text(declared.get("style")), "")
    if declared.get("explode") is True and style != "deep":
        return ""
    return style or ("comma" if declared.get("explode") is False else "")


def _request_body(flags: Flags, declared: Node) -> RequestBody:
    content = {
        flatten(media): flags.documents.resolve(each)
        for media, each in mapping(declared.get("content")).items()
    }
    if not content:
        return RequestBody()
    media = min(content, key=lambda each: _media_rank(flags, each, content[each]))
    schema = flags.schemas.of(content[media].get("schema"))
    encodings = mapping(content[media].get("encoding"))
    if not _is_concrete(media) and schema.kind != "file":
        if media.startswith("text/"):
            media = "text/plain"
        elif schema.keywords:
            media = JSON
    shapes = [each for each in flags.schemas.variants(schema) if each.kind == "object"] or [schema]
    has_fields = any(map(flags.schemas.fields, shapes)) and shapes[0].kind == "object"
    closed = schema.other_fields is False and not schema.variants
    if closed and not has_fields and not declared.get("required"):
        return RequestBody()
    if media == "application/form-data" and has_fields:
        # No such type exists, and its authors mean a multipart body.
        media, has_fields = "multipart/form-data", False
    if not has_fields or encoding_of(media) in ("xml", "text"):
        return RequestBody(media, (_whole_body(flags, declared, media, schema),))
    # Many descriptions forget `required: true`, so only a plain `false` makes a body optional.
    optional = declared.get("required") is False
    body = _by_fields(flags, media, shapes, encodings, optional)
    if "oneOf" in schema.keywords and sum(not each.required for each in shapes) > 1:
        # `{}` fits several variants, so `oneOf` refuses it.
        optional = declared.get("required") is not True
        body = replace(body, optional=optional, needs=_discriminators(flags, shapes))
    # An empty form is no body at all.
    never_empty = declared.get("required") is True and encoding_of(media) != "json"
    if (never_empty or bounds(schema)[0]) and not (optional or body.needs):
        return replace(body, needs_any=not any(each.required for each in body.parameters))
    return body


def _is_concrete(media: str) -> bool:
    return "/" in media and "*" not in media


def _media_rank(flags: Flags, media: str, content: Node) -> tuple[int, bool]:
    encoding, schema = encoding_of(media), flags.schemas.of(content.get("schema"))
    if encoding == "multipart":
        fields = flags.schemas.fields(schema).values()
        if any("file" in (each.kind, flags.schemas.items(each).kind) for each in fields):
            return -1, False
    return _PREFERRED_ENCODINGS.index(encoding), media.partition(";")[0] not in (JSON, "text/plain")


def _whole_body(flags: Flags, declared: Node, media: str, schema: Schema) -> Parameter:
    encoding = encoding_of(media)
    must = declared.get("required") is True
    body = flags.flag(schema, "body", required=must, files=True, about=declared)
    # JSON is also YAML, and one line of JSON Lines.
    as_json = body.type == "object" and ("yaml" in media or "json" in media)
    plain = body.type == "string" and media.startswith("text/plain")
    if encoding in ("xml", "text") and body.type != "file" and not (as_json or plain):
        readable = encoding == "xml" or media.startswith("text/") or schema.kind in SCALARS
        readable = readable or "json" in media or "yaml" in media
        kind, shape = ("string", media.partition(";")[0]) if readable else ("file", "")
        body = Parameter("body", kind, must, body.description, shape=shape, see=body.see)
    elif encoding == "multipart" and body.type == "file":
        return replace(body, name="file", place="field")
    elif encoding == "multipart" and body.type != "object":
        body = Parameter("body", "object", must, body.description)
    return replace(body, place="body")


def _by_fields(
    flags: Flags, media: str, shapes: list[Schema], encodings: Node, optional: bool
) -> RequestBody:
    """Variants of a body share one set of flags."""
    encoding = encoding_of(media)
    variants = [flags.schemas.fields(shape) for shape in shapes]
    needs = [
        {name: _fixed(fields[name]) for name in shape.required if name in fields}
        for shape, fields in zip(shapes, variants, strict=True)
    ]
    common = set.intersection(*map(set, needs))
    parameters = []
    for name, schema in flags.shared_fields(shapes):
        required = name in common and not optional
        field = flags.flag(schema, name, required=required, files=encoding == "multipart")
        if encoding != "json":
            field = _encoded(field, mapping(encodings.get(name)), encoding)
        parameters.append(replace(field, place="field"))
    others = shapes[0].other_fields
    if encoding != "multipart" and (others is True or isinstance(others, dict)):
        parameters.append(replace(OTHER_FIELDS, place="field"))
    fixed = {each.name for each in parameters if each.default is not None}
    distinct = [
        {
            name: value
            for name, value in each.items()
            if name not in fixed and (optional or value or name not in common)
        }
        for each in needs
    ]
    return RequestBody(media, tuple(parameters), optional, tuple(distinct) if all(distinct) else ())


def _discriminators(flags: Flags, shapes: list[Schema]) -> tuple[dict[str, str], ...]:
    """A field whose fixed value tells the variants apart, with what else each requires."""
    variants = [flags.schemas.fields(shape) for shape in shapes]
    for name in variants[0]:
        values = [_fixed(fields[name]) if name in fields else "" for fields in variants]
        if all(values) and len(set(values)) == len(values):
            return tuple(
                dict.fromkeys(shape.required, "") | {name: value}
                for shape, value in zip(shapes, values, strict=True)
            )
    return ()


def _fixed(schema: Schema) -> str:
    return schema.choices[0] if len(schema.choices) == 1 else ""


def _encoded(field: Parameter, declared: Node, encoding: str) -> Parameter:
    media = flatten(text(declared.get("contentType")))
    style = _form_style(declared, field)
    unstyled = "style" not in declared and "explode" not in declared
    if unstyled and encoding_of(media) == "json" and (field.is_list or field.takes_json):
        style = "json"
    elif unstyled and encoding == "form" and field.takes_json:
        style = "deep"
    exact = encoding == "multipart" and _is_concrete(media) and "," not in media
    return replace(field, style=style, media=media if exact else "")

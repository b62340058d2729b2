"""One operation as an action."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from string_runtime.packages.importers.openapi import swagger
from string_runtime.packages.importers.openapi.bodies import (
    STYLES,
    RequestBody,
    form_style,
    request_body,
)
from string_runtime.packages.importers.openapi.description import Description
from string_runtime.packages.importers.openapi.security import Way, slot
from string_runtime.packages.importers.openapi.servers import url_text
from string_runtime.packages.importers.schema.documents import Node, mapping, sequence, text
from string_runtime.packages.importers.schema.flags import Flags, with_default
from string_runtime.packages.importers.schema.prose import plain, two_parts
from string_runtime.packages.summary import flatten
from string_runtime.sfmd.action import Action, Credential, Parameter, literal
from string_runtime.sfmd.action_check import HEADER_NAME
from string_runtime.sfmd.action_writer import parameter_name
from string_runtime.sfmd.body_template import JSON, encoding_of
from string_runtime.sfmd.words import quote

_PLACES = ("path", "query", "querystring", "header", "cookie")
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_RESOURCE_PATTERN = re.compile(r"\^?[A-Za-z]+/\[\^/\]")
_SET_BY_CLIENT = ("content-length", "host", "transfer-encoding", "connection")
_AUTHORIZATION = Credential("header", ("AUTHORIZATION",), "Authorization")
_SUMMARY = 120
_DESCRIPTION = 2000
_MOST_NEEDS = 4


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
        node, declared = swagger.upgrade(description.root, node, declared)
    body = request_body(flags, description.resolve(node.get("requestBody")))
    ways = ways or _authorization(declared)
    supplied = {slot(each) for way in ways for each in way}
    supplied |= {("header", name) for name in _SET_BY_CLIENT}
    supplied |= {("header", "content-type")} if body.media else set()
    declared = [
        each for each in declared if (_slot(each)[0], _slot(each)[1].lower()) not in supplied
    ]

    path = operation.path.partition("#")[0]
    found = [
        *_path_parameters(flags, path, declared),
        *_other_parameters(flags, operation, declared),
    ]
    parameters = _named([*found, *body.parameters])
    names = iter(each.name for each in parameters)
    places = {raw: next(names) for raw in dict.fromkeys(_PLACEHOLDER.findall(path))}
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
    )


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
        if place not in _PLACES[1:] or not name or unfit or repeated:
            note = f"{operation}: the {place or 'unplaced'} parameter {name!r} cannot be sent."
            flags.documents.note(note)
        else:
            whole_query |= place == "querystring"
            yield _parameter(flags, each | {"name": name})


def _parameter(flags: Flags, node: Node) -> Parameter:
    place, content = node["in"], mapping(node.get("content"))
    media = next(iter(content), "")
    schema = flags.schemas.of(
        mapping(content[media]).get("schema") if media else node.get("schema")
    )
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
    in_pairs = place not in ("path", "header")
    return replace(
        parameter,
        place=place,
        nullable=False,
        style=form_style(node, parameter) if in_pairs else STYLES.get(text(node.get("style")), ""),
        explode=not in_pairs and node.get("explode") is True,
        reserved=node.get("allowReserved") is True,
    )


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
    listed = " | ".join([*options][:_MOST_NEEDS] + ["…"] * (len(options) > _MOST_NEEDS))
    return listed and f"{'A body needs' if body.optional else 'Needs'} {listed}"


def _accepted(flags: Flags, node: Node) -> str:
    offered: list[str] = []
    for status, response in mapping(node.get("responses")).items():
        if status.startswith("2") or (status == "default" and not offered):
            offered += map(flatten, mapping(flags.documents.resolve(response).get("content")))
    in_json = [media for media in offered if encoding_of(media) == "json" and "*" not in media]
    if JSON in in_json or not offered:
        return JSON if offered else "application/json, */*"
    return ", ".join(in_json[:1] or [*dict.fromkeys(offered)][:4])


def _described(node: Node, path_item: Node, needs: str) -> str:
    summary = plain(node.get("summary"), _DESCRIPTION)
    details = plain(node.get("description"), _DESCRIPTION)
    if not summary or details.startswith(summary.removesuffix("…")):
        summary, details = details or plain(path_item.get("summary"), _DESCRIPTION), ""
    first, rest = two_parts(summary, _SUMMARY)
    first += " (deprecated)" if node.get("deprecated") is True else ""
    line = ". ".join(filter(None, (first, needs)))
    return f"{line}\n{rest} {flatten(details)}".replace("\n ", "\n").strip()

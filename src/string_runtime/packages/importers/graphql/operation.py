"""One field of a schema as an action: its typed parameters, its selection and what comes back."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import graphql
from graphql import GraphQLEnumType, GraphQLInputObjectType, GraphQLNamedType, GraphQLSchema
from graphql.utilities import get_default_value_ast

from string_runtime.actions.graphql.fields import (
    FieldArgument,
    FieldPath,
    connection_of,
    fields_of,
    is_list,
    listing_of,
    named,
)
from string_runtime.actions.graphql.selection import Selected, as_selection, default_selection
from string_runtime.actions.paging_styles import controls_of
from string_runtime.packages.importers.graphql.reference import page_of
from string_runtime.packages.importers.inert import plain_text, two_parts
from string_runtime.packages.summary import flatten
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.graphql import SELECT
from string_runtime.sfmd.sketch import MORE, SketchField, unit_of

_TYPES = {"String": "string", "ID": "string", "Int": "integer", "Float": "number"}
_TYPES |= {"Boolean": "boolean"}
# Any other scalar of the schema's own is passed on as the JSON value that it is given as.
_TEXT_SCALAR = re.compile(
    r"(?i).*(date|time|timestamptz|ur[il]|id|email|string|html|text|name|decimal|cursor)"
)
_PAGE_ARGUMENTS = {
    "first": "Rows in one page",
    "after": "A page's endCursor",
    "last": "Rows, from the end",
    "before": "A page's startCursor",
}
_DESCRIPTION = 600
_FIRST_LINE = 80
_SHAPE_CHARACTERS = 200
_INNER_SHAPE_CHARACTERS = 40
_CHOICE_CHARACTERS = 60
_SHAPE_DEPTH = 2


class FieldActions:
    """Makes the actions of one schema. `usual` has the address and the ways to sign in."""

    def __init__(self, schema: GraphQLSchema, usual: Action) -> None:
        self._schema = schema
        self._usual = usual
        self._results: dict[tuple[str, bool], tuple[Parameter, tuple[SketchField, ...]]] = {}

    def action(self, path: FieldPath, id: str) -> Action:
        field, reads = path.field, path.operation == "query"
        is_connection = reads and connection_of(field) is not None
        parameters = [_parameter(path, each, is_connection) for each in path.arguments()]
        about = _described(field.description, field.deprecation_reason, _DESCRIPTION)
        action = replace(self._usual, id=id, parameters=tuple(parameters), description=about)
        controls = controls_of(action)
        listing = listing_of(field, controls) if reads else None
        paging: tuple[tuple[str, str], ...] = ()
        if is_connection:
            size = (("size", "first"),) if "first" in field.args else ()
            paging = (*size, ("cursor", "after"))
        elif controls.positions and not (listing or (reads and is_list(field.type))):
            paging = (("none", ""),)
        result = listing.row_type if listing else named(field.type)
        returns = str(field.type).replace("!", "")
        if graphql.is_composite_type(result):
            select, members = self._result(result, is_payload=not reads)
            parameters.append(select)
            returns = str(SketchField("", "", bool(listing) or is_list(field.type), members))
        return replace(
            action,
            parameters=tuple(parameters),
            read_only=reads,
            graphql=str(path),
            paging=paging,
            returns=returns,
        )

    def _result(
        self, type: GraphQLNamedType, *, is_payload: bool
    ) -> tuple[Parameter, tuple[SketchField, ...]]:
        """The first action to give a type also names its other fields, for a search to find."""
        if known := self._results.get((type.name, is_payload)):
            return known
        selected = default_selection(self._schema, type, is_payload=is_payload)
        select = Parameter(
            SELECT,
            "string[]",
            description=f"Fields of {type.name}",
            default=as_selection(selected),
            shape="fields",
            see=page_of(type),
        )
        members = _sketch(selected)
        self._results[type.name, is_payload] = select, members
        usual = {each.name for each in selected} | {"clientMutationId"}
        fields = fields_of(type)
        others = [name for name in fields if name not in usual]
        others = [name for name in others if not fields[name].deprecation_reason]
        return replace(select, keys=f"{{{', '.join(others)}}}" if others else ""), members


def _parameter(path: FieldPath, given: FieldArgument, is_connection: bool) -> Parameter:
    argument, type = given.argument, named(given.argument.type)
    if is_connection and given.flag in _PAGE_ARGUMENTS:
        kind = "integer" if given.flag in ("first", "last") else "string"
        return Parameter(given.flag, kind, description=_PAGE_ARGUMENTS[given.flag])
    required = graphql.is_required_argument(argument)
    about = _described(argument.description, argument.deprecation_reason, _FIRST_LINE)
    # The server applies its own default, so that is only told.
    default = get_default_value_ast(argument)
    if default and not isinstance(default, graphql.NullValueNode):
        first, _, rest = about.partition("\n")
        about = f"{first} (default {flatten(graphql.print_ast(default))[:60]})\n{rest}".strip()
    parameter = Parameter(given.flag, _kind(type), required, about)
    if isinstance(type, GraphQLEnumType):
        parameter = replace(parameter, choices=tuple(type.values))
    elif isinstance(type, GraphQLInputObjectType):
        shape = _shape(argument.type, _SHAPE_CHARACTERS, 0)
        parameter = replace(parameter, shape=shape, see=page_of(type) if MORE in shape else "")
    elif type.name not in _TYPES:
        parameter = replace(parameter, shape=type.name)
    if str(argument.type).startswith("[["):
        return replace(parameter, type="json", choices=(), shape=str(argument.type))
    if is_list(argument.type):
        return replace(parameter, type=f"{parameter.type}[]")
    # In a mutation, null is how a value is cleared.
    is_optional = not graphql.is_non_null_type(argument.type)
    return replace(parameter, nullable=is_optional and path.operation == "mutation")


def _kind(type: GraphQLNamedType) -> str:
    if isinstance(type, GraphQLInputObjectType):
        return "object"
    if isinstance(type, GraphQLEnumType) or _TEXT_SCALAR.fullmatch(type.name):
        return "string"
    return _TYPES.get(type.name, "json")


def _described(description: str | None, deprecation: str | None, first_line: int) -> str:
    first, rest = two_parts(plain_text(description or "", _DESCRIPTION), first_line)
    if deprecation:
        first, rest = f"Deprecated. {first}".strip(), f"{rest} {flatten(deprecation)}".strip()
    return f"{first}\n{rest}".strip()


def _shape(type: graphql.GraphQLInputType, room: int, depth: int) -> str:
    """A value that is sent, as in `{title,tags?:[string],…}`: what it needs, and what else fits."""
    inner = named(type)
    if isinstance(inner, GraphQLEnumType):
        shape = "|".join(_fitting(inner.values, _CHOICE_CHARACTERS))
    elif not isinstance(inner, GraphQLInputObjectType):
        shape = _TYPES.get(inner.name, inner.name)
    elif depth >= _SHAPE_DEPTH:
        shape = f"{{{MORE}}}"
    else:
        needed, optional = [], []
        for name, field in inner.fields.items():
            if name == "clientMutationId" or field.deprecation_reason:
                continue
            member = _shape(field.type, _INNER_SHAPE_CHARACTERS, depth + 1)
            if graphql.is_required_input_field(field):
                needed.append(f"{name}:{member}".removesuffix(":string"))
            else:
                optional.append(f"{name}?:{member}".removesuffix(":string"))
        left = room - sum(map(len, needed))
        shape = "{" + ",".join([*needed, *_fitting(optional, left)]) + "}"
    return f"[{shape}]" if is_list(type) else shape


def _fitting(items: Iterable[str], room: int) -> list[str]:
    """Those that fit, in their order, where the shorter have first claim."""
    listed = list(items)
    kept = set()
    for item in sorted(listed, key=len):
        room -= len(item) + 1
        if room >= 0:
            kept.add(item)
    fitting = [item for item in listed if item in kept]
    return fitting if len(fitting) == len(listed) else [*fitting, MORE]


def _sketch(selected: Iterable[Selected]) -> tuple[SketchField, ...]:
    """The fields of all fragments count as the object's own."""
    return tuple({each.name: each for each in _sketch_fields(selected)}.values())


def _sketch_fields(selected: Iterable[Selected]) -> Iterator[SketchField]:
    for each in selected:
        if each.field:
            inner = _sketch(each.members)
            note = _note(each.name, each.field)
            yield SketchField(each.alias or each.name, note, is_list(each.field.type), inner)
        elif each.members:
            yield from _sketch_fields(each.members)
        else:
            yield SketchField(each.name)


def _note(name: str, field: graphql.GraphQLField) -> str:
    type = named(field.type)
    if isinstance(type, GraphQLEnumType):
        listed = "|".join(type.values)
        return listed if len(listed) <= _CHOICE_CHARACTERS else ""
    return unit_of(name, field.description or "") if type.name in ("Int", "Float") else ""

"""The field behind an action: the way to it, its arguments, and where it keeps a list's rows."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphql import (
    GraphQLArgument,
    GraphQLField,
    GraphQLNamedType,
    GraphQLSchema,
    GraphQLType,
    OperationType,
    get_named_type,
    get_nullable_type,
    is_composite_type,
    is_list_type,
    is_required_argument,
)

from string_runtime.actions.paging_styles import Controls, has_usual_name
from string_runtime.errors import FormatError
from string_runtime.sfmd.action_writer import parameter_name
from string_runtime.sfmd.graphql import SELECT

_ABOUT_THE_LIST = re.compile(r"(?i).*(info|pag|meta|total|count|cursor|next|more|limit|offset).*")
_TOTAL = re.compile(r"total_?[cC]ount|total|count")
_PAGE_INFO = ("hasNextPage", "endCursor")
_PAGE_INFO_BACKWARDS = ("hasPreviousPage", "startCursor")


class FieldStep(NamedTuple):
    name: str
    field: GraphQLField


class FieldArgument(NamedTuple):
    """`flag` names the action's parameter and the query's variable; `step` counts from the root."""

    flag: str
    step: int
    name: str
    argument: GraphQLArgument


class FieldPath(NamedTuple):
    """The way from `query` or `mutation` down to one field."""

    operation: str
    steps: tuple[FieldStep, ...]

    def __str__(self) -> str:
        return f"{self.operation} {'.'.join(self.names)}"

    @property
    def names(self) -> list[str]:
        return [step.name for step in self.steps]

    @property
    def field(self) -> GraphQLField:
        return self.steps[-1].field

    def arguments(self) -> Iterator[FieldArgument]:
        """Those of every step. A repeated name gets its field's in front: `label_name`."""
        taken = {SELECT}
        for index, step in enumerate(self.steps):
            for name, argument in step.field.args.items():
                flag = parameter_name(f"{step.name}_{name}" if name in taken else name, taken)
                taken.add(flag)
                yield FieldArgument(flag, index, name, argument)


def find_path(schema: GraphQLSchema, stated: str) -> FieldPath:
    """`stated` is an action's `graphql:` line, such as `query repository.issues`."""
    operation, _, dotted = stated.partition(" ")
    owner: GraphQLNamedType | None = schema.get_root_type(OperationType(operation))
    steps = []
    for name in dotted.split("."):
        field = fields_of(owner).get(name)
        if field is None:
            raise FormatError(f"The app's schema has no {stated}.")
        steps.append(FieldStep(name, field))
        owner = named(field.type)
    return FieldPath(operation, tuple(steps))


def named(type: GraphQLType) -> GraphQLNamedType:
    """The type inside any lists and `!`."""
    return get_named_type(type)


def is_list(type: GraphQLType) -> bool:
    return is_list_type(get_nullable_type(type))  # type: ignore[call-overload]


def fields_of(type: GraphQLNamedType | None) -> dict[str, GraphQLField]:
    """None for a union, a scalar or an enum."""
    return getattr(type, "fields", {})


def needs_arguments(field: GraphQLField) -> bool:
    return any(map(is_required_argument, field.args.values()))


class Listing(NamedTuple):
    """An object that holds one page of a list, such as a Relay connection.

    rows:      Its field that holds them, and `row_type` the type of one.
    in_edges:  Each row is the `node` of an edge.
    about:     Its other fields that tell of the list, as a selection.
    """

    rows: str
    row_type: GraphQLNamedType
    in_edges: bool
    about: str
    is_connection: bool


def listing_of(field: GraphQLField, controls: Controls) -> Listing | None:
    """`controls` are those of the field's arguments that choose a page."""
    if connection := connection_of(field):
        return connection
    fields = fields_of(named(field.type))
    if is_list(field.type) or "id" in fields or not (controls.positions or controls.size):
        return None
    lists = [name for name, each in fields.items() if is_list(each.type)]
    lists = [name for name in lists if len(lists) == 1 or has_usual_name((name,))]
    others = [name for name in fields if name not in lists and _ABOUT_THE_LIST.fullmatch(name)]
    if len(lists) != 1 or not (others or has_usual_name((lists[0],))):
        return None
    about = " ".join(filter(None, (_with_scalars(name, fields[name]) for name in others)))
    return Listing(lists[0], named(fields[lists[0]].type), False, about, is_connection=False)


def connection_of(field: GraphQLField) -> Listing | None:
    fields = fields_of(named(field.type))
    if is_list(field.type) or "pageInfo" not in fields or "after" not in field.args:
        return None
    if not fields_of(named(fields["pageInfo"].type)).keys() >= set(_PAGE_INFO):
        return None
    totals = [name for name in fields if _TOTAL.fullmatch(name) and _is_scalar(fields[name])]
    about = " ".join(totals[:1])
    edge = fields_of(named(fields["edges"].type)) if "edges" in fields else {}
    if "node" in edge and "nodes" not in fields:
        return Listing("nodes", named(edge["node"].type), True, about, is_connection=True)
    lists = [name for name, each in fields.items() if is_list(each.type)]
    if not lists:
        return None
    rows = "nodes" if "nodes" in lists else lists[0]
    return Listing(rows, named(fields[rows].type), False, about, is_connection=True)


def page_info(field: GraphQLField, *, backwards: bool) -> Sequence[str]:
    """The members of a connection's `pageInfo` that lead on: whether to go, and from where."""
    members = fields_of(named(fields_of(named(field.type))["pageInfo"].type))
    if backwards and members.keys() >= set(_PAGE_INFO_BACKWARDS):
        return _PAGE_INFO_BACKWARDS
    return _PAGE_INFO


def _is_scalar(field: GraphQLField) -> bool:
    return not is_composite_type(named(field.type)) and not needs_arguments(field)


def _with_scalars(name: str, field: GraphQLField) -> str:
    """The selection of a scalar, or of an object with all its scalars."""
    if _is_scalar(field):
        return name
    inner = [key for key, each in fields_of(named(field.type)).items() if _is_scalar(each)]
    if not inner or needs_arguments(field):
        return ""
    return f"{name}{{{' '.join(inner)}}}"

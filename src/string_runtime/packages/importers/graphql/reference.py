"""A short file for each type of a schema, from which a caller learns what to select or send."""

from collections.abc import Iterator
from typing import Any

import graphql
from graphql import GraphQLEnumType, GraphQLNamedType, GraphQLSchema, GraphQLUnionType

from string_runtime.actions.graphql.fields import fields_of
from string_runtime.packages.summary import first_sentence

_PAGE_ARGUMENTS = ("after", "before", "last")
# A type is told with its descriptions if it then stays this short.
_DESCRIBED_CHARACTERS = 5000
_DESCRIPTION = 100


def page_of(type: GraphQLNamedType) -> str:
    return f"types/{type.name}.graphql"


def reference_files(schema: GraphQLSchema) -> dict[str, bytes]:
    """Of names that differ only in letter case, one is kept, since a disk may not tell them apart.
    The whole schema still has the other."""
    types = {
        name.lower(): type
        for name, type in schema.type_map.items()
        if not name.startswith("__") and not graphql.is_specified_scalar_type(type)
        if type is not schema.mutation_type
    }
    return {page_of(type): _text(schema, type).encode(errors="replace") for type in types.values()}


def _text(schema: GraphQLSchema, type: GraphQLNamedType) -> str:
    head = type.name
    if isinstance(type, GraphQLUnionType | graphql.GraphQLInterfaceType):
        head += f" = {' | '.join(each.name for each in schema.get_possible_types(type))}"
    members = [(head, type), *_members(type)]
    lines = [
        f"{line}  # {first_sentence(each.description or '', _DESCRIPTION)}".removesuffix("  # ")
        for line, each in members
    ]
    if sum(map(len, lines)) > _DESCRIBED_CHARACTERS:
        lines = [line for line, _ in members]
    return "\n".join(lines) + "\n"


def _members(type: GraphQLNamedType) -> Iterator[tuple[str, Any]]:
    if isinstance(type, GraphQLEnumType):
        yield from type.values.items()
    for name, field in fields_of(type).items():
        if not field.deprecation_reason:
            yield f"{name}{_arguments(getattr(field, 'args', {}))}: {field.type}", field


def _arguments(arguments: dict[str, graphql.GraphQLArgument]) -> str:
    """Those that are needed with their types, and the others by name."""
    told = [
        f"{name}: {each.type}" if graphql.is_required_argument(each) else name
        for name, each in arguments.items()
        if name not in _PAGE_ARGUMENTS or "first" not in arguments
    ]
    return f"({', '.join(told)})" if told else ""

"""The document that an action sends, checked against the schema. Nothing here has effects.

Values travel as variables. The only text of the caller's in a field's document is its selection,
which is parsed by itself first, so that it cannot close the field and go on to another.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import graphql
from graphql import GraphQLError, GraphQLField, GraphQLNamedType, GraphQLSchema

from string_runtime.actions.graphql.fields import (
    FieldPath,
    Listing,
    connection_of,
    fields_of,
    named,
    page_info,
)
from string_runtime.actions.graphql.selection import as_selection, default_selection
from string_runtime.errors import FormatError, InvalidPayload
from string_runtime.memory import large_cache
from string_runtime.phrases import clip
from string_runtime.sfmd.graphql import SCHEMA_FILE, SELECT

_KEPT_SCHEMAS = 8
_MOST_TOKENS = 20_000
_INNER_ROWS = 20
_NODES_OF_EDGES = "nodes"
_TOO_DEEP = "Not sent: the query is nested too deeply."
_FAULTS_SHOWN = 3
_FAULT_CHARACTERS = 300


class AgainstSchema(InvalidPayload):
    """A document or its values that the schema does not allow."""

    def __init__(self, faults: Sequence[GraphQLError]) -> None:
        lines = [clip(fault.message, _FAULT_CHARACTERS) for fault in faults[:_FAULTS_SHOWN]]
        super().__init__(f"Not sent: {' '.join(lines)}")


class FieldRequest(NamedTuple):
    """`rows` is the field of the result that holds a list's rows, if those were selected."""

    document: str
    rows: str = ""
    in_edges: bool = False


@large_cache(maxsize=_KEPT_SCHEMAS)
def load_schema(source: bytes) -> GraphQLSchema:
    try:
        text = source.decode("utf-8-sig")
        return graphql.build_schema(text, assume_valid=True, no_location=True)
    except (GraphQLError, TypeError, ValueError) as error:
        reason = getattr(error, "message", error)
        raise FormatError(f"The app's {SCHEMA_FILE} cannot be read: {reason}") from error


def field_request(
    schema: GraphQLSchema,
    path: FieldPath,
    listing: Listing | None,
    given: Mapping[str, Any],
    select: str,
) -> FieldRequest:
    """`select` names fields of a list's rows, or else those of the object that holds them."""
    selections = _parse_selection(select)
    try:
        if listing:
            inner, rows = _listed(schema, path.field, listing, selections)
        else:
            inner, rows = _completed(schema, named(path.field.type), selections), ""
    except RecursionError:
        raise InvalidPayload(_TOO_DEEP) from None
    in_edges = bool(listing and listing.in_edges) and rows == _NODES_OF_EDGES
    if rows and listing and listing.is_connection:
        members = page_info(path.field, backwards=goes_backwards(given))
        inner += f" pageInfo{{{' '.join(members)}}}"
    arguments = [each for each in path.arguments() if each.flag in given]
    for index, step in reversed(list(enumerate(path.steps))):
        passed = [f"{each.name}:${each.flag}" for each in arguments if each.step == index]
        inner = f"{step.name}{_in_brackets(passed)}{_braced(inner)}"
    declared = [f"${each.flag}:{each.argument.type}" for each in arguments]
    return FieldRequest(f"{path.operation}{_in_brackets(declared)}{{{inner}}}", rows, in_edges)


def goes_backwards(given: Mapping[str, Any]) -> bool:
    return "first" not in given and ("last" in given or "before" in given)


def check(
    schema: GraphQLSchema, text: str, operation: str, variables: Mapping[str, Any]
) -> list[str]:
    """Raises unless `text` is one valid `operation`. Gives the root fields that it names."""
    document = _parse(text)
    found = [
        each for each in document.definitions if isinstance(each, graphql.OperationDefinitionNode)
    ]
    if len(found) != 1:
        raise InvalidPayload(f"Not sent: give one operation, not {len(found)}.")
    (definition,) = found
    kind = definition.operation.value
    if kind == "subscription":
        raise InvalidPayload("Not sent: a subscription never ends, so it cannot be a call.")
    if schema.get_root_type(definition.operation) is None:
        raise InvalidPayload(f"Not sent: the schema has no {kind} type.")
    if kind != operation and operation == "query":
        raise InvalidPayload("Not sent: this action only reads. Give that to `mutation`.")
    definitions = definition.variable_definitions or ()
    try:
        faults = graphql.validate(schema, document, max_errors=_FAULTS_SHOWN)
        values = faults or graphql.get_variable_values(schema, definitions, dict(variables))
    except RecursionError:
        raise InvalidPayload(_TOO_DEEP) from None
    if isinstance(values, list):
        raise AgainstSchema(values)
    if unknown := variables.keys() - {each.variable.name.value for each in definitions}:
        raise InvalidPayload(f"Not sent: the query declares no variable {min(unknown)[:60]}.")
    fragments: dict[str, Sequence[graphql.SelectionNode]] = {
        each.name.value: each.selection_set.selections
        for each in document.definitions
        if isinstance(each, graphql.FragmentDefinitionNode)
    }
    return list(_root_fields(definition.selection_set.selections, fragments))


def _root_fields(
    selections: Sequence[graphql.SelectionNode],
    fragments: dict[str, Sequence[graphql.SelectionNode]],
) -> Iterator[str]:
    for node in selections:
        if isinstance(node, graphql.FieldNode):
            yield node.name.value
        elif isinstance(node, graphql.InlineFragmentNode):
            yield from _root_fields(node.selection_set.selections, fragments)
        elif isinstance(node, graphql.FragmentSpreadNode):
            yield from _root_fields(fragments.pop(node.name.value, ()), fragments)


def _parse(text: str) -> graphql.DocumentNode:
    try:
        return graphql.parse(text, no_location=True, max_tokens=_MOST_TOKENS)
    except GraphQLError as error:
        raise AgainstSchema([error]) from error
    except RecursionError:
        raise InvalidPayload(_TOO_DEEP) from None


def _parse_selection(select: str) -> Sequence[graphql.SelectionNode]:
    select = select.strip()
    if not select:
        return ()
    first, *others = _parse(select if select.startswith("{") else f"{{{select}\n}}").definitions
    if others or not isinstance(first, graphql.OperationDefinitionNode):
        raise InvalidPayload(f"--{SELECT} takes fields, such as 'id title author{{name}}'.")
    return first.selection_set.selections


def _field_names(selections: Sequence[graphql.SelectionNode]) -> list[str]:
    fields = (node for node in selections if isinstance(node, graphql.FieldNode))
    return [node.name.value for node in fields if not node.alias]


def _is_of_the_holder(
    selections: Sequence[graphql.SelectionNode], holder: GraphQLNamedType, row: GraphQLNamedType
) -> bool:
    names = set(_field_names(selections))
    return not names.isdisjoint(fields_of(holder).keys() - fields_of(row).keys())


def _completed(
    schema: GraphQLSchema, type: GraphQLNamedType, selections: Sequence[graphql.SelectionNode]
) -> str:
    """The selections as text. An object that is named without its fields gets the usual ones."""
    if not selections:
        return as_selection(default_selection(schema, type))
    written = []
    for node in selections:
        if isinstance(node, graphql.FieldNode) and node.name.value in fields_of(type):
            written.append(_field_text(schema, fields_of(type)[node.name.value], node))
        else:
            written.append(graphql.print_ast(node))
    return graphql.strip_ignored_characters(" ".join(written))


def _field_text(schema: GraphQLSchema, field: GraphQLField, node: graphql.FieldNode) -> str:
    """A connection inside a result is not paged, so it is made to say whether it is whole."""
    head = graphql.print_ast(replace(node, selection_set=None))
    selections = node.selection_set.selections if node.selection_set else ()
    listing = connection_of(field)
    if not listing:
        return head + _braced(_completed(schema, named(field.type), selections))
    inner, rows = _listed(schema, field, listing, selections)
    if rows and "first" in field.args and not node.arguments and not node.directives:
        head += f"(first:{_INNER_ROWS})"
    return head + _braced(f"{inner} pageInfo{{hasNextPage}}" if rows else inner)


def _listed(
    schema: GraphQLSchema,
    field: GraphQLField,
    listing: Listing,
    selections: Sequence[graphql.SelectionNode],
) -> tuple[str, str]:
    """The selection of a list's holder, and its field that has the rows, if any was selected."""
    holder = named(field.type)
    if _is_of_the_holder(selections, holder, listing.row_type):
        chosen = (name for name in _field_names(selections) if name in (listing.rows, "edges"))
        return _completed(schema, holder, selections), next(chosen, "")
    row = _braced(_completed(schema, listing.row_type, selections))
    if listing.in_edges:
        return f"{listing.about} edges{{node{row}}}", _NODES_OF_EDGES
    return f"{listing.about} {listing.rows}{row}", listing.rows


def _braced(selection: str) -> str:
    return f"{{{selection.strip()}}}" if selection else ""


def _in_brackets(items: Sequence[str]) -> str:
    return f"({','.join(items)})" if items else ""

"""Reads a schema: SDL, the JSON of an introspection, or the answer of an endpoint that is asked."""

import json
from collections.abc import Iterator
from typing import Any

import graphql
from graphql import GraphQLError, GraphQLSchema

from string_runtime.actions.graphql_errors import complaints_in
from string_runtime.effects.http.errors import status_error
from string_runtime.errors import FormatError, LoadError
from string_runtime.packages.importers.importer import HOW_TO_SIGN_IN, Offer
from string_runtime.phrases import some

_FROM_A_FILE = "If it keeps its schema private, install a schema file with --base-url URL."
_UNAUTHORIZED = (401, 403)
_KEYWORDS = {
    "object": "type",
    "interface": "interface",
    "input_object": "input",
    "enum": "enum",
    "union": "union",
    "scalar": "scalar",
}
# What graphql-core raises for a schema that is not well made.
_FAULTS = (GraphQLError, TypeError, KeyError, AttributeError, ValueError, RecursionError)


async def introspect(offer: Offer) -> bytes:
    """The endpoint's own account of its schema, as JSON."""
    assert offer.query
    response = await offer.query(graphql.get_introspection_query())
    data = response.body.read()
    if response.ok and b'"queryType"' in data:
        return data
    if response.status in _UNAUTHORIZED:
        raise LoadError(f"HTTP {response.status}: that endpoint needs a key. {HOW_TO_SIGN_IN}")
    try:
        complaints = complaints_in(json.loads(data).get("errors"))
    except (ValueError, AttributeError):
        complaints = []
    if complaints:
        said = str(complaints[0]).rstrip(".")
        raise LoadError(f"The endpoint gave no schema: {said}. {_FROM_A_FILE} {HOW_TO_SIGN_IN}")
    if not response.ok:
        raise status_error(response)
    raise LoadError("That address does not answer as a GraphQL endpoint does.")


def read_schema(data: bytes, label: str) -> tuple[GraphQLSchema, list[str]]:
    """The schema, and a note on whatever had to be made up for."""
    text = data.decode("utf-8-sig", errors="replace")
    try:
        if text.lstrip().startswith("{"):
            return _from_introspection(json.loads(text, strict=False)), []
        return _from_sdl(text)
    except _FAULTS as error:
        if places := getattr(error, "locations", None):
            label += f":{places[0].line}"
        reason = str(getattr(error, "message", error))[:200]
        raise FormatError(f"{label} is not a GraphQL schema: {reason}") from error


def _from_introspection(reply: Any) -> GraphQLSchema:
    return graphql.build_client_schema(reply.get("data") or reply, assume_valid=True)


def _from_sdl(text: str) -> tuple[GraphQLSchema, list[str]]:
    """One file of several, such as a subgraph's, may use or extend types that it lacks."""
    document = graphql.parse(text, no_location=True)
    nodes = document.definitions
    defined = {each.name.value for each in nodes if isinstance(each, graphql.TypeDefinitionNode)}
    defined |= graphql.specified_scalar_types.keys()
    added = {
        each.name.value: _KEYWORDS[each.kind.removesuffix("_type_extension")]
        for each in nodes
        if isinstance(each, graphql.TypeExtensionNode) and each.name.value not in defined
    }
    for node in nodes:
        for interface in getattr(node, "interfaces", None) or ():
            if interface.name.value not in defined:
                added.setdefault(interface.name.value, "interface")
    used = {name for node in nodes for name in _types_used(node)}
    undefined = sorted(used - defined - added.keys())
    added |= dict.fromkeys(undefined, "scalar")
    if added:
        more = graphql.parse(" ".join(f"{keyword} {name}" for name, keyword in added.items()))
        document = graphql.concat_ast([document, more])
    notes = [f"Not defined, so taken for scalars: {some(undefined, 8)}."] if undefined else []
    return graphql.build_ast_schema(document, assume_valid=True), notes


def _types_used(node: Any) -> Iterator[str]:
    """Those of a definition's fields, and of their arguments."""
    if isinstance(node, graphql.NamedTypeNode):
        yield node.name.value
    elif inner := getattr(node, "type", None):
        yield from _types_used(inner)
    for member in getattr(node, "fields", None) or getattr(node, "arguments", None) or ():
        yield from _types_used(member)

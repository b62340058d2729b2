"""A schema as an app: an action for each query and mutation, and for the lists below them."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlsplit

import graphql
from graphql import GraphQLSchema

from string_runtime.actions.graphql.fields import (
    FieldPath,
    FieldStep,
    connection_of,
    fields_of,
    is_list,
    named,
    needs_arguments,
)
from string_runtime.errors import FormatError, InvalidPayload
from string_runtime.packages.importers.graphql.operation import FieldActions
from string_runtime.packages.importers.graphql.reference import reference_files
from string_runtime.packages.importers.graphql.schema import introspect, read_schema
from string_runtime.packages.importers.importer import Draft, Offer, PlainOffer
from string_runtime.packages.importers.openapi.app import chosen_ways, name_by_domain
from string_runtime.packages.importers.openapi.operation import url_text
from string_runtime.packages.importers.pages import AppAction, UniqueNames, lay_out, readable
from string_runtime.phrases import some
from string_runtime.sfmd.action import Action, Parameter, literal
from string_runtime.sfmd.graphql import DOCUMENT, SCHEMA_FILE, SELECT, VARIABLES
from string_runtime.workers import in_worker

_UNSET_ENDPOINT = "$BASE_URL"
_ENDPOINT = re.compile(r"https?://[^\s/?#]+[^\s#]*", re.IGNORECASE)
_GENERIC_NAME = re.compile(r"(?i)(graphql|gql|schema|introspection|api|query|v\d+|[\W_])*")
_NAMESPACE = re.compile(r"(?i).*(mutations?|operations|ops|commands|namespace)")
# Any field below a root can be reached by selecting it, so these actions are only a convenience.
_MOST_INNER_ACTIONS = 600
_DEEPEST = 3
_RAW = {
    "query": "Send a GraphQL query of your own",
    "mutation": "Send a GraphQL mutation of your own",
}
_REMARKS = (
    f"`--{SELECT} 'id owner{{name}}'` replaces an action's usual fields."
    " A type's fields are in `types/TYPE.graphql`."
)


async def convert(offer: Offer, *, is_endpoint: bool) -> list[Draft]:
    endpoint = offer.options.get("--base-url", offer.address if is_endpoint else "")
    if endpoint and not _ENDPOINT.fullmatch(endpoint):
        raise InvalidPayload("--base-url takes a URL such as https://api.example.com/graphql.")
    plain = offer.plain
    if is_endpoint:
        plain = plain._replace(data=await introspect(offer))
    return [await asyncio.to_thread(in_worker, _graphql_app, plain, endpoint, when=plain.is_large)]


def _graphql_app(offer: PlainOffer, endpoint: str) -> Draft:
    schema, notes = read_schema(offer.data, offer.name)
    if not fields_of(schema.query_type) and not fields_of(schema.mutation_type):
        raise FormatError(f"{offer.name} has no Query or Mutation type, so nothing can be called.")
    ways = chosen_ways(offer.options["--auth"]) if "--auth" in offer.options else ()
    requires = [each.variables[0] for way in ways for each in way]
    address, mark, query = endpoint.partition("?")
    target = url_text(address) + mark + literal(query)
    if not endpoint:
        target = _UNSET_ENDPOINT
        requires.insert(0, _UNSET_ENDPOINT[1:])
        notes.insert(0, f"No endpoint is named: /set {target}, or install with --base-url URL.")
    entries = _entries(schema, Action("", "POST", target, auth=ways), notes)
    if subscriptions := list(fields_of(schema.subscription_type)):
        notes.append(f"Subscriptions never end, so are no actions: {some(subscriptions, 12)}.")
    if "Upload" in schema.type_map:
        notes.append("An argument of type Upload cannot be given: no files are sent.")
    name = _name(offer, endpoint)
    pages = lay_out(
        name,
        name,
        schema.description or "",
        entries,
        fields={"requires": requires},
        remarks=_REMARKS,
        description=f"GraphQL API: {some(list(fields_of(schema.query_type)), 12)}",
    )
    stored = graphql.print_schema(schema).encode(errors="replace")
    files = {**pages, **reference_files(schema), SCHEMA_FILE: stored}
    return Draft(name, files, notes=tuple(notes))


def _name(offer: PlainOffer, endpoint: str) -> str:
    """Its file's, or the owner of its domain where the file or path could be any API's."""
    name = re.sub(r"(?i)(\.schema)?\.(graphqls?|gql|sdl)$|\.schema$", "", offer.name)
    if _GENERIC_NAME.fullmatch(name) or name == urlsplit(endpoint).hostname:
        return name_by_domain(endpoint) or "graphql"
    return name


def _entries(schema: GraphQLSchema, usual: Action, notes: list[str]) -> list[AppAction]:
    maker, ids = FieldActions(schema, usual), UniqueNames(_RAW, separator="_")
    entries = []
    for path in _paths(schema, notes):
        try:
            action = readable(maker.action(path, ids.take("_".join(path.names))))
        except FormatError as error:
            notes.append(f"The {path} is left out: {error.message}")
            continue
        if path.operation == "query":
            topics = ("queries", *path.names)
        else:
            topics = ("mutations", *_subject(path.names[0]))
        entries.append(AppAction(action, topics))
    document = Parameter(DOCUMENT, required=True, description="Checked against the schema")
    for operation, about in _RAW.items():
        if schema.get_root_type(graphql.OperationType(operation)):
            raw = replace(usual, id=operation, description=about, graphql=operation)
            raw = replace(raw, parameters=(document, Parameter(VARIABLES, "object")))
            entries.append(AppAction(replace(raw, read_only=operation == "query"), ("raw",)))
    return entries


def _subject(name: str) -> list[str]:
    """The words of a mutation's name after its verb: `addIssueComment` is about issues."""
    words = re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", name)
    return [word.lower() for word in words[1:]]


def _paths(schema: GraphQLSchema, notes: list[str]) -> Iterator[FieldPath]:
    """Every root field, and then level by level those below that are worth an action."""
    level: list[FieldPath] = []
    for operation, root in (("query", schema.query_type), ("mutation", schema.mutation_type)):
        for name, field in fields_of(root).items():
            path = FieldPath(operation, (FieldStep(name, field),))
            if _is_namespace(path):
                level += _below(path)
            else:
                level.append(path)
    yield from level
    room = _MOST_INNER_ACTIONS
    opened: set[graphql.GraphQLNamedType] = set()
    for depth in range(1, _DEEPEST):
        parents = [path for path in level if _leads_on(schema, path)]
        if depth > 1:
            # Each type's lists are reached by one way only, whose root is the most exact.
            parents.sort(key=lambda path: -len(path.steps[0].field.args))
            first_ways = {named(path.field.type): path for path in reversed(parents)}
            parents = [path for type, path in first_ways.items() if type not in opened]
        opened |= {named(path.field.type) for path in parents}
        level = [each for path in parents for each in _below(path) if _is_worth_an_action(each)]
        if depth > 1:
            level = [path for path in level if connection_of(path.field)]
            # The lists of the most generally useful records come first: those with the most.
            level.sort(key=lambda path: -len(fields_of(named(path.steps[-2].field.type))))
        if len(level) > room and depth == 1:
            notes.append(f"{len(level) - room:,} inner fields have no action, but can be selected.")
        level = level[:room]
        room -= len(level)
        yield from level


def _below(path: FieldPath) -> Iterator[FieldPath]:
    for name, field in fields_of(named(path.field.type)).items():
        yield path._replace(steps=(*path.steps, FieldStep(name, field)))


def _is_namespace(path: FieldPath) -> bool:
    """Whether a mutation only groups others, as in `mutation { users { create(…) } }`."""
    type = named(path.field.type)
    fields = fields_of(type).values()
    if path.operation != "mutation" or is_list(path.field.type) or not fields:
        return False
    return bool(_NAMESPACE.fullmatch(type.name)) or all(each.args for each in fields)


def _leads_on(schema: GraphQLSchema, path: FieldPath) -> bool:
    """Whether it is a query for one record, whose own lists a caller may want."""
    field = path.field
    if path.operation != "query" or field.deprecation_reason or is_list(field.type):
        return False
    passed = [schema.query_type, *(named(step.field.type) for step in path.steps[:-1])]
    return named(field.type) not in passed and not connection_of(field)


def _is_worth_an_action(path: FieldPath) -> bool:
    """Whether the usual selection of its parent would leave it out."""
    field = path.field
    if field.deprecation_reason:
        return False
    parent = fields_of(named(path.steps[-2].field.type))
    if "pageInfo" in parent:
        return False
    if graphql.is_composite_type(named(field.type)):
        return bool(field.args) or (is_list(field.type) and "id" in parent)
    return needs_arguments(field) and "id" not in parent

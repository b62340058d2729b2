"""The fields that are asked for when the caller names none.

A small type comes whole. Of a large one come the fields that tell records apart and say what state
they are in, and the names of the few records that it belongs to. Nothing that comes in pages is
selected, so no list in a result is cut short unseen.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphql import (
    GraphQLField,
    GraphQLInterfaceType,
    GraphQLNamedType,
    GraphQLSchema,
    GraphQLUnionType,
    is_composite_type,
    is_enum_type,
)

from string_runtime.actions.graphql.fields import fields_of, is_list, named, needs_arguments
from string_runtime.actions.paging_styles import plain_name

TYPE_NAME = "__typename"
# The fields in which a mutation's result says why it was refused.
COMPLAINTS = re.compile(r"errors|\w*[uU]ser_?[eE]rrors")

_SMALL_TYPE = 12
_SCALARS = 9
_SCALARS_IN_BRIEF = 4
_RELATED = 3
_RELATED_OF_LARGE_TYPE = 2
_VARIANTS = 6
_MANY_VARIANTS = 16
_FEW_SCALARS = 4

# Names without their underscores and in lower case, by how much a reader wants them.
_IDENTIFYING = re.compile(
    r"id|number|login|username|name|title|namewithowner|fullname|displayname|slug|handle|key|code"
    r"|sku|identifier|oid|label"
)
_RANKS = (
    _IDENTIFYING,
    re.compile(r"state|status|type|kind|message|text|summary|description|price|amount|total"),
    re.compile(r"createdat|updatedat|url|(is)?(active|private|archived|draft|enabled|done)"),
    re.compile(r"body|content|(?!total)\w+count|\w*(?<!up)date"),
)
_MARGINAL = re.compile(
    r"viewer\w+|\w*(html|url|uri|path|text|email|databaseid)|nodeid|cursor|(can|has|any|is)\w+"
)
_SENSITIVE = re.compile(r"\w*(password|secret|apikey|privatekey|token)(hash)?")
_BELONGS_TO = re.compile(r"author|owner|creator|user|assignee|customer|state|status|category")
_PAGE_ARGUMENTS = frozenset({"first", "last", "limit", "take", "page", "after", "pagination"})


class Selected(NamedTuple):
    """A field with its own selection; or, without a `field`, a fragment on the type `name`."""

    name: str
    field: GraphQLField | None = None
    members: tuple["Selected", ...] = ()
    alias: str = ""

    def __str__(self) -> str:
        head = f"{self.alias}:{self.name}" if self.alias else self.name
        if not self.members:
            return head
        if self.field is None:
            head = f"...on {head}"
        return f"{head}{{{as_selection(self.members)}}}"


def as_selection(selected: Iterable[Selected]) -> str:
    return " ".join(map(str, selected))


def default_selection(
    schema: GraphQLSchema, type: GraphQLNamedType, *, is_payload: bool = False
) -> tuple[Selected, ...]:
    """Nothing for a scalar. The result of a mutation `is_payload`, and may hold a new key."""
    if not is_composite_type(type):
        return ()
    own = _record(schema, type, is_payload)
    if not isinstance(type, GraphQLUnionType | GraphQLInterfaceType):
        return own or (Selected(TYPE_NAME),)
    variants = schema.get_possible_types(type)
    if isinstance(type, GraphQLInterfaceType) and len(variants) > _VARIANTS:
        variants = []
    return (Selected(TYPE_NAME), *own, *_fragments(schema, variants, own, is_payload))


def _record(
    schema: GraphQLSchema, type: GraphQLNamedType, is_payload: bool
) -> tuple[Selected, ...]:
    fields = _plain_fields(type)
    scalars = _scalars(type, is_payload)
    is_small = len(scalars) <= _SMALL_TYPE
    if not is_small:
        scalars = scalars[:_SCALARS]
    # A wrapper, such as a mutation's payload, is there for the records that it holds.
    is_wrapper = not _identity(type) and len(scalars) <= _FEW_SCALARS
    related = [name for name in fields if is_composite_type(named(fields[name].type))]
    related = [name for name in related if named(fields[name].type) is not schema.query_type]
    related.sort(key=lambda name: (not COMPLAINTS.fullmatch(name), not _BELONGS_TO.fullmatch(name)))
    if not is_small:
        related = [name for name in related if _BELONGS_TO.fullmatch(name)]
    inner = {}
    for name in related:
        field = fields[name]
        # A record's own lists, such as an author's books, may be of any length.
        may_be_long = is_list(field.type) and "id" in fields_of(named(field.type))
        if is_wrapper:
            inner[name] = _brief(named(field.type), is_payload)
        elif not may_be_long:
            inner[name] = _reference(named(field.type))
    useless = ("",) if is_small else ("", "id")
    kept = [name for name in inner if as_selection(inner[name]) not in useless]
    kept = kept[: _RELATED if is_small else _RELATED_OF_LARGE_TYPE]
    return (
        *(Selected(name, fields[name]) for name in _in_order(scalars, type)),
        *(Selected(name, fields[name], inner[name]) for name in kept),
    )


def _brief(type: GraphQLNamedType, is_payload: bool = False) -> tuple[Selected, ...]:
    """The scalars of a small type, or the first few of a large one."""
    names = _scalars(type, is_payload)
    if len(names) > _SMALL_TYPE:
        names = names[:_SCALARS_IN_BRIEF]
    if not names and isinstance(type, GraphQLUnionType):
        return (Selected(TYPE_NAME),)
    return tuple(Selected(name, fields_of(type)[name]) for name in _in_order(names, type))


def _reference(type: GraphQLNamedType) -> tuple[Selected, ...]:
    """What names a record, or all of a small value such as an amount with its currency."""
    names = _scalars(type, is_payload=False)
    if len(names) > _FEW_SCALARS or _identity(type):
        names = _identity(type)[:2]
    return tuple(Selected(name, fields_of(type)[name]) for name in names)


def _first_scalars(type: GraphQLNamedType, count: int) -> tuple[Selected, ...]:
    return tuple(Selected(name, fields_of(type)[name]) for name in _scalars(type, False)[:count])


def _fragments(
    schema: GraphQLSchema,
    variants: Sequence[GraphQLNamedType],
    common: Sequence[Selected],
    is_payload: bool,
) -> list[Selected]:
    """Fields of one name must be of one type in all fragments, so the others get an alias."""
    shared = {each.name for each in common}
    first_of_name: dict[str, str] = {}
    fragments = []
    for variant in variants:
        if len(variants) <= _VARIANTS:
            wanted = _record(schema, variant, is_payload)
        else:
            wanted = _first_scalars(
                variant, _SCALARS_IN_BRIEF if len(variants) <= _MANY_VARIANTS else 1
            )
        members = []
        for each in wanted:
            form = f"{each.field and each.field.type} {each}"
            if each.name in shared:
                continue
            if first_of_name.setdefault(each.name, form) != form:
                each = each._replace(alias=f"{each.name}_{variant.name}")
            members.append(each)
        if members:
            fragments.append(Selected(variant.name, None, tuple(members)))
    return fragments


def _plain_fields(type: GraphQLNamedType) -> dict[str, GraphQLField]:
    """Those that can be asked for as they are, and come whole."""
    return {
        name: field
        for name, field in fields_of(type).items()
        if not field.deprecation_reason and not needs_arguments(field)
        if _PAGE_ARGUMENTS.isdisjoint(field.args)
    }


def _scalars(type: GraphQLNamedType, is_payload: bool) -> list[str]:
    """The most wanted first. A secret must be asked for, unless it was just made."""
    fields = _plain_fields(type)
    names = [name for name in fields if not is_composite_type(named(fields[name].type))]
    names = [name for name in names if name != "clientMutationId"]
    if not is_payload or "id" in fields:
        names = [name for name in names if not _SENSITIVE.fullmatch(plain_name(name))]
    return sorted(names, key=lambda name: _rank(name, fields[name]))


def _identity(type: GraphQLNamedType) -> list[str]:
    return [name for name in _scalars(type, False) if _IDENTIFYING.fullmatch(plain_name(name))]


def _rank(name: str, field: GraphQLField) -> tuple[int, int]:
    """Within a rank, the order of its pattern's alternatives counts."""
    plain = plain_name(name)
    if field.args and not _IDENTIFYING.fullmatch(plain):
        return len(_RANKS) + 1, 0
    for rank, pattern in enumerate(_RANKS):
        if pattern.fullmatch(plain):
            spellings = pattern.pattern.split("|")
            return rank, spellings.index(plain) if plain in spellings else len(spellings)
    if _MARGINAL.fullmatch(plain):
        return len(_RANKS) + 1, 0
    return len(_RANKS), not is_enum_type(named(field.type))


def _in_order(ranked: list[str], type: GraphQLNamedType) -> list[str]:
    """As the schema's author ordered them, unless that is by the alphabet."""
    declared = [name for name in fields_of(type) if name in ranked]
    return ranked if declared == sorted(declared) else declared

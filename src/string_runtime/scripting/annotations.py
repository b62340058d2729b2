"""A function's annotations, as an action's parameter types and as the values that it is given."""

import dataclasses
import datetime
import decimal
import enum
import inspect
import pathlib
from collections import abc
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from string_runtime.scripting.frames import to_json

# The annotations whose values arrive as text.
_FROM_TEXT: dict[object, Callable[[str], object]] = {
    bytes: str.encode,
    pathlib.Path: pathlib.Path,
    decimal.Decimal: decimal.Decimal,
    datetime.date: datetime.date.fromisoformat,
    datetime.time: datetime.time.fromisoformat,
    datetime.datetime: datetime.datetime.fromisoformat,
}
_TYPES: dict[object, str] = {
    **dict.fromkeys(_FROM_TEXT, "string"),
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "object",
    abc.Mapping: "object",
    pathlib.Path: "path",
}
_LISTS = (list, set, frozenset, abc.Sequence, abc.Iterable, abc.Collection)


def declared(annotation: Any) -> dict[str, Any]:
    """The fields of `sfmd.action.Parameter` that it decides."""
    kind, nullable = _unwrapped(annotation)
    suffix = ""
    if (item := _item_of(kind)) is not None:
        kind, suffix = _unwrapped(item)[0], "[]"
    choices = _choices(kind)
    if choices:
        kinds = set(map(type, choices))
        kind = kinds.pop() if len(kinds) == 1 else object
    elif _is_record(kind):
        kind = dict
    return {
        "type": _TYPES.get(get_origin(kind) or kind, "json") + suffix,
        "nullable": nullable,
        "choices": list(map(spelled, choices)),
    }


def remark_in(annotation: Any) -> str:
    """The text of `Annotated[int, "In euros"]`."""
    extras = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    return next((each for each in extras if isinstance(each, str)), "")


def spelled(value: object) -> str:
    """As a caller would type it."""
    if isinstance(value, enum.Enum):
        value = value.value
    return value if isinstance(value, str) else to_json(value)


def converted(annotation: Any, value: Any) -> Any:
    """A value of JSON, as the type that a function expects. Any other type gets it as it is."""
    kind, _ = _unwrapped(annotation)
    container, members = get_origin(kind) or kind, get_args(kind)
    if value is None:
        return None
    if isinstance(kind, enum.EnumType):
        return kind(value)
    if container in _FROM_TEXT:
        return _FROM_TEXT[container](str(value))
    if kind is float and type(value) is int:
        return float(value)
    if isinstance(value, dict) and _is_record(kind):
        fields = get_type_hints(kind)
        return kind(**{key: converted(fields.get(key), each) for key, each in value.items()})
    if isinstance(value, dict) and container in (dict, abc.Mapping) and len(members) == 2:
        keys = [int(key) if members[0] is int else converted(members[0], key) for key in value]
        values = [converted(members[1], each) for each in value.values()]
        return dict(zip(keys, values, strict=True))
    if isinstance(value, list) and (item := _item_of(kind)) is not None:
        items = [converted(item, each) for each in value]
        return items if inspect.isabstract(container) else container(items)
    if isinstance(value, list) and container is tuple:
        if len(value) != len(members):
            raise ValueError(f"{kind} takes {len(members)} values, not {len(value)}")
        return tuple(map(converted, members, value))
    return value


def _unwrapped(annotation: Any) -> tuple[Any, bool]:
    """Without `Annotated` and `| None`; and whether it had the latter."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _unwrapped(members[0])
    if origin in (Union, UnionType) and NoneType in members:
        others = [each for each in members if each is not NoneType]
        return _unwrapped(others[0])[0] if len(others) == 1 else object, True
    return annotation, origin is Literal and None in members


def _item_of(kind: Any) -> Any:
    """The type of the items, if it holds any number of one type; else None."""
    container, members = get_origin(kind) or kind, get_args(kind)
    if container in _LISTS or (container is tuple and (not members or members[-1] is ...)):
        return members[0] if members else object
    return None


def _choices(kind: Any) -> list[object]:
    if isinstance(kind, enum.EnumType):
        return [member.value for member in kind.__members__.values()]  # type: ignore[var-annotated]
    if get_origin(kind) is Literal:
        return [each for each in get_args(kind) if each is not None]
    return []


def _is_record(kind: Any) -> bool:
    """A dataclass, a named tuple, a typed dictionary or a model of pydantic."""
    marks = ("_fields", "__required_keys__", "model_fields")
    has_fields = dataclasses.is_dataclass(kind) or any(hasattr(kind, mark) for mark in marks)
    return isinstance(kind, type) and has_fields

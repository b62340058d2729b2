"""What a bridged server asks of the user: to fill in some fields, or to open a link."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from string_runtime.errors import InvalidPayload
from string_runtime.phrases import one_line, sentences
from string_runtime.sfmd.action import Parameter
from string_runtime.sfmd.conversion import Mismatch, checked, for_json
from string_runtime.sfmd.values import Value, as_json, parse_json
from string_runtime.trust.effects import visible

_TYPES = {"number": "number", "integer": "integer", "boolean": "boolean", "array": "string[]"}
_LEAST = ("minimum", "minLength", "minItems")
_MOST = ("maximum", "maxLength", "maxItems")


@dataclass(frozen=True, slots=True)
class ServerForm:
    """An MCP elicitation, with the `schema` of its fields or else a `url`.

    app: The app whose server asks.
    id:  The server's name for a link.
    """

    app: str
    message: str
    schema: Mapping[str, Any] = field(default_factory=dict)
    url: str = ""
    id: str = ""

    @property
    def heading(self) -> str:
        """Says who asks, so that no server passes for String."""
        return visible(f"The MCP server of {self.app} asks: {self.message}")

    @property
    def text(self) -> str:
        """The heading, with any link below it."""
        return f"{self.heading}\n{visible(self.url)}" if self.url else self.heading

    @property
    def fields(self) -> list[Parameter]:
        required = self.schema.get("required") or ()
        properties = self.schema.get("properties") or {}
        return [_field(name, schema, name in required) for name, schema in properties.items()]

    def content(self, given: Mapping[str, Value]) -> dict[str, Any]:
        """`given` and the defaults, checked and in their types. Raises `InvalidPayload`."""
        fields = {each.name: each for each in self.fields}
        if unknown := [name for name in given if name not in fields]:
            raise InvalidPayload(
                f"No field {unknown[0][:60]}. It has: {', '.join(fields) or 'none'}."
            )
        content = {}
        for name, each in fields.items():
            value = given.get(name)
            if value is None and each.default is not None:
                value = parse_json(each.default)
            if value is None and each.required:
                raise InvalidPayload(f"{name} is required.")
            if value is not None:
                content[name] = _typed(each, value)
        return content


@dataclass(frozen=True, slots=True)
class FormAnswer:
    """`decline` is a no; `cancel` is no answer at all."""

    action: Literal["accept", "decline", "cancel"]
    content: Mapping[str, Any] | None = None


Fill = Callable[[ServerForm], Awaitable[FormAnswer | None]]
"""Puts a form to a person. None says that nobody is there."""


def describe_field(each: Parameter) -> str:
    traits = ["|".join(each.choices) or each.type]
    if each.choices and each.is_list:
        traits[0] = f"any of {traits[0]}"
    if each.required:
        traits.append("required")
    if each.default is not None:
        traits.append(f"default {each.default}")
    return visible(sentences(f"{each.name} ({', '.join(traits)})", each.description))


def _typed(each: Parameter, value: Value) -> Any:
    try:
        return json.loads(as_json(for_json(each, checked(each, value))))
    except Mismatch as error:
        raise InvalidPayload(f"{each.name} {error}") from None


def _field(name: str, schema: Mapping[str, Any], required: bool) -> Parameter:
    """Its `default` is JSON."""
    item = schema.get("items") or schema
    titles = {
        each["const"]: each.get("title") for each in item.get("oneOf") or item.get("anyOf") or ()
    }
    titles |= dict(zip(item.get("enum") or (), item.get("enumNames") or (), strict=False))
    meanings = "; ".join(f"{choice}: {title}" for choice, title in titles.items() if title)
    about = schema.get("description") or schema.get("title") or ""
    remarks = [f"({each})" for each in (schema.get("format"), meanings) if each]
    default = schema.get("default")
    return Parameter(
        name,
        _TYPES.get(schema.get("type", ""), "string"),
        required,
        one_line(sentences(about, *remarks)),
        default=None if default is None else json.dumps(default, ensure_ascii=False),
        minimum=next((str(schema[key]) for key in _LEAST if key in schema), None),
        maximum=next((str(schema[key]) for key in _MOST if key in schema), None),
        choices=tuple(map(str, item.get("enum") or titles)),
    )

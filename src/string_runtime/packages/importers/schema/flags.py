"""A schema as a parameter of an action."""

import re
from dataclasses import replace
from typing import Any

from string_runtime.packages.importers.schema.documents import Documents, Node, sequence, text
from string_runtime.packages.importers.schema.prose import plain, two_parts
from string_runtime.packages.importers.schema.reference import Reference
from string_runtime.packages.importers.schema.schemas import SCALARS, Schema, Schemas, spelled
from string_runtime.packages.importers.schema.shapes import Sketch, bounds, scalar_shape
from string_runtime.packages.summary import flatten
from string_runtime.sfmd.action import Parameter
from string_runtime.sfmd.conversion import Mismatch, checked, from_text

_NECESSITY = re.compile(r"(?i)\A(?:required|optional)[.:] +")
_FIRST_LINE = 80
_DESCRIPTION = 1000
_EXAMPLE = 200
_OPTIONAL_SHAPE = 160


class Flags:
    def __init__(self, documents: Documents) -> None:
        self.documents = documents
        self.schemas = Schemas(documents)
        self.reference = Reference(self.schemas)
        self._made: dict[tuple[Schema, bool, bool], Parameter] = {}

    def flag(
        self, schema: Schema, name: str, *, required: bool, files: bool, about: Node | None = None
    ) -> Parameter:
        """`files`: binary data can be sent. `about` may describe it better than `schema`."""
        key = (schema, required, files)
        if key not in self._made:
            self._made[key] = self._typed(schema, name, required, files)
        parameter = self._made[key]
        return replace(parameter, name=name, description=_described(parameter, schema, about or {}))

    def either(self, options: list[Schema]) -> Schema:
        """One schema for a field that several variants have."""
        distinct = list(dict.fromkeys(map(self.schemas.named, options)))
        if len(distinct) == 1 or (
            len({each.kind for each in distinct}) == 1
            and not any(each.choices for each in distinct)
        ):
            return options[0]
        about = options[0].keywords.get("description")
        return self.schemas.of(
            {"anyOf": [each.keywords for each in distinct], "description": about}
        )

    def _typed(self, schema: Schema, name: str, required: bool, files: bool) -> Parameter:
        is_list = schema.kind == "array" and not schema.variants
        item = self.schemas.items(schema) if is_list else schema
        kind = item.kind if item.kind in (*SCALARS, "object") else "json"
        if item.kind == "file":
            kind = "file" if files else "string"
        shape, see = (
            self._sketch(schema, name, required) if kind in ("object", "json") else ("", "")
        )
        if kind == "string" and (form := scalar_shape(item, with_pattern=required)) != item.kind:
            shape = f"[{form}]" if is_list else form
        least, most = (None, None) if kind == "object" and not is_list else bounds(schema)
        choices = tuple(item.choices) if kind in SCALARS and kind != "boolean" else ()
        parameter = Parameter(
            name,
            kind + "[]" * is_list,
            required,
            minimum=None if choices and not is_list else least,
            maximum=None if choices and not is_list else most,
            choices=choices,
            nullable=schema.nullable and required,
            shape="" if choices else shape,
            see=see,
        )
        return with_default(parameter, schema) if required else parameter

    def _sketch(self, schema: Schema, name: str, required: bool) -> tuple[str, str]:
        sketch = Sketch(self.schemas)
        shape = sketch.of(schema)
        too_long = not required and len(shape) > _OPTIONAL_SHAPE
        see = self.reference.address(schema, name) if sketch.partial or too_long else ""
        says_nothing = shape in ("json", "object", "{…}", "[json]", "[object]", "[{…}]")
        return "" if too_long or says_nothing else shape, see


def with_default(parameter: Parameter, schema: Schema) -> Parameter:
    """The action itself sends the one allowed value, or the default, when none is typed."""
    if len(parameter.choices) == 1 and not parameter.is_list:
        default = parameter.choices[0]
    elif (value := schema.keywords.get("default")) not in (None, ""):
        default = spelled(value)
    else:
        return parameter
    try:
        checked(parameter, from_text(parameter, default))
    except Mismatch:
        return parameter
    return replace(parameter, default=default)


def _described(parameter: Parameter, schema: Schema, about: Node) -> str:
    keywords = schema.keywords
    written = plain(about.get("description") or keywords.get("description"), _DESCRIPTION)
    first, rest = two_parts(_NECESSITY.sub("", written), _FIRST_LINE)
    if about.get("deprecated") or keywords.get("deprecated"):
        first = first if "deprecated" in first.lower() else f"Deprecated. {first}".strip()
    # A server applies its own default, so that of an optional value is only told.
    default = "" if parameter.required else _brief(keywords.get("default"))
    if default and len(default) <= 30 and "default" not in first.lower():
        first = f"{first} (default {default})".strip()
    pattern = "" if "/" in parameter.shape else flatten(text(keywords.get("pattern")))
    examples = (about.get("example"), keywords.get("example"), *sequence(keywords.get("examples")))
    example = "" if parameter.choices else next(filter(None, map(_brief, examples)), "")
    more = (rest, pattern and f"Pattern: {pattern}", example and f"Example: {example}")
    return f"{first}\n{' '.join(filter(None, more))}".rstrip()


def _brief(value: Any) -> str:
    written = "" if value is None else flatten(spelled(value))
    return written if len(written) <= _EXAMPLE else ""

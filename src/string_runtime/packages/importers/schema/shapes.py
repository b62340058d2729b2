"""A schema in a few words, such as `{id:integer,tags:string[],…}`."""

from dataclasses import dataclass
from typing import Any

from string_runtime.packages.importers.schema.documents import mapping, text
from string_runtime.packages.importers.schema.schemas import SCALARS, Schema, Schemas
from string_runtime.packages.summary import flatten

_DEPTH = 5
_FIELDS = 40
_VARIANTS = 3
_CHOICE_CHARS = 40
_PATTERN_CHARS = 120
_SMALL = 4
_MEASURES = {"string": "Length", "array": "Items", "object": "Properties"}
_UNBOUNDED = 2**31 - 1
_SIZES = ("int32", "int64", "uint32", "uint64", "float", "double", "string", "integer", "number")


def scalar_shape(schema: Schema, *, with_pattern: bool) -> str:
    """Its format, such as `uuid`, where it has one that says more than its type."""
    form = flatten(text(schema.keywords.get("format")))[:30]
    if schema.kind != "string" or (form in _SIZES and not form.startswith(("int", "uint"))):
        form = ""
    shape = {"byte": "base64"}.get(form, form) or schema.kind
    pattern = flatten(text(schema.keywords.get("pattern")))
    if with_pattern and schema.kind == "string" and 0 < len(pattern) <= _PATTERN_CHARS:
        return f"{shape} /{pattern}/"
    return shape


def bounds(schema: Schema) -> tuple[str | None, str | None]:
    """The least and greatest value, length or size, where they say something."""
    names = _MEASURES.get(schema.kind, "imum")
    if names == "imum" and schema.kind not in ("integer", "number"):
        return None, None
    found = []
    for end, step in (("min", 1), ("max", -1)):
        limit: Any = schema.keywords.get(end + names)
        exclusive = schema.keywords.get(f"exclusive{end.title()}{names}", False)
        if not isinstance(exclusive, bool):
            limit = exclusive
        usable = isinstance(limit, int | float) and abs(limit) < _UNBOUNDED
        if not usable or isinstance(limit, bool) or (limit <= 0 and names != "imum"):
            limit = None
        elif exclusive is not False and schema.kind == "integer":
            limit += step
        found.append(limit if limit is None or limit % 1 else int(limit))
    least, most = found
    if least is not None and most is not None and least > most:
        return None, None
    return None if least is None else repr(least), None if most is None else repr(most)


@dataclass(slots=True)
class Sketch:
    """Shows what a value must have, and its optional fields too where they are few and flat.

    `partial` says that something was left out.
    """

    schemas: Schemas
    partial: bool = False
    _room: int = _FIELDS

    def of(self, schema: Schema, depth: int = 0) -> str:
        if schema.kind in SCALARS or schema.kind == "file":
            return self._scalar(schema)
        if depth >= _DEPTH or self._room <= 0:
            self.partial = True
            return schema.kind or "json"
        if schema.variants:
            variants = self.schemas.variants(schema)
            self.partial |= len(variants) > _VARIANTS
            self._room -= 1
            shown = dict.fromkeys(self.of(each, depth + 1) for each in variants[:_VARIANTS])
            return "|".join([*shown, *["…"] * (len(variants) > _VARIANTS)])
        if schema.kind == "array":
            return f"[{self.of(self.schemas.items(schema), depth + 1)}]{_range(schema, ' items')}"
        return self._object(schema, depth) if schema.kind == "object" else "json"

    def _scalar(self, schema: Schema) -> str:
        if not (choices := schema.choices):
            unit = " chars" if schema.kind == "string" else ""
            return scalar_shape(schema, with_pattern=True) + _range(schema, unit)
        shown: list[str] = []
        for choice in choices:
            if shown and sum(map(len, shown)) + len(choice) > _CHOICE_CHARS:
                self.partial = True
                return "|".join([*shown, "…"])
            shown.append(f'"{flatten(choice)}"' if schema.kind == "string" else choice)
        return "|".join(shown)

    def _object(self, schema: Schema, depth: int) -> str:
        fields, required = self.schemas.fields(schema), schema.required
        if not fields:
            others = mapping(schema.keywords.get("additionalProperties"))
            values = self.of(self.schemas.of(others), depth + 1) if others else ""
            return (f"{{KEY:{values}}}" if values else "object") + _range(schema, " keys")
        small = len(fields) <= _SMALL and depth <= 1
        small = small and all(each.kind in SCALARS for each in fields.values())
        shown = [name for name in fields if small or name in required]
        shown = shown or [*fields][: _SMALL if bounds(schema)[0] else 0]
        self._room -= len(shown)
        members = [
            f"{flatten(name)}{'' if name in required else '?'}:{self.of(fields[name], depth + 1)}"
            for name in shown
        ]
        if len(shown) < len(fields):
            self.partial = True
            members.append("…")
        return "{" + ",".join(members) + "}" + _range(schema, " keys")


def _range(schema: Schema, unit: str) -> str:
    least, most = bounds(schema)
    if unit and float(least or 0) <= (unit == " chars") and float(most or "inf") >= 100:
        return ""
    return f" {least or ''}..{most or ''}{unit}" if least or most else ""

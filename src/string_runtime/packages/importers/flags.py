"""JSON Schemas as the parameters of actions, and the help that describes them.

Help sketches a structured value in a few words, such as `{id:integer,tags:string[],…}`. Where that
leaves something out, it points to a reference page under `schemas/`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from string_runtime.errors import TooLarge
from string_runtime.formats.inert import code_span
from string_runtime.packages.importers.importer import WrittenPage
from string_runtime.packages.importers.inert import inert_line, plain_text, two_parts
from string_runtime.packages.importers.pages import batches
from string_runtime.packages.importers.schemas import (
    SCALARS,
    Documents,
    Node,
    Schema,
    Schemas,
    mapping,
    sequence,
    spelled,
    text,
)
from string_runtime.packages.importers.sketching import Sketcher
from string_runtime.packages.summary import flatten
from string_runtime.sfmd.action import Parameter
from string_runtime.sfmd.conversion import Mismatch, checked, from_text

OTHER_FIELDS = Parameter("more", "object", description="Other fields", explode=True)

_SAYS_IF_REQUIRED = re.compile(r"(?i)\A(?:required|optional)[.:] +")
_FIRST_LINE = 80
_DESCRIPTION = 1000
_EXAMPLE = 200
_OPTIONAL_SHAPE = 160

_SKETCH_DEPTH = 5
_SKETCH_FIELDS = 40
_SKETCH_VARIANTS = 3
_CHOICE_CHARS = 40
_PATTERN_CHARS = 120
_FEW_FIELDS = 4
_BOUNDS = {
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
_UNBOUNDED = 2**31 - 1
# Formats that say nothing more of a string than its type does.
_EMPTY_FORMATS = ("float", "double", "string", "number")

_REFERENCE = "schemas"
_SECTIONS_A_PAGE = 100
_MOST_SECTIONS = 50_000
_SECTION_DESCRIPTION = 300


class Flags:
    """Makes parameters from the schemas of some documents."""

    def __init__(self, documents: Documents) -> None:
        self.documents = documents
        self.schemas = Schemas(documents)
        self.sketcher = Sketcher(documents)
        self.reference = _ReferencePages(documents, self.schemas)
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

    def shared_fields(self, variants: list[Schema]) -> Iterator[tuple[str, Schema]]:
        """Each field that any of an object's variants has, with one schema for all its forms."""
        tables = [self.schemas.fields(variant) for variant in variants]
        for name in dict.fromkeys(name for fields in tables for name in fields):
            options = [fields[name] for fields in tables if name in fields]
            distinct = list(dict.fromkeys(map(self.schemas.named, options)))
            one_kind = len({each.kind for each in distinct}) == 1
            if len(distinct) == 1 or (one_kind and not any(each.choices for each in distinct)):
                yield name, options[0]
            else:
                union = {"anyOf": [each.keywords for each in distinct]}
                about = options[0].keywords.get("description")
                yield name, self.schemas.of(union | {"description": about})

    def _typed(self, schema: Schema, name: str, required: bool, files: bool) -> Parameter:
        item = self.schemas.items(schema) if schema.is_list else schema
        kind, shape, see = item.kind, "", ""
        if kind == "file" and not files:
            kind = "string"
        elif kind not in (*SCALARS, "file"):
            kind = kind if kind == "object" else "json"
            shape, see = self._sketch(schema, name, required)
        choices = tuple(item.choices) if kind in ("string", "integer", "number") else ()
        form = _scalar_shape(item, with_pattern=required)
        if kind == "string" and form != item.kind and not choices:
            shape = f"[{form}]" if schema.is_list else form
        least, most = bounds(schema)
        if schema.is_list:
            kind += "[]"
        elif choices or kind == "object":
            least = most = None
        parameter = Parameter(
            name,
            kind,
            required,
            minimum=least,
            maximum=most,
            choices=choices,
            nullable=schema.nullable,
            shape=shape,
            see=see,
            # Without a page to see, the shape has left nothing out.
            keys=self.sketcher.keys(schema.keywords) if see else "",
        )
        return with_default(parameter, schema) if required else parameter

    def _sketch(self, schema: Schema, name: str, required: bool) -> tuple[str, str]:
        sketch = _Sketch(self.schemas)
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
    markup = text(about.get("description") or keywords.get("description"))
    written = plain_text(markup, _DESCRIPTION)
    first, rest = two_parts(_SAYS_IF_REQUIRED.sub("", written), _FIRST_LINE)
    deprecated = about.get("deprecated") or keywords.get("deprecated")
    if deprecated and "deprecated" not in first.lower():
        first = f"Deprecated. {first}".strip()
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


def _scalar_shape(schema: Schema, *, with_pattern: bool) -> str:
    """Its format, such as `uuid`, where it has one that says more than its type."""
    form = flatten(text(schema.keywords.get("format")))[:30]
    if schema.kind != "string" or form in _EMPTY_FORMATS:
        form = ""
    shape = {"byte": "base64"}.get(form, form) or schema.kind
    pattern = flatten(text(schema.keywords.get("pattern")))
    if with_pattern and schema.kind == "string" and 0 < len(pattern) <= _PATTERN_CHARS:
        return f"{shape} /{pattern}/"
    return shape


def bounds(schema: Schema) -> tuple[str | None, str | None]:
    """The least and greatest value, length or size, where they say something."""
    if schema.kind not in _BOUNDS:
        return None, None
    lower, upper = _BOUNDS[schema.kind]
    least, most = _bound(schema, lower, 1), _bound(schema, upper, -1)
    if least and most and float(least) > float(most):
        return None, None
    return least, most


def _bound(schema: Schema, keyword: str, inward: int) -> str | None:
    limit: Any = schema.keywords.get(keyword)
    # Older drafts say here whether the limit is exclusive; newer ones give the limit itself.
    exclusive = schema.keywords.get(f"exclusive{keyword.title()}", False)
    if not isinstance(exclusive, bool):
        limit = exclusive
    numeric = schema.kind in ("integer", "number")
    usable = isinstance(limit, int | float) and abs(limit) < _UNBOUNDED
    if not usable or isinstance(limit, bool) or (limit <= 0 and not numeric):
        return None
    if exclusive is not False and schema.kind == "integer":
        limit += inward
    return repr(limit if limit % 1 else int(limit))


@dataclass(slots=True)
class _Sketch:
    """A schema in a few words: what a value must have, and a few flat optional fields.

    `partial` says that something was left out.
    """

    schemas: Schemas
    partial: bool = False
    _room: int = _SKETCH_FIELDS

    def of(self, schema: Schema, depth: int = 0) -> str:
        if schema.kind in SCALARS or schema.kind == "file":
            return self._scalar(schema)
        if depth >= _SKETCH_DEPTH or self._room <= 0:
            self.partial = True
            return schema.kind or "json"
        if schema.variants:
            variants = self.schemas.variants(schema)
            self._room -= 1
            shown = list(
                dict.fromkeys(self.of(each, depth + 1) for each in variants[:_SKETCH_VARIANTS])
            )
            return self._listed("|", shown, cut=len(variants) > _SKETCH_VARIANTS)
        if schema.kind == "array":
            return f"[{self.of(self.schemas.items(schema), depth + 1)}]{_range(schema, ' items')}"
        return self._object(schema, depth) if schema.kind == "object" else "json"

    def _scalar(self, schema: Schema) -> str:
        if not (choices := schema.choices):
            unit = " chars" if schema.kind == "string" else ""
            return _scalar_shape(schema, with_pattern=True) + _range(schema, unit)
        shown: list[str] = []
        for choice in choices:
            if shown and sum(map(len, shown)) + len(choice) > _CHOICE_CHARS:
                break
            shown.append(f'"{flatten(choice)}"' if schema.kind == "string" else choice)
        return self._listed("|", shown, cut=len(shown) < len(choices))

    def _object(self, schema: Schema, depth: int) -> str:
        fields, required = self.schemas.fields(schema), schema.required
        if not fields:
            others = mapping(schema.other_fields)
            values = self.of(self.schemas.of(others), depth + 1) if others else ""
            return (f"{{KEY:{values}}}" if values else "object") + _range(schema, " keys")
        small = len(fields) <= _FEW_FIELDS and depth <= 1
        small = small and all(each.kind in SCALARS for each in fields.values())
        shown = [name for name in fields if small or name in required]
        if not shown and bounds(schema)[0]:
            shown = list(fields)[:_FEW_FIELDS]
        self._room -= len(shown)
        members = [
            f"{flatten(name)}{'' if name in required else '?'}:{self.of(fields[name], depth + 1)}"
            for name in shown
        ]
        inside = self._listed(",", members, cut=len(shown) < len(fields))
        return "{" + inside + "}" + _range(schema, " keys")

    def _listed(self, separator: str, items: list[str], *, cut: bool) -> str:
        self.partial |= cut
        return separator.join([*items, "…"] if cut else items)


def _range(schema: Schema, unit: str) -> str:
    least, most = bounds(schema)
    # A size goes unsaid when any usual value keeps within it.
    shortest = 1 if schema.kind == "string" else 0
    if unit and float(least or 0) <= shortest and float(most or "inf") >= 100:
        return ""
    return f" {least or ''}..{most or ''}{unit}" if least or most else ""


class _ReferencePages:
    """Each schema is written once, as a section that others link to, so cycles end."""

    def __init__(self, documents: Documents, schemas: Schemas) -> None:
        self._documents = documents
        self._schemas = schemas
        self._sections: list[tuple[Schema, str]] = []
        self._places: dict[Schema, str] = {}
        self._anchors: set[str] = set()

    def address(self, schema: Schema, label: str) -> str:
        """Where `schema` will be described, from the app's top folder."""
        return f"{_REFERENCE}/{self._place(schema, label)}"

    def pages(self) -> dict[str, WrittenPage]:
        """Ask once, after every address."""
        written = []
        # Writing a section may add more, which this loop then reaches.
        for schema, anchor in self._sections:
            try:
                rows = "\n".join(self._rows(schema, anchor))
            except TooLarge as error:
                rows = f"Its fields are not listed. {error.message}"
                self._documents.note(f"Some fields are not listed: {error.message}")
                self._schemas.allow_more()
            blocks = [f"## {anchor}", _about(schema), rows]
            written.append("\n\n".join(filter(None, blocks)) + "\n")
        pages = enumerate(batches(written, _SECTIONS_A_PAGE), 1)
        return {f"{_REFERENCE}/{number}.md": WrittenPage("\n".join(page)) for number, page in pages}

    def _place(self, schema: Schema, label: str) -> str:
        schema = self._innermost(schema)
        if schema not in self._places:
            page, count = divmod(len(self._sections), _SECTIONS_A_PAGE)
            if not count:
                self._anchors.clear()
            name = (schema.name or label).rpartition(".")[2] or label
            anchor = "-".join(re.findall("[a-z0-9]+", name.lower()))[-40:].strip("-") or "value"
            while anchor in self._anchors:
                anchor += f"-{count}"
            self._anchors.add(anchor)
            self._sections.append((schema, anchor))
            self._places[schema] = f"{page + 1}.md#{anchor}"
        return self._places[schema]

    def _innermost(self, schema: Schema) -> Schema:
        """A list is described by its items."""
        for _ in range(3):
            if schema.is_list:
                schema = self._schemas.items(schema)
        return self._schemas.named(schema)

    def _rows(self, schema: Schema, label: str) -> Iterator[str]:
        if schema.variants:
            yield "One of:\n"
            for number, variant in enumerate(self._schemas.variants(schema), 1):
                yield f"- {self._kind(variant, f'{label}-{number}')} {_about(variant)}".rstrip()
        elif schema.kind == "object":
            required = schema.required
            for name, field in self._schemas.fields(schema).items():
                mark = " (required)" if name in required else ""
                row = f"- {inert_line(name)}: {self._kind(field, name)}{mark} {_about(field)}"
                yield row.rstrip()
            if others := mapping(schema.other_fields):
                yield f"- any other key: {self._kind(self._schemas.of(others), label)}"
        else:
            yield self._kind(schema, label)

    def _kind(self, schema: Schema, label: str) -> str:
        inner = self._innermost(schema)
        if inner.kind in SCALARS and inner.choices:
            choices = flatten("|".join(inner.choices))
            if not choices:
                return ""
            return code_span(choices if inner.kind == schema.kind else f"[{choices}]")
        members = inner.keywords.get("properties") or mapping(inner.other_fields)
        structured = inner.variants or (inner.kind == "object" and members)
        if not structured or len(self._sections) >= _MOST_SECTIONS:
            return code_span(_Sketch(self._schemas).of(schema))
        kind = "list" if schema.kind == "array" else schema.kind or "one of"
        return f"[{kind}]({self._place(inner, label)})"


def _about(schema: Schema) -> str:
    return inert_line(plain_text(text(schema.keywords.get("description")), _SECTION_DESCRIPTION))

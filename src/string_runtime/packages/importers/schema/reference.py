"""The pages under `schemas/`, which describe in full the values that help only sketches.

Each schema is written once, as a section that others link to, so cycles end and cost stays linear.
"""

import re
from collections.abc import Iterator

from string_runtime.formats.inert import code_span
from string_runtime.packages.importers.importer import Page
from string_runtime.packages.importers.inert import inert_line
from string_runtime.packages.importers.schema.documents import mapping
from string_runtime.packages.importers.schema.prose import plain
from string_runtime.packages.importers.schema.schemas import SCALARS, Schema, Schemas
from string_runtime.packages.importers.schema.shapes import Sketch
from string_runtime.packages.summary import flatten

_FOLDER = "schemas"
_SECTIONS_A_PAGE = 100
_MOST_SECTIONS = 50_000
_DESCRIPTION = 300


class Reference:
    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._sections: list[tuple[Schema, str]] = []
        self._places: dict[Schema, str] = {}
        self._anchors: set[str] = set()

    def address(self, schema: Schema, label: str) -> str:
        """Where `schema` will be described, from the app's top folder."""
        return f"{_FOLDER}/{self._place(schema, label)}"

    def pages(self) -> dict[str, Page]:
        """Ask once, after every address."""
        written: list[str] = []
        # Writing a section may call for more.
        while len(written) < len(self._sections):
            written.append(self._section(*self._sections[len(written)]))
        starts = range(0, len(written), _SECTIONS_A_PAGE)
        return {
            f"{_FOLDER}/{number}.md": Page("\n".join(written[start : start + _SECTIONS_A_PAGE]))
            for number, start in enumerate(starts, 1)
        }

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
            if schema.kind == "array" and not schema.variants:
                schema = self._schemas.items(schema)
        return self._schemas.named(schema)

    def _section(self, schema: Schema, anchor: str) -> str:
        blocks = [f"## {anchor}", _about(schema), "\n".join(self._rows(schema, anchor))]
        return "\n\n".join(filter(None, blocks)) + "\n"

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
            if others := mapping(schema.keywords.get("additionalProperties")):
                yield f"- any other key: {self._kind(self._schemas.of(others), label)}"
        else:
            yield self._kind(schema, label)

    def _kind(self, schema: Schema, label: str) -> str:
        inner = self._innermost(schema)
        if inner.kind in SCALARS and inner.choices:
            choices = flatten("|".join(inner.choices))
            return (
                code_span(choices if inner.kind == schema.kind else f"[{choices}]")
                if choices
                else ""
            )
        sketch = Sketch(self._schemas)
        flat = not inner.variants and inner.kind != "object"
        if flat or not self._has_members(inner) or len(self._sections) >= _MOST_SECTIONS:
            return code_span(sketch.of(schema))
        kind = "list" if schema.kind == "array" else schema.kind or "one of"
        return f"[{kind}]({self._place(inner, label)})"

    def _has_members(self, schema: Schema) -> bool:
        keywords = schema.keywords
        others = mapping(keywords.get("additionalProperties"))
        return bool(schema.variants or keywords.get("properties") or others)


def _about(schema: Schema) -> str:
    return inert_line(plain(schema.keywords.get("description"), _DESCRIPTION))

"""JSON Schemas as sketches: the fields that a call gives back, and the keys that an object takes.

A sketch is filled level by level until it holds its share of fields, so that a huge or endless
schema costs no more than a plain one.
"""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from string_runtime.errors import NotAllowed, TooLarge
from string_runtime.packages.importers.schemas import Documents, Schema, Schemas, mapping, text
from string_runtime.sfmd.sketch import MORE, SketchField, unit_of

_MOST_FIELDS = 140
_DEEPEST = 3
# Of one object: the outermost or a list's row, which is what callers read, and any other.
_RECORD_FIELDS = 80
_INNER_FIELDS = 24
_VARIANTS = 4
_CHOICE_CHARACTERS = 100

# A name or a choice with any other character could be read as the sketch's own punctuation.
_PLAIN = re.compile(r"[\w@$./+-]{1,60}")


@dataclass(slots=True)
class _Draft:
    """A field whose members are still being found."""

    name: str
    schema: Schema
    depth: int
    is_list: bool = False
    members: list["_Draft"] = field(default_factory=list)
    is_cut: bool = False


class Sketcher:
    """Sketches each schema once."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        # Reduced apart from those of parameters, so that they use up none of the same limits.
        self._schemas = Schemas(documents)
        self._sketches: dict[tuple[Schema, bool], str] = {}

    def returned(self, node: Any) -> str:
        """The fields of a result; empty when the schema names none."""
        return self._sketch(node, sent=False)

    def keys(self, node: Any) -> str:
        """The keys of an object that is sent, or of each in a list; empty for any other value."""
        return self._sketch(node, sent=True)

    def _sketch(self, node: Any, *, sent: bool) -> str:
        try:
            schema = self._schemas.of(node)
            key = (self._schemas.named(schema), sent)
            if key not in self._sketches:
                root = self._explore(schema, sent)
                self._sketches[key] = str(_finished(root)) if root.members else ""
        except (NotAllowed, TooLarge) as error:
            # An action works without its sketch.
            self._documents.note(f"Some fields are not listed: {error.message}")
            return ""
        return self._sketches[key]

    def _explore(self, schema: Schema, sent: bool) -> _Draft:
        root = self._draft("", schema, 0)
        waiting, room = deque([root]), _MOST_FIELDS
        while waiting:
            draft = waiting.popleft()
            fields = self._fields(draft.schema, sent)
            is_record = draft is root or (draft.is_list and draft.depth == 1)
            # The objects that still wait share what room is left.
            rivals = 1 + sum(each.depth == draft.depth for each in waiting)
            most = _RECORD_FIELDS if is_record else min(_INNER_FIELDS, max(2, room // rivals))
            if (room <= 0 and not is_record) or draft.depth >= _DEEPEST:
                most = 0
            for name in [name for name in fields if _PLAIN.fullmatch(name)][:most]:
                draft.members.append(self._draft(name, fields[name], draft.depth + 1))
            draft.is_cut = len(draft.members) < len(fields)
            room -= len(draft.members)
            waiting += (each for each in draft.members if each.schema.kind in ("object", ""))
        return root

    def _draft(self, name: str, schema: Schema, depth: int) -> _Draft:
        if schema.is_list:
            return _Draft(name, self._schemas.items(schema), depth, is_list=True)
        return _Draft(name, schema, depth)

    def _fields(self, schema: Schema, sent: bool) -> dict[str, Schema]:
        """Those of an object, or of any of its first variants."""
        hidden = "readOnly" if sent else "writeOnly"
        fields: dict[str, Schema] = {}
        for variant in self._schemas.variants(schema)[:_VARIANTS] or [schema]:
            for name, node in mapping(variant.keywords.get("properties")).items():
                member = self._schemas.of(node)
                if not member.keywords.get(hidden):
                    fields.setdefault(name, member)
        return fields


def _finished(draft: _Draft) -> SketchField:
    members = [_finished(each) for each in draft.members]
    if draft.is_cut:
        members.append(SketchField(MORE))
    return SketchField(draft.name, _note(draft), draft.is_list, tuple(members))


def _note(draft: _Draft) -> str:
    """What code must know of a value and its name does not tell: its choices, or its unit."""
    schema = draft.schema
    if schema.kind in ("integer", "number"):
        return unit_of(draft.name, text(schema.keywords.get("description")))
    choices = schema.choices
    listed = "|".join(choices)
    if len(listed) <= _CHOICE_CHARACTERS and all(map(_PLAIN.fullmatch, choices)):
        return listed
    return ""

"""An action in one line, as a script calls it: `shop.get_order(id, expand?: bool) -> {id, total}`.

It says what a first right call needs and no more. Whatever is left out is marked with `…`.
"""

import keyword
import re
import sys
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from string_runtime.actions.paging_styles import controls_of, read_signs
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.graphql import SELECT
from string_runtime.sfmd.sketch import MORE, SketchField, parse_sketch, unit_of
from string_runtime.text.terms import terms


class _Room(NamedTuple):
    """How much of an action is told.

    optional: Parameters, beside those that hold a wanted term.
    objects:  Optional objects whose keys are shown.
    fields:   Of the result, at each level. `keys` is the same for an object that is sent.
    choices:  Characters, as `summary` is.
    """

    optional: int
    objects: int
    fields: tuple[int, ...]
    keys: tuple[int, ...]
    choices: int
    summary: int


_ANY = sys.maxsize
_WHOLE = _Room(_ANY, _ANY, (_ANY,) * 4, (_ANY,) * 4, _ANY, 200)
_USUAL = _Room(10, 1, (24, 2), (10, 2, 1), 90, 70)
_BRIEF = _Room(0, 0, (), (4,), 30, 45)
# Of what a write gives back, and of a record that was shown just before, a caller needs little.
_FEW_FIELDS = (4,)
_PAGED_VERBS = ("GET", "POST", "QUERY")
_WANTED_PARAMETERS = 2
_WANTED_FIELDS = 3
_BACKWARDS = ("last", "before")
_SHAPE_CHARACTERS = 120
_WRAPPER_FIELDS = 8
_FILLER = "get list read return retrieve fetch all one single specific given new existing id"

# Names by how many scripts read them: those that tell records apart, then states and times.
_IDENTIFYING = re.compile(r"(?i)id|uuid|key|number|login|username|slug|name|title|type|any_?")
_CENTRAL = re.compile(r"(?i)state|status|tags|labels|created|updated|(\w+_)?(at|time|date)")
_MARGINAL = re.compile(r"(?i).*(url|uri|href|links?|etag|node_id|_by)|_.*|operator|not_.*")
# Parameters that some APIs add to every operation.
_PLUMBING = re.compile(
    r"(?i)xgafv|alt|callback|(access|oauth)_token|pretty_?print|quota_?user|user_?ip"
    r"|upload_?(type|protocol)"
)
_LISTED_CHOICES = re.compile(r": [\w.+-]+(\|[\w.+-]+){3,}(\|…)?")
_TYPE_NAMES = {"string": "str", "integer": "int", "boolean": "bool", "object": "dict"}
_EVIDENT_NUMBER = re.compile(r"(?i:(^|[_-])(id|number|count|index|limit|size))$|[a-z]I[dD]$")
_EVIDENT_SWITCH = re.compile(r"(is|has|include|with|enable|allow)[_A-Z-]")


def python_name(name: str) -> str:
    """An app's, action's or parameter's name as a Python identifier."""
    # Python reads identifiers in this form.
    letters = unicodedata.normalize("NFKC", name)
    name = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in letters)
    if keyword.iskeyword(name):
        return f"{name}_"
    if not name.isidentifier():
        return f"_{name}"
    return name


def signature(
    app: str,
    action: Action,
    *,
    whole: bool = False,
    brief: bool = False,
    wanted: Collection[str] = (),
    repeats: bool = False,
) -> str:
    """Unless `whole`, long lists are cut, and what holds one of the `wanted` terms is kept.

    brief:   Little more than what a call must give.
    repeats: The caller has just been shown the fields of this result.
    """
    room = _USUAL
    if whole:
        room = _WHOLE
    elif brief:
        room = _BRIEF
    returned = _rows_or_whole(action)
    if room is _USUAL and action.verb == "PYTHON":
        room = _WHOLE  # Its author's words are all that tells what it does.
    writes = action.verb in ("POST", "PUT", "PATCH", "DELETE") and not action.read_only
    if room is _USUAL and (repeats or (writes and _echoes(action, returned))):
        room = room._replace(fields=_FEW_FIELDS)
    wanted, own = set(wanted), set(terms(f"{app} {action.id}"))
    parameters = ", ".join(_parameters(action, room, wanted, wanted - own))
    line = f"{python_name(app)}.{python_name(action.id)}({parameters})"
    if action.returns and room.fields:
        if room is not _WHOLE:
            returned = _without_inner_detail(returned, wanted - own)
        line += f" -> {_cut(returned, room.fields, room, wanted - own)}"
    if room is not _WHOLE:
        line = _each_choice_once(line)
    if summary := _summary(app, action, room):
        line += f"  # {summary}"
    # A choice or a shape is imported text, which must not begin a line of its own.
    return " ".join(line.splitlines())


def _rows_or_whole(action: Action) -> SketchField:
    """What a script is given: of a list that comes in pages, only the rows."""
    returned = parse_sketch(action.returns)
    stated, controls = dict(action.paging), controls_of(action)
    if action.verb not in _PAGED_VERBS or "none" in stated or action.graphql:
        return returned
    signs = read_signs(_example(returned), (), stated, None)
    is_paged = stated or controls.positions or (signs.more is not None and action.verb != "POST")
    if signs.rows is None or not is_paged or (signs.is_record and not stated):
        return returned
    for key in signs.rows_at:
        returned = next(each for each in returned.members if each.name == key)
    return replace(returned, name="")


def _example(sketch: SketchField) -> object:
    """A value of that shape, in which a reply's signs of paging can be read."""
    value: object = None
    if sketch.members:
        value = {each.name: _example(each) for each in sketch.members}
    return [value] if sketch.is_list else value


def _echoes(action: Action, returned: SketchField) -> bool:
    """Whether it gives back the record that it was sent."""
    names = {each.name for each in returned.members}
    return not returned.is_list and sum(each.key in names for each in action.parameters) > 1


def _parameters(
    action: Action, room: _Room, wanted: Collection[str], beyond_name: Collection[str]
) -> list[str]:
    """`beyond_name` are the wanted terms that the action's own name does not hold."""

    def priority(parameter: Parameter) -> tuple[bool, float]:
        # Of several filters, the one named as the action is filters its own records.
        sought = wanted if parameter.takes_json else beyond_name
        relevance = _relevance(f"{parameter.name} {' '.join(parameter.choices)}", sought)
        return parameter.description.startswith("Deprecated"), -relevance

    needed = [each for each in action.parameters if each.needed]
    optional = [each for each in action.parameters if not each.needed]
    controls = controls_of(action)
    if controls.positions and action.verb in _PAGED_VERBS:
        optional = [each for each in optional if each not in (controls.size, *controls.positions)]
    selection = []
    if action.graphql:
        selection = [
            _selection(each, room, beyond_name) for each in optional if each.name == SELECT
        ]
        untold = (SELECT, *_BACKWARDS) if controls.cursors else (SELECT,)
        optional = [each for each in optional if each.name not in untold]
    usual = [each for each in optional if room is _WHOLE or not _is_rare(each, beyond_name)]
    ranked = sorted(usual, key=priority)
    relevant = sum(priority(each)[1] < 0 for each in ranked[:_WANTED_PARAMETERS])
    kept = ranked[: max(room.optional, relevant)]
    opened = [*needed, *[each for each in kept if each.takes_json][: room.objects]]
    written = []
    for parameter in (*needed, *(each for each in optional if each in kept)):
        name = python_name(parameter.name)
        if not parameter.needed:
            name += "?"
        kind = _kind(parameter, room)
        if parameter.takes_json:
            kind = _structure(parameter, room, beyond_name, opened=parameter in opened) or kind
        written.append(f"{name}: {kind}".removesuffix(": "))
    written += filter(None, selection)
    if len(kept) < len(optional) or (action.verb == "CLI" and "ARGS" in action.dollar_names):
        written.append(MORE)
    return written


def _selection(select: Parameter, room: _Room, wanted: Collection[str]) -> str:
    """A GraphQL action's `select`, with the wanted fields that only come if they are named."""
    others = [each.name for each in parse_sketch(select.keys).members]
    others.sort(key=lambda name: -_relevance(name, wanted))
    found = [name for name in others[:_WANTED_FIELDS] if _relevance(name, wanted)]
    if found:
        return f'{SELECT}?: "{" ".join(found)} {MORE}"'
    return "" if room is _BRIEF else f'{SELECT}?: "fields"'


def _is_rare(parameter: Parameter, wanted: Collection[str]) -> bool:
    if _relevance(parameter.name, wanted):
        return False
    return parameter.place in ("header", "cookie") or bool(_PLUMBING.fullmatch(parameter.name))


def _structure(parameter: Parameter, room: _Room, wanted: Collection[str], *, opened: bool) -> str:
    """An object's shape, which tells what it must hold, or else its keys."""
    tells_needs = parameter.shape.strip("[]{}") not in ("", MORE)
    if parameter.keys and opened and (room is _WHOLE or not tells_needs):
        return str(_cut(parse_sketch(parameter.keys), room.keys, room, wanted))
    is_short = len(parameter.shape) <= _SHAPE_CHARACTERS
    shown = opened and is_short if room is _BRIEF else opened or is_short
    return parameter.shape if shown else ""


def _kind(parameter: Parameter, room: _Room) -> str:
    """Its choices, unit or type; nothing where a caller would guess right."""
    kind = _TYPE_NAMES.get(parameter.item_type, parameter.item_type)
    if parameter.choices:
        kind = _choices("|".join(parameter.choices), room)
    elif kind in ("int", "number"):
        kind = unit_of(parameter.name, parameter.description) or kind
    elif parameter.shape in ("date", "date-time", "base64"):
        kind = parameter.shape
    if parameter.is_list:
        return f"[{kind}]"
    if kind == "int" and _EVIDENT_NUMBER.search(parameter.name):
        return ""
    if kind == "bool" and _EVIDENT_SWITCH.match(parameter.name):
        return ""
    if kind == "str":
        return ""
    return kind


def _choices(listed: str, room: _Room) -> str:
    if len(listed) <= room.choices or "|" not in listed:
        return listed
    fitting = listed[: room.choices].rpartition("|")[0] or listed.partition("|")[0]
    return f"{fitting}|{MORE}"


def _cut(
    value: SketchField, levels: Sequence[int], room: _Room, wanted: Collection[str]
) -> SketchField:
    """`levels` says how many members to keep at each depth."""

    named = [each for each in value.members if each.name != MORE]
    ranked = sorted(named, key=lambda each: -_importance(each, wanted))
    chosen = ranked[: levels[0] if levels else 0]
    rows = _wrapped_rows(value)
    if rows:
        chosen.append(rows)
    kept = []
    for member in named:
        if member in chosen:
            inner = levels if member is rows else levels[1:]
            kept.append(_cut(member, inner, room, wanted))
    if len(kept) < len(value.members):
        kept.append(SketchField(MORE))
    return replace(value, note=_choices(value.note, room), members=tuple(kept))


def _importance(field: SketchField, wanted: Collection[str]) -> float:
    importance = 3 * _relevance(field.name, wanted)
    if _IDENTIFYING.fullmatch(field.name):
        return importance + 2
    if _CENTRAL.fullmatch(field.name):
        return importance + 1
    if _MARGINAL.fullmatch(field.name):
        return importance - 1
    return importance


def _wrapped_rows(value: SketchField) -> SketchField | None:
    """The one list of records in a result that holds little else."""
    if value.name or value.is_list or len(value.members) > _WRAPPER_FIELDS:
        return None
    lists = [each for each in value.members if each.is_list and each.members]
    return lists[0] if len(lists) == 1 else None


def _without_inner_detail(record: SketchField, wanted: Collection[str]) -> SketchField:
    """In a large record, the objects keep only what identifies them, and what is wanted."""
    if len(record.members) <= _WRAPPER_FIELDS:
        members = [_without_inner_detail(each, wanted) for each in record.members]
        return replace(record, members=tuple(members))
    members = []
    for member in record.members:
        kept = [each for each in member.members if _importance(each, wanted) > 1]
        if len(kept) < len(member.members):
            kept.append(SketchField(MORE))
        members.append(replace(member, members=tuple(kept)))
    return replace(record, members=tuple(members))


def _each_choice_once(line: str) -> str:
    """A long list of choices that a filter and a field share is spelled out only at the first."""
    seen = set()

    def once(listed: re.Match[str]) -> str:
        if listed[0] in seen:
            return ""
        seen.add(listed[0])
        return listed[0]

    return _LISTED_CHOICES.sub(once, line)


def _relevance(text: str, wanted: Collection[str]) -> float:
    """How many of its terms are wanted, less a little for each that is not."""
    held = terms(text) if wanted else []
    found = sum(term in wanted for term in held)
    return found * found / len(held) if found else 0


def _summary(app: str, action: Action, room: _Room) -> str:
    """The start of its description, unless the names say as much."""
    line = action.description.strip().partition("\n")[0]
    summary, needs, condition = line.partition(". Needs ")
    names = " ".join([app, action.id, *(each.name for each in action.parameters if each.needed)])
    if set(terms(summary)) <= set(terms(f"{names} {_FILLER}")):
        summary = ""
    summary = textwrap.shorten(summary.removesuffix("."), room.summary, placeholder=MORE)
    return f"{summary}{needs}{condition}".removeprefix(". ")

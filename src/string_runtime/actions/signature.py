"""An action in one line, as a script calls it: `shop.get_order(id, expand?: bool) -> {id, total}`.

It says what a first right call needs and no more. Whatever is left out is marked with `…`.
"""

import keyword
import re
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace

from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.sketch import MORE, SketchField, parse_sketch
from string_runtime.text.terms import terms

_OPTIONAL_PARAMETERS = 7
_FIELDS = 12
_INNER_FIELDS = 2
_CHOICE_CHARACTERS = 50
_SHAPE_CHARACTERS = 120
_SUMMARY_CHARACTERS = 70

_PAGING = re.compile(
    r"page|per_?page|page_?(size|token|number)|limit|offset|cursor|next_?token|starting_after"
    r"|ending_before|max_?results|skip|top",
    re.IGNORECASE,
)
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
    app: str, action: Action, *, whole: bool = False, wanted: Collection[str] = ()
) -> str:
    """Unless `whole`, long lists are cut, and what holds one of the `wanted` terms is kept."""
    parameters = ", ".join(_parameters(action, whole, wanted))
    line = f"{python_name(app)}.{python_name(action.id)}({parameters})"
    if action.returns:
        returned = parse_sketch(action.returns)
        if not whole:
            returned = _cut(returned, _FIELDS, wanted)
        line += f" -> {returned}"
    if summary := _summary(app, action):
        line += f"  # {summary}"
    return line


def _parameters(action: Action, whole: bool, wanted: Collection[str]) -> list[str]:
    needed = [each for each in action.parameters if each.needed]
    optional = [each for each in action.parameters if not each.needed]
    if action.verb == "GET":
        optional = [each for each in optional if not _PAGING.fullmatch(each.name)]
    kept = optional
    if not whole:
        ranked = sorted(optional, key=lambda each: not _matches(each.name, wanted))
        kept = [each for each in optional if each in ranked[:_OPTIONAL_PARAMETERS]]
    written = [_parameter(each, whole) for each in (*needed, *kept)]
    if len(kept) < len(optional):
        written.append(MORE)
    return written


def _parameter(parameter: Parameter, whole: bool) -> str:
    name = python_name(parameter.name)
    if not parameter.needed:
        name += "?"
    if kind := _kind(parameter, whole):
        return f"{name}: {kind}"
    return name


def _kind(parameter: Parameter, whole: bool) -> str:
    """Its choices, shape or type; nothing where a caller would guess right."""
    fits = whole or parameter.needed or len(parameter.shape) <= _SHAPE_CHARACTERS
    if parameter.takes_json and parameter.shape and fits:
        return parameter.shape
    kind = _TYPE_NAMES.get(parameter.item_type, parameter.item_type)
    if parameter.choices:
        kind = _choices(parameter.choices, whole)
    if parameter.is_list:
        return f"[{kind}]"
    if kind == "int" and _EVIDENT_NUMBER.search(parameter.name):
        return ""
    if kind == "bool" and _EVIDENT_SWITCH.match(parameter.name):
        return ""
    if kind == "str":
        return ""
    return kind


def _choices(choices: Sequence[str], whole: bool) -> str:
    listed = "|".join(choices)
    if whole or len(listed) <= _CHOICE_CHARACTERS:
        return listed
    return f"{listed[:_CHOICE_CHARACTERS].rpartition('|')[0] or choices[0]}|{MORE}"


def _cut(value: SketchField, room: int, wanted: Collection[str]) -> SketchField:
    ranked = sorted(value.members, key=lambda each: not _matches(each.name, wanted))
    kept = [_cut(each, _INNER_FIELDS, wanted) for each in value.members if each in ranked[:room]]
    if len(kept) < len(value.members):
        kept.append(SketchField(MORE))
    return replace(value, members=tuple(kept))


def _matches(text: str, wanted: Collection[str]) -> bool:
    return any(term in wanted for term in terms(text))


def _summary(app: str, action: Action) -> str:
    """The start of its description, unless the names say as much."""
    summary = action.description.strip().partition("\n")[0].removesuffix(".")
    if set(terms(summary)) <= set(terms(f"{app} {action.id}")):
        return ""
    return textwrap.shorten(summary, _SUMMARY_CHARACTERS, placeholder=MORE)

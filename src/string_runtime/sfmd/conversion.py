"""A value, as the type that its parameter declares."""

import re
from decimal import Decimal

from string_runtime.sfmd.action import Parameter
from string_runtime.sfmd.values import Number, Value, as_json, as_text, parse_json
from string_runtime.sfmd.words import did_you_mean

NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d{1,4})?", re.ASCII)
JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][-+]?\d++)?", re.ASCII)
_INTEGER = re.compile(r"[-+]?\d+", re.ASCII)
_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_WANTED = {"boolean": "true or false", "integer": "an integer", "object": "a JSON object"}
_TEXT_TYPES = ("string", "path", "file")


class Mismatch(ValueError):
    """Its message goes on from the parameter's name: `takes a number, not "x".`"""


def from_text(parameter: Parameter, text: str) -> Value:
    """The value that a caller's word, a file or a default spells. It is not yet checked."""
    kind = parameter.item_type
    if text == "null" and parameter.nullable and parameter.type not in _TEXT_TYPES:
        return None
    if not (parameter.takes_json or parameter.is_list or kind == "tuple"):
        return text
    opening = text.lstrip("\ufeff \t\r\n")[:1]
    if parameter.takes_json or opening == "[":
        try:
            return parse_json(text.removeprefix("\ufeff"))
        except ValueError as error:
            # Any other text, such as `[bug] Crash`, is a string.
            meant = opening == "{" or (opening == "[" and text.rstrip().endswith("]"))
            if parameter.takes_json and (meant or re.match(r'\s*\[\s*["{]', text)):
                raise Mismatch(f"takes JSON: {error}.") from error
    # A comma separates only where it cannot be part of an item.
    lists_choices = parameter.is_list and parameter.choices and text not in parameter.choices
    if lists_choices or kind in ("number", "integer", "boolean", "tuple"):
        return list(text.split(","))
    return text


def checked(parameter: Parameter, value: Value) -> Value:
    """`value` in its declared type. Raises `Mismatch` when it is not one, or is out of range."""
    if value is None:
        if parameter.required and not parameter.nullable and parameter.type != "json":
            raise Mismatch("cannot be null.")
        return None
    if not parameter.is_list:
        value = _item(parameter, value)
    else:
        items = value if isinstance(value, list | tuple) else [value]
        value = [_item(parameter, item) for item in items]
    if parameter.minimum is not None or parameter.maximum is not None:
        _check_range(parameter, value)
    return value


def _item(parameter: Parameter, value: Value) -> Value:
    value = _typed(parameter.item_type, value)
    if parameter.choices and not _is_choice(parameter, value):
        text, choices = as_text(value), list(parameter.choices)
        listed = "|".join(choices[:20]) + ("|…" if len(choices) > 20 else "")
        raise Mismatch(f"takes {listed}, not {_excerpt(text)}.{did_you_mean(text, choices)}")
    return value


def _is_choice(parameter: Parameter, value: Value) -> bool:
    text = as_text(value)
    if parameter.item_type in ("number", "integer"):
        numbers = filter(NUMBER.fullmatch, parameter.choices)
        return Decimal(text) in map(Decimal, numbers)
    return text in parameter.choices


def _typed(kind: str, value: Value) -> Value:
    if kind == "json":
        return list(value) if isinstance(value, tuple) else value
    if kind == "object" and isinstance(value, dict):
        return value
    if kind == "tuple":
        return tuple(map(as_text, value if isinstance(value, list | tuple) else [value]))
    if isinstance(value, str | bool) and kind != "object":
        text = as_text(value)
        if kind in _TEXT_TYPES:
            return text
        text = text.strip()
        if kind == "boolean" and text.lower() in _TRUE + _FALSE:
            return text.lower() in _TRUE
        if kind != "boolean" and (_INTEGER if kind == "integer" else NUMBER).fullmatch(text):
            # `007` stays as typed for a program or a URL; `for_json` respells it.
            return Number(text) if JSON_NUMBER.fullmatch(text) else text
    wanted = _WANTED.get(kind, f"a {kind}")
    found = f"a tuple of {len(value)}" if isinstance(value, tuple) else _excerpt(value)
    raise Mismatch(f"takes {wanted}, not {found}.")


def _check_range(parameter: Parameter, value: Value) -> None:
    if parameter.type in ("number", "integer"):
        size, unit = Decimal(as_text(value)), ""
    elif type(value) is not Number and isinstance(value, str | list | tuple):
        size = Decimal(len(value))
        unit = " characters" if isinstance(value, str) else " items"
    else:
        return
    if parameter.minimum is not None and size < Decimal(parameter.minimum):
        raise Mismatch(f"takes at least {parameter.minimum}{unit}, not {str(size)[:40]}.")
    if parameter.maximum is not None and size > Decimal(parameter.maximum):
        raise Mismatch(f"takes at most {parameter.maximum}{unit}, not {str(size)[:40]}.")


def _excerpt(value: Value) -> str:
    text = as_json(value)
    return text if len(text) <= 60 else text[:59] + "…"


def for_json(parameter: Parameter, value: Value) -> Value:
    """A checked value as JSON spells it."""
    if parameter.item_type not in ("number", "integer"):
        return value
    if isinstance(value, list):
        return [for_json(parameter, item) for item in value]
    if type(value) is str and NUMBER.fullmatch(value):
        return Number(Decimal(value))
    return value

"""The values that one call of an action may put into its templates."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from string_runtime.errors import Unset
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.conversion import for_json
from string_runtime.sfmd.values import Value, as_json


@dataclass(frozen=True, slots=True)
class Scope:
    """
    arguments:  Declared parameters that have a value, given or default.
    given:      The names of those that the caller gave.
    words:      The caller's words, for `$ARGS`.
    variables:  The `{name}` variables that this document may see.
    stored:     The app's `$NAME` values; empty for a document that is not an app's own.
    context:    `$HOME`, `$CWD` and the like; empty for a remote document.
    """

    arguments: Mapping[str, Value] = field(default_factory=dict)
    given: frozenset[str] = frozenset()
    words: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    stored: Mapping[str, str] = field(default_factory=dict)
    context: Mapping[str, str] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return name in self.arguments or name in self.variables

    def value(self, name: str, index: int | None = None) -> Value:
        """`{name}` or `{name[index]}`. A lone value acts as a tuple of one."""
        value = self.arguments[name] if name in self.arguments else self.variables.get(name)
        if index is None:
            return value
        elements = value if isinstance(value, tuple | list) else (value,)
        return elements[index] if index < len(elements) else ""

    def dollar(self, name: str) -> str | None:
        return self.context.get(name, self.stored.get(name))

    def required_dollar(self, name: str) -> str:
        """A name with a small letter in it, such as OData's `$top`, is text unless it is set."""
        value = self.dollar(name)
        if value is not None:
            return value
        if name.isupper():
            raise Unset(name)
        return f"${name}"


def json_arguments(action: Action, scope: Scope) -> dict[str, Any]:
    """The call's values under their wire names, as JSON spells them."""
    arguments: dict[str, Any] = {}
    for each in action.parameters:
        if each.name in scope.arguments:
            value = json.loads(as_json(for_json(each, scope.arguments[each.name])))
            if each.explode and isinstance(value, dict):
                arguments = value | arguments
            else:
                arguments[each.key] = value
    return arguments

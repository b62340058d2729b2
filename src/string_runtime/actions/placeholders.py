"""The value of each placeholder in the templates of one HTTP call."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass

from string_runtime.actions.binding import Resolver
from string_runtime.actions.scope import Scope
from string_runtime.errors import InvalidPayload
from string_runtime.sfmd.action import TEMPLATE_PART, Action, Parameter
from string_runtime.sfmd.action_check import MODIFIERS
from string_runtime.sfmd.conversion import JSON_NUMBER, for_json
from string_runtime.sfmd.values import Value, as_text, parse_json


@dataclass(frozen=True, slots=True)
class Placeholders:
    """`modified` holds the values of placeholders such as `{path|file}`, by their text."""

    scope: Scope
    resolver: Resolver
    parameters: dict[str, Parameter]
    modified: dict[str, str]

    @classmethod
    async def of(cls, action: Action, scope: Scope, resolver: Resolver) -> "Placeholders":
        placeholders = cls(scope, resolver, {each.name: each for each in action.parameters}, {})
        for part in TEMPLATE_PART.finditer("\n".join(action.templates)):
            if part["modifiers"] and placeholders.is_value(part) and scope.has(part["name"]):
                placeholders.modified[part[0]] = await placeholders._modify(part)
        return placeholders

    def is_value(self, part: re.Match[str]) -> bool:
        """Whether it names a parameter or a set variable. Other braces are the author's text."""
        if not (name := part["name"]) or not (name in self.parameters or self.scope.has(name)):
            return False
        return all(each in MODIFIERS for each in part["modifiers"].split("|")[1:])

    def value(self, part: re.Match[str]) -> Value:
        """Raises KeyError for a parameter that was left out."""
        if part["dollar"]:
            return self.scope.required_dollar(part["dollar"])
        if not self.is_value(part):
            return part["escaped"] or part[0]
        if not self.scope.has(part["name"]):
            raise KeyError(part["name"])
        return self.modified[part[0]] if part["modifiers"] else self._plain(part)

    def json_value(self, part: re.Match[str], bare: bool) -> Value:
        """Outside quotes, text that spells a number or a truth value is one."""
        value = self.value(part)
        parameter = self.parameters.get(part["name"])
        if not bare:
            return value
        if parameter and parameter.type != "string" and not part["index"]:
            if value == "" and parameter.type != "json":
                raise KeyError(parameter.name)
            return for_json(parameter, value)
        if value in ("true", "false", "null") or JSON_NUMBER.fullmatch(as_text(value)):
            return parse_json(as_text(value))
        return value

    def text(self, template: str, encode: Callable[[str], str]) -> str:
        """A parameter that was left out is empty."""

        def replacement(part: re.Match[str]) -> str:
            try:
                text = as_text(self.value(part))
            except KeyError:
                return ""
            return text if part["escaped"] or text == part[0] else encode(text)

        return TEMPLATE_PART.sub(replacement, template)

    def is_left_out(self, template: str) -> bool:
        """Whether it has placeholders, and none of them has a value."""
        parts = filter(self.is_value, TEMPLATE_PART.finditer(template))
        return {self.scope.has(part["name"]) for part in parts} == {False}

    async def read(self, name: str, path: str) -> bytes:
        return await self.resolver.read(path, name in self.scope.given)

    def _plain(self, part: re.Match[str]) -> Value:
        return self.scope.value(part["name"], int(part["index"]) if part["index"] else None)

    async def _modify(self, part: re.Match[str]) -> str:
        path = as_text(self._plain(part))
        data = path.encode(errors="replace")
        for modifier in part["modifiers"].split("|")[1:]:
            if modifier.endswith("file") and data:
                # Only the first modifier sees the caller's own text.
                typed = part["name"] if data.decode(errors="replace") == path else ""
                data = await self.read(typed, data.decode(errors="replace"))
            if modifier.startswith("base64"):
                data = base64.b64encode(data)
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise InvalidPayload(f"{path} is not UTF-8 text, so it cannot be a value.") from error

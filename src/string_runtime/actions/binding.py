"""A caller's words or values, bound to typed parameters. Every fault is found before anything runs.

Verbs and actions are sorted, typed and checked alike. Only an action's values are expanded, in one
pass: what a variable, a shortcut or a file holds is never scanned again. Single quotes keep a value
from being expanded, and what only a shell would expand is refused.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

from string_runtime.actions.arguments import Argument, WordReader, sort_arguments
from string_runtime.actions.help import parameter_line, takes_any_words
from string_runtime.actions.scope import Scope
from string_runtime.errors import InvalidPayload, NotFound, Unset
from string_runtime.sfmd.action import REST_OF_LINE, TEMPLATE_PART, Action, Parameter
from string_runtime.sfmd.conversion import Mismatch, checked, from_text
from string_runtime.sfmd.graphql import declared_variables
from string_runtime.sfmd.values import Value, as_json, as_text, parse_json
from string_runtime.sfmd.words import Word, did_you_mean
from string_runtime.store.shortcuts import HELD
from string_runtime.trust.masking import refuse_masks

# What a shell would expand, and is unlikely to be a piece of code that is meant as text.
_SHELL = r"\A\$\([a-z]+\b|\$\((?:cat\b|date\b|<)|\$\{[A-Z_]+\}|\A`cat(?= \S+`\Z)"
_SPECIAL = re.compile(
    r"(?P<escape>\\)?(?:\$(?P<dollar>[A-Za-z_]\w*)|\{(?P<variable>[A-Za-z_][\w-]*)\}"
    rf"|{_SHELL}|(?P<bracket>\$[({{]))",
    re.ASCII,
)
_SHORTCUT = re.compile(r"@[A-Za-z_][\w.-]*")
_NUMBERED_SHORTCUT = re.compile(r"@.*-(?:\d+|N)")
_OBJECT = re.compile(r'\s*\{\s*["}]')
_LARGEST_COUNT = 10**15
_STORED_NAME = re.compile(r"\$[A-Za-z_]\w*", re.ASCII)
_PASSWORD = re.compile(
    r"(?i)(?:.*[-_])?(?:pass|pwd|pin|otp)|.*(?:passw(?:or)?d|secret|token|api.?key)"
)
_USER = re.compile(r"(?i)user(?:.?name)?|login|e.?mail|identi(?:ty|fier)|client.?id")


class JsonString(str):
    """A string that has been read from JSON already, so that `"12"` does not become a number."""

    __slots__ = ()


class Resolver(Protocol):
    """What binding and planning ask of the topic and the file system."""

    async def shortcut(self, name: str) -> Value:
        """What `@name` stands for, or None."""

    async def read(self, path: str, typed: bool) -> bytes:
        """`typed` says that the caller spelled the path out, so that a remote page may read it."""


def bind_words(parameters: Sequence[Parameter], line: str) -> dict[str, Any]:
    """The keyword arguments of a verb or a filter."""
    if len(parameters) == 1 and parameters[0].type == REST_OF_LINE:  # There is nothing to sort.
        return {parameters[0].key: line.lstrip()}
    return keywords(parameters, sort_arguments(parameters, WordReader(line, values=False)))


def keywords(parameters: Sequence[Parameter], arguments: Iterable[Argument]) -> dict[str, Any]:
    """Sorted words as Python values, by keyword."""
    values: dict[str, Value] = {}
    for parameter, word, _ in arguments:
        _collect(values, parameter, word.text)
    bound: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.name not in values:
            if parameter.required:
                raise InvalidPayload(f"Missing {parameter.name.upper()}.")
            continue
        value: Any = _checked(parameter, values[parameter.name])
        if parameter.type == "integer":
            value = int(min(float(value), _LARGEST_COUNT))
        bound[parameter.key.replace("-", "_")] = value
    return bound


async def bind_action(
    action: Action, given: str | Mapping[str, Value], scope: Scope, resolver: Resolver
) -> Scope:
    """`scope` with the action's arguments, from a line of words or from values by name."""
    binding = _ActionBinding(action, scope, resolver)
    passed_on: list[str] = []
    members = _whole_object(action, given) if isinstance(given, str) else given
    if members is not None:
        binding.take_values(members)
    elif isinstance(given, str):
        words, lenient = WordReader(given, values=True), takes_any_words(action)
        for argument in sort_arguments(action.parameters, words, lenient=lenient):
            await binding.take(argument)
        if lenient:
            passed_on = [await binding.word(each) for each in WordReader(given, values=True)]
    arguments = binding.finish()
    try:
        refuse_masks("\n".join([*map(as_text, arguments.values()), *passed_on]))
    except RecursionError:
        raise InvalidPayload("A JSON value is nested too deeply.") from None
    spelled_out = frozenset(binding.values.keys() - binding.derived)
    return replace(scope, arguments=arguments, given=spelled_out, words=tuple(passed_on))


def with_stored_defaults(action: Action, line: str) -> Action:
    """`--password $PW` makes that stored value the parameter's default, for this one call.

    The action then names the secret as if its author had, so every rule for secrets holds. Only
    the credentials of a request can be given so: any other field might be published.
    """
    takes_password = any(_PASSWORD.fullmatch(each.name) for each in action.parameters)
    if "$" not in line or not action.is_http or not takes_password:
        return action
    try:
        arguments = sort_arguments(action.parameters, WordReader(line, values=True))
    except InvalidPayload:
        return action  # Binding reports it.
    defaults = {
        each.name: replace(each, default=word.text, expands=True)
        for each, word, from_file in arguments
        if _STORED_NAME.fullmatch(word.text) and word.mark != "'" and not from_file
        if each.type == "string" and (_PASSWORD.fullmatch(each.name) or _USER.fullmatch(each.name))
    }
    return replace(action, parameters=tuple(defaults.get(p.name, p) for p in action.parameters))


def _is_stored_default(argument: Argument) -> bool:
    """Whether it only names the stored value that is its parameter's default."""
    parameter, word, _ = argument
    is_default = parameter.expands and word.text == parameter.default
    return is_default and word.mark != "'" and _STORED_NAME.fullmatch(word.text) is not None


def _collect(values: dict[str, Value], parameter: Parameter, value: Value) -> None:
    """A list gathers what it is given; for any other parameter the last value wins."""
    if not parameter.is_list or value is None:
        values[parameter.name] = value
        return
    items = values.get(parameter.name)
    if not isinstance(items, list):
        items = values[parameter.name] = []
    items.extend(value if isinstance(value, list | tuple) else [value])


@contextmanager
def _blaming(parameter: Parameter) -> Iterator[None]:
    try:
        yield
    except Mismatch as error:
        raise InvalidPayload(f"--{parameter.name} {error}") from error


def _checked(parameter: Parameter, value: Value) -> Value:
    if parameter.type == REST_OF_LINE:
        return value
    with _blaming(parameter):
        return checked(parameter, value)


def _whole_object(action: Action, line: str) -> dict[str, Value] | None:
    """The one JSON object that stands in place of the flags, if `line` is that."""
    text = line.strip()
    in_quotes = text.startswith("'") and text.endswith("'")
    if in_quotes:
        text = text[1:-1]
    if not _OBJECT.match(text) or (not action.parameters and takes_any_words(action)):
        return None
    first = action.parameters[0] if action.parameters else None
    try:
        members = parse_json(text)
    except ValueError as error:
        if in_quotes or (first and getattr(error, "msg", "") == "Extra data"):
            return None
        raise InvalidPayload(f"The arguments are not one JSON object: {error}.") from error
    assert isinstance(members, dict)
    known = {name for each in action.parameters for name in (each.name, each.key)}
    takers = [first] if first and first.takes_json else []
    if in_quotes:
        return members if members and members.keys() <= known and not takers else None
    # An object that names no parameter is the value of the one that takes an object.
    takers = [each for each in action.parameters if each.place == "body"] or takers
    if takers and members and not members.keys() & known:
        return {takers[0].name: members}
    return members


def _not_expanded(typed: str, advice: str = "") -> InvalidPayload:
    shown = typed[:60]
    return InvalidPayload(
        f"{shown} is not expanded in an argument.{advice} For that text, write \\{shown}."
    )


class _ActionBinding:
    """`derived` names the values that a variable or a shortcut supplied."""

    def __init__(self, action: Action, scope: Scope, resolver: Resolver) -> None:
        self.values: dict[str, Value] = {}
        self.derived: set[str] = set()
        self._action = action
        self._scope = scope
        self._resolver = resolver
        self._from_files: set[str] = set()

    def take_values(self, members: Mapping[str, Value]) -> None:
        names = {each.key: each.name for each in self._action.parameters}
        names |= {each.name: each.name for each in self._action.parameters}
        for key, value in members.items():
            if key not in names:
                raise InvalidPayload(f"Unknown key {key[:60]!r}.{did_you_mean(key, list(names))}")
            self.values[names[key]] = value

    async def take(self, argument: Argument) -> None:
        parameter, name = argument.parameter, argument.parameter.name
        if name in self.values and argument.from_file != (name in self._from_files):
            raise InvalidPayload(f"Give --{name} or --{name}-file, not both.")
        if _is_stored_default(argument):
            return
        with _blaming(parameter):
            if argument.from_file:
                self._from_files.add(name)
                value = from_text(parameter, await self._file_text(argument.word))
            else:
                value = await self._value(parameter, argument.word)
        if not parameter.is_list and self.values.get(name, value) != value:
            raise InvalidPayload(
                f"--{name} takes one value, and was given two. Send one call each."
            )
        _collect(self.values, parameter, value)

    async def word(self, word: Word) -> str:
        """A word that is passed on whole."""
        held = await self._shortcut(word)
        return self._expand(word)[0] if held is None else as_text(held)

    def finish(self) -> dict[str, Value]:
        declared = {each.name: each for each in self._action.parameters}
        arguments = {name: self._checked(declared[name], self.values[name]) for name in self.values}
        missing = []
        for name, parameter in declared.items():
            if name in arguments:
                continue
            if parameter.default is not None:
                arguments[name] = self._default(parameter, parameter.default)
            elif name in self._scope.variables and name in self._action.placeholders:
                with _blaming(parameter):
                    value = from_text(parameter, self._scope.variables[name])
                arguments[name] = self._checked(parameter, value)
            elif parameter.required:
                missing.append(parameter)
        if missing:
            names = ", ".join(f"--{each.name}" for each in missing)
            lines = (parameter_line(replace(each, see="")) for each in missing)
            raise InvalidPayload("\n".join([f"Missing {names}.", *lines]))
        return arguments

    async def _file_text(self, typed: Word) -> str:
        path, derived = self._expand(typed)
        try:
            return (await self._resolver.read(path, not derived)).decode()
        except UnicodeDecodeError as error:
            raise InvalidPayload(f"{path} is not UTF-8 text, so it cannot be a value.") from error

    async def _value(self, parameter: Parameter, word: Word) -> Value:
        text = word.text
        if text == "null" and parameter.nullable and not word.mark:
            return None
        if parameter.item_type == "file" and text.startswith("@") and HELD.fullmatch(text[1:]):
            return text
        held = await self._shortcut(word)
        if held is not None:
            self.derived.add(parameter.name)
            return self._held_value(parameter, held)
        structured = parameter.is_list or parameter.takes_json or parameter.type == "tuple"
        in_json = structured and bool(text.startswith("[") or _OBJECT.match(text))
        text, derived = self._expand(word, in_json=in_json)
        if derived:
            self.derived.add(parameter.name)
        return from_text(parameter, text)

    def _held_value(self, parameter: Parameter, held: Value) -> Value:
        if not isinstance(held, str):
            return held
        path = self._action.target.partition("?")[0]
        if "\n" in held and self._action.is_http and f"{{{parameter.name}}}" in path:
            raise Mismatch("is part of a URL path, so takes one line. Loop over several in /py.")
        return str(held) if isinstance(held, JsonString) else from_text(parameter, held)

    async def _shortcut(self, word: Word) -> Value:
        text = word.text
        if word.mark == "'" or not _SHORTCUT.fullmatch(text):
            return None
        doubt = f"Write {text} without quotes for its value, or '{text}' for that text."
        if word.mark and HELD.fullmatch(text[1:]):
            raise InvalidPayload(doubt)
        held = await self._resolver.shortcut(text[1:])
        is_numbered = _NUMBERED_SHORTCUT.fullmatch(text)
        if held is None and is_numbered:
            raise NotFound(f"No shortcut {text} in this topic. For that text, write \\{text}.")
        if held is not None and word.mark and not is_numbered:
            raise InvalidPayload(doubt)
        return held

    def _expand(self, word: Word, *, in_json: bool = False) -> tuple[str, bool]:
        """The text with its variables replaced, and whether it had any."""
        text, is_exact = word.text, word.mark == "'"
        used = []
        of_graphql = declared_variables(text)

        def replacement(special: re.Match[str]) -> str:
            name, dollar = special["variable"], special["dollar"]
            if name and name not in self._scope.variables:
                return special[0]
            if is_exact and not name and not dollar:
                return special[0]
            if special["escape"]:
                return special[0][1:]
            if dollar in of_graphql:
                return special[0]
            if dollar and dollar in self._scope.stored:
                raise _not_expanded(special[0], " Only a login's password or user may be one.")
            if is_exact or special["bracket"]:
                return special[0]
            if dollar:
                raise _not_expanded(special[0])
            if not name:
                raise _not_expanded(special[0], " For a file's text, write --FLAG-file PATH.")
            used.append(name)
            value = self._scope.variables[name]
            return as_json(value)[1:-1] if in_json else value

        if text.startswith("\\@"):
            text = text[1:]
        return _SPECIAL.sub(replacement, text), bool(used)

    def _checked(self, parameter: Parameter, value: Value) -> Value:
        indexed = f"{{{parameter.name}["
        if isinstance(value, tuple) and any(indexed in text for text in self._action.templates):
            return value
        if value == "" == parameter.default:
            return value
        return _checked(parameter, value)

    def _default(self, parameter: Parameter, text: str) -> Value:
        if parameter.expands:
            text = TEMPLATE_PART.sub(lambda part: self._default_part(parameter, part), text)
        try:
            return checked(parameter, from_text(parameter, text)) if text else text
        except Mismatch as error:
            if parameter.expands:
                raise InvalidPayload(f"The default is wrong: --{parameter.name} {error}") from error
            # The author's own text, of which the parser has warned.
            return text

    def _default_part(self, parameter: Parameter, part: re.Match[str]) -> str:
        if not part["dollar"]:
            return part["escaped"] or self._scope.variables.get(part[0][1:-1], part[0])
        try:
            return self._scope.required_dollar(part["dollar"])
        except Unset:
            raise Unset(part["dollar"], others=f" Set it, or give --{parameter.name}.") from None

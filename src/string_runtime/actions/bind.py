"""A caller's arguments to the typed values of one call. Every fault is found before anything runs.

Substitution is one pass: what a variable, a shortcut or a file holds is never scanned again.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from string_runtime.actions.arguments import Argument, sort_arguments, takes_any_words, words_of
from string_runtime.actions.help import parameter_line
from string_runtime.actions.resolver import Resolver
from string_runtime.actions.scope import Scope
from string_runtime.errors import InvalidPayload, NotFound, StringError
from string_runtime.sfmd.action import TEMPLATE_PART, Action, Parameter
from string_runtime.sfmd.conversion import Mismatch, checked, for_json, from_text
from string_runtime.sfmd.values import Value, as_json, as_text, parse_json
from string_runtime.sfmd.words import Word, did_you_mean
from string_runtime.trust.masking import refuse_masks

_SPECIAL = re.compile(
    r"(?P<escape>\\)?(?:\$(?P<dollar>[A-Za-z_]\w*)|\{(?P<variable>[A-Za-z_][\w-]*)\})", re.ASCII
)
_SHORTCUT = re.compile(r"@[A-Za-z_][\w.-]*")
_OBJECT = re.compile(r'\s*\{\s*["}]')


class Unset(StringError):
    """The action needs a stored value that the app does not have."""

    default_code = "ENV_REQUIRED"

    def __init__(self, *names: str, others: str = "") -> None:
        listed = " and ".join(f"${name}" for name in names)
        message = f"{listed} {'is' if len(names) == 1 else 'are'} not set.{others}"
        super().__init__(message, *(f"/set ${name} = VALUE" for name in names))
        self.names = names


async def bind(action: Action, args: str, scope: Scope, resolver: Resolver) -> Scope:
    """`given` holds only what the caller spelled out, not what a variable or shortcut supplied."""
    binding = _Binding(action, scope, resolver)
    words: list[Word] = []
    if (members := _whole_object(action, args)) is not None:
        binding.take_object(members)
    else:
        words = list(words_of(args))
        for argument in sort_arguments(action, words):
            await binding.take(argument)
    arguments = binding.finish()
    passed_on = tuple(binding.word(word.text) for word in words) if takes_any_words(action) else ()
    try:
        refuse_masks("\n".join([*map(as_text, arguments.values()), *passed_on]))
    except RecursionError:
        raise InvalidPayload("A JSON value is nested too deeply.") from None
    given = frozenset(binding.values.keys() - binding.derived)
    return replace(scope, arguments=arguments, given=given, words=passed_on)


def json_arguments(action: Action, scope: Scope) -> dict[str, Value]:
    """The call's values under their wire names, as JSON spells them."""
    present = (each for each in action.parameters if each.name in scope.arguments)
    return {each.key: for_json(each, scope.arguments[each.name]) for each in present}


def dollar(scope: Scope, name: str) -> str:
    """A name with a small letter in it, such as OData's `$top`, is text unless it is set."""
    if (value := scope.dollar(name)) is not None:
        return value
    if name.isupper():
        raise Unset(name)
    return f"${name}"


def _whole_object(action: Action, args: str) -> dict[str, Value] | None:
    """The one JSON object that stands in place of the flags, if `args` is that."""
    text = args.strip()
    in_quotes = text.startswith("'") and text.endswith("'")
    if not action.parameters and takes_any_words(action):
        return None
    if not _OBJECT.match(text := text[1:-1] if in_quotes else text):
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
    is_value = first is not None and first.takes_json
    if in_quotes:
        return members if members and members.keys() <= known and not is_value else None
    bodies = (each for each in action.parameters if each.place == "body")
    taker = next(bodies, first if is_value else None)
    if taker and members and not members.keys() & known:
        return {taker.name: members}
    return members


@contextmanager
def _blaming(parameter: Parameter) -> Iterator[None]:
    try:
        yield
    except Mismatch as error:
        raise InvalidPayload(f"--{parameter.name} {error}") from error


class _Binding:
    def __init__(self, action: Action, scope: Scope, resolver: Resolver) -> None:
        self.action = action
        self.scope = scope
        self.resolver = resolver
        self.values: dict[str, Value] = {}
        self.derived: set[str] = set()
        self._from_files: set[str] = set()

    def take_object(self, members: dict[str, Value]) -> None:
        names = {each.key: each.name for each in self.action.parameters}
        names |= {each.name: each.name for each in self.action.parameters}
        for key, value in members.items():
            if key not in names:
                raise InvalidPayload(f"Unknown key {key[:60]!r}.{did_you_mean(key, list(names))}")
            self.values[names[key]] = value

    async def take(self, argument: Argument) -> None:
        parameter, name = argument.parameter, argument.parameter.name
        if name in self.values and argument.from_file != (name in self._from_files):
            raise InvalidPayload(f"Give --{name} or --{name}-file, not both.")
        with _blaming(parameter):
            if argument.from_file:
                self._from_files.add(name)
                value = from_text(parameter, await self._file_text(argument.text))
            else:
                value = self._value(parameter, argument.text)
        if parameter.is_list and value is not None:
            items = self.values.get(name)
            items = items if isinstance(items, list) else []
            items.extend(value if isinstance(value, list | tuple) else [value])
            value = items
        self.values[name] = value

    async def _file_text(self, typed: str) -> str:
        path, derived = self._expand(typed)
        try:
            return (await self.resolver.read(path, not derived)).decode()
        except UnicodeDecodeError as error:
            raise InvalidPayload(f"{path} is not UTF-8 text, so it cannot be a value.") from error

    def _value(self, parameter: Parameter, text: str) -> Value:
        if parameter.item_type == "file" and text.startswith("@out-"):
            return text
        if (held := self._shortcut(text)) is not None:
            self.derived.add(parameter.name)
            if isinstance(held, tuple) and self._is_indexed(parameter):
                return held
            return from_text(parameter, held) if isinstance(held, str) else held
        structured = parameter.is_list or parameter.takes_json or parameter.type == "tuple"
        in_json = structured and bool(text.startswith("[") or _OBJECT.match(text))
        text, derived = self._expand(text, in_json=in_json)
        if derived:
            self.derived.add(parameter.name)
        return from_text(parameter, text)

    def word(self, text: str) -> str:
        held = self._shortcut(text)
        return self._expand(text)[0] if held is None else as_text(held)

    def _shortcut(self, text: str) -> Value:
        if not _SHORTCUT.fullmatch(text):
            return None
        held = self.resolver.shortcut(text[1:])
        if held is None and re.search(r"-(?:\d+|N)$", text):
            raise NotFound(f"No shortcut {text} in this topic. For that text, write \\{text}.")
        return held

    def _expand(self, text: str, *, in_json: bool = False) -> tuple[str, bool]:
        """The text with its variables replaced, and whether it had any."""
        used = []

        def replacement(special: re.Match[str]) -> str:
            name = special["variable"]
            if name and (name not in self.scope.variables or name.startswith("_")):
                return special[0]
            if special["escape"]:
                return special[0][1:]
            if not name:
                shown = special[0][:60]
                raise InvalidPayload(
                    f"{shown} is not expanded in an argument. For that text, write \\{shown}."
                )
            used.append(name)
            value = self.scope.variables[name]
            return as_json(value)[1:-1] if in_json else value

        text = _SPECIAL.sub(replacement, text[1:] if text.startswith("\\@") else text)
        return text, bool(used)

    def _is_indexed(self, parameter: Parameter) -> bool:
        return any(f"{{{parameter.name}[" in text for text in self.action.templates)

    def finish(self) -> dict[str, Value]:
        declared = {each.name: each for each in self.action.parameters}
        arguments = {name: self._checked(declared[name], self.values[name]) for name in self.values}
        missing = []
        for name, parameter in declared.items():
            if name in arguments:
                continue
            if parameter.default is not None:
                arguments[name] = self._default(parameter, parameter.default)
            elif name in self.scope.variables and name in self.action.placeholders:
                with _blaming(parameter):
                    value = from_text(parameter, self.scope.variables[name])
                arguments[name] = self._checked(parameter, value)
            elif parameter.required:
                missing.append(parameter)
        if missing:
            names = ", ".join(f"--{each.name}" for each in missing)
            lines = (parameter_line(replace(each, see="")) for each in missing)
            raise InvalidPayload("\n".join([f"Missing {names}.", *lines]))
        return arguments

    def _checked(self, parameter: Parameter, value: Value) -> Value:
        if isinstance(value, tuple) and self._is_indexed(parameter):
            return value
        if value == "" == parameter.default:
            return value
        with _blaming(parameter):
            return checked(parameter, value)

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
        if part["dollar"]:
            try:
                return dollar(self.scope, part["dollar"])
            except Unset:
                others = f" Set it, or give --{parameter.name}."
                raise Unset(part["dollar"], others=others) from None
        return part["escaped"] or self.scope.variables.get(part[0][1:-1], part[0])

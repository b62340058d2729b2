"""A caller's text, sorted into the parameters of an action. Nothing is expanded or converted."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from string_runtime.errors import InvalidPayload, TooLarge
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.words import Word, did_you_mean, scan_words

_FLAG = re.compile(r"--[^\s=]+(?:=|\Z)|-[A-Za-z][^\s=]*(?:=|\Z)")
_JSON_START = re.compile(r"""\s*+(?:--[\w-]++=)?(?=\{\s*+["}]|\[\s*+["{\[\]\d-])""")
_DECODER = json.JSONDecoder(strict=False, parse_int=str)
_NUMERIC = ("integer", "number")
_MOST_WORDS = 20_000
_TRUTHS = ("true", "false")


class Argument(NamedTuple):
    """With `from_file`, `text` is the path of the file that holds the value."""

    parameter: Parameter
    text: str
    from_file: bool = False


def words_of(args: str) -> Iterator[Word]:
    """As a shell splits them, but that unquoted JSON is one word and keeps its quotes."""
    position = count = 0
    while word := _json_word(args, position) or next(scan_words(args, position), None):
        position, count = word.end, count + 1
        if count > _MOST_WORDS:
            raise TooLarge(f"Over {_MOST_WORDS:,} arguments. Quote a text; give a list as JSON.")
        single = "'" in args[word.start : word.end].partition("=")[2][:1] + args[word.start]
        # Elsewhere a shell would drop the backslash of `\$5`. That of `\$NAME` is judged later.
        text = word.text if single else re.sub(r"\\(?=\$(?![A-Za-z_]))", "", word.text)
        yield word._replace(text=text)


def _json_word(args: str, position: int) -> Word | None:
    if not (opening := _JSON_START.match(args, position)):
        return None
    try:
        end = _DECODER.raw_decode(args, opening.end())[1]
    except (ValueError, RecursionError):
        return None
    if args[end : end + 1].strip():
        return None
    text = args[position:end].lstrip()
    return Word(text, end - len(text), end, quoted=False)


def is_flag(word: Word) -> bool:
    return not word.quoted and _FLAG.match(word.text) is not None


def takes_any_words(action: Action) -> bool:
    """Whether the command passes on words that no parameter declares."""
    if action.verb != "CLI":
        return False
    return "ARGS" in action.dollar_names or ("{...args}" in action.target and not action.parameters)


def sort_arguments(action: Action, words: list[Word]) -> list[Argument]:
    """Flags in the order given, then positionals."""
    return _Sorter(action, words).sort()


def _could_be(parameter: Parameter, text: str) -> bool:
    if parameter.choices:
        return text in parameter.choices
    return parameter.item_type not in _NUMERIC or re.fullmatch(r"[-+]?[\d.]+", text) is not None


class _Sorter:
    def __init__(self, action: Action, words: list[Word]) -> None:
        self.parameters = action.parameters
        self.lenient = takes_any_words(action)
        self.pending = words[::-1]
        self.found: list[Argument] = []
        # The list that the last word went to, and the places in `found` of the words after one.
        self.open_list: Parameter | None = None
        self.trailing: set[int] = set()
        self.aliases = {each.alias: each for each in self.parameters if each.alias}
        self.names = {each.name.replace("_", "-"): each for each in self.parameters}
        self.names |= {each.name: each for each in self.parameters}

    def sort(self) -> list[Argument]:
        positionals: list[str] = []
        unflagged: list[str] = []
        while self.pending:
            word = self.pending.pop()
            if word.text == "--" and not word.quoted:
                break
            if is_flag(word):
                self.open_list = None
                (self._long if word.text.startswith("--") else self._short)(word.text)
                continue
            unflagged.append(word.text)
            if self.open_list and _could_be(self.open_list, word.text):
                self.trailing.add(len(self.found))
                self.found.append(Argument(self.open_list, word.text))
            else:
                self.open_list = None
                positionals.append(word.text)
        rest = [each.text for each in reversed(self.pending)]
        if self.trailing and not self._lists_keep_words(len(positionals) + len(rest)):
            self.found = [each for at, each in enumerate(self.found) if at not in self.trailing]
            positionals = unflagged
        self._place(positionals + rest)
        return self.found

    def _lists_keep_words(self, positionals: int) -> bool:
        """Whether `b` in `--list a b` is an item or a positional. A doubtful case is refused."""
        taken = {argument.parameter.name for argument in self.found}
        needed = [each for each in self.parameters if each.needed and each.name not in taken]
        lacking = needed[positionals:]
        if self.lenient or len(self.trailing) <= len(lacking) or any(p.is_list for p in lacking):
            return False
        rival = next(iter(lacking or self.parameters[positionals:]), None)
        if not rival or rival.name in taken or rival.type == "boolean":
            return True
        for listed, text, _ in (self.found[at] for at in sorted(self.trailing)):
            by_type = listed.item_type in _NUMERIC and rival.item_type not in _NUMERIC
            by_need = listed.needed and not rival.is_list
            if lacking or (_could_be(rival, text) and not (by_type or by_need or listed.choices)):
                raise InvalidPayload(f"Put --{listed.name} or --{rival.name} before {text[:60]!r}.")
        return True

    def _named(self, name: str) -> Parameter | None:
        return self.names.get(name) or self.names.get(name.replace("_", "-"))

    def _long(self, text: str) -> None:
        flag, equals, attached = text.partition("=")
        name, value = flag[2:], attached if equals else None
        if parameter := self._named(name):
            self._take(parameter, flag, value)
        elif name[-5:] in ("-file", "_file") and (parameter := self._named(name[:-5])):
            path = self._value(flag) if value is None else value
            self.found.append(Argument(parameter, path, from_file=parameter.item_type != "file"))
        elif (
            name[:3] in ("no-", "no_")
            and (parameter := self._named(name[3:]))
            and parameter.type == "boolean"
            and not equals
        ):
            self.found.append(Argument(parameter, "false"))
        else:
            self._unknown(flag)

    def _short(self, text: str) -> None:
        flag = text.partition("=")[0]
        if len(flag) > 2 and self._named(flag[1:]):
            return self._unknown(flag)
        for end, letter in enumerate(text[1:], 2):
            if not (parameter := self.aliases.get(letter) or self.names.get(letter)):
                return self._unknown(flag)
            rest = text[end:]
            if parameter.type != "boolean" or rest[:1] in ("", "="):
                return self._take(parameter, f"-{letter}", rest.removeprefix("=") if rest else None)
            self.found.append(Argument(parameter, "true"))
        return None

    def _take(self, parameter: Parameter, flag: str, value: str | None) -> None:
        if value is None and parameter.type == "boolean":
            spelled = (*_TRUTHS, "null") if parameter.nullable else _TRUTHS
            follows = self.pending and self.pending[-1].text.lower() in spelled
            value = self.pending.pop().text if follows else "true"
        if value is None:
            value = self._value(flag)
            self.open_list = parameter if parameter.is_list and value[:1] != "[" else None
        self.found.append(Argument(parameter, value))

    def _value(self, flag: str) -> str:
        if not self.pending:
            raise InvalidPayload(f"{flag} needs a value.")
        word = self.pending.pop()
        if is_flag(word) and (word.text[1] == "-" or word.text[1:] in self.aliases):
            spelling = f"{flag}={word.text[:40]}"
            raise InvalidPayload(f"{flag} needs a value. If that is one, write {spelling}.")
        return word.text

    def _unknown(self, flag: str) -> None:
        if self.lenient:
            return
        flags = [f"--{each.name}" for each in self.parameters]
        advice = did_you_mean(f"--{flag.lstrip('-')}", flags)
        if not self.parameters:
            advice = " This action takes no arguments."
        raise InvalidPayload(f"Unknown flag {flag[:60]}.{advice}")

    def _place(self, positionals: list[str]) -> None:
        taken = {argument.parameter.name for argument in self.found}
        free = [each for each in self.parameters if each.name not in taken]
        for index, text in enumerate(positionals):
            while free and free[0].type == "boolean" and text.lower() not in _TRUTHS:
                free.pop(0)
            if not free:
                return self._surplus(text)
            self.found.append(Argument(free[0], text))
            # A list takes every word that the required parameters after it can spare.
            spare = len(positionals) - index - 1
            if not free[0].is_list or spare <= sum(each.needed for each in free[1:]):
                free.pop(0)
        return None

    def _surplus(self, text: str) -> None:
        if not self.lenient:
            advice = "Quote a value that has spaces." if self.parameters else "It takes none."
            raise InvalidPayload(f"Unexpected argument {text[:60]!r}. {advice}")

"""A caller's words, sorted into the parameters of a verb or an action.

Nothing is expanded or converted here. The rules:

- A flag is `--name value`, `--name=value`, `-n value` or `-n5`, and switches can be joined as in
  `-in`. A quoted word is never a flag, and nor is any word after `--`.
- `--no-name` turns a switch off, and `--name-file PATH` takes the value from a file.
- The other words fill the parameters that are still free, in the order of their declaration.
- After a list's flag, as in `--tags a b`, more words are items, unless a parameter needs them.
- For an action, `name=value` is a flag too, and a word that looks like the rest of an unquoted
  text is refused.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from string_runtime.actions.signature import python_name
from string_runtime.errors import InvalidPayload, TooLarge
from string_runtime.sfmd.action import REST_OF_LINE, Parameter
from string_runtime.sfmd.words import Word, did_you_mean, scan_words

_FLAG = re.compile(r"--[^\s=]+(?:=|\Z)|-[A-Za-z][^\s=]*(?:=|\Z)")
_LONG_FLAG = re.compile(r"--[A-Za-z][\w-]*")
_JSON_START = re.compile(r"""\s*+(?:--[\w-]++=)?(?=\{\s*+["}]|\[\s*+["{\[\]\d-])""")
# A shell would drop the backslash of `\$5`. That of `\$NAME` or `\$(` is judged later.
_ESCAPED_DOLLAR = re.compile(r"\\(?=\$(?![A-Za-z_({]))")
_ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_][\w-]*):?=(?P<value>.*)", re.DOTALL)
_PROSE = re.compile(
    r"(?i)(?:.*[-_])?(?:text|title|body|message|description|comment|notes?|q|query|search"
    r"|subject|content|summary|reason|prompt)"
)
_OPERATORS = ("<", ">", "<=", ">=")
_NEXT_NAME = re.compile(r"\s*+([^\s=]*)")
_DECODER = json.JSONDecoder(strict=False, parse_int=str)
_NUMERIC = ("integer", "number")
_MOST_WORDS = 20_000
_MOST_FLAGS_BEFORE_TEXT = 20
_TRUTHS = ("true", "false")


class Argument(NamedTuple):
    """With `from_file`, `word` is the path of the file that holds the value."""

    parameter: Parameter
    word: Word
    from_file: bool = False


class WordReader:
    """The words of a line, read one at a time, so that what is left may hold a stray quote.

    In an action's `values`, unquoted JSON is one word and keeps its quotes.
    """

    def __init__(self, line: str, *, values: bool) -> None:
        self.values = values
        self._line = line
        self._position = 0
        self._count = 0

    def __iter__(self) -> Iterator[Word]:
        while word := self.take():
            yield word

    def peek(self) -> Word | None:
        if self.values and (whole := self._json_word()):
            return whole
        word = next(scan_words(self._line, self._position), None)
        if word and self.values and word.mark != "'":
            return word._replace(text=_ESCAPED_DOLLAR.sub("", word.text))
        return word

    def take(self) -> Word | None:
        word = self.peek()
        if word:
            self._position = word.end
            self._count += 1
        if self._count > _MOST_WORDS:
            raise TooLarge(f"Over {_MOST_WORDS:,} arguments. Quote a text; give a list as JSON.")
        return word

    def next_name(self) -> str:
        """The next characters, up to a space or `=`."""
        found = _NEXT_NAME.match(self._line, self._position)
        return found[1] if found else ""

    def take_rest(self) -> Word:
        text = self._line[self._position :].lstrip()
        self._position = len(self._line)
        return Word(text, self._position - len(text), self._position, quoted=False)

    def _json_word(self) -> Word | None:
        opening = _JSON_START.match(self._line, self._position)
        if not opening:
            return None
        try:
            _, end = _DECODER.raw_decode(self._line, opening.end())
        except (ValueError, RecursionError):
            return None
        if self._line[end : end + 1].strip():
            return None
        text = self._line[self._position : end].lstrip()
        return Word(text, end - len(text), end, quoted=False)


def sort_arguments(
    parameters: Sequence[Parameter], words: WordReader, *, lenient: bool = False
) -> list[Argument]:
    """Flags in the order given, then positionals. `lenient` passes over what fits no parameter."""
    return _Sorter(parameters, words, lenient).sort()


def _is_flag(word: Word) -> bool:
    return not word.quoted and _FLAG.match(word.text) is not None


def _could_be(parameter: Parameter, text: str) -> bool:
    if parameter.choices:
        return text in parameter.choices
    return parameter.item_type not in _NUMERIC or re.fullmatch(r"[-+]?[\d.]+", text) is not None


class _Sorter:
    """`_trailing` are the words that followed a list's flag and its first item, as in `--tags a b`.
    They are in `_found` as items, until it is known whether a parameter needs them."""

    def __init__(self, parameters: Sequence[Parameter], words: WordReader, lenient: bool) -> None:
        self._parameters = parameters
        self._words = words
        self._lenient = lenient
        self._found: list[Argument] = []
        self._positionals: list[Word] = []
        self._trailing: list[Argument] = []
        self._open_list: Parameter | None = None
        self._follows_text: dict[Word, Argument] = {}
        self._operands = [each for each in parameters if not each.flag_only]
        self._aliases = {each.alias: each for each in parameters if each.alias}
        self._names = {each.name.replace("_", "-"): each for each in parameters}
        self._names |= {python_name(each.name): each for each in parameters}
        self._names |= {each.name: each for each in parameters}

    def sort(self) -> list[Argument]:
        flags_ended = False
        open_text: Argument | None = None
        while not self._took_rest_of_line(flags_ended):
            word = self._words.take()
            if word is None:
                break
            before, open_text = open_text, None
            if flags_ended:
                self._positionals.append(word)
            elif word.text == "--" and not word.quoted:
                flags_ended = True
            elif _is_flag(word) or self._is_assignment(word):
                self._open_list = None
                self._flag(word)
                open_text = self._unquoted_text()
            elif self._open_list and _could_be(self._open_list, word.text):
                self._trailing.append(Argument(self._open_list, word))
                self._found.append(self._trailing[-1])
            else:
                self._open_list = None
                self._positionals.append(word)
                if before and not word.quoted:
                    self._follows_text[word] = before
        if self._trailing and not self._lists_keep_trailing_words():
            given_up = set(self._trailing)
            self._found = [each for each in self._found if each not in given_up]
            self._positionals += (each.word for each in self._trailing)
            self._positionals.sort(key=lambda word: word.start)
        self._place_positionals()
        return self._found

    @property
    def _is_strict(self) -> bool:
        """Whether the words are an action's own, and none is passed on."""
        return self._words.values and not self._lenient

    def _is_assignment(self, word: Word) -> bool:
        """`name=value` for a parameter. With a name that is nearly one, it is refused."""
        found = _ASSIGNMENT.fullmatch(word.text)
        if not found or word.quoted or not self._is_strict:
            return False
        if self._named(found["name"]):
            return True
        if guess := did_you_mean(found["name"], list(self._names)):
            cause = f"No parameter {found['name'][:60]}.{guess}"
            raise InvalidPayload(f"{cause} If {word.text[:60]} is a value, quote it.")
        return False

    def _unquoted_text(self) -> Argument | None:
        """The flag that was just taken, if its value could go on in the next word."""
        if not self._is_strict:
            return None
        last = self._found[-1]
        is_text = last.parameter.type in ("string", *_NUMERIC) and not last.parameter.choices
        return last if is_text and not last.word.mark and not last.from_file else None

    def _free(self) -> list[Parameter]:
        """The parameters that positionals may fill."""
        taken = {argument.parameter.name for argument in self._found}
        return [each for each in self._operands if each.name not in taken]

    def _took_rest_of_line(self, flags_ended: bool) -> bool:
        """Once its turn has come, a `REST_OF_LINE` parameter begins at the first word that is not
        a flag. A verb with no flags takes even one that looks like it."""
        if not self._operands or self._operands[-1].type != REST_OF_LINE:
            return False
        if len(self._found) > _MOST_FLAGS_BEFORE_TEXT:
            raise TooLarge(f"A command may have {_MOST_FLAGS_BEFORE_TEXT} flags.")
        if self._free()[len(self._positionals) :] != self._operands[-1:]:
            return False
        has_flags = len(self._operands) < len(self._parameters)
        if has_flags and not flags_ended and _LONG_FLAG.fullmatch(self._words.next_name()):
            return False
        rest = self._words.take_rest()
        if rest.text:
            self._positionals.append(rest)
        return True

    def _flag(self, word: Word) -> None:
        if word.text.startswith("--"):
            self._long_flag(word)
        elif found := _ASSIGNMENT.fullmatch(word.text):
            self._long_flag(word._replace(text=f"--{found['name']}={found['value']}"))
        else:
            self._short_flags(word)

    def _named(self, name: str) -> Parameter | None:
        return self._names.get(name) or self._names.get(name.replace("_", "-"))

    def _long_flag(self, word: Word) -> None:
        flag, equals, attached = word.text.partition("=")
        name = flag.removeprefix("--")
        value = word._replace(text=attached) if equals else None
        exact = self._named(name)
        filed = self._named(re.sub(r"[-_]file$", "", name))
        negated = self._named(re.sub(r"^no[-_]", "", name))
        if exact:
            self._add(exact, word, flag, value)
        elif filed and self._words.values:
            path = value or self._value_after(filed, flag)
            self._found.append(Argument(filed, path, from_file=filed.item_type != "file"))
        elif negated and negated.type == "boolean" and not equals:
            self._found.append(Argument(negated, word._replace(text="false")))
        else:
            self._unknown(flag)

    def _short_flags(self, word: Word) -> None:
        flag = word.text.partition("=")[0]
        letters = word.text.removeprefix("-")
        if len(flag) > 2 and self._named(flag[1:]):
            # `-limit` is a long flag that lacks a dash, not `-l imit`.
            self._unknown(flag)
            return
        while letters:
            letter, letters = letters[0], letters[1:]
            parameter = self._aliases.get(letter) or self._names.get(letter)
            if not parameter:
                self._unknown(flag)
                return
            if parameter.type == "boolean" and letters and not letters.startswith("="):
                self._found.append(Argument(parameter, word._replace(text="true")))
                continue
            value = word._replace(text=letters.removeprefix("=")) if letters else None
            self._add(parameter, word, f"-{letter}", value)
            return

    def _add(self, parameter: Parameter, word: Word, flag: str, value: Word | None) -> None:
        """Take a flag, with the `value` that was attached to it or else the one that follows."""
        if value is None and parameter.type == "boolean":
            value = self._truth_after(parameter) or word._replace(text="true")
        if value is None:
            value = self._value_after(parameter, flag)
            if parameter.is_list and not parameter.flag_only and not value.text.startswith("["):
                self._open_list = parameter
        self._found.append(Argument(parameter, value))

    def _truth_after(self, parameter: Parameter) -> Word | None:
        if parameter.flag_only:
            return None
        spellings = (*_TRUTHS, "null") if parameter.nullable else _TRUTHS
        following = self._words.peek()
        if following and following.text.lower() in spellings:
            return self._words.take()
        return None

    def _value_after(self, parameter: Parameter, flag: str) -> Word:
        word = self._words.take()
        if word is None:
            raise InvalidPayload(f"{flag} needs a value.")
        is_another_flag = word.text.startswith("--") or word.text[1:] in self._aliases
        if _is_flag(word) and is_another_flag and not parameter.flag_only:
            spelling = f"{flag}={word.text[:40]}"
            raise InvalidPayload(f"{flag} needs a value. If that is one, write {spelling}.")
        return word

    def _unknown(self, flag: str) -> None:
        if self._lenient:
            return
        flags = [f"--{each.name}" for each in self._parameters]
        advice = did_you_mean(f"--{flag.lstrip('-')}", flags)
        if not self._parameters:
            advice = " It takes no arguments."
        raise InvalidPayload(f"Unknown flag {flag[:60]}.{advice}")

    def _lists_keep_trailing_words(self) -> bool:
        """Whether `b` in `--list a b` is an item or a positional. A doubtful case is refused."""
        free = self._free()
        lacking = [each for each in free if each.needed][len(self._positionals) :]
        if self._lenient or len(self._trailing) <= len(lacking):
            return False
        if any(each.is_list for each in lacking):
            return False
        rivals = lacking or self._operands[len(self._positionals) :]
        if not rivals or rivals[0] not in free or rivals[0].type == "boolean":
            return True
        rival = rivals[0]
        for listed, word, _ in self._trailing:
            by_type = listed.item_type in _NUMERIC and rival.item_type not in _NUMERIC
            by_need = listed.needed and not rival.is_list
            is_plainly_an_item = by_type or by_need or listed.choices
            if lacking or (_could_be(rival, word.text) and not is_plainly_an_item):
                text = word.text[:60]
                raise InvalidPayload(f"Put --{listed.name} or --{rival.name} before {text!r}.")
        return True

    def _place_positionals(self) -> None:
        free = self._free()
        for index, word in enumerate(self._positionals):
            while free and free[0].type == "boolean" and word.text.lower() not in _TRUTHS:
                free.pop(0)
            if not free:
                self._surplus(word)
                return
            self._refuse_stray(word, free[0])
            self._found.append(Argument(free[0], word))
            # A list takes every word that the required parameters after it can spare.
            spare = len(self._positionals) - index - 1
            if not free[0].is_list or spare <= sum(each.needed for each in free[1:]):
                free.pop(0)

    def _refuse_stray(self, word: Word, filled: Parameter) -> None:
        """In `--text hello world`, the last word is not meant for the next parameter. Nor is
        that of `--id 15 26`, nor the first of `title: Hello`."""
        name = word.text.removesuffix(":")
        if self._is_strict and not word.quoted and name != word.text and self._named(name):
            raise InvalidPayload(f"Write --{name} VALUE. If {word.text} is a value, quote it.")
        flag = self._follows_text.get(word)
        if not flag:
            return
        if flag.parameter.type in _NUMERIC:
            is_meant = filled.needed or (filled.type in _NUMERIC and filled is self._operands[0])
            if _could_be(flag.parameter, word.text) and not is_meant:
                raise InvalidPayload(
                    f"--{flag.parameter.name} takes one value. Send one call each,"
                    f" or write --{filled.name} before {word.text[:60]}."
                )
            return
        if _PROSE.fullmatch(flag.parameter.name):
            is_meant = filled.needed and (filled.type in _NUMERIC or bool(filled.choices))
        else:
            is_meant = filled.needed or filled is self._operands[0]
        if not is_meant or word.text in _OPERATORS:
            text = word.text[:60]
            raise InvalidPayload(
                f"If {text!r} is part of --{flag.parameter.name}, quote the whole value."
                f" If not, write --{filled.name} before it."
            )

    def _surplus(self, word: Word) -> None:
        if not self._lenient:
            advice = "Quote a value that has spaces." if self._operands else "It takes none."
            raise InvalidPayload(f"Unexpected argument {word.text[:60]!r}. {advice}")

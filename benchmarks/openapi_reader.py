"""A stand-in for an agent: it builds a call from the text of `--help`, and sees nothing else."""

import json
import random
import re
from functools import cache
from typing import Any

from hypothesis import Phase, find, settings
from hypothesis.strategies import from_regex

from string_runtime.sfmd.words import split_words

FILE = "upload.bin"

_LINE = re.compile(r"^--([\w-]+) <(.*?)>(?: \((required|default)\b|(?= |$))", re.MULTILINE)
_TOLD_PATTERN = re.compile(
    r"^(--[\w-]+ <string)([^>/]*)>.*\n(?!--).*?Pattern: (.*?)(?: Example: .*)?$", re.MULTILINE
)
_NEEDS = re.compile(r"(?:Needs|A body needs) (--[^|\n]*)")
_RANGE = re.compile(r" (-?[\d.e+-]*?)\.\.(-?[\d.e+-]*)(?: (chars|items|keys))?")
_PATTERN = re.compile(r" /(.*?)/(?=[,}\]]|$| -?[\d.]*\.\.|\|[\[{a-z…])")
_WORD = re.compile(r'"[^"]*"|[^\s,|{}\[\]]+')
_KEY = re.compile(r'([^{}]*?)(\??):(?=["\[{\w-])')
_FORMATS = {
    "uuid": "3fa85f64-5717-4562-b3fc-2c963f66afa6",
    "date": "2024-05-17",
    "date-time": "2024-05-17T09:30:00Z",
    "time": "09:30:00Z",
    "duration": "P1D",
    "email": "user@example.com",
    "uri": "https://example.com/a",
    "url": "https://example.com/a",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "base64": "YWJj",
    "int32": "1",
    "int64": "1",
    "file": FILE,
    "application/xml": "<a/>",
    "text/xml": "<a/>",
}


def arguments(help_text: str, *, every: bool = False) -> str:
    """One JSON object with a value for each flag that help says a call needs, or for all."""
    needs = _NEEDS.search(help_text.partition("\n")[0])
    words = split_words(needs[1]) if needs else []
    fixed = {
        flag[2:]: None if value.startswith("--") else value
        for flag, value in zip(words, [*words[1:], "--"], strict=False)
        if flag.startswith("--")
    }
    values: dict[str, Any] = dict.fromkeys(fixed, "a")
    lines = _LINE.findall(_TOLD_PATTERN.sub(r"\1 /\3/\2>", help_text))
    if "Needs at least one field" in help_text and lines:
        fixed[lines[-1][0]] = None
    for name, kind, mark in lines:
        if mark == "required" or name in fixed or (every and name != "more"):
            values[name] = _flag_value(kind)
    return json.dumps(values | {name: value for name, value in fixed.items() if value})


def _flag_value(kind: str) -> Any:
    if choices := re.fullmatch(r"""\((.*)\)\[\]( .*)?|([^\[{ ]*\|.*|['"].*)""", kind):
        first = re.match(r"""'[^']*'|"[^"]*"|[^|]*""", choices[1] or choices[3])[0]
        if first not in ("string", "integer", "number", "object", "boolean"):
            return split_words(first)[0]
    return _Shape(re.sub(r"^(\w+)\[\]", r"[\1]", kind)).value()


class _Shape:
    """Reads `{id:uuid,tags:[string] 1.. items,…}`, and takes the first of any alternatives."""

    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def value(self) -> Any:
        first = self._one()
        while self._skip("|"):
            self._one()
        return first

    def _one(self) -> Any:
        if self._skip("{"):
            members, optional = {}, {}
            while not self._skip("…") and (key := self._match(_KEY)):
                value = self.value()
                (optional if key[2] or key[1] == "KEY" else members)[key[1]] = value
                self._skip(",")
            self._skip("}")
            size = self._match(_RANGE)
            lacking = max(0, int((size and size[1]) or 0) - len(members))
            return members | dict([*optional.items()][:lacking])
        if self._skip("["):
            item = self.value()
            self._skip("]")
            size = self._match(_RANGE)
            return [item] * max(1, int((size and size[1]) or 0))
        word = self._match(_WORD)
        return self._scalar(word[0] if word else "", self._match(_PATTERN), self._match(_RANGE))

    def _scalar(self, word: str, pattern: Any, limits: Any) -> Any:
        least = float((limits and limits[1]) or "-inf")
        most = float((limits and limits[2]) or "inf")
        if word in ("integer", "number"):
            number = min(max(1, least), most)
            return int(number) if number % 1 == 0 else number
        if word.startswith('"') or re.fullmatch(r"-?[\d.]+|true|false", word):
            return json.loads(word) if word[0] != '"' else word[1:-1]
        if word in ("boolean", "object", "json", "array"):
            return {"boolean": True, "array": []}.get(word, {})
        if (word in _FORMATS and word != "file") or not pattern:
            return _FORMATS.get(word) or "a" * int(min(max(3, least), most))
        return _matching(pattern[1], max(1, least), most)

    def _skip(self, mark: str) -> bool:
        found = self.text.startswith(mark, self.at)
        self.at += found
        return found

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found


@cache
def _matching(pattern: str, least: float, most: float) -> str:
    letters = "".join(map(chr, range(0x20, 0x7F)))
    try:
        if re.search(pattern, plain := "a" * int(min(max(3, least), most))):
            return plain
        return find(
            from_regex(pattern, fullmatch=True, alphabet=letters),
            lambda text: least <= len(text) <= most and text.strip(" ./") == text,
            settings=settings(database=None, phases=[Phase.generate], max_examples=200),
            random=random.Random(0),
        )
    except Exception:
        return "aaa"

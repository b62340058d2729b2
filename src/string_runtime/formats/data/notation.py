"""How one name or value is written.

Text goes bare only where it could not be read as anything else: not as a number, a list, a
separator or one of the runtime's own remarks, which are all in parentheses. Otherwise it is a JSON
string, on one line.
"""

import re
from json.encoder import encode_basestring

from string_runtime.formats.data.sample import Path

_LITERAL = re.compile(r"true|false|null|-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_WORD = re.compile(r'[^\s"=,|\\()\[\]{}][^\s",|\\()\[\]{}]*')
_PHRASE = re.compile(r'[^\s"(\[{][^|]*(?<![\s\\])')
_NAME = re.compile(r"[\w@$][\w@$/+-]*")
_HEADING = re.compile(r"[\w@$][\w@$/+-]*(?: [\w@$/+%#-]+)*")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_INVISIBLE = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(json_text: str) -> str:
    """Escapes what JSON allows raw but could break a line, reorder it or fail to encode."""
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json_text)


def quoted(text: str) -> str:
    return visible(encode_basestring(text))


def word(leaf: str) -> str:
    """A scalar among others, inside brackets or braces."""
    return _scalar(leaf, _WORD)


def phrase(leaf: str) -> str:
    """A scalar that has the rest of a line, or a cell, to itself."""
    return _scalar(leaf, _PHRASE)


def _scalar(leaf: str, bare: re.Pattern[str]) -> str:
    if leaf[0] != '"':
        return leaf
    text = leaf[1:]
    plain = bare.fullmatch(text) and text.isprintable() and not _LITERAL.fullmatch(text)
    return text if plain else quoted(text)


def name(key: str) -> str:
    return key if _NAME.fullmatch(key) and key.lower() != "next" else quoted(key)


def heading(field: tuple[str, ...]) -> str:
    return ".".join(key if _HEADING.fullmatch(key) else quoted(key) for key in field)


def member(place: str, key: str) -> str:
    return f"{place}.{name(key)}" if place else name(key)


def item(place: str, index: int | str) -> str:
    # A line that began `[0]: ` would be a Markdown link definition.
    return f"{place or '.'}[{index}]"


def jq_key(key: str) -> str:
    """A key in a filter that will stand between single quotes."""
    return key if _IDENTIFIER.fullmatch(key) else quoted(key).replace("'", "\\u0027")


def jq_path(path: Path) -> str:
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{jq_key(step)}" for step in path)
    return steps if steps.startswith(".") else f".{steps}"

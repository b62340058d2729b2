"""Quoted text in an action fence.

Double quotes hold text as it is, but for `\\"`. Single quotes hold any text, with the escapes
`\\\\`, `\\'`, `\\n` and `\\uXXXX`.
"""

import re

QUOTED = r""""(?:[^"\\\n]++|\\"|\\)*"|'(?:[^'\\\n]++|\\.)*+'"""
BARE = r"""[^\s"',|()]++"""

_ESCAPE = re.compile(r"\\(?:([\\'])|(n)|u([0-9a-fA-F]{4}))")
_UNPRINTABLE = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff"
_NEEDS_SINGLE = re.compile(rf'["{_UNPRINTABLE}]|\\\Z')
_NEEDS_ESCAPE = re.compile(rf"[\\'{_UNPRINTABLE}]")
_PLAIN = re.compile(r"[\w./+#@*-]+")
_SHORT_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n"}


def unquote(text: str) -> str:
    """What a match of `QUOTED` or `BARE` stands for."""
    if text.startswith('"'):
        return text[1:-1].replace('\\"', '"')
    if text.startswith("'"):
        return _ESCAPE.sub(_unescape, text[1:-1])
    return text


def _unescape(escape: re.Match[str]) -> str:
    return escape[1] or ("\n" if escape[2] else chr(int(escape[3], 16)))


def quoted(text: str) -> str:
    return single_quoted(text) if _NEEDS_SINGLE.search(text) else f'"{text}"'


def single_quoted(text: str) -> str:
    return f"'{_NEEDS_ESCAPE.sub(_escape, text)}'"


def _escape(character: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(character[0]) or f"\\u{ord(character[0]):04x}"


def quoted_if_needed(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else quoted(text)

"""Markdown that says only what it was given: text here never becomes a link, heading or fence.

Only what could be read as markup is escaped, since every backslash costs the reader a token.
"""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

# Text may be joined to anything, so a character at either end is taken at its worst.
_INLINE = re.compile(
    r"""[\[\]`\\<&*_~{](?:
        (?<=[\[\]`])
      | (?<=\\)(?![^\W_])
      | (?<=<)(?![ \n])
      | (?<=&)(?=\#|\w+;)
      | (?<=\*)(?:(?<![ \n]\*)|(?![ \n]))
      | (?<=_)(?:(?<![^\W_]_)|(?![^\W_]))
      | (?<=~)(?![\w /])
      | (?<=\{)(?=\#)
    )""",
    re.VERBOSE,
)
_BLOCK_START = re.compile(r"[#]{1,6}(?= |$)|[-+*](?= |$)|>|~~~|[-=:| ]+$|([0-9]{1,9})[.)](?= |$)")
_TICKS = re.compile("`+")
_SIMPLE_TARGET = re.compile(r"[A-Za-z0-9/:.#?=&%+,@_~-]*")
_UNSAFE_IN_TARGET = re.compile(r"""[\s<>\\`|"\x00-\x1f\x7f]|&(?=#?\w+;)""")
_BALANCED = re.compile(r"[^()]*(?:\([^()]*\)[^()]*)*")


def escape(text: str) -> str:
    """A piece of a line. The finished line must still pass through `line`."""
    return _INLINE.sub(r"\\\g<0>", text) if _INLINE.search(text) else text


def line(markdown: str) -> str:
    """Inline Markdown as one line, which opens no block."""
    markdown = " ".join(markdown.split())
    start = _BLOCK_START.match(markdown)
    if not start:
        return markdown
    digits = start[1] or ""
    return f"{digits}\\{markdown[len(digits) :]}"


def plain_line(text: str) -> str:
    """Plain text as a whole line."""
    return line(escape(text))


def code_span(text: str) -> str:
    if "`" not in text:
        return f"`{text}`"
    ticks = _ticks_around(text, 1)
    return f"{ticks} {text} {ticks}"


def fence(code: str, language: str) -> str:
    ticks = _ticks_around(code, 3)
    return f"{ticks}{language}\n{code}\n{ticks}"


def link(label: str, target: str) -> str:
    """`label` is inline Markdown. It cannot name a shortcut or a directive."""
    if not _SIMPLE_TARGET.fullmatch(target):
        target = _UNSAFE_IN_TARGET.sub(lambda m: "\\&" if m[0] == "&" else quote(m[0]), target)
        if not _BALANCED.fullmatch(target):
            target = target.replace("(", "%28").replace(")", "%29")
    return f"[\\{label}]({target})" if label[0] in "@!^" else f"[{label}]({target})"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Cells are inline Markdown on one line. The first row is the header."""
    width = max(map(len, rows), default=0)
    if not width:
        return ""
    header = [*rows[0], *[""] * (width - len(rows[0]))]
    return "\n".join(map(table_row, [header, ["-"] * width, *rows[1:]]))


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _ticks_around(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in _TICKS.findall(text))])

"""Writing an office file's text as inert Markdown: runs, links and list numbers."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from string_runtime.formats import inert

MERGED_LEFT = "←"
MERGED_UP = "↑"

_LINKED = ("http://", "https://", "mailto:")
_ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
_LARGEST_SPELLED = 3999


class TextRun(NamedTuple):
    """A piece of a paragraph, inside the HTML element `tag` if it has one.

    is_markup: `text` is Markdown already.
    """

    text: str
    tag: str = ""
    is_markup: bool = False


def markup(text: str) -> TextRun:
    return TextRun(text, is_markup=True)


def inline(runs: Iterable[TextRun]) -> str:
    """Editors split words anywhere, so like runs are joined before they are escaped."""
    written = ""
    for (tag, is_markup), alike in groupby(runs, key=lambda run: (run.tag, run.is_markup)):
        text = "".join(run.text for run in alike)
        if not is_markup:
            text = inert.escape(text)
        # After a note's mark, these would make it a link.
        if written.endswith("]") and text.startswith(("(", ":")):
            text = "\\" + text
        written += tagged(tag, text)
    return written


def tagged(tag: str, text: str) -> str:
    """`tag` may have attributes."""
    if not tag or not text.strip():
        return text
    return f"<{tag}>{text}</{tag.split()[0]}>"


def linked(label: str, target: str) -> str:
    """Only addresses on the web and of mail become links."""
    if not label.strip() or not target.lower().startswith(_LINKED):
        return label
    return inert.link(label, target)


def numeral(number: int, style: str) -> str:
    """`style` is Word's or PowerPoint's name for a way to count. Others are given in digits."""
    style = style.lower()
    if style == "decimalzero":
        return f"{number:02}"
    if not 0 < number <= _LARGEST_SPELLED:
        return str(number)
    spelled = ""
    if "roman" in style:
        for value, letters in _ROMAN.items():
            count, number = divmod(number, value)
            spelled += letters * count
    elif "letter" in style or "alpha" in style:
        rounds, letter = divmod(number - 1, 26)  # After z come aa, bb and cc.
        spelled = chr(ord("a") + letter) * (rounds + 1)
    else:
        return str(number)
    return spelled.upper() if "upper" in style or "uc" in style else spelled


def list_item(label: str, depth: int, text: str) -> str:
    """`label` is `-` or the number as it is printed; `text` is a finished line."""
    if label != "-" and not (label[:-1].isdecimal() and label.endswith((".", ")"))):
        label = inert.plain_line(label)
    return f"{'  ' * depth}{label} {text}"


def one_line(blocks: Iterable[str]) -> str:
    """Several blocks where only a line fits, as in a cell."""
    return "<br>".join(line.strip() for block in blocks for line in block.split("\n") if line)

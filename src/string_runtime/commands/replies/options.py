"""The flags of Unix filters, as their users know them: `-in`, `-A3`, `--max-count=2`."""

import getopt
import re
from collections.abc import Mapping, Sequence

from string_runtime.errors import InvalidPayload
from string_runtime.sfmd.words import Word

# Marks a quoted word, which is never a flag. No command line can hold the character.
_QUOTED = "\0"


def parse_options(
    program: str, words: Sequence[Word], flags: Mapping[str, str], number: str = ""
) -> tuple[list[tuple[str, str]], list[str]]:
    """The flags given, in order and by their long names, and the other words.

    `flags` maps a long name, ending in `=` if it takes a value, to its letter or to nothing.
    `number` is the flag that a word such as `-5` stands for.
    """
    texts: list[str] = []
    valued = {f"-{letter}" for name, letter in flags.items() if name.endswith("=")}
    valued |= {f"--{name[:-1]}" for name in flags if name.endswith("=")} | {"--"}
    for word in words:
        if word.quoted:
            texts.append(_QUOTED + word.text)
        elif number and re.fullmatch(r"-\d+", word.text) and not valued & {*texts[-1:]}:
            texts.append(f"--{number}={word.text[1:]}")
        else:
            texts.append(word.text)
    letters = "".join(letter + ":" * name.endswith("=") for name, letter in flags.items() if letter)
    try:
        given, rest = getopt.gnu_getopt(texts, letters, list(flags))
    except getopt.GetoptError as error:
        known = (
            f"-{letter}" if letter else f"--{name.rstrip('=')}" for name, letter in flags.items()
        )
        raise InvalidPayload(f"{program}: {error.msg}. It takes {' '.join(known)}.") from None
    names = {f"-{letter}": name.rstrip("=") for name, letter in flags.items()}
    options = [(names.get(flag, flag[2:]), value.removeprefix(_QUOTED)) for flag, value in given]
    return options, [text.removeprefix(_QUOTED) for text in rest]


def whole_number(program: str, text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text):
        raise InvalidPayload(f"{program}: {text[:40]!r} is not a count.")
    return int(text)

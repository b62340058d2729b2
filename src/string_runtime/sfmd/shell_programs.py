"""What well-known programs make of their arguments: which word is source code, which a script."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple


class Role(Enum):
    DATA = auto()
    PROGRAM = auto()  # the file that a command runs
    SCRIPT = auto()  # the file that an interpreter runs
    SHELL = auto()  # source for a shell that inherits our environment
    CODE = auto()  # any other source, or a variable's name, whose subscript bash evaluates
    FILTER = auto()  # a small language with braces of its own, which a caller may fill in
    INTEGER = auto()  # evaluated as arithmetic


STDIN = -1


class _Interpreter(NamedTuple):
    """Patterns for its name, the flag before inline source, and the flags that take a value."""

    name: str
    inline: str
    valued: str = ""


_SHELL = _Interpreter(r"(ba|da|z|k|a)?sh", r"-[a-zA-Z]*c[a-zA-Z]*", r"[-+][a-z]*[oO]")
_INTERPRETERS = (
    _SHELL,
    _Interpreter(r"(python|pypy)[\d.]*", r"-[bBdEiIOqsSuvP]*c", r"-[WX]"),
    _Interpreter(r"node(js)?|bun|deno|tsx", r"-p?e|-p|--eval|--print|eval", r"-r|--require|run"),
    _Interpreter(r"perl|ruby", r"-[0-9alnpswi]*[eE]", r"-[Ir]"),
    _Interpreter(r"php", r"-r", r"-d"),
    _Interpreter(r"lua(jit)?|Rscript|julia|osascript", r"-e", r"-l"),
    _Interpreter(r"fish|t?csh|pwsh", r"-c|-[cC]ommand"),
)
_LAUNCHERS = {"env", "exec", "command", "builtin", "nohup", "setsid", "nice", "time", "timeout"}
_LAUNCHERS |= {"stdbuf", "xargs", "caffeinate", "uv", "sudo", "doas"}
_LAUNCHER_WORD = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?|\{\}|run", re.DOTALL)
_DROP_ENVIRONMENT = {"sudo", "doas", "-i", "--ignore-environment"}
_KEEP_ENVIRONMENT = _LAUNCHERS | {"find", "flock"}
_PRINTERS = {"echo", "printf", "grep", "rg", "which", "type", "man"}
_VALUED = {
    "awk": r"-[vF]",
    "ssh": r"-[46AaCfNnqTtvXx]*[BbcDEeFIiJLlmOoPpQRSWw]",
    "read": r"-[a-z]*[dinNptu]",
}


def roles(words: Sequence[str]) -> dict[int, Role]:
    """The roles of one command's words by index, and of its input under `STDIN`.

    A `*` in a word stands for a part that is known only when the command runs.
    """
    if not words:
        return {}
    names = [word.rpartition("/")[2] for word in words]
    first = 0
    while first + 1 < len(words) and names[first] in _LAUNCHERS:
        first += 1
        while first + 1 < len(words) and _LAUNCHER_WORD.fullmatch(words[first]):
            first += 1
    found = {first: Role.PROGRAM}
    if known := _own_roles(names[first], words, first):
        return found | known
    for index in range(first, first + 1 if names[first] in _PRINTERS else len(words)):
        for interpreter in _INTERPRETERS:
            if re.fullmatch(interpreter.name, names[index]):
                inherits = index == 0 or (
                    names[0] in _KEEP_ENVIRONMENT and _DROP_ENVIRONMENT.isdisjoint(names[:index])
                )
                read = _interpreted(interpreter, words, index, inherits)
                # In `tool python x`, only an inline flag or a script shows that it is a program.
                if index == first or STDIN not in read:
                    found |= read
                return found
    return found


def _own_roles(name: str, words: Sequence[str], first: int) -> dict[int, Role]:
    rest = range(first + 1, len(words))
    name = "awk" if name in ("gawk", "mawk", "nawk") else name
    operands = list(_operands(words, rest, _VALUED.get(name, "")))
    after = {words[index - 1]: index for index in rest}
    match name:
        case "eval" | "alias" | "watch":
            return dict.fromkeys(rest, Role.CODE)
        case "let":
            return dict.fromkeys(rest, Role.INTEGER)
        case "source" | ".":
            return dict.fromkeys(operands[:1], Role.SCRIPT)
        case "awk" if "-f" in after:
            return {after["-f"]: Role.SCRIPT}
        case "awk" | "trap":
            return dict.fromkeys(operands[:1], Role.CODE)
        case "ssh":
            return dict.fromkeys(range(operands[1], len(words)) if operands[1:] else (), Role.CODE)
        case "read" | "mapfile" | "readarray":
            return dict.fromkeys(operands[-1:] if name != "read" else operands, Role.CODE)
        case "printf" if after.get("-v") == first + 2:
            return {first + 2: Role.CODE}
        case "su" | "flock" | "script" if "-c" in after:
            return {after["-c"]: Role.CODE}
        case "*" if after.get("-c") == first + 2:  # as in `"$SHELL" -c`
            return {first + 2: Role.CODE}
        case "jq" | "yq" | "sed":
            given = {after[flag] + 1 for flag in ("--arg", "--argjson") if flag in after}
            return {index: Role.FILTER for index in operands if index not in given}
    return {}


def _operands(words: Sequence[str], indexes: range, valued: str) -> Iterator[int]:
    remaining = iter(indexes)
    for index in remaining:
        if valued and re.fullmatch(valued, words[index]):
            next(remaining, None)
        elif not words[index].startswith("-"):
            yield index


def _interpreted(
    interpreter: _Interpreter, words: Sequence[str], start: int, inherits: bool
) -> dict[int, Role]:
    found: dict[int, Role] = {}
    shell, inline = interpreter is _SHELL, False
    remaining = iter(range(start + 1, len(words)))
    for index in remaining:
        word = words[index]
        if re.fullmatch(interpreter.inline, word):
            inline = True
        elif interpreter.valued and re.fullmatch(interpreter.valued, word):
            next(remaining, None)
        elif inline and not (shell and word.startswith("-")):
            found[index], inline = Role.SHELL if shell and inherits else Role.CODE, False
        elif found and not word.startswith("-"):
            break
        elif word.startswith("-") and re.match(rf"(?:{interpreter.inline}).*[ (]", word):
            found[index] = Role.CODE
        elif word == "-m":
            return found
        elif word == "-" or (shell and word == "-s"):
            break
        elif not word.startswith("-"):
            return {index: Role.SCRIPT}
    return found or {STDIN: Role.CODE}

"""Commands that run other commands, and those that change the shell which runs them."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from string_runtime.trust.shell.reading import (
    ANY_WORDS,
    SOME_TEXT,
    UNKNOWN,
    UNREADABLE,
    ShellText,
    SimpleCommand,
    holds_substitution,
    read_shell,
)

Words = tuple[str, ...]


class Wrapped(NamedTuple):
    """What a command runs in turn. `at` is the number of its own words before that."""

    at: int
    text: ShellText


class _Launcher(NamedTuple):
    """Patterns for its options without and with a next word, and its count of own operands."""

    flags: str = ""
    valued: str = ""
    operands: int = 0
    assigns: bool = False


_LAUNCHERS = {
    "builtin": _Launcher(),
    "busybox": _Launcher(),
    "caffeinate": _Launcher(r"-[dimsu]+", r"-[tw]"),
    "command": _Launcher(r"-p"),
    "doas": _Launcher(r"-n", r"-u"),
    "env": _Launcher(r"-[i0v]*|--ignore-environment", r"-[uC]", assigns=True),
    "exec": _Launcher(r"-[cl]+"),
    "ionice": _Launcher(r"-[cn]\d|-t", r"-[cn]"),
    "nice": _Launcher(r"-n?-?\d+", r"-n"),
    "nohup": _Launcher(),
    "setsid": _Launcher(r"-[cfw]+"),
    "stdbuf": _Launcher(r"-[ioe]\w+", r"-[ioe]"),
    "sudo": _Launcher(r"-[AbEHknPS]+", r"-[ugp]", assigns=True),
    "time": _Launcher(r"-[pvl]", r"-f"),
    "timeout": _Launcher(r"-v|-[sk]\w+|--foreground|--(signal|kill-after)=\w+", r"-[sk]", 1),
    "xargs": _Launcher(r"-[0rtx]+|-[nPLsdI].+|--null|--no-run-if-empty", r"-[nPLsdI]"),
}
_SHELLS = ("sh", "bash", "rbash", "dash", "ash", "ksh", "zsh")
_SHELL_OPTIONS = _Launcher(r"[-+][celuvxn]+|--norc|--noprofile|--login", r"[-+][eux]*o")
# These run commands in ways that are not read here.
_OPAQUE = frozenset(
    """bind chroot chrt compgen complete csh enable fc fish flock ltrace nsenter parallel runuser
    script setpriv strace su taskset tcsh unshare watch""".split()  # noqa: SIM905
)
_OPAQUE_WITH = {"hash": "p", "jobs": "x", "mapfile": "C", "readarray": "C"}
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_ALTERING = frozenset(
    """. alias bind builtin command compgen complete declare enable eval exec export fc getopts
    hash history let local mapfile read readarray readonly set shopt source trap typeset unalias
    unset""".split()  # noqa: SIM905
)
_ALTERING_WITH = {"wait": "p", "jobs": "x"}
# `printf` assigns with `-v`, and with `%n`.
_ASSIGNING_FORMAT = re.compile(rf"\A-|%[^a-zA-Z%]*[hjlLtz]*n|{UNKNOWN.pattern}")
# Another shell finds other commands in these than bash does.
_ONLY_IN_BASH = re.compile(r"&>|\[\[|(?<!\$)\(\(|\$'")
# Options that only make the shell stricter or louder.
_HARMLESS_SET = re.compile(r"set( [-+][eux]+| [-+][eux]*o pipefail)*")
# Bash and programs give meaning to names in capitals or with a `_`, and to this one.
_OWN_VARIABLE = re.compile(r"(?!histchars\b)[a-z][a-z0-9]*\+?=")
# A variable that bash runs, or a subscript that holds a substitution.
_HOLDS_CODE = re.compile(
    r"\A(?:PROMPT_COMMAND|PS[0-4]|BASH_ENV|BASH_ALIASES|BASH_CMDS|BASH_FUNC_\S*)\b"
    r"|\A[^\[]*+\[.*(?:\$\(|`)",
    re.DOTALL,
)
_MOST_LAYERS = 12


def program_name(word: str) -> str | None:
    """Without its folder. None if it is known only when the command runs."""
    name = word.rpartition("/")[2]
    if ANY_WORDS in word or SOME_TEXT in name:
        return None
    return name.casefold()


def alters_shell(command: SimpleCommand) -> bool:
    """Whether a later command may mean something else because of this one."""
    words = command.words
    if not words:
        return not all(map(_OWN_VARIABLE.match, command.assignments))
    name = words[0]
    if program_name(name) is None:
        return True
    if name in _ALTERING_WITH:
        return _may_have_option(words, _ALTERING_WITH[name])
    if name == "printf":
        formats = words[2:3] if words[1:2] == ("--",) else words[1:2]
        return any(map(_ASSIGNING_FORMAT.search, formats))
    if name in ("test", "["):
        return _may_evaluate_subscript(words)
    is_harmless = _only_looks_up(words) or _HARMLESS_SET.fullmatch(" ".join(words))
    return name in _ALTERING and not is_harmless


def alterations(text: str) -> tuple[SimpleCommand, ...]:
    """What `text` leaves behind in a lasting shell, as the commands that would need a rule."""
    read = read_shell(text)
    if read.evaluates or not read.is_whole:
        return (SimpleCommand((ANY_WORDS,)),)
    return tuple(filter(alters_shell, read.commands))


def every_command(text: ShellText, layers: int = _MOST_LAYERS) -> Iterator[SimpleCommand]:
    """With those that they run in turn. One of unknown words stands for what was not read."""
    values = (value for each in text.commands for value in (*each.assignments, *each.words))
    runs_a_value = text.evaluates and any(map(holds_substitution, values))
    if runs_a_value or not text.is_whole or not layers:
        yield SimpleCommand((ANY_WORDS,))
    for command in text.commands if layers else ():
        if command.words:
            yield command
        for inner in wrapped(command):
            yield from every_command(inner.text, layers - 1)


def wrapped(command: SimpleCommand) -> list[Wrapped]:
    words = command.words
    stored = (*command.assignments, *(words[1:] if alters_shell(command) else ()))
    found = _run_by(program_name(words[0]) or "", words) if words else []
    if any(map(_HOLDS_CODE.search, stored)):
        found += _unknown(words)
    return found


def _run_by(name: str, words: Words) -> list[Wrapped]:
    if name in _LAUNCHERS:
        return [] if _only_looks_up(words) else _launched(name, words)
    if name in _SHELLS:
        return _run_by_shell(name, words)
    if name in _OPAQUE or (name in _OPAQUE_WITH and _may_have_option(words, _OPAQUE_WITH[name])):
        return _unknown(words)
    operands = words[2:] if words[1:2] == ("--",) else words[1:]
    match name:
        case "find":
            return _run_by_find(words)
        case "eval":
            return [Wrapped(1, read_shell(" ".join(operands)))]
        case "trap" if operands:
            return [Wrapped(1, read_shell(operands[0]))]
        case "alias" if any(map(UNKNOWN.search, operands)):
            return _unknown(words)
        case "alias":
            values = [operand.partition("=")[2] for operand in operands if "=" in operand]
            return [Wrapped(1, read_shell(f'{value} "$@"')) for value in values]
        case "source" | "." if operands:
            return _script(words, len(words) - len(operands))
    return []


def _launched(name: str, words: Words) -> list[Wrapped]:
    launcher = _LAUNCHERS[name]
    options_end = _past_options(launcher, words)
    if options_end is None:
        return _unknown(words)
    start = at = options_end + launcher.operands
    while launcher.assigns and at < len(words) and "=" in words[at]:
        at += 1
    if ANY_WORDS in "".join(words[:at]):
        return _unknown(words)
    inner = words[at:]
    if name == "xargs":
        inner = _filled_by_xargs(words[1:at], inner or ("echo",))
    if not inner:
        return []
    return [Wrapped(at, ShellText((SimpleCommand(inner, words[start:at]),)))]


def _past_options(launcher: _Launcher, words: Words) -> int | None:
    """Where the operands begin. None if a word before that is, or may be, an unknown option."""
    at = 1
    while at < len(words):
        word = words[at]
        if word == "--":
            return at + 1
        if UNKNOWN.match(word):
            return None
        if not word.startswith(("-", "+")):
            break
        if re.fullmatch(launcher.valued, word):
            at += 1
        elif not re.fullmatch(launcher.flags, word):
            return None
        at += 1
    return at


def _filled_by_xargs(options: Words, words: Words) -> Words:
    for option, following in zip(options, (*options[1:], ""), strict=False):
        if option.startswith("-I"):
            placeholder = option[2:] or following
            if UNKNOWN.search(placeholder):
                return (ANY_WORDS,)
            words = tuple(word.replace(placeholder, SOME_TEXT) for word in words)
    return (*words, ANY_WORDS)


def _run_by_shell(name: str, words: Words) -> list[Wrapped]:
    if words[1:] == ("--version",):
        return []
    at = _past_options(_SHELL_OPTIONS, words)
    if at is None or at >= len(words) or ANY_WORDS in "".join(words[:at]):
        return _unknown(words)
    if any(re.fullmatch(r"[-+]\w*c\w*", word) for word in words[1:at]):
        text = read_shell(words[at])
        if name != "bash" and _ONLY_IN_BASH.search(words[at]):
            text = text._replace(is_whole=False)
        # To zsh, `path=…` changes the PATH.
        return [Wrapped(at, text._replace(evaluates=text.evaluates or name == "zsh"))]
    return _script(words, at)


def _run_by_find(words: Words) -> list[Wrapped]:
    # An action takes two words that could be hidden: its own name, and the `;` that ends it.
    hidden = sum(word.startswith((SOME_TEXT, "-")) and SOME_TEXT in word for word in words)
    may_end = ";" in words or "+" in words or hidden > 1
    if ANY_WORDS in "".join(words) or (hidden and may_end):
        return _unknown(words)
    found = []
    for at, word in enumerate(words, 1):
        if word in _FIND_ACTIONS:
            end = at
            while (
                end < len(words) and words[end] != ";" and words[end - 1 : end + 1] != ("{}", "+")
            ):
                end += 1
            inner = tuple(each.replace("{}", SOME_TEXT) for each in words[at:end])
            found.append(Wrapped(at, ShellText((SimpleCommand(inner),))))
        if len(found) > _MOST_LAYERS:
            return _unknown(words)
    return found


def _script(words: Words, at: int) -> list[Wrapped]:
    """A file that a shell runs is a program like any other. Another command's output is unknown."""
    name = program_name(words[at])
    if name is None or name == "stdin" or name.isdecimal():
        return _unknown(words)
    return [Wrapped(at, ShellText((SimpleCommand(words[at:]),)))]


def _only_looks_up(words: Words) -> bool:
    return words[:2] in (("command", "-v"), ("command", "-V"))


def _may_have_option(words: Words, letter: str) -> bool:
    for word in words[1:]:
        if ANY_WORDS in word or word.startswith(SOME_TEXT):
            return True
        if word.startswith("-") and (letter in word or SOME_TEXT in word):
            return True
    return False


def _may_evaluate_subscript(words: Words) -> bool:
    """As `test -v 'a[$(…)]'` does."""
    for word, following in pairwise(words):
        is_subscript = "[" in following or SOME_TEXT in following
        if ANY_WORDS in following or (is_subscript and _may_have_option(("", word), "v")):
            return True
    return False


def _unknown(words: Words) -> list[Wrapped]:
    return [Wrapped(len(words), UNREADABLE)]

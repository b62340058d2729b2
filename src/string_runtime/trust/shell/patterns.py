"""The patterns of a `command` rule, and what they say of shell text.

A doubt counts against the text both ways. To be allowed it must surely match, letter for letter.
It is held back by any letter case, folder or wrapper, and by what only may match.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from enum import IntEnum
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import NamedTuple

from string_runtime.trust.shell.reading import UNKNOWN, ShellText, SimpleCommand
from string_runtime.trust.shell.wrappers import (
    Words,
    alters_shell,
    every_command,
    program_name,
    wrapped,
)

# Goes before each argument, so that a quoted space never passes for the gap between two.
_GAP = "\x1f"
_WILDCARD = re.compile(r"[*?]|\[.+\]")
_ONE_CHARACTER = re.compile(r"\[!?[^\]\x1f]+\]|.", re.DOTALL)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|\\.""")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_MOST_LEADING_OPTIONS = 16
_MOST_WRAPPERS = 8


class Certainty(IntEnum):
    NO = 0
    PERHAPS = 1
    SURELY = 2


class CommandPattern(NamedTuple):
    """A `*` in `words` may span several arguments, and one at the end may be none at all."""

    words: Words
    assignments: Words

    @property
    def spelled(self) -> int:
        """How many of its first words have no wildcard."""
        return len(list(takewhile(lambda word: not _WILDCARD.search(word), self.words)))

    @property
    def is_exact(self) -> bool:
        return not any(map(_WILDCARD.search, (*self.assignments, *self.words)))

    def argument_globs(self) -> list[str]:
        if len(self.words) == 1 and self.words[0].endswith("*"):
            return ["*"]
        whole = _joined(self.words[1:])
        return list({whole, whole.removesuffix(f"{_GAP}*")})

    def allows(self, command: SimpleCommand) -> bool:
        ours, theirs = self.assignments, command.assignments
        if len(ours) != len(theirs) or not all(map(fnmatchcase, theirs, ours)):
            return False
        if not self.words or not command.words:
            return self.words == command.words
        program, glob = command.words[0], self.words[0]
        # A `*` in a program's name leads to no other folder.
        stays = glob == "*" or (program.count("/") == glob.count("/"))
        climbs = program.split("/").count("..") > glob.split("/").count("..")
        if UNKNOWN.search(program) or not stays or climbs or not fnmatchcase(program, glob):
            return False
        arguments = _joined(command.words[1:])
        return any(fnmatchcase(arguments, each) for each in self.argument_globs())

    def holds_back(self, command: SimpleCommand) -> Certainty:
        name = program_name(command.words[0])
        if name is None:
            return Certainty.PERHAPS
        glob = self.words[0].casefold()
        # `*sudo*` and `*--force` speak of the whole command.
        whole = " ".join(command.words).casefold()
        if glob.startswith("*") and fnmatchcase(whole, " ".join(self.words).casefold()):
            return Certainty.SURELY
        folder, _, program = glob.rpartition("/")
        if folder and _WILDCARD.search(program):
            name, program = command.words[0].casefold().removeprefix("./"), glob.removeprefix("./")
        if not fnmatchcase(name, program):
            return Certainty.NO
        return max(
            _compare(_joined(arguments).casefold(), each.casefold())
            for arguments in _without_leading_options(command.words[1:])
            for each in self.argument_globs()
        )


def command_pattern(written: str) -> CommandPattern:
    """Raises `ValueError` for a pattern that no simple command could match."""
    if found := re.search(r"[;&|<>()`$\n]", _QUOTED.sub("", written)):
        raise ValueError(
            f"a command pattern is one program with its arguments, so `{written}` cannot have "
            f"{found[0]!r} outside quotes"
        )
    try:
        words = shlex.split(written)
    except ValueError:
        raise ValueError(f"the command pattern `{written}` has an unclosed quote") from None
    assignments = tuple(takewhile(_ASSIGNMENT.match, words))
    if len(assignments) == len(words):
        raise ValueError(f"the command pattern `{written}` names no program")
    return CommandPattern(tuple(words[len(assignments) :]), assignments)


def holds_back(patterns: Sequence[CommandPattern], text: ShellText) -> Certainty:
    """Whether any command of `text` matches."""
    commands = set(every_command(text))
    return max((each.holds_back(it) for it in commands for each in patterns), default=Certainty.NO)


def allows(
    patterns: Sequence[CommandPattern], text: ShellText, layers: int = _MOST_WRAPPERS
) -> bool:
    """Whether `text` does nothing but run commands that match."""
    if not text.is_whole or text.redirects or text.evaluates or not layers:
        return False
    return all(_allows_command(patterns, command, layers) for command in set(text.commands))


def _allows_command(
    patterns: Sequence[CommandPattern], command: SimpleCommand, layers: int
) -> bool:
    if not command.words:
        return not alters_shell(command)
    matching = [pattern for pattern in patterns if pattern.allows(command)]
    if any(pattern.is_exact for pattern in matching):
        return True
    if not matching or alters_shell(command):
        return False
    spelled = max(pattern.spelled for pattern in matching)
    return all(allows(patterns, text, layers - 1) for text in _left_open(command, spelled))


def _left_open(command: SimpleCommand, spelled: int) -> Iterator[ShellText]:
    """What `command` runs in turn, unless the first `spelled` words of a pattern name that."""
    for inner in wrapped(command):
        if inner.at >= spelled or not inner.text.is_whole:
            yield inner.text
        else:
            for each in inner.text.commands:
                yield from _left_open(each, spelled - inner.at)


def _joined(arguments: Words) -> str:
    return "".join(_GAP + argument for argument in arguments)


def _without_leading_options(arguments: Words) -> Iterator[Words]:
    """All of them, then less and less: `git -C site push` is a `git push`."""
    yield arguments
    for at, word in enumerate(arguments[:_MOST_LEADING_OPTIONS]):
        if not word.startswith("-") and not (at and arguments[at - 1].startswith("-")):
            return
        yield arguments[at + 1 :]


def _compare(arguments: str, glob: str) -> Certainty:
    if fnmatchcase(arguments, glob):
        return Certainty.SURELY
    unknown = UNKNOWN.search(arguments)
    if not unknown:
        return Certainty.NO
    # Anything may follow what is known, and an unknown word may vanish with its gap.
    known = arguments[: unknown.start()].removesuffix(_GAP)
    head, star, _ = glob.partition("*")
    characters = _ONE_CHARACTER.findall(head)
    if len(known) > len(characters) and not star:
        return Certainty.NO
    agrees = all(map(fnmatchcase, known, characters))
    return Certainty.PERHAPS if agrees else Certainty.NO

"""A message, parsed into steps. Nothing runs until all of it has been read.

- A command begins with `/word`. It ends before a line that begins with `/`, or at `&&` or `;`
  before one. A quoted word may span lines.
- A verb with a `BodyRule` takes the lines below it instead. `bodies.py` says how far they reach.
- In a shell topic, a message is shell text unless it is `//name`, or a verb that says it works
  there. In a hub, the slash may be left out.

What is wrong with one command's own arguments or pipe is that step's `fault`. Anything else that is
wrong refuses the whole message.
"""

import re
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

from string_runtime.actions.binding import bind_words
from string_runtime.calls.verb import SHELL, Arguments, Verb, VerbTable
from string_runtime.errors import InvalidPayload, StringError, TooLarge, Unsupported
from string_runtime.phrases import sentences
from string_runtime.runtime.bodies import as_code, line_from, read_body
from string_runtime.runtime.pipes import Pipe, parse_pipe
from string_runtime.sfmd.words import Word, quote, scan_words
from string_runtime.store.topics import Topic
from string_runtime.wire import COMMAND_LIMIT

_MOST_COMMANDS = 500
_MOST_WORDS = 200_000
# A command's word, and the rest of a path if it is one.
_COMMAND = re.compile(r"[\s\ufeff]*//?(?P<word>[^\s/|>]*)(?P<path>/\S*)?[ \t]*")
_ONE_COMMAND = re.compile(r"\s*/(?P<word>[\w.]+)(?:[ \t]++(?P<line>.*+))?\s*")
_SHELL_VERB = re.compile(r"\s*//(?P<word>[a-z]\w*)(?:[ \t]++(?P<line>.*+))?\s*")
_LINE_BREAK = re.compile(r"(?<![\\\r])\r?\n")
_SURROGATE = re.compile("[\ud800-\udfff]")
_VARIABLE = re.compile(r"\$\w+|\{\w+\}")
_SECRET_ASSIGNMENT = re.compile(r"\$\w+(?=\s*=)")


class Step(NamedTuple):
    """One command. `word` is as typed, and `text` is all of it but its filters."""

    verb: Verb
    word: str
    text: str
    arguments: Arguments = MappingProxyType({})
    pipe: Pipe | None = None
    fault: StringError | None = None

    @property
    def looks_up(self) -> bool:
        """Whether it changes nothing, and needs no earlier command."""
        saves = self.pipe and self.pipe.destination
        return not self.fault and not saves and self.verb.looks_up(self.arguments)

    @property
    def label(self) -> str:
        """Names the command without repeating a file's text, or a value that may be secret."""
        if not self.word:
            return self.text
        line = self.text.partition("\n")[0].removeprefix(f"/{self.word}").strip()
        if self.verb.confidential:
            name = _VARIABLE.match(line)
            return sentences(f"/{self.word}", name[0] if name else "")
        if secret := _SECRET_ASSIGNMENT.match(line):  # The verb may have been misspelled.
            return f"/{self.word} {secret[0]}"
        if self.verb.body and self.verb.body.is_code:
            return self.text
        return sentences(f"/{self.word}", line)


def parse_message(message: str, topic: Topic, verbs: VerbTable) -> list[Step]:
    if len(message) > COMMAND_LIMIT // 4 and len(message.encode(errors="replace")) > COMMAND_LIMIT:
        raise TooLarge("A command may be 10 MiB at most.")
    if not message.isascii() and _SURROGATE.search(message):
        raise InvalidPayload("The command holds half of a surrogate pair, which is not text.")
    if topic.kind == "bash" and (step := _shell_step(message, verbs)):
        return [step]
    if not _COMMAND.match(message):
        if topic.kind != "hub":
            raise _lacks_slash(message, verbs)
        message = "/" + (message.lstrip() or verbs.front.name)
    steps: list[Step] = []
    position = 0
    while command := _COMMAND.match(message, position):
        if len(steps) == _MOST_COMMANDS:
            raise TooLarge(f"A message may hold {_MOST_COMMANDS} commands at most.")
        step, position = _read_step(message, command, topic, verbs)
        steps.append(step)
    if stray := message[position:].strip():
        raise InvalidPayload(f"Nothing ran: {stray[:40]!r} is not a command, nor part of one.")
    for number, step in enumerate(steps):
        if step.verb.leads and not all(earlier.verb.leads for earlier in steps[:number]):
            raise InvalidPayload(f"/{step.word} continues a reply, so put it first. Nothing ran.")
        if step.verb.alone and len(steps) > 1:
            raise InvalidPayload(f"/{step.word} follows up a reply, so send it alone. Nothing ran.")
    return steps


def _read_step(
    message: str, command: re.Match[str], topic: Topic, verbs: VerbTable
) -> tuple[Step, int]:
    """The step that begins with `command`, and the position at which it ends."""
    word, start = command["word"], command.end()
    if command["path"]:
        path = quote(f"/{word}{command['path']}"[:200])
        raise Unsupported("That is a path, not a command.", f"/open {path}", "/exec SHELL_COMMAND")
    verb = (verbs.typed_in(topic, word) or verbs.fallback) if word else verbs.help
    line, line_end = line_from(message, start)
    first, _, rest = line.partition(" ")
    if first.isalpha() and (member := verbs.find(f"{verb.name}.{first}", verb.scope)):
        # `/events read` is `/events.read`.
        verb, word, start, line = member, member.name, start + len(first), rest
    if _asks_for_help(verb, line):
        end = line_end if _COMMAND.match(message, line_end) or not verb.body else len(message)
        return _step(verbs.help, verbs.help.name, word), end
    if verb.body:
        line, body, end = read_body(message, word, start, verb.body, partial(verbs.typed_in, topic))
        return _step(verb, word, line, body), end
    words, end = _read_words(message, start)
    try:
        line, pipe = parse_pipe(message, words, of_action=bool(verb.prefix))
    except StringError as fault:
        return Step(verb, word, sentences(f"/{word}", line), fault=fault), end
    return _step(verb, word, line, pipe=pipe), end


def _step(
    verb: Verb, word: str, line: str, body: str | None = None, pipe: Pipe | None = None
) -> Step:
    text = f"/{word} {line}".rstrip()
    if pipe and pipe.secret:
        text += f" > ${pipe.secret}"
    elif pipe and pipe.destination:
        text += f" > {quote(pipe.destination)}"
    if body is not None:
        text += f"\n{body}"
    try:
        arguments = bind_words(verb.parameters, line)
    except StringError as fault:
        fault.hints = fault.hints or (f"/{word} --help",)
        return Step(verb, word, text, fault=fault)
    if verb.body:
        arguments["body"] = body
    return Step(verb, word, text, arguments, pipe)


def _asks_for_help(verb: Verb, line: str) -> bool:
    """After a path, `--help` asks. Further on it is text to write, and in code a program's flag."""
    if verb.prefix:
        return False
    words = line.split(None, 3)
    is_code = verb.body and verb.body.is_code
    return words in (["--help"], ["-h"]) or (words[1:] == ["--help"] and not is_code)


def _read_words(message: str, start: int) -> tuple[list[Word], int]:
    """The words of one command, and where the next command begins."""
    words: list[Word] = []
    position = start
    for word in scan_words(message, start):
        if not word.quoted and word.text.startswith("/"):
            if _LINE_BREAK.search(message[position : word.start]):
                return words, word.start
            if words and message[words[-1].start : words[-1].end] in ("&&", ";"):
                return words[:-1], word.start
        if len(words) == _MOST_WORDS:
            raise TooLarge(f"A command may hold {_MOST_WORDS:,} words. Quote a long value.")
        words.append(word)
        position = word.end
    return words, len(message)


def _shell_step(message: str, verbs: VerbTable) -> Step | None:
    """None for a command that is parsed as in any other topic."""
    if message.strip() == f"/{verbs.help.name}":
        message = f"/{message.strip()}"
    if command := _SHELL_VERB.fullmatch(message):
        verb = verbs.find(command["word"], SHELL)
        if not verb:
            raise Unsupported(f"Unknown command //{command['word']}.", "//help")
        return _step(verb, command["word"], command["line"] or "")
    if command := _ONE_COMMAND.fullmatch(message):
        verb = verbs.find(command["word"])
        if verb and verb.in_shell(command["line"] or ""):
            return None
    shell = verbs.find("", SHELL)
    text = as_code(message)
    return Step(shell, "", text, {"text": text}) if shell else None


def _lacks_slash(message: str, verbs: VerbTable) -> Unsupported:
    cause = "A command starts with /."
    line = message.strip().partition("\n")[0][:200]
    verb = verbs.find(line.split()[0].lower()) if line else None
    if not verb:
        return Unsupported(cause, "/exec SHELL_COMMAND", "/find WORDS", "/help")
    return Unsupported(cause, f"/{verb.name}" if verb.confidential else f"/{line}")

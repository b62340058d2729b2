"""A message to the commands in it, with their pipes. Nothing runs until all is understood."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from string_runtime.commands.calls.command import SHELL, Command, Verbs
from string_runtime.commands.replies.filters import NAMES, Filter, parse_filter
from string_runtime.errors import InvalidPayload, TooLarge, Unsupported
from string_runtime.sfmd.words import Word, quote, scan_words
from string_runtime.store.topics import Topic
from string_runtime.wire import COMMAND_LIMIT

_MOST_COMMANDS = 500
_MOST_WORDS = 200_000
_MOST_FILTERS = 50
_VERB = re.compile(r"[\s\ufeff]*//?([^\s/|>]*)(/\S*)?[ \t]*")
_IN_A_SHELL = re.compile(
    r"\s*/(?:(?:wait|kill|more|topics|sessions?|help|events(?:\.\w+)?)(?:[ \t].*+)?"
    r"|(?:open|grep|outline|info)[ \t](?=.*@out\b).*+|(?:un)?set[ \t]+\{_.*+)\s*"
)
_SHELL_VERB = re.compile(r"\s*//([a-z]\w*)(?:[ \t]++(.*+))?\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_VARIABLE = re.compile(r"\$\w+|\{\w+\}")
_SECRET_ASSIGNMENT = re.compile(r"\$\w+(?=\s*=)")
_CHAINED_SET = re.compile(r"""([^=]*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s;]++))\s*+(?:&&|;)\s++(?=/)""")
_HABITS = ("2>&1", "2>/dev/null")


class Step(NamedTuple):
    command: Command
    verb: str
    args: str = ""
    body: str | None = None
    filters: tuple[Filter, ...] = ()
    destination: str | None = None

    @property
    def label(self) -> str:
        """Names the command without repeating a value that may be secret."""
        if self.command.name == "set":
            return f"/set {name[0]}" if (name := _VARIABLE.match(self.args)) else "/set"
        if self.command.name == "act" and (secret := _SECRET_ASSIGNMENT.match(self.args)):
            return f"/{self.verb} {secret[0]}"  # A misspelled `/set`.
        return self.text if self.command.name in ("", "exec") else self.text.partition("\n")[0]

    @property
    def text(self) -> str:
        if not self.verb and self.command.scope == SHELL:
            return self.args
        line = f"/{self.verb} {self.args}".rstrip()
        line += f" > {quote(self.destination)}" if self.destination else ""
        return line if self.body is None else f"{line}\n{self.body}"


def parse_message(message: str, topic: Topic, verbs: Verbs) -> list[Step]:
    if len(message) > COMMAND_LIMIT // 4 and len(message.encode(errors="replace")) > COMMAND_LIMIT:
        raise TooLarge("A command may be 10 MiB at most.")
    if not message.isascii() and _SURROGATE.search(message):
        raise InvalidPayload("The command holds half of a surrogate pair, which is not text.")
    if topic.kind == "bash" and (step := _for_the_shell(message, verbs)):
        return [step]
    if not _VERB.match(message):
        if topic.kind != "hub":
            raise _no_slash(message, verbs)
        message = "/" + (message.lstrip() or "open")
    steps: list[Step] = []
    position = 0
    while verb := _VERB.match(message, position):
        if len(steps) == _MOST_COMMANDS:
            raise TooLarge(f"A message may hold {_MOST_COMMANDS} commands at most.")
        step, position = _step(message, verb, topic, verbs)
        steps.append(step)
    if steps[1:] and (alone := next((step for step in steps if step.command.alone), None)):
        name = alone.command.name
        raise InvalidPayload(f"/{name} follows up a reply, so send it alone. Nothing ran.")
    return steps


def _no_slash(message: str, verbs: Verbs) -> Unsupported:
    line = message.strip().partition("\n")[0][:200]
    if line and verbs.find(line.split()[0].lower()):
        return Unsupported(
            "A command starts with /.", "/set" if line.startswith("set") else f"/{line}"
        )
    return Unsupported("A command starts with /.", "/exec SHELL_COMMAND", "/find WORDS", "/help")


def _for_the_shell(message: str, verbs: Verbs) -> Step | None:
    if meta := _SHELL_VERB.fullmatch("//help" if message.strip() == "/help" else message):
        if command := verbs.find(meta[1], SHELL):
            return Step(command, meta[1], meta[2] or "")
        raise Unsupported(f"Unknown command //{meta[1]}.", "//help")
    command = None if _IN_A_SHELL.fullmatch(message) else verbs.find("", SHELL)
    return Step(command, "", _shell_text(message)) if command else None


def _shell_text(text: str) -> str:
    """Bash takes a CR for part of a word, so text whose first line ends in CRLF loses them."""
    return text.replace("\r\n", "\n") if text[: text.find("\n") + 1].endswith("\r\n") else text


def _step(message: str, match: re.Match[str], topic: Topic, verbs: Verbs) -> tuple[Step, int]:
    verb, start = match[1], match.end()
    if match[2]:
        path = f"/{verb}{match[2]}"[:200]
        raise Unsupported(
            "That is a path, not a command.", f"/open {quote(path)}", "/exec SHELL_COMMAND"
        )
    command = _command(verb, topic, verbs)
    line_end = end if (end := message.find("\n", start)) >= 0 else len(message)
    line = message[start:line_end].removesuffix("\r")
    if _asks_for_help(command, line):
        return Step(verbs["help"], "help", verb), len(message) if command.body else line_end
    if command.name in ("edit", "exec") and _stands_alone(command, line, message, line_end, verbs):
        return Step(command, verb, line), line_end
    if command.body:
        if command.name == "set" and (chained := _CHAINED_SET.match(line)):
            return Step(command, verb, chained[1]), start + chained.end()
        if (
            command.name == "set"
            and re.match(r"[^=]*=\s*\S", line)
            and _VERB.match(message, line_end)
        ):
            return Step(command, verb, line), line_end
        if command.name == "exec":
            line, newline, rest = _shell_text(message[start:]).partition("\n")
            return Step(command, verb, line, rest if newline else None), len(message)
        body = message[line_end + 1 :] if line_end < len(message) else None
        return Step(command, verb, line, body), len(message)
    words, end = _words(message, start)
    return _piped(message, command, verb, words), end


def _stands_alone(command: Command, line: str, message: str, end: int, verbs: Verbs) -> bool:
    """A verb on the next line is the next command, not a file's new text or more shell text."""
    following = _VERB.match(message, end)
    word = following[1].lower() if following and not following[2] else ""
    if not word or not (verbs.find(word) or word.startswith(("act.", "tool:"))):
        return False
    if command.name == "edit":
        return True
    from string_runtime.sfmd.shell_template import command_is_complete

    return bool(line.strip()) and command_is_complete(line)


def _command(verb: str, topic: Topic, verbs: Verbs) -> Command:
    """A word that names no verb is taken for an action of the open page."""
    word = verb.lower() or "help"
    found = (topic.kind == "hub" and verbs.find(word, topic.name)) or verbs.find(word)
    return found or verbs["tool" if word.startswith("tool:") else "act"]


def _asks_for_help(command: Command, line: str) -> bool:
    if command.name in ("act", "tool"):
        return False
    words = line.split(None, 3)
    # After a path, `--help` asks; further on it is text to write or a flag of some program.
    return words in (["--help"], ["-h"]) or (words[1:] == ["--help"] and command.name != "exec")


def _words(message: str, start: int) -> tuple[list[Word], int]:
    """The words of one command, and where the next begins: at a `/` that starts a line."""
    words: list[Word] = []
    position = start
    for word in scan_words(message, start):
        if not word.quoted and word.text.startswith("/"):
            if re.search(r"(?<![\\\r])\r?\n", message[position : word.start]):
                return words, word.start
            if words and _is(message, words[-1], "&&", ";"):
                return words[:-1], word.start
        if len(words) == _MOST_WORDS:
            raise TooLarge(f"A command may hold {_MOST_WORDS:,} words. Quote a long value.")
        words.append(word)
        position = word.end
    return words, len(message)


def _is(message: str, word: Word, *operators: str) -> bool:
    return message[word.start : word.end] in operators


def _piped(message: str, command: Command, verb: str, words: list[Word]) -> Step:
    words = [word for word in words if not _is(message, word, *_HABITS)]
    words, destination = _destination(message, words)
    args, *segments = _segments(message, words)
    if len(segments) > _MOST_FILTERS:
        raise TooLarge(f"A command may have {_MOST_FILTERS} filters.")
    return Step(command, verb, args, None, tuple(map(parse_filter, segments)), destination)


def _destination(message: str, words: list[Word]) -> tuple[list[Word], str | None]:
    for index in range(max(0, len(words) - 2), len(words)):
        word, last = words[index], index == len(words) - 1
        if not message.startswith(">", word.start) or word.text[1:2] == "=":
            continue
        if word.text.startswith(">>"):
            raise InvalidPayload("`>>` is not supported. Save with `>`, or add text with /append.")
        path = word.text[1:] if last else words[-1].text
        if not last and word.text != ">":
            continue
        if not path:
            raise InvalidPayload("`>` needs a file name. To pass the character itself, quote it.")
        if words[-1].quoted or not _compares(message, words[:index], path, spaced=not last):
            return words[:index], path
    return words, None


def _compares(message: str, before: list[Word], operand: str, *, spaced: bool) -> bool:
    """`> 3)` and `>3` compare anywhere; `> 3` and `> (.n)` only in an unquoted jq filter."""
    number = bool(re.fullmatch(r"-?[\d.]+", operand))
    unopened = sum(map(operand.count, ")]")) > sum(map(operand.count, "(["))
    if unopened or (number and not spaced):
        return True
    _, *filters = _segments(message, before)
    if not filters or filters[-1].split()[:1] != ["jq"] or message[before[-1].start] in "'\"":
        return False
    return number or operand.endswith((")", "]"))


def _segments(message: str, words: list[Word]) -> Iterator[str]:
    """The arguments, then each filter. Inside `jq`, a `|` that starts no filter is jq's own."""
    start = end = words[0].start if words else 0
    in_jq = False
    for index, word in enumerate(words):
        if message.startswith("|", word.start):
            following = words[index + 1].text if index + 1 < len(words) else ""
            name = word.text[1:] or following
            if name in NAMES or not in_jq:
                yield message[start:end]
                start, in_jq = word.start + 1, name == "jq"
        end = word.end
    yield message[start:end]

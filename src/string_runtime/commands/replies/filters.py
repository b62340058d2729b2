"""What may follow a `|`: jq, grep, head and tail. No shell is involved."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from string_runtime.body import Body, off_loop
from string_runtime.commands.replies.options import parse_options, whole_number
from string_runtime.effects.jq import Program, run_jq
from string_runtime.errors import InvalidPayload, TooLarge
from string_runtime.sfmd.values import as_json, parse_json
from string_runtime.sfmd.words import Word, did_you_mean, quote, scan_words
from string_runtime.text.lines import after_lines, before_lines

NAMES = ("jq", "grep", "head", "tail")
_MOST_WORDS = 2000
_END_FLAGS = {"lines=": "n", "bytes=": "c"}
_JQ_FLAGS = {
    "raw-output": "r",
    "join-output": "j",
    "compact-output": "c",
    "slurp": "s",
    "null-input": "n",
    "raw-input": "R",
    "sort-keys": "S",
    "monochrome-output": "M",
    "tab": "",
    "indent=": "",
}


@dataclass(frozen=True, slots=True)
class Filter:
    """`raw`: it reads the body itself, not the text that would be shown."""

    apply: Callable[[Body], Awaitable[Body]]
    raw: bool = False


def parse_filter(text: str) -> Filter:
    """One segment of a pipe, such as `grep -i foo`."""
    if len(words := list(scan_words(text))) > _MOST_WORDS:
        raise TooLarge(f"A filter may have {_MOST_WORDS:,} words. Put it in quotes.")
    match name := words[0].text if words else "":
        case "jq":
            return Filter(partial(run_jq, _jq_program(text, words[1:])), raw=True)
        case "grep":
            return _grep(words[1:])
        case "head" | "tail":
            return _end(name, words[1:])
    guess = did_you_mean(name, list(NAMES))
    raise InvalidPayload(f"No filter {name[:40]!r}: a pipe takes {', '.join(NAMES)}.{guess}")


def _jq_program(text: str, words: list[Word]) -> Program:
    variables = {}
    while at := next((i for i, w in enumerate(words, 1) if w.text in ("--arg", "--argjson")), 0):
        if len(words) < at + 2:
            raise InvalidPayload(f"jq: {words[at - 1].text} needs a name and a value.")
        flag, name, value = (word.text for word in words[at - 1 : at + 2])
        try:
            variables[name] = as_json(parse_json(value) if flag == "--argjson" else value)
        except ValueError:
            raise InvalidPayload(f"jq: the value of --argjson {name} is not JSON.") from None
        words = words[: at - 1] + words[at + 2 :]
    options, rest = parse_options("jq", words, _JQ_FLAGS)
    given = dict(options)
    indent = " " * min(7, whole_number("jq", given.get("indent", "0")))
    return Program(
        _jq_source(text, [word for word in words if word.text in rest]),
        variables,
        flags="".join(_JQ_FLAGS.get(name, "") for name in given),
        indent="\t" if "tab" in given else indent,
    )


def _jq_source(text: str, words: list[Word]) -> str:
    """A filter typed without quotes around it keeps the quotes inside it."""
    if not words:
        return "."
    if len(words) == 1 and words[0].quoted:
        return words[0].text
    return text[words[0].start : words[-1].end]


def _grep(words: list[Word]) -> Filter:
    from string_runtime.commands.replies.grep_options import GREP_FLAGS, read_query
    from string_runtime.text.grep import grep

    options, operands = parse_options("grep", words, GREP_FLAGS, number="context")
    query, extra = read_query(options, operands)
    if extra:
        whole = quote(" ".join(operands)[:80])
        raise InvalidPayload(f"grep in a pipe takes one pattern and no file: grep {whole}")
    # Even a short text can take a pattern seconds.
    return Filter(lambda body: asyncio.to_thread(grep, query, body))


def _end(name: str, words: list[Word]) -> Filter:
    options, rest = parse_options(name, words, _END_FLAGS, number="lines")
    counts = options + [("lines", word) for word in rest]
    if len(counts) > 1:
        raise InvalidPayload(f"{name} takes one count and no file, as in: {name} 20")
    unit, text = counts[0] if counts else ("lines", "10")
    sign = text[0] if text.startswith(("+", "-")) else ""
    count = whole_number(name, text.removeprefix(sign))
    from_start = sign != "-" if name == "head" else sign == "+"
    if name == "tail" and from_start:
        count = max(0, count - 1)

    def cut(body: Body) -> Body:
        if unit == "bytes":
            at = min(count, body.size) if from_start else max(0, body.size - count)
        else:
            at = after_lines(body, 0, count) if from_start else before_lines(body, body.size, count)
        return body.slice(0, at) if name == "head" else body.slice(at, body.size)

    return Filter(lambda body: off_loop(body.size, lambda: cut(body)))

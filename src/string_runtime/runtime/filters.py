"""The filters jq, grep, head and tail, from a result to a result. They see data, never a view.

`jq` takes the bytes. The others take lines: a file's own, a converted document's text, or one for
each record of JSON. Their flags are bound as a verb's are.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from string_runtime.actions.arguments import WordReader, sort_arguments
from string_runtime.actions.binding import bind_words, keywords
from string_runtime.body import Body, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result
from string_runtime.calls.services import Services
from string_runtime.calls.verb import Arguments, flag, operand, option
from string_runtime.errors import InvalidPayload, TooLarge
from string_runtime.formats.charset import with_line_feeds
from string_runtime.formats.data.binary import SAMPLE, is_binary
from string_runtime.formats.data.csv_records import decoded, is_csv
from string_runtime.formats.data.record_lines import record_lines
from string_runtime.formats.source import Source
from string_runtime.formats.table import convert, workbook_records
from string_runtime.sfmd.values import as_json, parse_json
from string_runtime.sfmd.words import did_you_mean, quote, scan_words
from string_runtime.text.lines import after_lines, before_lines
from string_runtime.trust.masking import MASKED_SEARCH, has_masks

if TYPE_CHECKING:
    from string_runtime.effects.jq import Jq, JqProgram
    from string_runtime.text.grep import Query

FILTER_NAMES = ("jq", "grep", "head", "tail")
GREP_FLAGS = (
    flag("ignore-case", "i"),
    flag("invert-match", "v"),
    flag("word-regexp", "w"),
    flag("line-regexp", "x"),
    flag("count", "c"),
    flag("line-number", "n"),
    flag("only-matching", "o"),
    flag("extended-regexp", "E"),
    flag("fixed-strings", "F"),
    flag("basic-regexp", "G"),
    flag("perl-regexp", "P"),
    flag("text", "a"),
    option("regexp", "string[]", "e"),
    option("max-count", "integer", "m"),
    option("after-context", "integer", "A"),
    option("before-context", "integer", "B"),
    option("context", "integer", "C"),
    option("color"),
)

_MOST_WORDS = 2000
_WORDS = operand("words", "string[]")
_END_FLAGS = (option("lines", alias="n"), option("bytes", alias="c"))
_JQ_FLAGS = (
    flag("raw-output", "r"),
    flag("join-output", "j"),
    flag("compact-output", "c"),
    flag("slurp", "s"),
    flag("null-input", "n"),
    flag("raw-input", "R"),
    flag("sort-keys", "S"),
    flag("monochrome-output", "M"),
    flag("tab"),
    option("indent", "integer"),
)
_DEEPEST_INDENT = 7
_COUNT = re.compile(r"(?P<sign>[-+]?)(?P<digits>[0-9]{1,15})")


@dataclass(frozen=True, slots=True)
class JqFilter:
    program: "JqProgram"


@dataclass(frozen=True, slots=True)
class GrepFilter:
    query: "Query"


@dataclass(frozen=True, slots=True)
class EndFilter:
    """`head` keeps what is before a point, and `tail` what is after it. The point is `count` lines
    or bytes from the start, or else from the end."""

    is_head: bool
    in_bytes: bool
    from_start: bool
    count: int

    def cut(self, body: Body) -> Body:
        if self.in_bytes and self.from_start:
            point = min(self.count, body.size)
        elif self.in_bytes:
            point = max(0, body.size - self.count)
        elif self.from_start:
            point = after_lines(body, 0, self.count)
        else:
            point = before_lines(body, body.size, self.count)
        return body.slice(0, point) if self.is_head else body.slice(point, body.size)


Filter = JqFilter | GrepFilter | EndFilter


def jq(services: Services) -> "Jq":
    return services.get(_start_jq)


def parse_filter(text: str) -> Filter:
    """One segment of a pipe, such as `grep -i foo`."""
    words = list(islice(scan_words(text), _MOST_WORDS + 1))
    if len(words) > _MOST_WORDS:
        raise TooLarge(f"A filter may have {_MOST_WORDS:,} words. Put it in quotes.")
    name = words[0].text if words else ""
    if name not in FILTER_NAMES:
        guess = did_you_mean(name, list(FILTER_NAMES))
        raise InvalidPayload(
            f"No filter {name[:40]!r}: a pipe takes {', '.join(FILTER_NAMES)}.{guess}"
        )
    line = text[words[0].end :]
    try:
        if name == "jq":
            return _parse_jq(line)
        return _parse_grep(line) if name == "grep" else _parse_end(name, line)
    except InvalidPayload as error:
        raise InvalidPayload(f"{name}: {error.message}") from error


def grep_query(flags: Arguments, words: Sequence[str]) -> tuple["Query", Sequence[str]]:
    """The query of the filter or of the verb, and the words that are left after its pattern."""
    from string_runtime.text.grep import read_query

    if "regexp" in flags:
        return read_query(flags["regexp"], flags), words
    if len(words) > 1 and re.fullmatch(r"-\d{1,9}", words[0]):  # `-3` is `-C 3`.
        flags, words = {"context": -int(words[0]), **flags}, words[1:]
    if not words:
        raise InvalidPayload("It needs a pattern.")
    return read_query(words[:1], flags), words[1:]


async def apply_filters(
    call: Call, filters: Sequence[Filter], result: Result, *, saving: bool
) -> Result:
    """The filtered data, which is shown as it is."""
    data = Result(
        status=result.status if result.code else "",
        body=result.body,
        hints=result.hints,
        code=result.code,
        notices=result.notices,
        media=result.media,
        origin=result.origin,
        stderr=result.stderr,
        converted=result.converted,
        is_file=result.is_file,
        attachments=result.attachments,
    )
    counts_bytes = filters and isinstance(filters[0], EndFilter) and filters[0].in_bytes
    if filters and not counts_bytes and not data.converted:
        body, notices = await decoded_text(call, data)
        data = data._replace(body=body, notices=(*data.notices, *notices))
    for each in filters:
        if isinstance(each, JqFilter):
            data = await _unpacked(call, data)
            runner = jq(call.services)
            body, notices = await runner.run(each.program, data.body, is_csv=is_csv(data.media))
            data = data._replace(notices=(*data.notices, *notices))
            # Output that was asked to be spread over lines is taken by those lines.
            data = _with_body(data, body, own_lines=bool(each.program.indent))
            if not {"r", "j"} & set(each.program.flags):
                data = data._replace(media="application/json")
        elif isinstance(each, GrepFilter):
            data = await _grep(call, each.query, data)
        else:
            data = await _end(call, each, data, saving=saving)
    return data


async def decoded_text(call: Call, result: Result) -> tuple[Body, tuple[str, ...]]:
    """Its body in UTF-8, and any notice. Decoding can reveal a secret, so it is masked again."""
    body = result.body
    if not is_csv(result.media):
        return await call.legible(body)
    text, notices = await off_loop(body.size, lambda: decoded(body))
    text = await off_loop(body.size, partial(with_line_feeds, text))
    return (text if text is body else await call.masked(text)), notices


async def _unpacked(call: Call, data: Result) -> Result:
    """A workbook as its records. No mask has seen inside it yet."""
    records = await workbook_records(data.body, data.media)
    if not records and data.converted and is_binary(data.body.read(0, SAMPLE)):
        raise InvalidPayload("jq: this is a document, not JSON or a table. Use grep, head or tail.")
    if not records:
        return data
    body = await call.masked(records.lines)
    return data._replace(body=body, media="", notices=(*data.notices, *records.notices))


async def _grep(call: Call, query: "Query", data: Result) -> Result:
    from string_runtime.text.grep import grep

    text = await _text(call, data)
    lines = await _records(call, data, text) or text
    if await off_loop(lines.size, lambda: has_masks(lines)):
        data = data._replace(notices=(*data.notices, MASKED_SEARCH))
    # Even a short text can take a pattern seconds.
    return _with_body(data, await asyncio.to_thread(grep, query, lines), own_lines=True)


async def _end(call: Call, end: EndFilter, data: Result, *, saving: bool) -> Result:
    """Into a file, `head` and `tail` cut JSON as the programs do, and say so."""
    if end.in_bytes and not data.converted:
        return _with_body(data, end.cut(data.body), own_lines=data.is_file)
    text = await _text(call, data)
    records = await _records(call, data, text)
    if records and saving:
        notice = "head and tail counted the JSON's own lines. For records, use jq '.[:N]'."
        data = data._replace(notices=(*data.notices, notice))
    lines = records if records and not saving else text
    body = await off_loop(lines.size, lambda: end.cut(lines))
    return _with_body(data, body, own_lines=data.is_file or lines is records)


def _with_body(data: Result, body: Body, *, own_lines: bool) -> Result:
    return data._replace(body=body, media="", converted=None, is_file=own_lines)


async def _text(call: Call, data: Result) -> Body:
    """Converting or unescaping can bring a secret together, so what they make is masked again."""
    source = Source(data.origin.uri, data.body, data.media, data.origin)
    text = data.converted or (await convert(source)).body
    return text if text is data.body else await call.masked(text)


async def _records(call: Call, data: Result, text: Body) -> Body | None:
    """A line for each record, if `text` is JSON. A file of several lines keeps its own."""
    if data.is_file and after_lines(text, 0, 1) < text.size:
        return None
    records = await off_loop(text.size, lambda: record_lines(text))
    return records and await call.masked(records)


def _start_jq(_: Services) -> "Jq":
    from string_runtime.effects.jq import Jq

    return Jq()


def _parse_grep(line: str) -> GrepFilter:
    flags = bind_words((*GREP_FLAGS, _WORDS), line)
    words = flags.pop("words", [])
    query, extra = grep_query(flags, words)
    if extra:
        whole = quote(" ".join(words)[:80])
        raise InvalidPayload(f"In a pipe it takes one pattern and no file: grep {whole}")
    return GrepFilter(query)


def _parse_end(name: str, line: str) -> EndFilter:
    given = bind_words((*_END_FLAGS, _WORDS), line)
    counts = [given[unit] for unit in ("lines", "bytes") if unit in given]
    # A bare `-3` is three lines, where `-n -3` is all but three.
    counts += (word.removeprefix("-") for word in given.get("words", ()))
    if len(counts) > 1:
        raise InvalidPayload(f"It takes one count and no file, as in: {name} 20")
    typed = _COUNT.fullmatch(counts[0] if counts else "10")
    if not typed:
        raise InvalidPayload(f"{counts[0][:40]!r} is not a count.")
    count, in_bytes = int(typed["digits"]), "bytes" in given
    if name == "head":
        return EndFilter(True, in_bytes, typed["sign"] != "-", count)
    if typed["sign"] == "+":  # From the Nth on.
        return EndFilter(False, in_bytes, True, max(0, count - 1))
    return EndFilter(False, in_bytes, False, count)


def _parse_jq(line: str) -> JqFilter:
    from string_runtime.effects.jq import JqProgram

    line, variables = _without_jq_variables(line)
    arguments = sort_arguments((*_JQ_FLAGS, _WORDS), WordReader(line, values=False))
    given = keywords(_JQ_FLAGS, arguments)
    words = [each.word for each in arguments if each.parameter is _WORDS]
    if not words:
        source = "."
    elif len(words) == 1 and words[0].quoted:
        source = words[0].text
    else:  # A filter typed without quotes around it keeps the quotes inside it.
        source = line[words[0].start : words[-1].end]
    letters = (each.alias for each in _JQ_FLAGS if given.get(each.name.replace("-", "_")))
    indent = "\t" if given.get("tab") else " " * min(_DEEPEST_INDENT, given.get("indent", 0))
    return JqFilter(JqProgram(source, variables, "".join(filter(None, letters)), indent))


def _without_jq_variables(line: str) -> tuple[str, dict[str, str]]:
    """`--arg NAME VALUE` takes two words, as no other flag does. The values are given as JSON."""
    variables, kept, position = {}, "", 0
    words = scan_words(line)
    for word in words:
        if word.text not in ("--arg", "--argjson"):
            continue
        name, value = next(words, None), next(words, None)
        if not name or not value:
            raise InvalidPayload(f"{word.text} needs a name and a value.")
        try:
            parsed = parse_json(value.text) if word.text == "--argjson" else value.text
        except ValueError:
            raise InvalidPayload(f"The value of --argjson {name.text} is not JSON.") from None
        variables[name.text] = as_json(parsed)
        kept += line[position : word.start]
        position = value.end
    return kept + line[position:], variables

"""The pipe after a command: `| FILTER … > FILE`, or `> $NAME`. No shell is involved.

A jq filter needs no quotes, so within one a `|` that starts no other filter is jq's own, and a
final `> 3` compares.
"""

import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass

from string_runtime.actions.storing import storing
from string_runtime.body import Body
from string_runtime.calls.call import Call
from string_runtime.calls.failures import failure
from string_runtime.calls.result import ByFormat, Continuation, Result, Summary
from string_runtime.editing.writing import check_writable, write_file
from string_runtime.errors import InvalidPayload, TooLarge
from string_runtime.runtime.filters import (
    FILTER_NAMES,
    Filter,
    JqFilter,
    apply_filters,
    jq,
    parse_filter,
)
from string_runtime.sfmd.words import Word, quote

_MOST_FILTERS = 50
# Shell habits that mean nothing here, since a program's stderr is shown apart.
_HABITS = ("2>&1", "2>/dev/null")
_TEXT_FILES = (".txt", ".md", ".json", ".log", ".yaml", ".yml")
_NUMBER = re.compile(r"-?[\d.]+")
# What a search compares with: a number, a size or a date.
_QUANTITY = re.compile(r"[-$]?\d[\d.,:-]*[kKmM%]?")
_BARE_SEARCH = re.compile(r"--(q|query|filter|where|search|jql)[ =][\w.:]+\s*$")
_SECRET = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


@dataclass(frozen=True, slots=True)
class Pipe:
    """`secret` is the name in a `destination` that is a `$NAME`."""

    filters: tuple[Filter, ...]
    destination: str | None
    secret: str = ""


def parse_pipe(message: str, words: list[Word], *, of_action: bool) -> tuple[str, Pipe | None]:
    """The command's own arguments as they were typed, and its pipe. `words` are of `message`."""
    words = [word for word in words if message[word.start : word.end] not in _HABITS]
    last = words[-1] if words else None
    words, destination = _split_destination(message, words)
    secret = _secret_name(destination, last) if destination and last else ""
    line, *filters = _segments(message, words)
    if of_action and not filters and last and not last.quoted and _may_compare(line, destination):
        raise InvalidPayload(
            f"If `> {destination}` is part of a value, quote the whole value."
            f" For a file, write ./{destination}."
        )
    if len(filters) > _MOST_FILTERS:
        raise TooLarge(f"A command may have {_MOST_FILTERS} filters.")
    if not filters and destination is None:
        return line, None
    return line, Pipe(tuple(map(parse_filter, filters)), destination, secret)


def _may_compare(line: str, destination: str | None) -> bool:
    """Whether `> destination` reads as well as the end of a search that lacks its quotes."""
    if destination is None:
        return False
    ends_in_a_search = _BARE_SEARCH.search(line) and destination.isidentifier()
    return bool(ends_in_a_search or _QUANTITY.fullmatch(destination))


async def check_filters(call: Call, pipe: Pipe) -> None:
    for each in pipe.filters:
        if isinstance(each, JqFilter):
            await jq(call.services).check(each.program)


async def check_pipe(call: Call, pipe: Pipe) -> None:
    """Raise what can be known to fail, before a command that cannot be taken back."""
    await check_filters(call, pipe)
    if pipe.secret:
        await call.gate.check_ahead(storing(f"${pipe.secret}"))
    elif pipe.destination:
        await check_writable(call, call.path(pipe.destination))


async def apply_pipe(call: Call, pipe: Pipe, result: Result) -> Result:
    """A failure stays one, and is never saved. Notices and hints pass through."""
    if isinstance(result.display, Continuation) and result.display.rest.rendered:
        address = result.display.rest.address
        raise InvalidPayload("Filters take data, and this is a view.", f"/open {address} | FILTER")
    if result.attachments and pipe.destination and not pipe.filters and not result.code:
        result = await _part_to_save(call, result, pipe.destination)
    if result.code and pipe.destination:
        return result._replace(status=f"{result.status} Nothing was saved.")
    if result.code and any(isinstance(each, JqFilter) for each in pipe.filters):
        return result
    try:
        filtered = await apply_filters(call, pipe.filters, result, saving=bool(pipe.destination))
        if pipe.destination:
            return await _save(call, pipe.destination, filtered, _input_of(pipe, result))
    except Exception as error:
        # The way on is the held result, not a second run.
        failed = failure(call, error)
        held = (f"/open {result.address}",) if result.address.startswith("@") else ()
        return failed._replace(hints=(*held, *failed.hints), notices=result.notices)
    if not filtered.body.size and not filtered.code:
        has_written = call.record.took_effect and result.http_status and not result.paging
        status = "It took effect, but nothing matched." if has_written else "Nothing matched."
        filtered = filtered._replace(status=status)
    if filtered.hints or not result.address:
        return filtered
    if isinstance(pipe.filters[0], JqFilter):
        return filtered._replace(hints=(f"/open {result.address} | jq FILTER",))
    return (
        filtered._replace(hints=(f"/open {result.address} | FILTER",))
        if result.numbered
        else filtered
    )


async def _part_to_save(call: Call, result: Result, destination: str) -> Result:
    """Of a text that came with files, the one that a file of this name would hold."""
    wanted = mimetypes.guess_type(destination)[0] or ""
    fitting = [each for each in result.attachments if each.media == wanted]
    wants_text = wanted.startswith("text/") or destination.lower().endswith(_TEXT_FILES)
    if wants_text and not fitting and result.body.size:
        return result
    chosen, *others = fitting or result.attachments
    if others:
        cause, code = f"It gave {len(others) + 1} files.", InvalidPayload.default_code
        return result._replace(status=cause, code=code, hints=("/open @out-N > FILE",))
    text = Result(body=result.body, display=ByFormat(), media=result.media or "text/plain")
    beside = [each for each in (text, *result.attachments) if each is not chosen and each.body.size]
    body = await call.masked(chosen.body)
    return result._replace(body=body, media=chosen.media, attachments=tuple(beside))


def _input_of(pipe: Pipe, result: Result) -> Body:
    """Line filters see a document's text, which says nothing of the rest of its file."""
    if result.converted and pipe.filters and not isinstance(pipe.filters[0], JqFilter):
        return result.converted
    return result.body


async def _save(call: Call, destination: str, result: Result, made_from: Body) -> Result:
    if made_from.dropped:
        raise TooLarge("The result passed 256 MiB and lost its middle, so it was not saved.")
    path = call.path(destination)
    saved = await write_file(call, path, result.body, made_from=made_from)
    address = quote(call.label(path))
    return result._replace(
        status=saved, display=Summary(), address=address, hints=(f"/open {address}",)
    )


def _split_destination(message: str, words: list[Word]) -> tuple[list[Word], str | None]:
    """`> FILE` or `>FILE` counts only at the end."""
    if len(words) > 1 and message[words[-2].start : words[-2].end] in (">", ">>"):
        before, operator, path, spaced = words[:-2], words[-2].text, words[-1].text, True
    elif words and message.startswith(">", words[-1].start) and words[-1].text[1:2] != "=":
        path = words[-1].text.lstrip(">")
        before, operator, spaced = words[:-1], words[-1].text.removesuffix(path), False
    else:
        return words, None
    if operator != ">":
        raise InvalidPayload("`>>` is not supported. Save with `>`, or add text with /append.")
    if not path:
        raise InvalidPayload("`>` needs a file name. To pass the character itself, quote it.")
    if not words[-1].quoted and _compares(message, before, path, spaced=spaced):
        return words, None
    return before, path


def _secret_name(destination: str, typed: Word) -> str:
    """Empty for a file. A `$` that begins a path is not taken for part of its name."""
    if typed.mark == "'" or not destination.startswith("$"):
        return ""
    if named := _SECRET.fullmatch(destination):
        return named[1] or named[2]
    raise InvalidPayload("`> $NAME` stores a secret, and no variable is expanded in a path.")


def _compares(message: str, before: list[Word], operand: str, *, spaced: bool) -> bool:
    """`> 3)` and `>3` compare anywhere; `> 3` and `> (.n)` only in an unquoted jq filter."""
    is_number = _NUMBER.fullmatch(operand) is not None
    closes_a_bracket = sum(map(operand.count, ")]")) > sum(map(operand.count, "(["))
    if closes_a_bracket or (is_number and not spaced):
        return True
    _, *filters = _segments(message, before)
    if not filters or filters[-1].split()[:1] != ["jq"] or before[-1].quoted:
        return False
    return is_number or operand.endswith((")", "]"))


def _segments(message: str, words: list[Word]) -> Iterator[str]:
    """The text of the command's arguments, then of each filter."""
    start = end = words[0].start if words else 0
    in_jq = False
    for index, word in enumerate(words):
        if message.startswith("|", word.start):
            following = words[index + 1].text if index + 1 < len(words) else ""
            name = word.text.removeprefix("|") or following
            if name in FILTER_NAMES or not in_jq:
                yield message[start:end]
                start, in_jq = word.start + 1, name == "jq"
        end = word.end
    yield message[start:end]

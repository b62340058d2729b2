"""The editing verbs. Flags may come before the path or just after it; what follows is text."""

import asyncio
import os
import re
from dataclasses import replace
from pathlib import Path

from string_runtime.actions.binding import bind_words
from string_runtime.body import Body, describe_size, off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, Summary, text_result
from string_runtime.calls.verb import BodyRule, Verb, flag, operand, option
from string_runtime.documents.reads import editor, note_version
from string_runtime.editing.changes import describe_faults, look_at, open_file, undo_edit
from string_runtime.editing.target import (
    EditTarget,
    address_of,
    edit_target,
    find_block,
    find_lines,
    find_symbol,
    require_file,
)
from string_runtime.editing.writing import describe_rows, mark_of, text_of
from string_runtime.effects.disk.file import DiskFile
from string_runtime.errors import InvalidPayload, InvalidTarget, StringError
from string_runtime.formats.code.faults import syntax_of
from string_runtime.phrases import counted
from string_runtime.sfmd.action import REST_OF_LINE, Parameter
from string_runtime.sfmd.words import quote, unquoted
from string_runtime.text.diff import excerpt, numbered
from string_runtime.text.lines import LINE_RANGE, after_lines
from string_runtime.text.mark import Lines, overlap
from string_runtime.text.splice import count_lines
from string_runtime.text.text import Text
from string_runtime.trust.effects import Read
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import CALLER

_PATH_AND_TEXT = (operand("path"), operand("text", REST_OF_LINE))
_WRITE = (*_PATH_AND_TEXT, flag("force"), flag("empty"))
_APPEND = (*_PATH_AND_TEXT, flag("force"))
_REPLACE = (*_APPEND, flag("all", keyword="every"), flag("delete"), option("sep"))
_FILE_NAME = re.compile(r"(?:[\w-]+ )*[\w-]+\.[A-Za-z]\w{0,4}")
_PREVIEW_LINES = 6
_MOST_FAULTS = 10
_LAST_LINES = 100


async def write(
    call: Call,
    body: str | None,
    path: str = "",
    text: str = "",
    force: bool = False,
    empty: bool = False,
) -> Result:
    target, text = _target(call, path, text, body, line_is_text=not body)
    new = _new_text(path, text, body, "--empty", is_none=empty)
    async with open_file(call, target, force) as file:
        if target.whole:
            return await file.write_whole(new)
        return await file.replace_part(new, may_hold_old=False)


async def append(
    call: Call, body: str | None, path: str = "", text: str = "", force: bool = False
) -> Result:
    target, text = _target(call, path, text, body, line_is_text=not body)
    new = _new_text(path, text, body)
    async with open_file(call, target, force) as file:
        return await file.append(new)


async def replace_in(
    call: Call,
    body: str | None,
    path: str = "",
    text: str = "",
    force: bool = False,
    every: bool = False,
    delete: bool = False,
    sep: str | None = None,
) -> Result:
    target, text = _target(call, path, text, body)
    if not target.whole and sep is None and not every:
        new = _new_text(path, text, body, "--delete", is_none=delete)
        async with open_file(call, target, force) as file:
            return await file.replace_part(new, may_hold_old=True)
    if text or not body or delete:
        raise InvalidPayload("Below /replace PATH go the old text, a line ---, and the new text.")
    async with open_file(call, target, force) as file:
        return await file.replace_text(body.encode(), sep, every=every)


async def edit(
    call: Call,
    body: str | None,
    path: str = "",
    text: str = "",
    force: bool = False,
    empty: bool = False,
) -> Result:
    target, extra = _target(call, path, text, body)
    if extra:
        raise InvalidPayload(
            f"Unexpected {extra[:40]!r}. Nothing was written: new text starts on the next line, "
            "and a path that has spaces needs quotes.",
            f"/edit {quote(call.label(target.path))}",
        )
    if empty or (body and not body.isspace()):
        return await write(call, body, path, text, force, empty)
    file, whole = await _read(call, target)
    data, lines, total = await _select(file, whole, target)
    read = note_version(call, file.path, file.version, file.data, None if target.whole else lines)
    shown = data
    if call.masker.spans_lines:
        # With numbers before its lines, a secret of several would no longer be recognised.
        original = Body.of(whole.data)
        masked = await call.masked(original)
        if masked is not original:
            shown, read = masked.read(after_lines(masked, 0, lines.first - 1)), ""
    listing = await off_loop(len(shown), lambda: numbered(shown, lines.first, lines.last))
    facts = counted(total, "line") if target.whole else f"{lines} of {total}"
    if whole.style:
        facts += f", {whole.style}"
    hint = "/replace --help"
    if target.whole and len(listing) > call.budget:
        hint = f"/edit {address_of(file.label, Lines(max(1, total - _LAST_LINES + 1), total))}"
    display = Summary(listing, read=read, roomy=bool(target.lines))
    status, address = f"{file.label} ({facts})", quote(file.label) if data == file.data else ""
    return Result(status, Body.of(data), display, (hint,), address=address, is_file=True)


async def verify(call: Call, path: str = "") -> Result:
    target = edit_target(call, unquoted(path))
    file, text = await _read(call, target)
    data, lines, total = await _select(file, text, target)
    facts = [counted(total, "line") if target.whole else str(lines), describe_size(len(data))]
    if overlap(mark_of(call, file).stale, lines):
        facts.append("changed since you read it")
    shown = "" if target.whole else describe_rows(call, excerpt(text.data, lines, _PREVIEW_LINES))
    hints = []
    language = syntax_of(file.path, text.data)
    if language and len(text.data) > language.limit:
        facts.append(f"too large for a {language.name} check")
    elif language:
        faults = await asyncio.to_thread(language.faults, text.data)
        if language.is_exact:
            facts.append(f"not valid {language.name}" if faults else f"valid {language.name}")
        elif faults:
            facts.append("macros and new syntax can look like errors")
        else:
            facts.append(f"no {language.name} syntax error found")
        if faults:
            shown = f"{describe_faults(language, faults[:_MOST_FAULTS])}\n{shown}".rstrip("\n")
            hints.append(look_at(file.label, faults[0]))
    name = f"{file.label}#{target.block}" if target.block else file.label
    return text_result(shown, *hints, status=f"{name} ({', '.join(facts)})")


async def undo(call: Call, path: str = "", skip: bool = False) -> Result:
    only = Path(os.path.realpath(call.path(path))) if path else None
    return await undo_edit(call, only, skip=skip)


def _target(
    call: Call, path: str, text: str, body: str | None, *, line_is_text: bool = False
) -> tuple[EditTarget, str]:
    """The target, and what is left of the line. That may have been more of a path, or a range."""
    if body and not path:
        raise InvalidTarget(f"Name a file: /{call.word} PATH")
    if text and body and call.exists(f"{path} {text}"):
        return edit_target(call, f"{path} {text}"), ""
    target = edit_target(call, path)
    if target.whole and not line_is_text and LINE_RANGE.fullmatch(text):
        return replace(target, lines=text), ""
    return target, text


def _new_text(
    path: str, text: str, body: str | None, none: str = "", *, is_none: bool = False
) -> bytes:
    """The body, or the rest of a single line. The flag `none` says outright that there is none."""
    if text and (body or _reads_as_one_name(path, text)):
        raise InvalidPayload(
            f"Unexpected {text[:40]!r} after the path. Nothing was written. Quote a path that has "
            "spaces, and start the text on the next line."
        )
    typed = body
    if text:
        typed = text if body is None else f"{text}\n"
    if is_none and typed:
        raise InvalidPayload(f"{none} takes no text.")
    if typed is None and not is_none:
        advice = f", or add {none}" if none else ""
        raise InvalidPayload(f"Put the text on the next line{advice}.")
    new = (typed or "").encode()
    refuse_masks(new)
    return new


def _reads_as_one_name(path: str, text: str) -> bool:
    """`my notes.txt` is a file's name, and not a file `my` with a line in it."""
    return "." not in path.rpartition("/")[2] and _FILE_NAME.fullmatch(text.strip()) is not None


async def _read(call: Call, target: EditTarget) -> tuple[DiskFile, Text]:
    files, label = editor(call.services), call.label(target.path)
    async with files.open(call.gate, Read(target.path), CALLER, label) as file:
        require_file(call, file)
    text = await text_of(file.data)
    if text.binary:
        size = describe_size(len(file.data))
        raise InvalidTarget(f"{file.label} is binary, or UTF-16 without a BOM ({size}).")
    return file, text


async def _select(file: DiskFile, text: Text, target: EditTarget) -> tuple[bytes, Lines, int]:
    """The part's bytes and lines, and how many lines the file has."""
    symbol = await find_symbol(text.data, target, file.label)
    if symbol:
        # A listing is of whole lines, even where the symbol shares them.
        target = EditTarget(target.path, lines=str(symbol.lines))
    return await off_loop(len(text.data), lambda: _select_text(file, text, target))


def _select_text(file: DiskFile, text: Text, target: EditTarget) -> tuple[bytes, Lines, int]:
    total = count_lines(text.data)
    if target.block:
        region, lines = find_block(text.data, target, file.label)
        return text.data[region.start : region.end], lines, total
    if target.lines and total:
        span, lines = find_lines(text.data, target)
        return text.data[span.start : span.end], lines, total
    return text.data, Lines(1, total), total


def _file_body(parameters: tuple[Parameter, ...]) -> BodyRule:
    """A command needs no body when its line has the text, or says that there is none."""

    def is_complete(line: str, body: str) -> bool:
        try:
            given = bind_words(parameters, line)
        except StringError:
            return not body.strip()
        has_text = "text" in given and not LINE_RANGE.fullmatch(given["text"])
        return not body.strip() and bool(has_text or given.get("empty") or given.get("delete"))

    return BodyRule(is_complete)


VERBS = (
    Verb(
        "edit",
        edit,
        "PATH[:L4-L9|#BLOCK]",
        "Show a file with line numbers",
        "With text on the following lines it writes, as /write does.",
        parameters=_WRITE,
        body=BodyRule(lambda line, body: not body.strip()),
        listed=True,
    ),
    Verb(
        "write",
        write,
        "PATH⏎TEXT",
        "Create or overwrite a file",
        "Read all of an existing file first; it keeps its BOM and CRLF ends.\n"
        "--force  skip that, and write the exact bytes\n"
        "--empty  write no text\n"
        "PATH#BLOCK, PATH:L4-L9  write only that part",
        parameters=_WRITE,
        body=_file_body(_WRITE),
        listed=True,
    ),
    Verb(
        "append",
        append,
        "PATH⏎TEXT",
        "Add lines to a file",
        "PATH:L4  insert after line 4; L0 is the top\nPATH#BLOCK  insert at the block's end",
        parameters=_APPEND,
        body=_file_body(_APPEND),
    ),
    Verb(
        "replace",
        replace_in,
        "PATH⏎OLD⏎---⏎NEW",
        "Replace exact text, lines or a block",
        "--all  every match\n"
        "--sep ===  another separator, when OLD has a --- line\n"
        "PATH:L4-L9⏎NEW, PATH#BLOCK⏎NEW  replace that part; --delete removes it\n"
        "PATH#Class.method⏎NEW  replace a symbol, with its decorators and comments\n"
        "--force  even if the file or its line numbers changed since you read it",
        parameters=_REPLACE,
        body=_file_body(_REPLACE),
        listed=True,
    ),
    Verb(
        "verify",
        verify,
        "PATH[#BLOCK]",
        "Check a file's syntax, and preview a block",
        parameters=(operand("path", REST_OF_LINE),),
    ),
    Verb(
        "undo",
        undo,
        "[PATH]",
        "Take back this topic's last edit",
        "Repeat to go further back.\n--skip  keep that edit and pass over it",
        parameters=(operand("path"), flag("skip")),
    ),
)

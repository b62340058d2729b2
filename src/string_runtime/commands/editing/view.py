"""`/edit` and `/verify`: looking at a file as it is on disk."""

from string_runtime.body import Body, describe_size, off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.writing import editor, note_version, opened, text_of
from string_runtime.commands.editing.change import WRITE_FLAGS, write_to
from string_runtime.commands.editing.report import describe_faults, look_at
from string_runtime.commands.editing.target import (
    Target,
    find_block,
    find_lines,
    parse_target,
    require,
)
from string_runtime.commands.pages.results import budget, masked
from string_runtime.effects.disk.file import DiskFile
from string_runtime.errors import InvalidPayload, InvalidTarget
from string_runtime.phrases import counted
from string_runtime.sfmd.words import quote
from string_runtime.text.diff import excerpt, numbered, render
from string_runtime.text.lines import after_lines
from string_runtime.text.mark import Lines, overlap
from string_runtime.text.splice import count_lines
from string_runtime.text.syntax import PARSING_COST, language_of
from string_runtime.text.text import Text
from string_runtime.trust.effects import Read
from string_runtime.trust.origin import CALLER
from string_runtime.view.view import Form, View


async def edit(call: Call) -> View:
    target = parse_target(call, WRITE_FLAGS, "PATH")
    if (call.body and not call.body.isspace()) or "--empty" in target.flags:
        return await write_to(call, target)
    if target.text:
        name = quote(call.label(target.path))
        raise InvalidPayload(
            f"Unexpected {target.text[:40]!r}. Nothing was written: new text starts on the next "
            "line, and a path that has spaces needs quotes.",
            f"/edit {name}",
        )
    file, text = await _read(call, target)
    data, lines, total = await off_loop(len(text.data), lambda: _select(file, text, target))
    token = note_version(call, file.path, file.version, file.data, None if target.whole else lines)
    if call.services.secrets.masker.spans_lines:
        whole = Body.of(text.data)
        if (clean := await masked(call, whole)) is not whole:
            data, token = clean.read(after_lines(clean, 0, lines.first - 1)), ""
    shown = await off_loop(len(data), lambda: numbered(data, lines.first, lines.last))
    extent = counted(total, "line") if target.whole else f"{lines} of {total}"
    status = f"{file.label} ({', '.join(filter(None, (extent, text.style)))})"
    long = len(shown) > budget(call) and target.whole
    hints = (
        (f"/edit {quote(f'{file.label}:L{max(1, total - 99)}-L{total}')}",)
        if long
        else ("/replace --help",)
    )
    return View(status, shown, Form.TEXT, hints=hints, read=token, roomy=bool(target.lines))


async def verify(call: Call) -> View:
    target = parse_target(call, {}, "PATH[#BLOCK]")
    file, text = await _read(call, target)
    data, lines, total = await off_loop(len(text.data), lambda: _select(file, text, target))
    name = f"{file.label}#{target.block}" if target.block else file.label
    facts = [counted(total, "line") if target.whole else str(lines), describe_size(len(data))]
    mark = editor(call.services).mark(call.topic.id, file.path, file.version)
    if overlap(mark.stale, lines):
        facts.append("changed since you read it")
    rows = [] if target.whole else excerpt(text.data, lines, 6)
    shown, hints = render(rows, call.services.secrets.mask), []
    if (language := language_of(file.path)) and len(text.data) > language.limit:
        facts.append(f"too large for a {language.name} check")
    elif language:
        if faults := await off_loop(
            PARSING_COST * len(text.data), lambda: language.faults(text.data)
        ):
            shown = f"{describe_faults(language, faults[:10])}\n{shown}".rstrip("\n")
            hints.append(look_at(file, faults))
        facts.append(f"{'not ' if faults else ''}valid {language.name}")
    return View(f"{name} ({', '.join(facts)})", shown, Form.TEXT, hints=tuple(hints))


async def _read(call: Call, target: Target) -> tuple[DiskFile, Text]:
    async with opened(call, target.path, CALLER, Read) as file:
        require(file)
    text = await text_of(file.data)
    if text.binary:
        size = describe_size(len(file.data))
        raise InvalidTarget(f"{file.label} is binary, or UTF-16 without a BOM ({size}).")
    return file, text


def _select(file: DiskFile, text: Text, target: Target) -> tuple[bytes, Lines, int]:
    """The part's bytes and lines, and how many lines the file has."""
    total = count_lines(text.data)
    if target.block:
        region, lines = find_block(text.data, target, file.label)
        return text.data[region.start : region.end], lines, total
    if target.lines and total:
        span, lines = find_lines(text.data, target)
        return text.data[span.start : span.end], lines, total
    return text.data, Lines(1, total), total

"""`/write`, `/append` and `/replace`."""

from string_runtime.body import off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.writing import (
    editor,
    opened,
    overwrite,
    refuse_blind_overwrite,
    text_of,
)
from string_runtime.commands.editing.match import find_matches
from string_runtime.commands.editing.report import report
from string_runtime.commands.editing.staleness import refuse_moved, refuse_stale
from string_runtime.commands.editing.target import (
    Target,
    find_block,
    find_lines,
    parse_target,
    require,
    typed_lines,
)
from string_runtime.effects.disk.file import DiskFile
from string_runtime.errors import Conflict, InvalidPayload, InvalidTarget
from string_runtime.phrases import counted
from string_runtime.sfmd.document import Region, Span
from string_runtime.sfmd.words import quote
from string_runtime.text import edits
from string_runtime.text.mark import ALL, Lines
from string_runtime.text.separator import split_body
from string_runtime.text.splice import Shift, Splice, count_lines
from string_runtime.text.text import Text, is_utf8
from string_runtime.trust.masking import refuse_masks
from string_runtime.trust.origin import CALLER
from string_runtime.view.view import View

WRITE_FLAGS = {"--force": False, "--empty": False}
_REPLACE_FLAGS = {"--force": False, "--all": False, "--delete": False, "--sep": True}


async def write(call: Call) -> View:
    return await write_to(call, parse_target(call, WRITE_FLAGS, "PATH, then the text"))


async def write_to(call: Call, target: Target) -> View:
    new = _new_text(call, target, "--empty")
    async with opened(call, target.path, CALLER) as file:
        text = await text_of(file.data)
        if not target.whole:
            return await _replace_part(call, file, text, target, new)
        exact = "--force" in target.flags
        data = new if exact else await off_loop(len(file.data), lambda: text.restyle(new))
        if file.status and data == file.data:
            return View(f"No change to {file.label}")
        file.refuse_read_only()
        if not exact:
            await refuse_blind_overwrite(call, file, "Read it, or add --force.")
            if not is_utf8(text.data):
                cause = f"{file.label} holds bytes that are not UTF-8, which a rewrite would lose."
                raise Conflict(f"{cause} Use /replace, or add --force.", "/replace --help")
        await overwrite(call, file, data)
    written = Text.of(data)
    facts = [counted(count_lines(written.data), "line")]
    if text.style and data:
        facts.append(f"{'kept' if written.style == text.style else 'was'} {text.style}")
    status = f"{'Wrote' if file.status else 'Created'} {file.label} ({', '.join(facts)})"
    return await report(call, file, status, text, written)


async def append(call: Call) -> View:
    target = parse_target(call, {"--force": False}, "PATH, then the text")
    new = _new_text(call, target)
    async with opened(call, target.path, CALLER) as file:
        require(file, f"/write {quote(file.label)}")
        text = await text_of(file.data)
        if text.binary:
            raise InvalidTarget(f"{file.label} is binary, or UTF-16 without a BOM.")
        offset = len(text.data)
        if target.block:
            region, _ = await _block(file, text, target)
            offset = edits.block_content(text.data, region).end
        elif target.lines:
            offset = (
                0 if target.lines == "L0" else (await _lines(call, file, text, target, new)).end
            )
        splice = edits.insert_lines(text.data, offset, new)
        return await _apply(call, file, text, splice, f"Appended to {file.label}")


async def replace(call: Call) -> View:
    target = parse_target(call, _REPLACE_FLAGS, "PATH, then old text, a line ---, new text")
    by_text = target.whole or "--sep" in target.flags or "--all" in target.flags
    if by_text and (target.text or not call.body or "--delete" in target.flags):
        raise InvalidPayload("Below /replace PATH go the old text, a line ---, and the new text.")
    new = b"" if by_text else _new_text(call, target, "--delete")
    async with opened(call, target.path, CALLER) as file:
        require(file)
        text = await text_of(file.data)
        if not by_text:
            return await _replace_part(call, file, text, target, new)
        body = _encoded(call.body or "")
        change = await off_loop(
            len(text.data) + len(body),
            lambda: split_body(body, target.flags.get("--sep"), text.data),
        )
        refuse_masks(change.new)
        within = await _part(call, file, text, target, body)
        spans = await find_matches(call, file, text, change, within, every="--all" in target.flags)
        splice = await off_loop(len(text.data), lambda: edits.substitute(text.data, spans, change))
        status = f"Replaced {counted(len(spans), 'occurrence')} in {file.label}"
        return await _apply(call, file, text, splice, status)


async def _replace_part(call: Call, file: DiskFile, text: Text, target: Target, new: bytes) -> View:
    require(file)
    if target.lines:
        span = await _lines(call, file, text, target, new)
        _refuse_substitution(call, target, text.data[span.start : span.end], new)
        splice = edits.replace_lines(text.data, span, new)
        status = f"{'Replaced' if new else 'Deleted'} {file.label}:{target.lines}"
        return await _apply(call, file, text, splice, status)
    region, lines = await _block(file, text, target)
    if "--force" not in target.flags:
        await refuse_stale(call, file, text, lines)
    _refuse_substitution(call, target, text.data[region.start : region.end], new)
    splice = edits.replace_block(text.data, region, new)
    return await _apply(call, file, text, splice, f"Replaced {file.label}#{region.id}")


async def _part(call: Call, file: DiskFile, text: Text, target: Target, body: bytes) -> Span:
    """Where the old text is looked for."""
    if target.lines:
        return await _lines(call, file, text, target, body)
    if target.block:
        region, _ = await _block(file, text, target)
        return Span(region.start, region.end)
    return Span(0, len(text.data))


async def _block(file: DiskFile, text: Text, target: Target) -> tuple[Region, Lines]:
    return await off_loop(len(text.data), lambda: find_block(text.data, target, file.label))


async def _lines(call: Call, file: DiskFile, text: Text, target: Target, new: bytes) -> Span:
    """The bytes of the target's lines, once it is sure that they are the ones meant."""
    typed = typed_lines(target)
    if 0 < typed.first <= typed.last and "--force" not in target.flags:
        reach = Lines(typed.first, ALL.last) if target.lines.endswith("-") else typed
        await refuse_stale(call, file, text, reach)
        refuse_moved(call, file, text, typed, new)
    span, found = await off_loop(len(text.data), lambda: find_lines(text.data, target))
    if found.last < typed.last:
        raise InvalidTarget(f"No line {typed.last}: the last is L{found.last}.")
    return span


def _refuse_substitution(call: Call, target: Target, part: bytes, new: bytes) -> None:
    """Old text, `---` and new text, sent to a block or lines, would be written as they are."""
    old, separator, _ = new.partition(b"\n---\n")
    if call.verb.lower() != "replace" or "--force" in target.flags or b"---" in part:
        return
    if separator and old.strip() and next(edits.occurrences(part, old), None):
        raise InvalidPayload(
            "A block or lines take only the new text. To give old and new, add --sep ---; "
            "to write this as it is, add --force."
        )


async def _apply(call: Call, file: DiskFile, text: Text, splice: Splice, status: str) -> View:
    def plan() -> tuple[bytes, bytes, Shift | None, int]:
        shift, data = splice.shift(text.data), splice.apply(text.data)
        return data, text.encode(data), shift, count_lines(text.data) if shift else 0

    data, encoded, shift, total = await off_loop(len(text.data), plan)
    if encoded == file.data:
        return View(f"No change to {file.label}")
    await editor(call.services).write(call.topic.id, file, encoded, shift, total)
    if not splice.new.isascii() and is_utf8(splice.new) and not is_utf8(text.data):
        status += " (the new text is UTF-8, but the file is not)"
    return await report(call, file, status, text, Text(data))


def _new_text(call: Call, target: Target, none: str = "") -> bytes:
    """The body, or the rest of a single line. The flag `none` says outright that there is none."""
    if target.text and call.body:
        raise InvalidPayload(
            f"Unexpected {target.text[:40]!r} after the path. Quote a path that has spaces, "
            "and start the text on the next line."
        )
    typed = f"{target.text}\n" if target.text and call.body == "" else target.text or call.body
    if none in target.flags:
        if typed:
            raise InvalidPayload(f"{none} takes no text.")
        return b""
    if typed is None:
        raise InvalidPayload(f"Put the text on the next line{f', or add {none}' if none else ''}.")
    refuse_masks(new := _encoded(typed))
    return new


def _encoded(typed: str) -> bytes:
    """Bytes that a door could not decode come back as they were."""
    try:
        return typed.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise InvalidPayload("The text holds half of a surrogate pair.") from error

"""The changes that `/write`, `/append`, `/replace` and `/undo` make, and the report of each."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from string_runtime.body import off_loop
from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, text_result
from string_runtime.documents.reads import editor
from string_runtime.editing.matching import find_matches
from string_runtime.editing.staleness import refuse_doubtful, refuse_moved, refuse_stale
from string_runtime.editing.target import (
    EditTarget,
    address_of,
    find_block,
    find_lines,
    find_symbol,
    require_file,
)
from string_runtime.editing.writing import (
    CONTEXT_LINES,
    describe_changes,
    open_to_write,
    overwrite,
    refuse_blind_overwrite,
    text_of,
)
from string_runtime.effects.disk.file import DiskFile, digest
from string_runtime.effects.disk.history import UndoStep
from string_runtime.errors import Conflict, InvalidPayload, InvalidTarget, NotFound, TooLarge
from string_runtime.formats.code.faults import syntax_of
from string_runtime.formats.code.symbols import Symbol, symbols_of
from string_runtime.phrases import counted
from string_runtime.sfmd.document import Region, Span
from string_runtime.sfmd.words import quote
from string_runtime.text import edits
from string_runtime.text.edits import split_body
from string_runtime.text.mark import ALL, Lines
from string_runtime.text.splice import Shift, Splice, count_lines, line_end
from string_runtime.text.syntax import Fault, Language
from string_runtime.text.text import Text, is_utf8
from string_runtime.trust.masking import refuse_masks

_MOST_FAULTS = 3
_AROUND_A_FAULT = 3


@dataclass(frozen=True, slots=True)
class OpenFile:
    """A file that is being changed. `force` skips the checks against stale edits."""

    call: Call
    file: DiskFile
    text: Text
    target: EditTarget
    force: bool

    async def write_whole(self, new: bytes) -> Result:
        """The file keeps its BOM and line ends, unless this is forced."""
        file, text = self.file, self.text
        data = new if self.force else await off_loop(len(file.data), lambda: text.restyle(new))
        if file.status and data == file.data:
            return Result(f"No change to {file.label}")
        file.refuse_read_only()
        if not self.force:
            await refuse_blind_overwrite(self.call, file, "Read it, or add --force.")
            if not is_utf8(text.data):
                cause = f"{file.label} holds bytes that are not UTF-8, which a rewrite would lose."
                raise Conflict(f"{cause} Use /replace, or add --force.", "/replace --help")
        await overwrite(self.call, file, data)
        written = Text.of(data)
        facts = counted(count_lines(written.data), "line")
        if text.style and data:
            facts += f", {'kept' if written.style == text.style else 'was'} {text.style}"
        verb = "Wrote" if file.status else "Created"
        return await self._report(f"{verb} {file.label} ({facts})", written)

    async def append(self, new: bytes) -> Result:
        data, label = self.text.data, self.file.label
        require_file(self.call, self.file, f"/write {quote(label)}")
        if self.text.binary:
            raise InvalidTarget(f"{label} is binary, or UTF-16 without a BOM.")
        symbol = await self._symbol()
        if symbol:
            offset = line_end(data, symbol.span.end - 1)
        elif self.target.block:
            region, _ = await self._block()
            offset = edits.block_content(data, region).end
        elif self.target.lines == "L0":
            offset = 0
        elif self.target.lines:
            offset = (await self._lines(new)).end
        else:
            offset = len(data)
        return await self._apply(edits.insert_lines(data, offset, new), f"Appended to {label}")

    async def replace_text(self, body: bytes, separator: str | None, *, every: bool) -> Result:
        """`body` is the old text, a separator line and the new text."""
        call, data = self.call, self.text.data
        require_file(call, self.file)
        change = await off_loop(len(data) + len(body), lambda: split_body(body, separator, data))
        refuse_masks(change.new)
        within = Span(0, len(data))
        symbol = await self._symbol()
        if symbol:
            within = symbol.span
        elif self.target.lines:
            within = await self._lines(body)
        elif self.target.block:
            region, _ = await self._block()
            within = Span(region.start, region.end)
        spans = await find_matches(call, self.file, self.text, change, within, every=every)
        splice = await off_loop(len(data), lambda: edits.substitute(data, spans, change))
        status = f"Replaced {counted(len(spans), 'occurrence')} in {self.file.label}"
        # The caller quoted the place, and needs no lines around it to know it again.
        return await self._apply(splice, status, context=0)

    async def replace_part(self, new: bytes, *, may_hold_old: bool) -> Result:
        """With `may_hold_old`, text that looks like old, `---` and new is refused."""
        data, label = self.text.data, self.file.label
        require_file(self.call, self.file)
        symbol = await self._symbol()
        if symbol:
            return await self._replace_symbol(symbol, new, may_hold_old=may_hold_old)
        if self.target.lines:
            span = await self._lines(new)
            splice = edits.replace_lines(data, span, new)
            status = f"{'Replaced' if new else 'Deleted'} {label}:{self.target.lines}"
        else:
            region, lines = await self._block()
            if not self.force:
                await refuse_stale(self.call, self.file, self.text, lines)
            span = Span(region.start, region.end)
            splice = edits.replace_block(data, region, new)
            status = f"Replaced {label}#{region.id}"
        if may_hold_old and not self.force:
            _refuse_substitution(data[span.start : span.end], new)
        return await self._apply(splice, status)

    async def _replace_symbol(self, symbol: Symbol, new: bytes, *, may_hold_old: bool) -> Result:
        """Code has no use for a line `---`, so one parts old text from new, within the symbol."""
        data, (start, end) = self.text.data, symbol.span
        is_old_and_new = _has_separator(new) and not _has_separator(data[start:end])
        if may_hold_old and is_old_and_new and not self.force:
            return await self.replace_text(new, None, every=False)
        if not self.force:
            await refuse_stale(self.call, self.file, self.text, symbol.lines)
            refuse_doubtful(self.call, self.file, self.text, symbol)
        splice = edits.replace_lines(data, symbol.span, new)
        status = f"{'Replaced' if new else 'Deleted'} {self.file.label}#{symbol.address}"
        if new:
            # A method that was given without its indentation is valid Python, but no method.
            after = await asyncio.to_thread(symbols_of, self.target.path.name, splice.apply(data))
            if all(each.name != symbol.name for each in after):
                status += f" (there is no {symbol.name} now)"
        return await self._apply(splice, status)

    async def _symbol(self) -> Symbol | None:
        return await find_symbol(self.text.data, self.target, self.file.label)

    async def _block(self) -> tuple[Region, Lines]:
        data = self.text.data
        return await off_loop(len(data), lambda: find_block(data, self.target, self.file.label))

    async def _lines(self, new: bytes) -> Span:
        """The bytes of the target's lines, once it is sure that they are the ones meant."""
        data, typed = self.text.data, self.target.typed_lines
        if 0 < typed.first <= typed.last and not self.force:
            reach = Lines(typed.first, ALL.last) if self.target.lines.endswith("-") else typed
            await refuse_stale(self.call, self.file, self.text, reach)
            refuse_moved(self.call, self.file, self.text, typed, new)
        span, found = await off_loop(len(data), lambda: find_lines(data, self.target))
        if found.last < typed.last:
            raise InvalidTarget(f"No line {typed.last}: the last is L{found.last}.")
        return span

    async def _apply(self, splice: Splice, status: str, context: int = CONTEXT_LINES) -> Result:
        call, file, text = self.call, self.file, self.text

        def plan() -> tuple[bytes, bytes, Shift | None, int]:
            shift, data = splice.shift(text.data), splice.apply(text.data)
            return data, text.encode(data), shift, count_lines(text.data) if shift else 0

        data, encoded, shift, total = await off_loop(len(text.data), plan)
        if encoded == file.data:
            return Result(f"No change to {file.label}")
        await editor(call.services).write(call.topic.id, file, encoded, shift, total)
        call.record.changing = True
        if not splice.new.isascii() and is_utf8(splice.new) and not is_utf8(text.data):
            status += " (the new text is UTF-8, but the file is not)"
        return await self._report(status, Text(data), context)

    async def _report(self, status: str, new: Text, context: int = CONTEXT_LINES) -> Result:
        """The diff and any new syntax error. A new file is not echoed: the caller just wrote it."""
        old, label = self.text, self.file.label
        shown = await describe_changes(self.call, old, new, context) if old.data else ""
        hints = [f"/undo {quote(label)}"]
        language = syntax_of(self.file.path, new.data)
        if language and len(new.data) > language.limit:
            status += f" (too large for a {language.name} check)"
        elif language and new.data:
            try:
                faults = await asyncio.to_thread(language.new_faults, old.data, new.data)
            except TooLarge:
                faults = []
                status += f" (the {language.name} check gave up)"
            if faults:
                shown = f"{describe_faults(language, faults[:_MOST_FAULTS], 'New ')}\n{shown}"
                hints.insert(0, look_at(label, faults[0]))
        return text_result(shown.rstrip("\n"), *hints, status=status)


@asynccontextmanager
async def open_file(call: Call, target: EditTarget, force: bool) -> AsyncIterator[OpenFile]:
    async with open_to_write(call, target.path) as file:
        yield OpenFile(call, file, await text_of(file.data), target, force)


def _has_separator(text: bytes) -> bool:
    return edits.DEFAULT.encode() in text.splitlines()


def _refuse_substitution(part: bytes, new: bytes) -> None:
    """Old text, `---` and new text, sent to a block or lines, would be written as they are."""
    old, separator, _ = new.partition(b"\n---\n")
    if separator and old.strip() and b"---" not in part and any(edits.occurrences(part, old)):
        raise InvalidPayload(
            "A block or lines take only the new text. To give old and new, add --sep ---; "
            "to write this as it is, add --force."
        )


def describe_faults(language: Language, faults: list[Fault], prefix: str = "") -> str:
    error = f"{prefix}{language.name} syntax error"
    if not language.is_exact:
        error = f"Likely {prefix.lower()}{language.name} syntax error"
    return "\n".join(f"{error} at L{line}: {cause[:300]}" for line, cause in faults)


def look_at(label: str, fault: Fault) -> str:
    lines = Lines(max(1, fault.line - _AROUND_A_FAULT), fault.line + _AROUND_A_FAULT)
    return f"/edit {address_of(label, lines)}"


async def undo_edit(call: Call, only: Path | None, *, skip: bool) -> Result:
    """Take back the topic's newest edit, or its newest to `only`, if the file is as it left it."""
    history = editor(call.services).history
    while step := history.last(call.topic.id, only):
        if skip:
            history.drop(step.id)
            return Result(f"The edit to {call.label(step.path)} stays, and is off the undo list")
        async with open_to_write(call, step.path) as file:
            if file.version.digest == step.after and file.path == step.path:
                return await _revert(call, file, step)
            if file.version.digest != step.before:
                raise await _changed_after(call, file, step)
            history.drop(step.id)
            # A step that a crash stopped before its write was never an edit.
            if step.done:
                return Result(f"{file.label} is already as it was before that edit")
    raise NotFound(f"Nothing to undo in {call.label(only)}." if only else "Nothing to undo.")


async def _revert(call: Call, file: DiskFile, step: UndoStep) -> Result:
    text = await text_of(file.data)
    total = await off_loop(len(file.data), lambda: count_lines(text.data))
    data = await editor(call.services).undo(call.topic.id, file, step, total)
    call.record.changing = True
    if not step.before:
        return Result(f"Undone: deleted {file.label}, which that edit created")
    changes = await describe_changes(call, text, await text_of(data))
    return text_result(changes, status=f"Undone: {file.label}")


async def _changed_after(call: Call, file: DiskFile, step: UndoStep) -> Conflict:
    fate = "changed" if file.status else "was deleted"
    cause = f"{file.label} {fate} after your edit, so undoing it would lose that."
    left = editor(call.services).marks.snapshot(call.topic.id, file.path)
    if file.status and left is not None and digest(left) == step.after:
        cause += "\n" + await describe_changes(call, Text.of(left), Text.of(file.data))
    return Conflict(cause.rstrip("\n"), f"/undo --skip {quote(file.label)}")

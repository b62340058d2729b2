"""`/undo`: taking back a topic's edits, newest first, while each file is as its edit left it."""

import os
from pathlib import Path

from string_runtime.body import off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.writing import editor, opened, show_diff, text_of
from string_runtime.effects.disk.file import DiskFile, digest
from string_runtime.effects.disk.history import Step
from string_runtime.errors import Conflict, InvalidPayload, NotFound
from string_runtime.sfmd.words import quote, split_flags
from string_runtime.text.splice import count_lines
from string_runtime.text.text import Text
from string_runtime.trust.origin import CALLER
from string_runtime.view.view import Form, View


async def undo(call: Call) -> View:
    flags, words = split_flags(call.args, {"--skip": False})
    if len(words) > 1:
        raise InvalidPayload("/undo takes at most one path.")
    only = Path(os.path.realpath(call.path(words[0]))) if words else None
    files, topic = editor(call.services), call.topic.id
    while step := files.history.last(topic, only):
        if "--skip" in flags:
            files.history.drop(step.id)
            return View(f"The edit to {call.label(step.path)} stays, and is off the undo list")
        async with opened(call, step.path, CALLER) as file:
            if file.version.digest == step.after and file.path == step.path:
                return await _revert(call, file, step)
            if file.version.digest != step.before:
                raise await _changed(
                    call, file, step, "/undo --skip" + (f" {quote(file.label)}" if only else "")
                )
            files.history.drop(step.id)
            # A step that a crash stopped before its write was never an edit.
            if step.done:
                return View(f"{file.label} is already as it was before that edit")
    raise NotFound(f"Nothing to undo{f' in {call.label(only)}' if only else ''}.")


async def _revert(call: Call, file: DiskFile, step: Step) -> View:
    text = await text_of(file.data)
    total = await off_loop(len(file.data), lambda: count_lines(text.data))
    data = await editor(call.services).undo(call.topic.id, file, step, total)
    if not step.before:
        return View(f"Undone: deleted {file.label}, which that edit created")
    restored = await text_of(data)
    return View(f"Undone: {file.label}", await show_diff(call, text, restored), Form.TEXT)


async def _changed(call: Call, file: DiskFile, step: Step, skip: str) -> Conflict:
    fate = "changed" if file.status else "was deleted"
    cause = f"{file.label} {fate} after your edit, so undoing it would lose that."
    left = editor(call.services).marks.snapshot(call.topic.id, file.path)
    if file.status and left is not None and digest(left) == step.after:
        cause += "\n" + await show_diff(call, Text.of(left), Text.of(file.data))
    return Conflict(cause.rstrip("\n"), skip)

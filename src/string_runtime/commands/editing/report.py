"""The reply to a change: what was done, any new syntax error, and the diff."""

from string_runtime.body import off_loop
from string_runtime.commands.calls.call import Call
from string_runtime.commands.calls.writing import show_diff
from string_runtime.commands.editing.target import address_of
from string_runtime.effects.disk.file import DiskFile
from string_runtime.text.mark import Lines
from string_runtime.text.syntax import PARSING_COST, Fault, Language, language_of
from string_runtime.text.text import Text
from string_runtime.view.view import Form, View

_MOST_FAULTS = 3


async def report(call: Call, file: DiskFile, status: str, old: Text, new: Text) -> View:
    """A new file is not echoed: the caller has just written it."""
    changes = await show_diff(call, old, new) if old.data else ""
    language, faults = language_of(file.path), []
    if language and len(new.data) > language.limit:
        status += f" (too large for a {language.name} check)"
    elif language and new.data:
        size = PARSING_COST * len(new.data)
        faults = await off_loop(size, lambda: language.new_faults(old.data, new.data))
    if not (language and faults):
        return View(status, changes, Form.TEXT, hints=("/undo",))
    lines = describe_faults(language, faults[:_MOST_FAULTS], "New ")
    return View(
        status,
        f"{lines}\n{changes}".rstrip("\n"),
        Form.TEXT,
        hints=(look_at(file, faults), "/undo"),
    )


def describe_faults(language: Language, faults: list[Fault], prefix: str = "") -> str:
    return "\n".join(
        f"{prefix}{language.name} syntax error at L{line}: {cause[:300]}" for line, cause in faults
    )


def look_at(file: DiskFile, faults: list[Fault]) -> str:
    line = faults[0].line
    return f"/edit {address_of(file.label, Lines(max(1, line - 3), line + 3))}"

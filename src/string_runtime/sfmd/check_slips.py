"""What parses, but is probably not what its author meant. All of these are warnings."""

import re
from collections.abc import Iterator

from string_runtime.sfmd.action import Action
from string_runtime.sfmd.document import Document
from string_runtime.sfmd.lines import LineIndex
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.scan import Scan, Spans
from string_runtime.sfmd.words import did_you_mean, nearest

_NEARLY_ACT = re.compile(r"(?:actions?[.: _-]|act[: _-])\s*([\w.-]+)", re.IGNORECASE)
_DIRECTIVE = re.compile(rb"\[!(\w+)(:[\w-]+)?\]\(")
_DIRECTIVES = ["nav", "menu", "include", "requirements"]


def check_slips(document: Document, found: Scan) -> Iterator[Problem]:
    source, lines = document.source, LineIndex(document.source)
    try:
        source.decode()
    except UnicodeDecodeError as error:
        yield Problem(lines.at(error.start), "This line is not UTF-8.", "Save it as UTF-8.", True)
    hidden = Spans(document.hidden)
    for fence in found.fences:
        if near := _NEARLY_ACT.fullmatch(fence.info):
            cause = f"`{fence.info}` is a code sample, not an action."
            yield Problem(lines.at(fence.start), cause, f"Write act.{near[1]}.", warning=True)
        elif fence.info.startswith("act.") and fence.start not in hidden:
            cause = f"`{fence.info}` is inside a quote or a list marker, so it is a code sample."
            yield Problem(lines.at(fence.start), cause, "Begin its line with the fence.", True)
    yield from _check_directives(document, Spans([*found.code, *document.hidden]))
    for action in document.actions.values():
        yield from _check_parameters(document, action)


def _check_directives(document: Document, skipped: Spans) -> Iterator[Problem]:
    lines, seen = LineIndex(document.source), set()
    for match in _DIRECTIVE.finditer(document.source):
        word, line = match[1].decode(), lines.at(match.start())
        if match.start() in skipped or any(each.line == line for each in document.problems):
            continue
        if word.lower() in _DIRECTIVES:
            cause = f"[!{word}] is shown as text."
            yield Problem(line, cause, "Put it on a line of its own.", warning=True)
        elif guess := nearest(word, _DIRECTIVES):
            yield Problem(line, f"[!{word}] is no directive.", f"Did you mean {guess}?", True)
    for each in document.directives:
        if each.kind != "include":
            continue
        if each.id in seen:
            cause = f"A second include is named {each.id}."
            yield Problem(each.line, cause, "Rename one, and name its block as path#block.", True)
        seen.add(each.id)


def _check_parameters(document: Document, action: Action) -> Iterator[Problem]:
    """A misspelt placeholder stays in the call as written, and its parameter goes unused."""
    declared = [each.name for each in action.parameters]
    unplaced = [each.name for each in action.parameters if not each.place]
    unplaced = [name for name in unplaced if name not in action.placeholders]
    assigned = {step.name for each in document.templates.values() for step in each.all("assign")}
    strangers = sorted(action.placeholders - {*declared, *assigned})
    for name in strangers:
        guess = did_you_mean(name, unplaced).strip()
        if guess or (action.is_http and f"{{{name}}}" in action.target):
            fix = guess or f"Declare it (`{name}: string`), unless it is a variable."
            yield Problem(action.line, f"{{{name}}} is not a parameter of {action.id}.", fix, True)
    if action.verb != "CLI" or "ARGS" in action.target or "{...args}" in action.target:
        return
    for name in unplaced:
        if f"{{{name}".encode() not in document.source and not nearest(name, strangers):
            cause = f"The command of {action.id} never uses its parameter {name}."
            yield Problem(action.line, cause, f"Add {{{name}}} to it.", warning=True)

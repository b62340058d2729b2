"""The `act.` fences of a document: its actions and their response templates."""

import re
from dataclasses import dataclass, field, replace

from string_runtime.sfmd.action import Action
from string_runtime.sfmd.action_fence import parse_action
from string_runtime.sfmd.document import Span
from string_runtime.sfmd.lines import Lines, whole_lines
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.scan import Fence, Scan, aligned_text
from string_runtime.sfmd.template import PLACEHOLDER, Template, parse_template

_INFO = re.compile(r"(?i:act)\.([\w-]+)(\.(?i:response))?", re.ASCII)
_ACT_FENCE = re.compile(rb"^[ \t]*(?:```+|~~~+)[ \t]*act\.([\w-]*)", re.MULTILINE)
_FENCE_LINE = re.compile(rb"^[ \t]*(```)([^`\r\n]*)\r?$", re.MULTILINE)


@dataclass(slots=True)
class Declared:
    actions: dict[str, Action] = field(default_factory=dict)
    templates: dict[str, Template] = field(default_factory=dict)
    fences: dict[str, Span] = field(default_factory=dict)
    hidden: list[Span] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def read_fences(source: bytes, start: int, found: Scan) -> Declared:
    """An action with any error is left out, so that it can never run half understood."""
    declared = Declared()
    lines = Lines(source)
    template_lines: dict[str, int] = {}
    for fence in found.fences:
        span = whole_lines(source, fence.start, fence.end, start)
        if fence.info[:4].lower() != "act." or source[span.start : fence.start].strip():
            continue
        line = lines.at(fence.start)
        declared.hidden.append(span)
        if not (info := _INFO.fullmatch(fence.info)):
            cause = f"`{fence.info[:60]}` does not name an action."
            declared.problems.append(Problem(line, cause, "Write act.ID or act.ID.response."))
            continue
        name, seen = info[1], template_lines if info[2] else declared.fences
        if not _is_closed(source, fence):
            problems = [Problem(line, f"The {fence.info} fence is never closed.", "Close it.")]
        elif (
            "?" in fence.text and aligned_text(written := source[slice(*span)]).encode() != written
        ):
            problems = [Problem(line, f"The {fence.info} fence is not UTF-8.", "Save it as UTF-8.")]
        elif name in seen:
            problems = [Problem(line, f"A second fence is named {fence.info}.", "Rename one.")]
        elif info[2]:
            template_lines[name] = line
            template, problems = parse_template(fence.text, line + 1)
            if fence.text.strip():
                declared.templates[name] = template
        else:
            declared.fences[name] = span
            action, problems = parse_action(name, fence.text.replace("\r\n", "\n"), line + 1)
            if action:
                declared.actions[name] = action
        declared.problems += (replace(problem, action=name) for problem in problems)

    declared.problems += (
        Problem(line, f"act.{name}.response has no action.", f"Add an act.{name} fence.")
        for name, line in template_lines.items()
        if name not in declared.fences
    )
    declared.problems += _swallowed_by_html(source, found.html)
    for problem in declared.problems:
        if problem.action and not problem.warning:
            declared.actions.pop(problem.action, None)
    return declared


def _is_closed(source: bytes, fence: Fence) -> bool:
    opening, _, rest = source[fence.start : fence.end].rstrip().partition(b"\n")
    marks = opening[: len(opening) - len(opening.lstrip(opening[:1]))]
    last = rest.rpartition(b"\n")[2].strip()
    # A fence that lacks its end is closed by the next one's, whose opening it then contains.
    swallowed = any(inner[0].strip().startswith(marks) for inner in _ACT_FENCE.finditer(rest))
    return last.startswith(marks) and not last.strip(marks[:1]) and not swallowed


def _swallowed_by_html(source: bytes, blocks: list[Span]) -> list[Problem]:
    lines = Lines(source)
    return [
        Problem(
            lines.at(match.start()),
            f"The act.{match[1].decode()} fence is inside an HTML block.",
            "Put a blank line before it.",
            action=match[1].decode(),
        )
        for block in blocks
        if not source[block.start : block.end].lstrip().startswith(b"<!--")
        for match in _ACT_FENCE.finditer(source, *block)
    ]


def mend_nested_fence(source: bytes, found: Scan) -> bytes | None:
    """`source` with one more response fence made of tildes, so that it can hold a code sample.

    CommonMark ends a ``` template at the ``` of a sample inside it. Offsets do not change.
    """
    for fence in found.fences:
        info = _INFO.fullmatch(fence.info)
        if not (info and info[2] and _FENCE_LINE.match(source, fence.start)):
            continue
        if closing := _intended_end(source, fence):
            mended = bytearray(source)
            mended[fence.start : fence.start + 3] = mended[slice(*closing.span(1))] = b"~~~"
            return bytes(mended)
    return None


def _intended_end(source: bytes, fence: Fence) -> re.Match[bytes] | None:
    later = _FENCE_LINE.finditer(source, fence.end)
    first = next(later, None)
    if not first or first[2].strip() or _ACT_FENCE.search(fence.text.encode()):
        return None
    if _FENCE_LINE.search(fence.text.encode()):
        return first  # A sample with a language opened inside, and its end closed the template.
    second = next(later, None)
    if (
        not second
        or second[2].strip()
        or not re.match(rb"\r?\n\S", source[fence.end : fence.end + 3])
    ):
        return None
    tail = source[first.end() : second.start()].decode(errors="replace")
    continues = re.search(r"^next:", tail, re.MULTILINE) or PLACEHOLDER.search(tail)
    return second if continues and fence.text.endswith("\n\n") else None

"""Bytes to `Document`. Any CommonMark is valid; what SFMD adds is checked strictly."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from string_runtime.memory import large_cache
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.action_fence import parse_action
from string_runtime.sfmd.document import Directive, Document, Link, Span
from string_runtime.sfmd.frontmatter import Frontmatter, read_frontmatter
from string_runtime.sfmd.lines import LineIndex, own_lines
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.regions import address_regions, marked_blocks
from string_runtime.sfmd.scan import Fence, Scan, Spans, aligned_text, bare_urls, scan
from string_runtime.sfmd.shell_time import page_time_limit
from string_runtime.sfmd.template import PLACEHOLDER, Template, parse_template
from string_runtime.workers import in_worker

_DIRECTIVE = re.compile(
    rb"\[!(nav|menu|include|requirements)(?::([^\[\]\n]*+))?\]\(([^)\n]{0,2048}+)\)[ \t]*\r?$",
    re.MULTILINE | re.IGNORECASE,
)
# A near miss takes the rest of its line, which is then not searched again.
_DEFINITION = re.compile(rb"\[@(?:([\w-]+)\]:[ \t]*<?([^\s<>]+)>?[ \t]*\r?$|.*)", re.MULTILINE)
_KINDS: dict[str, Literal["nav", "include", "requirements"]] = {
    "nav": "nav",
    "menu": "nav",
    "include": "include",
    "requirements": "requirements",
}
_MOST_MENDS = 32
_SMALL = 128 * 1024
_VERY_LARGE = 2 * 1024 * 1024

_INFO = re.compile(r"(?i:act)\.([\w-]+)(\.(?i:response|python))?", re.ASCII)
_ACT_FENCE = re.compile(rb"^[ \t]*(?:```+|~~~+)[ \t]*act\.([\w-]*)", re.MULTILINE)
_FENCE_LINE = re.compile(rb"^[ \t]*(```)([^`\r\n]*)\r?$", re.MULTILINE)


@dataclass(slots=True)
class _Declared:
    """What the `act.` fences of a document hold: its actions and their response templates."""

    actions: dict[str, Action] = field(default_factory=dict)
    templates: dict[str, Template] = field(default_factory=dict)
    code_fences: dict[str, Span] = field(default_factory=dict)
    fences: dict[str, Span] = field(default_factory=dict)
    hidden: list[Span] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def parse(source: bytes, *, inert: bool = False) -> Document:
    """An `inert` document is only headings and links: whatever else it holds is text."""
    cached = _parse_small if len(source) <= _SMALL else _parse_large
    return cached(source, inert)


def _parse(source: bytes, inert: bool) -> Document:
    if inert:
        return _inert(source)
    if b"\n" not in source:
        source = source.replace(b"\r", b"\n")  # CommonMark's third line ending; offsets stay.
    frontmatter, start, problems = read_frontmatter(source)
    mended, found = source, scan(source, start)
    for _ in range(_MOST_MENDS):
        if not (again := _mend_nested_fence(mended, found)):
            break
        mended, found = again, scan(again, start)

    with page_time_limit(len(source)):
        declared = _read_fences(mended, start, found)
    blocks, markers, unpaired = marked_blocks(source, start, Spans(found.code))
    not_prose = Spans([*found.code, *found.html])
    directives, malformed = _directives(source, start, not_prose)
    shortcuts, definitions = _definitions(source, start, found, not_prose)
    hidden = [Span(0, start)] if start else []
    hidden += (*declared.hidden, *markers, *definitions)
    hidden += (Span(directive.start, directive.end) for directive in directives)

    unseen = Spans(hidden)
    links = list(_named_apart(link for link in found.links if link.start not in unseen))
    shortcuts |= {link.name: link.target for link in links if link.name}
    problems += (*declared.problems, *unpaired, *malformed)
    problems += _check_default(source, frontmatter, declared)
    headings = [heading for heading in found.headings if heading.start not in unseen]
    return Document(
        source,
        frontmatter,
        declared.actions,
        declared.templates,
        declared.fences,
        address_regions(source, start, headings, blocks),
        _with_bare_urls(source, links, [*hidden, *found.code]),
        shortcuts,
        tuple(directives),
        tuple(sorted(set(hidden))),
        tuple(sorted(problems, key=lambda problem: problem.line)),
        declared.code_fences,
    )


def _parse_apart(source: bytes, inert: bool) -> Document:
    """The parser makes millions of objects of a very large page, and the document needs few."""
    return in_worker(_parse, source, inert, when=len(source) > _VERY_LARGE)


_parse_small = large_cache(maxsize=128)(_parse)
_parse_large = large_cache(maxsize=2)(_parse_apart)


def _named_apart(links: Iterable[Link]) -> Iterator[Link]:
    """A name that is repeated for another target becomes `name2`, `name3` and so on."""
    names: dict[tuple[str, str], str] = {}
    counts: Counter[str] = Counter()
    for link in links:
        key = (link.name or "", link.target)
        if link.name and key not in names:
            name = link.name
            while counts[name]:
                counts[link.name] += 1
                name = f"{link.name}{counts[link.name]}"
            names[key], counts[name] = name, 1
        yield link._replace(name=names[key]) if link.name else link


def _inert(source: bytes) -> Document:
    found = scan(source, 0)
    unnamed = []
    for link in found.links:
        label = link.label
        if link.name and label:  # `@name` is part of the label again
            label = Span(link.start + len("![" if link.image else "["), label.end)
        unnamed.append(link._replace(name=None, label=label))
    links = _with_bare_urls(source, unnamed, found.code)
    regions = address_regions(source, 0, found.headings, [])
    return Document(source, Frontmatter(), {}, {}, {}, regions, links, {}, (), (), ())


def _with_bare_urls(source: bytes, links: list[Link], skipped: list[Span]) -> tuple[Link, ...]:
    bare = bare_urls(source, Spans([*skipped, *(link[:2] for link in links)]))
    return tuple(sorted([*links, *bare], key=lambda link: link.start))


def _directives(
    source: bytes, start: int, not_prose: Spans
) -> tuple[list[Directive], list[Problem]]:
    directives: list[Directive] = []
    problems: list[Problem] = []
    lines = LineIndex(source)
    menus: set[str] = set()
    for match in _DIRECTIVE.finditer(source, start):
        span = own_lines(source, *match.span(), start)
        if not span or match.start() in not_prose:
            continue
        word, name, target = (part.decode(errors="replace").strip() for part in match.groups(b""))
        kind, line = _KINDS[word.lower()], lines.at(span.start)
        if kind != "requirements" and not re.fullmatch(r"[\w-]+", name):
            problems.append(Problem(line, f"[!{word}] needs an id.", f"Write [!{word}:ID](path)."))
        elif kind == "nav" and name in menus:
            problems.append(Problem(line, f"A second menu is named {name}.", "Rename one."))
        else:
            directives.append(Directive(kind, name, target.strip("<>"), *span, line))
            if kind == "nav":
                menus.add(name)
    return directives, problems


def _definitions(
    source: bytes, start: int, found: Scan, not_prose: Spans
) -> tuple[dict[str, str], list[Span]]:
    """`[@id]: target` counts on any line of its own, even where CommonMark sees a paragraph."""
    shortcuts: dict[str, str] = {}
    spans = []
    for match in _DEFINITION.finditer(source, start):
        if not match[1] or match.start() in not_prose:
            continue
        if span := own_lines(source, *match.span(), start):
            shortcuts.setdefault(match[1].decode(), match[2].decode(errors="replace"))
            spans.append(span)
    for label, target, written in found.definitions:
        # `[^1]: word` is a footnote to its author, though CommonMark reads a definition.
        if not label.startswith("^"):
            spans.append(own_lines(source, *written, start) or written)
        if re.fullmatch(r"@[\w-]+", label):
            shortcuts.setdefault(label[1:], target)
    return shortcuts, spans


def _check_default(source: bytes, frontmatter: Frontmatter, declared: _Declared) -> list[Problem]:
    name = frontmatter.default
    if not name or name in declared.fences or not (frontmatter.type or declared.fences):
        return []
    line = source.count(b"\n", 0, max(0, source.find(b"\ndefault") + 1)) + 1
    return [Problem(line, f"`default: {name}` names no action of this page.", warning=True)]


def _read_fences(source: bytes, start: int, found: Scan) -> _Declared:
    """An action with any error is left out, so that it can never run half understood."""
    declared = _Declared()
    lines = LineIndex(source)
    # The line of each fence, by its name after `act.`.
    seen: dict[str, int] = {}
    code: dict[str, str] = {}
    for fence in found.fences:
        span = own_lines(source, fence.start, fence.end, start)
        if not span or fence.info[:4].lower() != "act.":
            continue
        line = lines.at(fence.start)
        declared.hidden.append(span)
        if not (info := _INFO.fullmatch(fence.info)):
            cause = f"`{fence.info[:60]}` does not name an action."
            declared.problems.append(Problem(line, cause, "Write act.ID or act.ID.response."))
            continue
        name, part = info[1], (info[2] or "").lower()
        written = source[span.start : span.end]
        if not _is_closed(source, fence):
            problems = [Problem(line, f"The {fence.info} fence is never closed.", "Close it.")]
        elif "?" in fence.text and aligned_text(written).encode() != written:
            problems = [Problem(line, f"The {fence.info} fence is not UTF-8.", "Save it as UTF-8.")]
        elif name + part in seen:
            problems = [Problem(line, f"A second fence is named {fence.info}.", "Rename one.")]
        elif part == ".python":
            declared.code_fences[name] = span
            code[name], problems = fence.text.replace("\r\n", "\n"), []
        elif part:
            template, problems = parse_template(fence.text, line + 1)
            if fence.text.strip():
                declared.templates[name] = template
        else:
            declared.fences[name] = span
            action, problems = parse_action(name, fence.text.replace("\r\n", "\n"), line + 1)
            if action:
                declared.actions[name] = action
        seen.setdefault(name + part, line)
        declared.problems += (replace(problem, action=name) for problem in problems)

    declared.problems += _parts_without_action(seen)
    _attach_code(declared, code)
    declared.problems += _swallowed_by_html(source, found.html)
    for problem in declared.problems:
        if problem.action and not problem.warning:
            declared.actions.pop(problem.action, None)
    return declared


def _parts_without_action(seen: dict[str, int]) -> Iterator[Problem]:
    for written_name, line in seen.items():
        name = written_name.partition(".")[0]
        if name not in seen:
            yield Problem(line, f"act.{written_name} has no action.", f"Add an act.{name} fence.")


def _attach_code(declared: _Declared, code: dict[str, str]) -> None:
    for name, action in declared.actions.items():
        if action.verb == "PYTHON" and name in code:
            declared.actions[name] = replace(action, code=code[name])
        elif action.verb == "PYTHON" or name in code:
            cause = f"A `PYTHON` action and its act.{name}.python fence go together."
            declared.problems.append(Problem(action.line, cause, "Add the other.", action=name))


def _is_closed(source: bytes, fence: Fence) -> bool:
    opening, _, rest = source[fence.start : fence.end].rstrip().partition(b"\n")
    marks = opening[: len(opening) - len(opening.lstrip(opening[:1]))]
    last = rest.rpartition(b"\n")[2].strip()
    # A fence that lacks its end is closed by the next one's, whose opening it then contains.
    swallowed = any(inner[0].strip().startswith(marks) for inner in _ACT_FENCE.finditer(rest))
    return last.startswith(marks) and not last.strip(marks[:1]) and not swallowed


def _swallowed_by_html(source: bytes, blocks: list[Span]) -> Iterator[Problem]:
    lines = LineIndex(source)
    for block in blocks:
        if source[block.start : block.end].lstrip().startswith(b"<!--"):
            continue
        for match in _ACT_FENCE.finditer(source, *block):
            name, line = match[1].decode(), lines.at(match.start())
            cause = f"The act.{name} fence is inside an HTML block."
            yield Problem(line, cause, "Put a blank line before it.", action=name)


def _mend_nested_fence(source: bytes, found: Scan) -> bytes | None:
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
    text_follows = re.match(rb"\r?\n\S", source[fence.end : fence.end + 3])
    if not second or second[2].strip() or not text_follows:
        return None
    tail = source[first.end() : second.start()].decode(errors="replace")
    continues = re.search(r"^next:", tail, re.MULTILINE) or PLACEHOLDER.search(tail)
    return second if continues and fence.text.endswith("\n\n") else None

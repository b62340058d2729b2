"""Applying a response template. Pure: what it sets and saves is returned, not done.

Substitution is one pass. Inserted text is never scanned again, and where it landed is recorded, so
that nothing in it can pass for the author's link or hint.
"""

import base64
import binascii
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote as percent_encode

from string_runtime.actions.scope import Scope
from string_runtime.body import PAGE_LIMIT
from string_runtime.errors import LoadError, TooLarge
from string_runtime.sfmd.document import Span
from string_runtime.sfmd.template import PLACEHOLDER, Loop, Template, TemplateStep
from string_runtime.sfmd.values import Number, Value, as_text
from string_runtime.sfmd.words import quote

Bind = Callable[[str, str | tuple[str, ...], bool, bool], str]
"""Names a value: its base name, the value, whether to number it, whether the server supplied it."""

_IN_ACT_LINK = re.compile(r"\]\(act:[^)\s]*$")
_LINE_START = re.compile(r"(?P<margin>[ \t>]*)(?P<marker>(?:[-*+]|\d+[.)]) +)?")
_LATER_LINE = re.compile(r"(?<=[\r\n])(?=[^\r\n])")
_FENCES = ("```", "~~~")
_INDEX = re.compile(r"\d{1,12}")
_LONGEST_HINT_VALUE = 300
_FREE_STEPS = 50_000
_STEPS_PER_BYTE = 8
_CHARACTERS_PER_STEP = 256


class Piece(NamedTuple):
    """`source` is "author", "caller" (an argument) or "server" (also a variable, which may be)."""

    text: str
    source: str


class Saved(NamedTuple):
    """`path` keeps its pieces apart, since who supplied it decides where it may lead."""

    path: tuple[Piece, ...]
    data: bytes


@dataclass(slots=True)
class FilledTemplate:
    """`fields` holds, for each field of the reply that was asked for, whether it was there."""

    text: bytearray = field(default_factory=bytearray)
    inserted: list[Span] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    saved: list[Saved] = field(default_factory=list)
    fields: set[bool] = field(default_factory=set)


def reads_fields(template: Template) -> bool:
    """Whether the template makes sense only of JSON."""
    return any(
        isinstance(step, Loop)
        or step.kind == "save"
        or re.search(r"\{Response\.body[.\[]", step.text)
        for step in template.steps
    )


def apply_template(
    template: Template,
    status: int,
    body: Value,
    scope: Scope,
    bind: Bind,
    size: int,
    headers: Iterable[tuple[str, str]] = (),
) -> FilledTemplate:
    """`size`, that of the reply, limits the work: nested loops over one list would never end."""
    run = _TemplateRun(scope, bind, _FREE_STEPS + _STEPS_PER_BYTE * size)
    by_name: dict[str, Value] = {}
    for name, value in headers:
        earlier = by_name.get(name.lower())
        by_name[name.lower()] = f"{earlier}, {value}" if earlier else value
    response: Value = {"status": Number(status), "headers": by_name, "body": body}
    run.steps(template.steps, {"Response": response})
    return run.filled_in


@lru_cache(maxsize=1024)
def _keys(path: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", path)


def _dig(value: Value, path: str) -> Value:
    for key in _keys(path):
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list | tuple) and _INDEX.fullmatch(key) and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return value


class _TemplateRun:
    def __init__(self, scope: Scope, bind: Bind, steps: int) -> None:
        self.filled_in = FilledTemplate()
        self._steps_left = steps
        self._scope = scope
        self._bind = bind
        self._shortcuts: dict[str, str] = {}
        self._buffer = b""
        self._in_fence = False

    def steps(self, steps: Iterable[TemplateStep | Loop], roots: Mapping[str, Value]) -> None:
        for step in steps:
            self._spend(1)
            if isinstance(step, TemplateStep):
                self._step(step, roots)
            else:
                self._loop(step, roots)

    def _loop(self, loop: Loop, roots: Mapping[str, Value]) -> None:
        value = _dig(roots[loop.root], loop.path)
        # A template that says what a missing field means has read the reply.
        is_there = isinstance(value, list) if loop.name else value is not None
        self.filled_in.fields.add(is_there or bool(loop.otherwise))
        if not is_there or not value:
            self.steps(loop.otherwise, roots)
        elif loop.name and isinstance(value, list):
            self._spend(len(value))
            for item in value:
                self.steps(loop.steps, {**roots, loop.name: item})
        else:
            self.steps(loop.steps, roots)

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0 or len(self.filled_in.text) > 2 * PAGE_LIMIT:
            raise TooLarge("Its response template repeats far more than the reply holds.")

    def _step(self, step: TemplateStep, roots: Mapping[str, Value]) -> None:
        match step.kind:
            case "print":
                if step.text.lstrip().startswith(_FENCES):
                    self._in_fence = not self._in_fence
                self._print(self._fill(step.text, roots), in_loop=len(roots) > 1)
            case "next":
                hints = (self._hint(hint.strip(), roots) for hint in step.text.split("·"))
                self.filled_in.hints += filter(None, hints)
            case "assign":
                self.filled_in.variables[step.name] = _joined(self._fill(step.text, roots))
            case "bind":
                self._bind_value(step, roots)
            case "save":
                self._load(step.text, roots)
            case "decode" if step.text == "base64":
                self._buffer = _from_base64(self._buffer)
            case "to":
                self.filled_in.saved.append(
                    Saved(tuple(self._fill(step.text, roots)), self._buffer)
                )

    def _fill(self, text: str, roots: Mapping[str, Value]) -> Iterator[Piece]:
        position = 0
        for match in PLACEHOLDER.finditer(text):
            if piece := self._piece(match, roots):
                self._spend(len(piece.text) // _CHARACTERS_PER_STEP)
                yield Piece(text[position : match.start()], "author")
                yield piece
                position = match.end()
        yield Piece(text[position:], "author")

    def _piece(self, match: re.Match[str], roots: Mapping[str, Value]) -> Piece | None:
        name, path = match["name"], match["path"]
        if not name:
            bound = self._shortcuts.get(match["shortcut"])
            return Piece(f"@{bound}", "author") if bound else None
        if name == "Response" and path.startswith(".headers"):
            path = path.lower()
        if name in roots:
            value = _dig(roots[name], path)
            if name == "Response" and path.startswith(".body"):
                self.filled_in.fields.add(value is not None)
            return Piece(as_text(value), "server")
        if name in self._scope.arguments:
            value, source = self._scope.arguments[name], "caller"
        elif name in self.filled_in.variables or name in self._scope.variables:
            value = self.filled_in.variables.get(name, self._scope.variables.get(name))
            source = "server"
        else:
            return None
        if path and isinstance(value, str):
            value = (value,)
        return Piece(as_text(_dig(value, path)), source)

    def _print(self, pieces: Iterable[Piece], *, in_loop: bool) -> None:
        filled_in, written = self.filled_in, ""
        for text, source in pieces:
            if source == "author":
                written += text
                filled_in.text += text.encode()
                continue
            if "(act:" in written and _IN_ACT_LINK.search(written):
                text = percent_encode(text, safe="", errors="replace")
            if ("\n" in text or "\r" in text) and not self._in_fence:
                indent = _indent_below(written, in_loop=in_loop)
                self._spend(len(indent) * len(text) // _CHARACTERS_PER_STEP)
                text = _LATER_LINE.sub(indent, text) if indent else text
            start = len(filled_in.text)
            filled_in.text += text.encode(errors="replace")
            filled_in.inserted.append(Span(start, len(filled_in.text)))
        filled_in.text += b"\n"

    def _hint(self, text: str, roots: Mapping[str, Value]) -> str:
        """A value in a hint is always one word, and never the command."""
        hint = ""
        for piece, source in self._fill(text, roots):
            if source == "author":
                hint += piece
                continue
            if not re.search(r"/\w", hint):
                return ""
            word = " ".join(piece.replace("·", " ").split())
            word = word if len(word) <= _LONGEST_HINT_VALUE else "…"
            if (hint.count('"') - hint.count('\\"')) % 2:
                hint += word.replace("\\", "\\\\").replace('"', '\\"')
            elif len(re.findall(r"(?<!\w)'|'(?!\w)", hint)) % 2:
                hint += word.replace("'", "'\\''")
            else:
                hint += (
                    f"'{word}'" if word[:1] in ("/", "-") and quote(word) == word else quote(word)
                )
        return hint

    def _bind_value(self, step: TemplateStep, roots: Mapping[str, Value]) -> None:
        # The author's commas make a tuple; a comma in the data never does.
        is_tuple = step.text.startswith("(") and step.text.endswith(")")
        parts = step.text[1:-1].split(",") if is_tuple else [step.text]
        filled = [list(self._fill(part.strip().removeprefix("@"), roots)) for part in parts]
        elements = tuple(_joined(pieces) for pieces in filled)
        fetched = any(piece.source == "server" for pieces in filled for piece in pieces)
        value = elements if len(elements) > 1 else elements[0]
        self._shortcuts[step.name] = self._bind(step.name, value, len(roots) > 1, fetched)

    def _load(self, path: str, roots: Mapping[str, Value]) -> None:
        inside = re.sub(r"^\{?(?:\$\.?|Response\.body)?|\}$", "", path)
        if (value := _dig(roots["Response"], f"body.{inside}")) is None:
            raise LoadError(f"The reply has no `{inside}` to save.")
        self._buffer = as_text(value).encode(errors="replace")


def _indent_below(written: str, *, in_loop: bool) -> str:
    """For the later lines of a value that follows `written`, lest they pass for another item.

    Outside a loop, a value that begins its line is a text of its own, and stays as it is.
    """
    start = _LINE_START.match(written)
    assert start
    if start["marker"]:
        return start["margin"] + " " * len(start["marker"])
    if written == start["margin"] and (written or not in_loop):
        return written
    return start["margin"] + "  "


def _joined(pieces: Iterable[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def _from_base64(data: bytes) -> bytes:
    digits = b"".join(data.split()).rstrip(b"=").translate(bytes.maketrans(b"-_", b"+/"))
    try:
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except binascii.Error as error:
        raise LoadError("What the reply gave to save is not base64.") from error

"""Syntax errors that an edit has brought into a file. Nothing in the file is ever run."""

import json
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from string_runtime.body import MIB
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.values import parse_toml
from string_runtime.text.splice import count_lines, line_at, line_end, skip_lines

# How many times slower a check is than a plain pass over the same bytes.
PARSING_COST = 16
_WARNING_FILTERS = threading.Lock()


class Fault(NamedTuple):
    line: int
    cause: str


class Language(NamedTuple):
    """Past `limit` bytes a check would hold up every other topic."""

    name: str
    check: Callable[[bytes], list[Fault]]
    limit: int

    def faults(self, data: bytes) -> list[Fault]:
        try:
            found = self.check(data)
        except UnicodeDecodeError as error:
            found = [Fault(line_at(error.object, error.start), "not UTF-8")]
        except (RecursionError, MemoryError):
            found = [Fault(1, "nested too deeply")]
        return [Fault(max(1, min(line, count_lines(data))), cause) for line, cause in found]

    def new_faults(self, old: bytes, new: bytes) -> list[Fault]:
        """A fault that only moved is not new."""
        if not (faults := self.faults(new)):
            return []
        known = {_identity(old, fault) for fault in self.faults(old)[:100]} if old else set()
        return [fault for fault in faults[:100] if _identity(new, fault) not in known]


def _identity(data: bytes, fault: Fault) -> tuple[str, bytes]:
    start = skip_lines(data, fault.line - 1)
    return re.sub(r"\d+", "", fault.cause), data[start : line_end(data, start)].strip()


def _json(data: bytes) -> list[Fault]:
    try:
        # Objects are dropped as they are read, and numbers of any length are never converted.
        json.loads(
            data.decode(errors="replace"), object_pairs_hook=len, parse_int=len, parse_float=len
        )
    except json.JSONDecodeError as error:
        return [Fault(error.lineno, error.msg.removesuffix(" at"))]
    return []


@contextmanager
def without_warnings() -> Iterator[None]:
    """For parsing somebody's Python. The filters are the whole process's, so threads take turns."""
    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):
        yield


def _python(data: bytes) -> list[Fault]:
    try:
        with without_warnings():
            compile(data, "<edit>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return [Fault(error.lineno or 1, error.msg)]
    except ValueError as error:
        return [Fault(1, str(error))]
    return []


def _toml(data: bytes) -> list[Fault]:
    try:
        parse_toml(data.decode(errors="replace"))
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        return [Fault(int(line[1]) if line else count_lines(data), cause)]
    return []


def _yaml(data: bytes) -> list[Fault]:
    import yaml

    # Events alone: tags such as `!Ref` stay legal, and aliases are never expanded.
    anchors, depth = set(), 0
    try:
        for event in yaml.parse(data.decode(errors="replace"), yaml.CSafeLoader):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > 1000:
                return [Fault(line, "nested too deeply")]
            if isinstance(event, yaml.AliasEvent) and event.anchor not in anchors:
                return [Fault(line, f"undefined alias *{event.anchor}")]
            anchors.add(getattr(event, "anchor", None))
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is found far below the line that opened it.
        unclosed = re.search("flow|quoted|simple key", error.context or "")
        mark = error.context_mark if unclosed else error.problem_mark
        cause = f"{error.problem} {error.context or ''}".strip()
        return [Fault(mark.line + 1 if mark else 1, cause)]
    except yaml.reader.ReaderError as error:
        return [Fault(line_at(data, error.position), error.reason)]
    return []


def _sfmd(data: bytes) -> list[Fault]:
    return [Fault(error.line, f"{error.cause} {error.fix}".strip()) for error in parse(data).errors]


_LANGUAGES = {
    (".json",): Language("JSON", _json, 16 * MIB),
    (".py", ".pyi"): Language("Python", _python, 1 * MIB),
    (".toml",): Language("TOML", _toml, 2 * MIB),
    (".yaml", ".yml"): Language("YAML", _yaml, 2 * MIB),
    (".md", ".markdown", ".sfmd"): Language("SFMD", _sfmd, 2 * MIB),
}


def language_of(path: Path) -> Language | None:
    suffix = path.suffix.lower()
    return next((each for suffixes, each in _LANGUAGES.items() if suffix in suffixes), None)

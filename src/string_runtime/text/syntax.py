"""Syntax errors that an edit has brought into a file. Nothing in the file is ever run."""

import json
import re
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from string_runtime.body import MIB
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.values import parse_toml
from string_runtime.text.splice import changed_lines, count_lines, line_at, line_end, skip_lines
from string_runtime.workers import in_worker

_COMPARED = 1000
# A file of this share of its language's limit takes some 20 ms, and a larger one goes to a worker.
_LARGE_SHARE = 1 / 16
_WARNING_FILTERS = threading.Lock()


class Fault(NamedTuple):
    line: int
    cause: str


class Language(NamedTuple):
    """A syntax check.

    limit:     Past this many bytes it would take too long.
    is_exact:  False for a grammar that may take valid code for an error.
    """

    name: str
    check: Callable[[bytes], list[Fault]]
    limit: int
    is_exact: bool = True

    def faults(self, data: bytes) -> list[Fault]:
        try:
            found = in_worker(self.check, data, when=len(data) > self.limit * _LARGE_SHARE)
        except UnicodeDecodeError as error:
            found = [Fault(line_at(error.object, error.start), "not UTF-8")]
        except (RecursionError, MemoryError):
            found = [Fault(1, "nested too deeply")]
        return [Fault(max(1, min(line, count_lines(data))), cause) for line, cause in found]

    def new_faults(self, old: bytes, new: bytes) -> list[Fault]:
        """A fault that only moved is not new."""
        if not (faults := self.faults(new)):
            return []
        earlier = self.faults(old)[:_COMPARED] if old else []
        known = set(_identities(old, earlier))
        faults = faults[:_COMPARED]
        pairs = zip(faults, _identities(new, faults), strict=True)
        unknown = [fault for fault, identity in pairs if identity not in known]
        if self.is_exact:
            return unknown
        # A line that the grammar misjudges is still misjudged once it has been edited.
        added = Counter(map(_kind, faults)) - Counter(map(_kind, earlier))
        unknown = [fault for fault in unknown if _kind(fault) in added]
        # One new error also changes how the grammar recovers from others, far from the edit.
        change = changed_lines(old, new)
        first, last = line_at(new, change.start), line_at(new, change.start + len(change.new))
        return [fault for fault in unknown if first <= fault.line <= last] or unknown


def _kind(fault: Fault) -> str:
    return re.sub(r"\d+", "", fault.cause)


def _identities(data: bytes, faults: list[Fault]) -> Iterator[tuple[str, bytes]]:
    for fault in faults:
        start = skip_lines(data, fault.line - 1)
        yield _kind(fault), data[start : line_end(data, start)].strip()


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

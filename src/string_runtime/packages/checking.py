"""The checker behind `sfmd check` and `/check`: every problem of a page or of a folder's pages."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from string_runtime.documents.files import (
    PARTS_SUFFIX,
    assemble,
    has_parts,
    part_path,
    part_span,
    read_page,
    read_part,
)
from string_runtime.effects.files import FoundFile
from string_runtime.effects.gate import Gate
from string_runtime.effects.staging import MOST_FILES
from string_runtime.effects.walk import files_like, walk
from string_runtime.errors import InvalidTarget, NotFound, StringError
from string_runtime.formats.table import is_page
from string_runtime.packages.recognise import from_folder
from string_runtime.packages.scripts import shipped_paths
from string_runtime.phrases import counted, some
from string_runtime.sfmd.check_links import File, check_links
from string_runtime.sfmd.check_slips import check_slips
from string_runtime.sfmd.document import Directive, Document
from string_runtime.sfmd.frontmatter import read_frontmatter
from string_runtime.sfmd.parse import parse
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.scan import Spans, scan
from string_runtime.store.packages import ENTRY
from string_runtime.trust.effects import Read
from string_runtime.trust.signing import SIGNATURE, file_digest, read_signature


class Finding(NamedTuple):
    path: Path
    problem: Problem

    def describe(self, label: Callable[[Path], str]) -> str:
        kind = "warning" if self.problem.warning else "error"
        problem = replace(self.problem, cause=f"{kind}: {self.problem.cause}")
        return problem.describe(label(self.path))


@dataclass(frozen=True, slots=True)
class CheckReport:
    pages: int
    findings: tuple[Finding, ...]

    @property
    def errors(self) -> int:
        return sum(not finding.problem.warning for finding in self.findings)

    def summary(self) -> str:
        counts = {"error": self.errors, "warning": len(self.findings) - self.errors}
        found = " and ".join(counted(number, word) for word, number in counts.items() if number)
        return f"{found or 'No problems'} in {counted(self.pages, 'page')}."


def check(gate: Gate, paths: list[Path]) -> CheckReport:
    """A file that may not be read is passed over, as if it were not a page."""
    pages = [page for page in dict.fromkeys(pages_at(gate, paths)) if gate.allows(Read(page))]
    checker = _Checker(gate)
    findings = dict.fromkeys(finding for page in pages for finding in checker.check(page))
    ordered = sorted(findings, key=lambda finding: (finding.path, finding.problem.line))
    return CheckReport(len(pages), tuple(ordered))


def pages_at(gate: Gate, paths: list[Path]) -> Iterator[Path]:
    """A part of a `.source` folder stands for the page that it belongs to."""
    for path in map(Path, map(os.path.abspath, paths)):
        if not path.exists():
            raise NotFound(f"No file or folder {path}.")
        if path.parent.name.endswith(".md.source") or path.name.endswith(".md.source"):
            yield (path if path.is_dir() else path.parent).with_suffix("")
        elif path.is_dir():
            yield from _pages_under(gate, path)
        elif is_page(path.name):
            yield path
        else:
            raise InvalidTarget(f"{path.name} is not a Markdown page.")


def orphans(gate: Gate, page: Path, document: Document) -> list[Path]:
    """The files of the page's `.source` folder that it neither includes nor has as a block."""
    includes = (each for each in document.directives if each.kind == "include")
    used = {os.path.normpath(part_path(page, each)) for each in includes}
    used |= {os.path.normpath(page.parent / each.target) for each in document.directives}
    blocks = {region.id for region in document.regions.values() if not region.level}
    folder = Path(f"{page}{PARTS_SUFFIX}")
    parts = [folder / name for name in files_like(gate, folder, ["[!.]*.md"])]
    return [
        part for part in parts if os.path.normpath(part) not in used and part.stem not in blocks
    ]


def _pages_under(gate: Gate, top: Path) -> list[Path]:
    def is_authored(name: str, entry: os.DirEntry[str]) -> bool:
        if entry.name.startswith(".") or entry.name.endswith(("node_modules", ".md.source")):
            return False
        made = (os.path.exists(f"{entry.path}/{mark}") for mark in ("pyvenv.cfg", "sfmd-assets"))
        return entry.is_file() or not (entry.is_symlink() or any(made))

    names = list(islice(walk(gate, top, is_authored, follow_links=True), MOST_FILES + 1))
    if len(names) > MOST_FILES:
        raise InvalidTarget(f"{top} holds over {MOST_FILES:,} files. Name a smaller folder.")
    pages = [top / name for name in names if is_page(name)]
    if not pages:
        raise NotFound(f"{top} holds no Markdown page.")
    return sorted(pages)


@dataclass(slots=True)
class _Loaded:
    """`stretches` has, for each run of compiled lines, its first and where that was written."""

    document: Document | None = None
    stretches: list[tuple[int, Path, int]] = field(default_factory=list)
    faults: list[Finding] = field(default_factory=list)

    def locate(self, problem: Problem) -> Finding:
        index = bisect_right(self.stretches, problem.line, key=lambda each: each[0])
        first, path, line = self.stretches[max(0, index - 1)]
        return Finding(path, replace(problem, line=line + problem.line - first))


class _Checker:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._loaded: dict[Path, _Loaded] = {}

    def check(self, page: Path) -> Iterator[Finding]:
        loaded = self._load(page)
        yield from loaded.faults
        if not (document := loaded.document):
            return
        found = scan(document.source, read_frontmatter(document.source)[1])
        problems = (
            *document.problems,
            *check_slips(document, found),
            *check_links(str(page), document, Spans(found.code), self._find),
            *_check_app(page, document),
            *_check_signature(self._gate, page),
        )
        yield from map(loaded.locate, problems)

    def _find(self, holder: str, written: str) -> File | None:
        """A site's top is not known here, so `/path` may be from any folder above."""
        parents = Path(holder).parents
        for folder in parents if written.startswith("/") else parents[:1]:
            stem = os.path.normpath(folder / written.lstrip("/"))
            for name in (stem, f"{stem}.md"):
                if os.path.exists(name):
                    readable = is_page(name) and self._gate.allows(Read(Path(name)))
                    return File(name, self._load(Path(name)).document if readable else None)
        return None

    def _load(self, page: Path) -> _Loaded:
        if page not in self._loaded:
            loaded = self._loaded[page] = _Loaded(stretches=[(1, page, 1)])
            try:
                source = read_page(self._gate, page)
            except (StringError, OSError) as error:
                loaded.faults.append(Finding(page, Problem(1, _reason(error))))
            else:
                whole = self._compile(page, source, loaded) if has_parts(page) else source
                loaded.document = parse(whole)
        return self._loaded[page]

    def _compile(self, page: Path, source: bytes, loaded: _Loaded) -> bytes:
        def read(include: Directive) -> bytes:
            path = part_path(page, include)
            try:
                part = read_part(page, include, partial(read_page, self._gate))
            except (StringError, OSError) as error:
                cause = _reason(error).removeprefix(f"{page.name}:{include.line}: ")
                loaded.faults.append(Finding(page, Problem(include.line, cause)))
                path, part = page, b""
            start, end = part_span(part)
            first, _, line = loaded.stretches[-1]
            marker = first + include.line - line
            loaded.stretches += (
                (marker + 1, path, part.count(b"\n", 0, start) + 1),
                (marker + part.count(b"\n", start, end) + 2, page, include.line),
            )
            return part

        fix = "`sfmd fix` includes it, and `sfmd clean` deletes it."
        unused = Problem(1, f"{page.name} does not include this part.", fix, warning=True)
        loaded.faults += (
            Finding(part, unused) for part in orphans(self._gate, page, parse(source))
        )
        return assemble(source, read)


def _check_signature(gate: Gate, page: Path) -> Iterator[Problem]:
    folder = page.parent
    front = ENTRY if (folder / ENTRY).exists() else "index.md"
    if page.name != front or not (folder / SIGNATURE).exists():
        return
    try:
        digests = folder_digests(gate, folder)
        if not digests.pop(SIGNATURE, None):
            return
        faults = read_signature(read_page(gate, folder / SIGNATURE)).differences(digests)
    except (StringError, OSError) as error:
        yield Problem(1, _reason(error).removeprefix("Not installed: "))
    else:
        if faults:
            yield Problem(1, f"Since it was signed, {some(faults)}.", "Run `sfmd sign` again.")


def folder_digests(gate: Gate, folder: Path) -> dict[str, str]:
    """Those of the files that `/install` would take from the folder."""
    files = from_folder(gate, folder.name, folder).files.items()
    return {name: file_digest(file.body()) for name, file in files if isinstance(file, FoundFile)}


def _check_app(page: Path, document: Document) -> Iterator[Problem]:
    if page.name == ENTRY and document.frontmatter.type not in ("app", "tool"):
        fix = "Add `type: app` or `type: tool` to the frontmatter."
        yield Problem(1, "It cannot be installed without a type.", fix, warning=True)
    for action in document.actions.values():
        paths = shipped_paths(action) if action.verb == "CLI" else {}
        for name, certain in paths.items():
            if certain and not any(os.path.exists(folder / name) for folder in page.parents):
                cause = f"The app has no file {name}, which {action.id} runs."
                yield Problem(action.line, cause, "Put it beside the page.", warning=True)


def _reason(error: StringError | OSError) -> str:
    return error.message if isinstance(error, StringError) else f"Unreadable: {error.strerror}."

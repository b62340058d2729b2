"""Whether what a page refers to is there: its includes, menus, links and shortcuts."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import unquote

from string_runtime.sfmd.document import Directive, Document
from string_runtime.sfmd.lines import LineIndex
from string_runtime.sfmd.menu import menu_entries
from string_runtime.sfmd.problem import Problem
from string_runtime.sfmd.raw_html import targets_in
from string_runtime.sfmd.regions import find_region
from string_runtime.sfmd.scan import Spans
from string_runtime.sfmd.words import did_you_mean

_UNCHECKED = re.compile(r"[A-Za-z][\w+.-]*:|//|~/|@|\?|$")
_CITED = re.compile(rb"(?<!\w)\[[^\[\]]*\]\[@([\w.-]+)\]")
_LINES = re.compile(r"[LB]\d+(-[LB]?\d*)?")
_GUESSED_AMONG = 500
_MOST_BROKEN = 50


class File(NamedTuple):
    """`document` is None for anything but a readable page."""

    name: str
    document: Document | None


Finder = Callable[[str, str], File | None]
"""Given a file's name and a path that is written in it, what is there."""


def check_links(name: str, document: Document, code: Spans, find: Finder) -> Iterator[Problem]:
    """A missing include is an error. The rest fail only when followed, so they are warnings."""
    page = File(name, document)
    cited, complete = set(document.shortcuts), True
    for directive in document.directives:
        if directive.kind == "include":
            yield from _check_include(page, directive, find)
        elif _UNCHECKED.match(directive.target):
            complete = False
        elif not (file := find(name, _path(directive.target))):
            complete = False
            yield _missing(directive.line, directive.target)
        elif directive.kind == "nav":
            entries = [link.name for link in menu_entries(file.document)] if file.document else []
            cited |= {f"{menu}{each}" for each in entries for menu in ("", f"{directive.id}.")}
            if not entries:
                cause = f"The menu {directive.target} has no entries."
                yield Problem(directive.line, cause, "Write each as - [Label](path).", True)
    lines = LineIndex(document.source)
    checks = (
        _check_link(page, document, target, lines.at(start), find)
        for start, target in targets_in(document)
    )
    citations = _check_citations(document, code, cited) if complete else ()
    broken = chain(chain.from_iterable(checks), citations)
    yield from islice(broken, _MOST_BROKEN)
    if further := next(broken, None):
        cause = f"Over {_MOST_BROKEN} links are broken, so the rest were not checked."
        yield Problem(further.line, cause, "Mend those first.", warning=True)


def _check_citations(document: Document, code: Spans, names: set[str]) -> Iterator[Problem]:
    lines = LineIndex(document.source)
    for match in _CITED.finditer(document.source):
        if (word := match[1].decode()) not in names and match.start() not in code:
            fix = _guess(word, sorted(names)) or f"Add a line [@{word}]: TARGET."
            yield Problem(lines.at(match.start()), f"No shortcut @{word}.", fix, warning=True)


def _check_link(
    page: File, document: Document, target: str, line: int, find: Finder
) -> Iterator[Problem]:
    if (action := re.match(r"act:([\w-]+)", target)) and action[1] not in document.fences:
        fix = _guess(action[1], list(document.fences)) or f"Add an act.{action[1]} fence."
        yield Problem(line, f"This page has no action {action[1]}.", fix, warning=True)
    if _UNCHECKED.match(target):
        return
    path, block = _path(target), target.partition("#")[2]
    file = find(page.name, path) if path else page
    if not file:
        if not may_be_absent(path):
            yield _missing(line, path)
    elif block and file.document and not _has_anchor(file.document, block):
        yield _no_block(line, path, block, file.document, warning=True)


def may_be_absent(path: str) -> bool:
    """An address from the top of a host may be its back end's, and a build writes `llms.txt`."""
    elsewhere = path.startswith("/") and not path.endswith(".md")
    return elsewhere or path.lstrip("./") == "llms.txt"


def _has_anchor(document: Document, block: str) -> bool:
    if unquote(block) in document.regions or _LINES.fullmatch(block):
        return True
    in_html = rb"""(?:id|name)=["']?%b\b""" % re.escape(unquote(block).encode())
    return bool(re.search(in_html, document.source) or find_region(document.regions, block))


def _check_include(page: File, include: Directive, find: Finder) -> Iterator[Problem]:
    if not include.target:
        fix = "Give it a path, or add a .source folder beside the page."
        yield Problem(include.line, f"[!include:{include.id}] names no file.", fix)
    if _UNCHECKED.match(include.target):
        return
    path, block = _path(include.target), _block(include)
    file = find(page.name, path) if path else page
    if not file:
        yield _missing(include.line, path, warning=False)
    elif not file.document:
        yield Problem(include.line, f"{path} is not a page.", "Include a block of a .md file.")
    elif not find_region(file.document.regions, block):
        yield _no_block(include.line, path, block, file.document, warning=False)
    elif _comes_back(page, include, find):
        cause = f"The include of #{block} includes itself."
        yield Problem(include.line, cause, "Move it out of the block that it leads back to.")


def _comes_back(page: File, include: Directive, find: Finder) -> bool:
    pending, seen = [(page, include)], set()
    for holder, directive in pending:
        path = _path(directive.target)
        file = find(holder.name, path) if path else holder
        if not (file and file.document) or _UNCHECKED.match(directive.target):
            continue
        region = find_region(file.document.regions, _block(directive))
        if not region:
            continue
        for inner in file.document.directives:
            if inner.kind == "include" and region.start <= inner.start < region.end:
                if (file.name, inner.start) == (page.name, include.start):
                    return True
                if (file.name, inner.start) not in seen:
                    seen.add((file.name, inner.start))
                    pending.append((file, inner))
    return False


def _path(target: str) -> str:
    return unquote(re.split(r"[#?]", target)[0])


def _block(include: Directive) -> str:
    return include.target.partition("#")[2] or include.id


def _guess(word: str, choices: list[str]) -> str:
    return did_you_mean(word, choices[:_GUESSED_AMONG]).strip()


def _missing(line: int, path: str, *, warning: bool = True) -> Problem:
    return Problem(line, f"There is no file {path}.", "Create it, or correct the path.", warning)


def _no_block(line: int, path: str, block: str, document: Document, *, warning: bool) -> Problem:
    fix = _guess(f"#{block}", [f"#{name}" for name in document.regions])
    fix = fix or f"Mark it with <!-- #{block} --> and <!-- /{block} -->."
    return Problem(line, f"{path or 'This page'} has no block #{block}.", fix, warning)

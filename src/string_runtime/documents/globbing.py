"""The folders that a typed glob starts from, and the listing of what it matches."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from string_runtime.calls.call import Call
from string_runtime.calls.result import Result, text_result
from string_runtime.documents.ignoring import FileChoice, FileFilter
from string_runtime.documents.skipped import Reason, Skipped
from string_runtime.effects.walk import Passed, walk
from string_runtime.errors import NotFound
from string_runtime.phrases import counted
from string_runtime.sfmd.words import quote
from string_runtime.text.globs import ANY_DEPTH, Glob, Steps, expand_braces, has_wildcards
from string_runtime.trust.effects import Read

_MOST_PATHS = 100_000


def globs_by_folder(call: Call, typed: Sequence[str], *, deep: bool = False) -> dict[Path, Glob]:
    """With `deep`, a pattern for names alone, such as that of `src/*.py`, holds at any depth."""
    patterns: dict[Path, list[Steps]] = {}
    for pattern in (each for word in typed for each in expand_braces(word)):
        steps = (pattern.rstrip("/") or "/").split("/")
        fixed = 0
        while fixed < len(steps) - 1 and not has_wildcards(steps[fixed]):
            fixed += 1
        folder = call.path("/".join([*steps[:fixed], ""]) or ".")
        rest = tuple(step for step in steps[fixed:] if step not in ("", "."))
        if deep and len(rest) == 1 and has_wildcards(rest[0]):
            rest = (ANY_DEPTH, *rest)
        patterns.setdefault(folder, []).append(rest)
    globs = {folder: Glob(each) for folder, each in patterns.items()}
    for folder in globs:
        if not os.path.isdir(folder):
            raise NotFound(f"No folder {call.label(folder)}.", "/ls")
    return globs


async def list_matching(call: Call, typed: Sequence[str], *, hidden: bool) -> Result:
    """With `hidden`, dot files and ignored folders are listed too."""
    skipped = Skipped(call, ignored_hint="/ls -a")
    paths: list[str] = []
    for folder, glob in globs_by_folder(call, typed).items():
        await call.gate.check(Read(folder))
        paths += await asyncio.to_thread(_matching, call, folder, glob, skipped, hidden)
    if all(word.endswith("/") for word in typed):
        paths = [path for path in paths if path.endswith("/")]
    rows = [path if path.isprintable() else repr(path) for path in sorted(set(paths))]
    notices = skipped.notices()
    if len(paths) >= _MOST_PATHS:
        notices += ("The listing stopped there.",)
    if not rows:
        return Result(f"Nothing matches {quote(' '.join(typed))}.", hints=("/ls",), notices=notices)
    status = counted(len(rows), "path", grouped=True)
    if notices:
        status += "."
    return text_result("\n".join(rows), "/open PATH", status=status)._replace(notices=notices)


def _matching(call: Call, folder: Path, glob: Glob, skipped: Skipped, hidden: bool) -> list[str]:
    choice = FileChoice(call.gate, folder, FileFilter(ignore=not hidden), glob)
    start = os.path.join(call.label(folder), "").removeprefix("./")
    paths: list[str] = []

    def visit(name: str, entry: os.DirEntry[str]) -> bool:
        """Notes a match, and says whether to go into it."""
        is_folder = os.path.isdir(entry)
        matches = glob.matches(name)
        leads_on = is_folder and glob.leads_on(name)
        if not (matches or leads_on) or len(paths) >= _MOST_PATHS or entry.name == ".git":
            return False
        if entry.name.startswith(".") and not (hidden or glob.spells_hidden(entry.name)):
            skipped.add(Reason.HIDDEN, folder, name)
            return False
        if matches:
            paths.append(f"{start}{name}/" if is_folder else start + name)
        return leads_on and choice.wants(name, entry)

    passed = Passed()
    # `visit` takes no file, so this only drives the walk.
    list(walk(call.gate, folder, visit, passed=passed))
    skipped.add_walk(folder, passed, choice.ignored)
    return paths

"""What the user's policy says of an effect.

The user's file, with the caller's mode, and each project's file are judged apart, and the
strictest verdict wins. So a project's file can only tighten.
"""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from string_runtime.paths import inside, real_path
from string_runtime.trust.effects import (
    Change,
    Confirm,
    Effect,
    Install,
    Intent,
    Read,
    Send,
    Spawn,
    Use,
    Write,
)
from string_runtime.trust.rules import DECISIONS, MODES, Denied, PolicyFile, Rule, parse_policy
from string_runtime.trust.state import protects

POLICY = "policy.toml"
_LARGEST_FILE = 1 << 20
# What other programs run, or take commands from, without being told to.
_RUN_LATER = re.compile(
    r"(?i)/\.(git|hg|githooks|github|husky|pre-commit-config\.yaml|gitconfig"
    r"|mcp\.json|claude|claude\.json|codex|cursor|gemini|vscode|idea|zed|devcontainer"
    r"|envrc|direnv|mise\.toml|venv|npmrc|cargo|ssh|config|local"
    r"|bashrc|bash_profile|profile|zshrc|zshenv|zprofile)(/|$)"
)


class Verdict(NamedTuple):
    decision: str
    by: str = ""


ALLOWED = Verdict("allow")

Clearance = Callable[[str], bool]
"""Whether a path from some folder, with no link in it, may surely be read. If not, ask `judge`."""


class Policy(NamedTuple):
    """`files` begins with the user's own. `home` is the OS user's, and `agent_home` the agent's."""

    root: Path
    agent_home: Path
    home: Path
    workspace: Path | None
    files: tuple[PolicyFile, ...]
    outside_homes: tuple[Path, ...] = ()

    @property
    def sandbox(self) -> bool:
        return any(file.sandbox for file in self.files)

    @property
    def restricts(self) -> bool:
        return any(file.rules or file.mode != "open" for file in self.files)

    @property
    def records(self) -> bool:
        """A project's file has no say: it may come from someone else."""
        return self.files[0].record

    @property
    def mode(self) -> str:
        return max((file.mode for file in self.files), key=MODES.index)

    def judge(self, effect: Effect, intent: Intent) -> Verdict:
        if isinstance(effect, Read | Write) and protects(
            self.root, self.agent_home, self.outside_homes, effect
        ):
            return Verdict("deny", "the guard on String's own state")
        strictest = Verdict("ask", "String itself") if isinstance(effect, Confirm) else ALLOWED
        for file in reversed(self.files):
            if file.rules or file.mode != "open":
                strictest = max(self._judge(file, effect, intent), strictest, key=_strictness)
        return strictest

    def gives_network(self, intent: Intent) -> bool:
        """A sandbox has the network only where the user's file allows it and no file denies it."""
        rules = [
            (file is self.files[0], rule.decision)
            for file in self.files
            for rule in file.rules
            if "network" in rule.fields.get("effect", ()) and rule.covers(intent)
        ]
        return (True, "allow") in rules and all(decision == "allow" for _, decision in rules)

    def denied_paths(self, intent: Intent, effect: str) -> Iterator[str]:
        """The patterns of the paths that `effect` is not simply allowed on."""
        for file in self.files:
            for rule in file.rules:
                named = effect in rule.fields.get("effect", (effect,))
                if named and rule.decision != "allow" and rule.covers(intent):
                    yield from rule.paths(self._base(file), self.home)

    def clearance(self, top: Path, intent: Intent) -> Clearance:
        """Judges reads under `top` in bulk: what no rule and no state is near is as `top` is."""
        if self.judge(Read(top), intent) != ALLOWED:
            return lambda name: False
        state = glob.escape(real_path(self.root))
        patterns = {state, f"{state}/*", *self.denied_paths(intent, "read")}
        guarded = re.compile("|".join(fnmatch.translate(each.casefold()) for each in patterns))
        real, spelled = (os.path.join(each, "") for each in (real_path(top), os.path.normpath(top)))

        def clears(name: str) -> bool:
            if spelled != real and guarded.match((spelled + name).casefold()):
                return False
            return not guarded.match((real + name).casefold())

        return clears

    def _base(self, file: PolicyFile) -> Path | None:
        return self.workspace if file is self.files[0] else file.path.parent.parent

    def _judge(self, file: PolicyFile, effect: Effect, intent: Intent) -> Verdict:
        matching: dict[str, Rule] = {}
        for rule in file.rules:
            counts = rule.decision != "ask" or _asks_about(rule, effect, intent)
            if counts and rule.applies(effect, intent, self._base(file), self.home):
                matching.setdefault(rule.decision, rule)
        where = POLICY if file is self.files[0] else str(file.path)
        changes = not only_reads(effect, intent)
        if "deny" in matching:
            return Verdict("deny", f"{matching['deny'].name} of {where}")
        if file.mode == "read-only" and changes:
            return Verdict("deny", "mode read-only")
        if "ask" in matching:
            return Verdict("ask", f"{matching['ask'].name} of {where}")
        if file.mode == "ask" and changes and not matching and not self._is_routine(effect):
            return Verdict("ask", "mode ask")
        return ALLOWED

    def _is_routine(self, effect: Effect) -> bool:
        if isinstance(effect, Write) and self.workspace:
            real = inside(real_path(effect.path), real_path(self.workspace))
            spelled = inside(os.path.normpath(effect.path), self.workspace)
            return real is not None and not _RUN_LATER.search(f"/{real}/{spelled}")
        return isinstance(effect, Change)


def _strictness(verdict: Verdict) -> int:
    return DECISIONS.index(verdict.decision)


def only_reads(effect: Effect, intent: Intent) -> bool:
    match effect:
        case Spawn():
            return intent.reads_only
        case Send():
            return intent.reads_only or effect.method in ("GET", "HEAD")
    return not isinstance(effect, Write | Install | Change | Confirm)


def _asks_about(rule: Rule, effect: Effect, intent: Intent) -> bool:
    """A rule asks once: of an action when its call is planned, and of a verb as it begins."""
    if rule.fields.keys() & {"host", "path", "effect"}:
        return True
    if intent.action:
        return isinstance(effect, Spawn | Send)
    return isinstance(effect, Use) and intent.verb not in ("act", "tool")


def load_policy(
    root: Path, agent_home: Path, home: Path, workspace: Path | None, mode: str = "open"
) -> Policy:
    """The files as they are now."""
    if mode not in MODES:
        raise Denied(f"The mode must be one of {', '.join(MODES)}.")
    absent, project_paths = _paths(root, workspace)
    own = _read(str(absent.path)) or absent
    if MODES.index(mode) > MODES.index(own.mode):
        own = replace(own, mode=mode)
    return Policy(
        root, agent_home, home, workspace, (own, *filter(None, map(_read, project_paths)))
    )


@lru_cache(maxsize=64)
def _paths(root: Path, workspace: Path | None) -> tuple[PolicyFile, list[str]]:
    """The user's file as it counts while there is none, and where a project's may be."""
    folders = (workspace, *workspace.parents) if workspace else ()
    projects = [
        f"{folder / '.string' / POLICY}" for folder in folders if folder / ".string" != root
    ]
    return PolicyFile(root / POLICY), projects


def _read(path: str) -> PolicyFile | None:
    if not os.access(path, os.F_OK, follow_symlinks=False):
        return None
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_FILE:
            raise Denied(f"Nothing runs until a person makes {path} a file of at most 1 MiB.")
        return _parse(path, Path(path).read_bytes())
    except OSError as error:
        raise Denied(f"Nothing runs until {path} can be read: {error.strerror}.") from error


@lru_cache(maxsize=32)
def _parse(path: str, data: bytes) -> PolicyFile:
    return parse_policy(Path(path), data)

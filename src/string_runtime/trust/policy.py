"""What the user's policy says of an effect.

The user's file, with the caller's mode, and each project's file are judged apart, and the
strictest verdict wins. So a project's file can only tighten.
"""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from string_runtime.paths import inside, is_too_wide, real_path
from string_runtime.sfmd.words import did_you_mean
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
from string_runtime.trust.rules import (
    DECISIONS,
    MODES,
    READ,
    Denied,
    PolicyFile,
    Rule,
    parse_policy,
)
from string_runtime.trust.shell.patterns import Certainty, allows, holds_back
from string_runtime.trust.shell.reading import UNKNOWN, read_shell
from string_runtime.trust.shell.wrappers import every_command
from string_runtime.trust.state import protects

POLICY = "policy.toml"
# The verbs that run what the caller wrote.
CODE_VERBS = ("exec", "bash", "py")
_LARGEST_FILE = 1 << 20
_LONGEST_PATH = 4096
# What other programs run, or take commands from, without being told to.
_RUN_LATER = frozenset(
    """.git .hg .githooks .github .husky .pre-commit-config.yaml .gitconfig
    .mcp.json .claude .claude.json .codex .cursor .gemini .opencode opencode.json .vscode .idea .zed
    .devcontainer .envrc .direnv .mise.toml .venv .npmrc .cargo .ssh .config .local
    .bashrc .bash_profile .profile .zshrc .zshenv .zprofile""".split()  # noqa: SIM905
)


class Verdict(NamedTuple):
    decision: str
    by: str = ""


ALLOWED = Verdict("allow")
ASKED_BY_MODE = "mode ask"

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
    def holds_back_commands(self) -> bool:
        rules = (rule for file in self.files for rule in file.rules)
        return any(rule.commands and not rule.loosens for rule in rules)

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
        if isinstance(effect, Spawn) and effect.asks and self._runs_any_code(intent):
            strictest = Verdict("ask", ASKED_BY_MODE)
        for file in reversed(self.files):
            if file.rules or file.mode != "open":
                strictest = max(self._judge(file, effect, intent), strictest, key=_strictness)
        return strictest

    def as_script(self, effect: Spawn, intent: Intent) -> Intent:
        """A Python action is judged as a script, where the same code could run so in the sandbox.

        That spares it the mode's question, and never a rule's.
        """
        verdicts = {self._judge(file, effect, intent) for file in self.files}
        holding = {verdict for verdict in verdicts if verdict.decision != "allow"}
        if not self.sandbox or holding != {Verdict("ask", ASKED_BY_MODE)}:
            return intent
        script = intent._replace(verb="py")
        return script if self.judge(effect, script).decision == "allow" else intent

    def check_verbs(self, verbs: Collection[str]) -> None:
        """A rule for a verb that does not exist would hold nothing back."""
        for file in self.files:
            for rule in file.rules:
                for verb in rule.fields.get("verb", ()):
                    if not fnmatch.filter(verbs, verb.casefold()):
                        raise Denied(
                            f"Nothing runs until a person mends {file.path}: {rule.name} names "
                            f"no verb `{verb}`.{did_you_mean(verb, list(verbs))}"
                        )

    def only_reads(self, effect: Effect, intent: Intent) -> bool:
        """By its nature, by its author's word, or by a `read` rule of the user's own."""
        return only_reads(effect, intent) or self._is_marked(self.files[0], effect, intent)

    def kept_from(self, effect: Spawn, intent: Intent, is_approved: bool) -> list[Path]:
        """What the sandbox keeps read-only for code that nobody was asked about.

        A write to one of these would need a yes, and code must be no way around that. A lasting
        shell or Python has one sandbox for all its commands, so only `/exec` is ever spared.
        """
        if not self.workspace or not self._runs_any_code(intent):
            return []
        if intent.verb == "exec":
            rules = self._rules(self.files[0], ("allow",), effect, intent)
            named = [rule for rule in rules if rule.commands]
            if is_approved or self._let_through(named, effect, intent):
                return []
        paths = (self.workspace / name for name in sorted(_RUN_LATER))
        there = [path for path in paths if path.exists()]
        return [path for path in there if not self._allows_writing(path, intent)]

    def opened_paths(self, intent: Intent, effect: str) -> Iterator[Path]:
        """What the user's rules give to the sandbox of an app or a verb, beyond the workspace.

        A program could make a link in the workspace, or one that a glob matches, lead anywhere.
        """
        for rule in self.files[0].rules:
            fields = rule.fields
            is_explicit = effect in fields.get("effect", ()) and fields.keys() & {"app", "verb"}
            if rule.decision != "allow" or not is_explicit or not rule.covers(intent):
                continue
            for written in fields.get("path", ()):
                spelled = re.sub(r"^~(?=/|$)", lambda _: str(self.home), written.rstrip("*"))
                is_plain = spelled.startswith("/") and not glob.has_magic(spelled)
                if is_plain and not (self.workspace and inside(spelled, self.workspace)):
                    yield Path(spelled)

    def denied_paths(self, intent: Intent, effect: str) -> Iterator[str]:
        """The patterns of the paths that `effect` is not simply allowed on."""
        for file in self.files:
            for rule in file.rules:
                named = effect in rule.fields.get("effect", (effect,))
                if named and not rule.loosens and rule.covers(intent):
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

    def _runs_any_code(self, intent: Intent) -> bool:
        """Whether mode `ask` leaves it to the sandbox to bind what this verb runs."""
        if self.mode != "ask" or not self.sandbox or intent.verb not in CODE_VERBS:
            return False
        if intent.action and intent.verb != "py":  # `as_script` gives a Python action that verb.
            return False
        return self.judge(Spawn(""), intent) == ALLOWED

    def _allows_writing(self, path: Path, intent: Intent) -> bool:
        """By a rule that names the path, and not by one for all that a verb does."""
        rules = self._rules(self.files[0], ("allow",), Write(path), intent)
        return any("path" in rule.fields for rule in rules)

    def _rules(
        self, file: PolicyFile, decisions: tuple[str, ...], effect: Effect, intent: Intent
    ) -> list[Rule]:
        """Those of the file's rules that apply, but for their `command` field."""
        rules = (rule for rule in file.rules if rule.decision in decisions)
        return [rule for rule in rules if rule.applies(effect, intent, self._base(file), self.home)]

    def _judge(self, file: PolicyFile, effect: Effect, intent: Intent) -> Verdict:
        where = POLICY if file is self.files[0] else str(file.path)
        held = ALLOWED
        for rule in self._rules(file, ("ask", "deny"), effect, intent):
            held = max(held, _held_by(rule, where, effect, intent), key=_strictness)
        is_from_script = isinstance(effect, Spawn) and effect.by_script
        if held.decision == "deny" or file.mode == "open" or is_from_script:
            return held
        if self.only_reads(effect, intent) or self._is_marked(file, effect, intent):
            return held
        if file.mode == "read-only":
            return Verdict("deny", "mode read-only")
        if held != ALLOWED or self._is_routine(effect):
            return held
        rules = self._rules(file, ("allow",), effect, intent)
        # Commands that only read may share a text with those that are allowed.
        rules += (rule for rule in self._rules(file, (READ,), effect, intent) if rule.commands)
        if self._let_through(rules, effect, intent):
            return ALLOWED
        if isinstance(effect, Spawn) and effect.after and rules:
            return Verdict("ask", "mode ask, in a shell that earlier commands changed,")
        return Verdict("ask", ASKED_BY_MODE)

    def _is_marked(self, file: PolicyFile, effect: Effect, intent: Intent) -> bool:
        if isinstance(effect, Spawn) or (isinstance(effect, Send) and effect.method == "POST"):
            return self._let_through(self._rules(file, (READ,), effect, intent), effect, intent)
        return False

    def _let_through(self, rules: list[Rule], effect: Effect, intent: Intent) -> bool:
        """Whether one of `rules` has no `command`, or they match every command between them."""
        if not all(rule.commands for rule in rules):
            return True
        if not rules or not isinstance(effect, Spawn) or not _is_typed(effect, intent):
            return False
        patterns = [pattern for rule in rules for pattern in rule.commands]
        text = read_shell(effect.command)
        with_earlier = text._replace(commands=(*effect.after, *text.commands))
        if not allows(patterns, with_earlier):
            return False
        words = {word for command in every_command(text) for word in command.words[1:]}
        return not any(self._names_withheld_path(word, intent) for word in words)

    def _names_withheld_path(self, word: str, intent: Intent) -> bool:
        """`cat *` is no way around a rule for `.env`. Only the sandbox stops every such way."""
        if len(word) > _LONGEST_PATH:
            return False
        for spelled in {word, word.partition("=")[2]} - {""}:
            known = UNKNOWN.sub("_", spelled)
            if known.partition("/")[0] == "~":
                known = f"{self.home}{known[1:]}"
            if self.judge(Read((self.workspace or self.home) / known), intent) != ALLOWED:
                return True
        return False

    def _is_routine(self, effect: Effect) -> bool:
        if isinstance(effect, Write) and self.workspace:
            real = inside(real_path(effect.path), real_path(self.workspace))
            spelled = inside(os.path.normpath(effect.path), self.workspace)
            names = f"{real}/{spelled}".casefold().split("/")
            return real is not None and _RUN_LATER.isdisjoint(names)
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


def _is_typed(effect: Spawn, intent: Intent) -> bool:
    """Whether it is the caller's own shell text, which bash will read just as it stands."""
    return intent.verb in CODE_VERBS and not intent.action and not effect.is_input


def _held_by(rule: Rule, where: str, effect: Effect, intent: Intent) -> Verdict:
    """The verdict of an `ask` or `deny` rule that applies, but for its `command` field."""
    match = Certainty.SURELY
    if rule.commands and isinstance(effect, Spawn):
        match = holds_back(rule.commands, read_shell(effect.command))
        if match is Certainty.PERHAPS and _is_typed(effect, intent):
            return Verdict("ask", f"{rule.name} of {where}, which it may match,")
    elif isinstance(effect, Spawn) and effect.by_script:
        return ALLOWED
    elif rule.decision == "ask" and not _asks_about(rule, effect, intent):
        match = Certainty.NO
    return (
        Verdict(rule.decision, f"{rule.name} of {where}") if match is Certainty.SURELY else ALLOWED
    )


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
    if workspace and is_too_wide(workspace, home):
        workspace = None  # or all of the user's projects and settings would be open to writes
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

"""A policy file: a mode, switches, and rules that allow, ask about or deny effects."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from string_runtime.errors import StringError
from string_runtime.phrases import clip
from string_runtime.sfmd.values import parse_toml
from string_runtime.sfmd.words import did_you_mean
from string_runtime.trust.effects import Effect, Install, Intent, Read, Send, Spawn, Write
from string_runtime.trust.shell.patterns import CommandPattern, command_pattern

# Each of these is in order, from the most lenient to the strictest.
MODES = ("open", "ask", "read-only")
DECISIONS = ("allow", "ask", "deny")
# The decision of a rule that has a POST or a program count as only reading.
READ = "read"

_EFFECTS = {Read: "read", Write: "write", Spawn: "shell", Send: "request", Install: "install"}
_LONGEST_NAME = 120
_FIELDS = ("app", "action", "verb", "host", "path", "command", "effect")
# The effects that have each of these fields. A rule with another effect could never apply.
_EFFECTS_WITH = {"host": ("request", "network"), "path": ("read", "write"), "command": ("shell",)}


class Denied(StringError):
    default_code = "DENIED"


@dataclass(frozen=True, slots=True)
class Rule:
    """It applies when every field that it has matches one of that field's patterns.

    commands:  Its `command` field. The policy matches those itself, since several rules may
               together allow one text.
    """

    name: str
    decision: str
    fields: Mapping[str, tuple[str, ...]]
    commands: tuple[CommandPattern, ...] = ()

    @property
    def loosens(self) -> bool:
        return self.decision in ("allow", READ)

    def covers(self, intent: Intent) -> bool:
        verbs = [intent.verb, "act"] if intent.action else [intent.verb]
        if intent.verb == "py" and not self.loosens:
            # A script can run any command, so what holds back `/exec` holds it back too.
            verbs.append("exec")
        named = {"app": (intent.app,), "action": (intent.action,), "verb": tuple(verbs)}
        if intent.stands_for and "action" in self.fields:
            # It is allowed only with all of those actions, and held back with any of them.
            # Nothing says that it only reads.
            enough = all if self.loosens else any
            if self.decision == READ or not enough(
                _any(self.fields["action"], (each,)) for each in intent.stands_for
            ):
                return False
            del named["action"]
        return all(_any(self.fields[key], named[key]) for key in named if key in self.fields)

    def applies(self, effect: Effect, intent: Intent, base: Path | None, home: Path) -> bool:
        fields = self.fields
        if "effect" in fields and _EFFECTS.get(type(effect)) not in fields["effect"]:
            return False
        if "host" in fields and not (isinstance(effect, Send) and self._has_host(effect.url)):
            return False
        if "command" in fields and not (isinstance(effect, Spawn) and effect.is_shell):
            return False
        if isinstance(effect, Install) and "effect" in fields:
            intent = intent._replace(app=effect.name)
        if "path" in fields:
            if not isinstance(effect, Read | Write):
                return False
            # Only where a path leads can allow it, but any spelling of it can forbid it.
            spellings = {os.path.realpath(effect.path)}
            spellings |= set() if self.decision == "allow" else {os.path.normpath(effect.path)}
            if not _any(self.paths(base, home), spellings):
                return False
        return self.covers(intent)

    def paths(self, base: Path | None, home: Path) -> list[str]:
        """Absolute patterns. A name without a slash is found in any folder, as in `.gitignore`."""
        patterns: list[str] = []
        for written in self.fields.get("path", ()):
            pattern = re.sub(r"/\**$", "", written).replace("**/", "*")
            if pattern.partition("/")[0] == "~":
                pattern = f"{home}{pattern[1:]}"
            elif "/" not in written or written.startswith("**/"):
                pattern = f"*/{written.removeprefix('**/').rstrip('/')}"
            elif not written.startswith("/"):
                pattern = os.path.normpath((base or home) / pattern)
            real = os.path.realpath(pattern) if pattern.startswith("/") else pattern
            patterns += (f"{each}{rest}" for each in {pattern, real} for rest in ("", "/*"))
        return patterns

    def _has_host(self, url: str) -> bool:
        try:
            parts = urlsplit(url)
            host = (parts.hostname or "").rstrip(".")
            port = parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError:
            return not self.loosens
        return _any(self.fields["host"], (host, f"{host}:{port}"))


def _any(patterns: Iterable[str], values: Iterable[str]) -> bool:
    """Letter case never matters, since to some file systems and to all hosts it does not."""
    folded = [value.casefold() for value in values if value]
    return any(fnmatchcase(value, pattern.casefold()) for pattern in patterns for value in folded)


@dataclass(frozen=True, slots=True)
class PolicyFile:
    path: Path
    mode: str = "open"
    sandbox: bool = False
    record: bool = False
    rules: tuple[Rule, ...] = field(default=())


def parse_policy(path: Path, data: bytes) -> PolicyFile:
    """A file that cannot be understood denies everything, since it may have meant to deny."""
    try:
        table = _known(parse_toml(data.decode("utf-8-sig")), ("mode", "sandbox", "record", "rule"))
        written = table.get("rule", [])
        if not isinstance(written, list) or not all(isinstance(each, dict) for each in written):
            raise ValueError("begin each rule with [[rule]]")
        return PolicyFile(
            path,
            _choice("mode", table.get("mode", "open"), MODES),
            _switch("sandbox", table),
            _switch("record", table),
            tuple(_rule(number, each) for number, each in enumerate(written, 1)),
        )
    except (ValueError, RecursionError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error).rstrip(".")
        stop = "" if cause.endswith("?") else "."
        raise Denied(f"Nothing runs until a person mends {path}: {cause}{stop}") from error


def _rule(number: int, written: dict[str, Any]) -> Rule:
    try:
        table = _known(written, ("name", "decision", *_FIELDS))
        fields = {key: _patterns(key, table[key]) for key in _FIELDS if key in table}
        if "effect" in fields:
            effects = (*_EFFECTS.values(), "network")
            fields["effect"] = tuple(_choice("effect", each, effects) for each in fields["effect"])
        if any("/" in host for host in fields.get("host", ())):
            raise ValueError("a host is a name such as example.org, not a URL")
        if "verb" in fields:
            fields["verb"] = tuple(verb.lstrip("/") for verb in fields["verb"])
        decision = _choice("decision", table.get("decision"), (*DECISIONS, READ))
        _check_together(decision, fields)
        commands = tuple(map(command_pattern, fields.get("command", ())))
    except ValueError as error:
        raise ValueError(f"in rule {number}, {error}") from error
    summary = ", ".join(f"{key} {'|'.join(patterns)}" for key, patterns in fields.items())
    name = f"rule {number} ({table.get('name') or clip(summary, _LONGEST_NAME) or 'everything'})"
    return Rule(name, decision, fields, commands)


def _check_together(decision: str, fields: Mapping[str, tuple[str, ...]]) -> None:
    """A rule that could not be enforced in full is refused."""
    narrowing = [key for key in _EFFECTS_WITH if key in fields]
    if len(narrowing) > 1:
        raise ValueError(f"nothing has both a {' and a '.join(narrowing[:2])}, so write two rules")
    for key in narrowing:
        for effect in fields.get("effect", ()):
            if effect not in _EFFECTS_WITH[key]:
                raise ValueError(f"the effect {effect} has no {key}, so write two rules")
    if decision == READ:
        if "path" in fields or set(fields.get("effect", ())) - {"request", "shell"}:
            raise ValueError("only a request or a program can be marked as a read")
        if not fields.keys() & {"app", "action", "host", "command"}:
            raise ValueError("name the app, action, host or command that only reads")


def _known(table: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError("a key is given twice, in different letter case")
    for key in lowered:
        if key not in keys:
            raise ValueError(
                f"`{key}` is not one of {', '.join(keys)}.{did_you_mean(key, list(keys))}"
            )
    return lowered


def _choice(key: str, value: object, choices: tuple[str, ...]) -> str:
    if isinstance(value, str) and (word := value.strip().lower()) in choices:
        return word
    raise ValueError(f"{key} must be one of {', '.join(choices)}")


def _switch(key: str, table: dict[str, Any]) -> bool:
    if not isinstance(value := table.get(key, False), bool):
        raise ValueError(f"{key} must be true or false, without quotes")
    return value


def _patterns(key: str, value: object) -> tuple[str, ...]:
    values: list[Any] = value if isinstance(value, list) else [value]
    if not values or not all(isinstance(each, str) and each.strip() for each in values):
        raise ValueError(f"{key} must be a pattern or a list of them")
    return tuple(each.strip() for each in values)

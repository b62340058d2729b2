"""Adding a host's rules to the end of a policy file, where they are not in force already."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from string_runtime.cli.hosts.host import Fields
from string_runtime.errors import FormatError
from string_runtime.packages.config_edits import appended
from string_runtime.trust.effects import Intent
from string_runtime.trust.rules import DECISIONS, Denied, Rule, parse_policy


class NewRule(NamedTuple):
    """`name` says where it came from, and is shown in a refusal."""

    decision: str
    name: str
    fields: Fields

    @property
    def toml(self) -> str:
        lines = ["[[rule]]", f"decision = {_toml(self.decision)}", f"name = {_toml(self.name)}"]
        for key, patterns in self.fields.items():
            lines.append(f"{key} = {_toml(patterns[0] if len(patterns) == 1 else patterns)}")
        return "\n".join(lines) + "\n"

    @property
    def is_valid(self) -> bool:
        try:
            parse_policy(Path(), self.toml.encode())
        except (Denied, UnicodeError):
            return False
        return True

    def is_held_by(self, rules: Iterable[Rule]) -> bool:
        """Whether rules that are there, perhaps the user's own, are at least as strict."""
        strict = [
            rule for rule in rules if rule.decision in DECISIONS[DECISIONS.index(self.decision) :]
        ]
        if "app" not in self.fields:
            return any(self._is_within(rule) for rule in strict)
        (app,) = self.fields["app"]
        on_actions = [rule for rule in strict if rule.fields.keys() <= {"app", "action"}]
        return all(
            any(rule.covers(Intent("tool", app=app, action=action)) for rule in on_actions)
            for action in self.fields.get("action", ("*",))
        )

    def _is_within(self, rule: Rule) -> bool:
        return all(
            key in self.fields and set(self.fields[key]) <= set(patterns)
            for key, patterns in rule.fields.items()
        )


def _toml(value: object) -> str:
    """JSON spells strings and lists of them as TOML does, but for this one character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def policy_bytes(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def rules_in(path: Path) -> tuple[Rule, ...]:
    return parse_policy(path, policy_bytes(path)).rules


def with_rules(path: Path, rules: Sequence[NewRule]) -> bytes:
    """The file's new content."""
    text = policy_bytes(path).decode()
    for rule in rules:
        text = appended(text, f"\n{rule.toml}" if text else rule.toml)
    try:
        parse_policy(path, text.encode())
    except Denied as error:
        raise FormatError(f"No rule can be added to {path}: write each as [[rule]].") from error
    return text.encode()

"""What the policy says of the connections that a sandboxed program makes.

A rule counts here if it names the effect `network`, or a host and no effect. A host is closed
unless a rule of the user's own file allows it or asks about it, in every mode.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from fnmatch import fnmatchcase

from string_runtime.trust.effects import Connect, Intent, Send
from string_runtime.trust.policy import ALLOWED, POLICY, Policy, Verdict
from string_runtime.trust.rules import DECISIONS, PolicyFile, Rule

LOOPBACK = ("localhost", "127.0.0.1", "::1")
UNLISTED = Verdict("deny", "the sandbox")


class Network(Enum):
    """How a sandbox is connected."""

    SHARED = "the machine's own, since no host is held back"
    PROXY = "a proxy, for all but the sandbox's own loopback"
    PROXY_WITH_LOOPBACK = "a proxy, which may also lead to the machine's loopback"


def network_of(policy: Policy, intent: Intent) -> Network:
    rules = [(file, rule) for file, rule in _network_rules(policy) if rule.covers(intent)]
    opening = [rule for file, rule in rules if file is policy.files[0] and rule.decision != "deny"]
    is_held_back = any(rule.decision != "allow" for _, rule in rules)
    if not is_held_back and any(_is_for_any_host(rule) for rule in opening):
        return Network.SHARED
    if any(map(_may_match_loopback, opening)):
        return Network.PROXY_WITH_LOOPBACK
    return Network.PROXY


def judge_connection(policy: Policy, effect: Connect, intent: Intent) -> Verdict:
    request = Send("CONNECT", f"http://{effect.address}")
    verdicts: dict[str, Verdict] = {}
    is_listed = False
    for file, rule in _network_rules(policy):
        if rule.applies(request, intent, None, policy.home):
            is_own = file is policy.files[0]
            is_listed = is_listed or is_own
            by = f"{rule.name} of {POLICY if is_own else file.path}"
            verdicts.setdefault(rule.decision, Verdict(rule.decision, by))
    if "deny" in verdicts:
        return verdicts["deny"]
    if not is_listed:
        return UNLISTED
    return verdicts.get("ask", ALLOWED)


def _network_rules(policy: Policy) -> Iterator[tuple[PolicyFile, Rule]]:
    """Each without its `effect`, so that it matches a connection as it would a request."""
    for file in policy.files:
        for rule in file.rules:
            fields = dict(rule.fields)
            effects = fields.pop("effect", ())
            is_for_connections = "network" in effects or ("host" in fields and not effects)
            if is_for_connections and rule.decision in DECISIONS:
                yield file, replace(rule, fields=fields)


def _is_for_any_host(rule: Rule) -> bool:
    return rule.fields.keys() <= {"app", "action", "verb"}


def _may_match_loopback(rule: Rule) -> bool:
    patterns = [pattern.casefold() for pattern in rule.fields.get("host", ("*",))]
    patterns += [pattern.rpartition(":")[0] for pattern in patterns]  # without a port
    return any(fnmatchcase(name, pattern) for name in LOOPBACK for pattern in patterns)

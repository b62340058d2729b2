"""What descriptions say of signing in only by their words and names."""

import re
from collections.abc import Iterable

from string_runtime.sfmd.action import Action, Credential

# The word before the key, as in `required prefix "Token"` or `Bearer <key>`.
_WORD = r"(token|bearer|api-?key|jwt|key|ssws|bot)"
_PREFIXES = (
    re.compile(rf"""(?i)(?:prefix|prepend|preced|word)[\w ,:]{{0,20}}?["'`]{_WORD}[\s"'`]"""),
    re.compile(rf"""(?i)["'`]{_WORD} ?["'`] (?:prefix|followed|\[space)"""),
    re.compile(rf"(?i)prefix(?: is|:|[\w ]{{0,16}} with) {_WORD}\b"),
    re.compile(rf"""(?i)(?:["'`]|: |\A){_WORD} (?:[<{{\[$]|your[_-]|x{{3}}|\w*\d)"""),
)
_NO_PREFIX = re.compile(r"(?i)\b(?:no|not|don.t|without|omit)\b[^.]{0,30}(?:prefix|bearer)")
_SECOND_FACTOR = re.compile(r"(?i)sudo|otp|impersonat")
_LOGS_IN = re.compile(r"(?i)log[-_]?(?:in|on)(?!g)|sign[-_]?in(?!g)|authenticate")
_ISSUES_TOKEN = re.compile(r"(?i)(?:token|session|auth|jwt)s?(?:/create|/obtain)?/?$")
_PASSWORD = re.compile(r"(?i)pass(?:word|wd)?|(?:client_?)?secret")


def prefix_in(description: str) -> str:
    """The word that must stand before the key in `Authorization`, if exactly one is named."""
    if _NO_PREFIX.search(description):
        return ""
    matches = (found for pattern in _PREFIXES for found in pattern.finditer(description))
    words = {found[found.lastindex or 0].lower(): found[found.lastindex or 0] for found in matches}
    return words.popitem()[1] if len(words) == 1 else ""


def rank(way: Iterable[Credential]) -> int:
    """Headers come first. A key in the query ends up in logs, and many servers refuse it."""
    return max(map(_rank, way))


def _rank(credential: Credential) -> int:
    if credential.kind in ("bearer", "oauth") or credential.name.lower() == "authorization":
        return 0
    if _SECOND_FACTOR.search(credential.name):
        return 5
    return 1 + ("header", "basic", "cookie", "query").index(credential.kind)


def logs_in(action: Action) -> bool:
    """Whether it issues the credential, and so cannot be made to wait for it."""
    path = action.target.partition("//")[2].partition("/")[2] or action.target
    takes_password = any(_PASSWORD.fullmatch(each.key) for each in action.parameters)
    if action.verb == "POST" and _LOGS_IN.fullmatch(path.rstrip("/").rpartition("/")[2]):
        return True
    return takes_password and bool(_LOGS_IN.search(action.id) or _ISSUES_TOKEN.search(path))

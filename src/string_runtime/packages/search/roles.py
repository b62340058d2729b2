"""Whether an action is the plain list, get, create, edit or delete of some noun.

An HTTP action tells by its method and route, and any other by the verb in its id.
"""

import re
from typing import NamedTuple

from string_runtime.memory import large_cache
from string_runtime.text.terms import terms

# What each does, in the order in which a caller who names only the noun is likely to want it.
DEEDS = ("list", "get", "create", "edit", "delete")

_BY_METHOD = {"GET": "get", "POST": "create", "PUT": "edit", "PATCH": "edit", "DELETE": "delete"}
_SPELLINGS = {
    "list": "list search filter query find all",
    "get": "get read show view fetch describe retrieve",
    "create": "create add new insert",
    "edit": "edit update modify patch set",
    "delete": "delete remove destroy",
}
_BY_TERM = {term: deed for deed, verbs in _SPELLINGS.items() for term in terms(verbs)}
_SAYS_NOTHING = re.compile(r"(api|rest|v?\d[\w.]*)?")
_SUFFIX = re.compile(r"\.(json|xml|\{\w+\})$")
_PLURAL = re.compile(r"[^su]s$")


class ActionRole(NamedTuple):
    """`noun` holds the terms of what it acts on, and `context` those of what that belongs to."""

    deed: str = ""
    noun: frozenset[str] = frozenset()
    context: frozenset[str] = frozenset()


@large_cache(maxsize=10_000)
def role_of(action: str, method: str, route: str) -> ActionRole:
    named = named_steps(route)
    if not named:
        return _role_by_name(action)
    last = _role_by_name(named[-1])
    if last.deed and last.noun:
        # As in `/users.list` or `/GetUser`.
        return last._replace(context=_terms_of(named[:-1]))
    if last.deed and len(named) > 1:
        # As in `POST /runs/filter`.
        return ActionRole(last.deed, _terms_of(named[-2:-1]), _terms_of(named[:-2]))
    deed = _BY_METHOD.get(method, "")
    picks_one = "/{" in route.rpartition(named[-1])[2]
    if deed == "get" and _PLURAL.search(named[-1]) and not picks_one:
        deed = "list"
    elif deed == "create" and picks_one:
        deed = "edit"
    return ActionRole(deed, _terms_of(named[-1:]), _terms_of(named[:-1]))


def named_steps(route: str) -> list[str]:
    """Those that are neither a placeholder nor a version."""
    steps = [_SUFFIX.sub("", step) for step in route.split("/") if step]
    return [step for step in steps if "{" not in step and not _SAYS_NOTHING.fullmatch(step)]


def _role_by_name(name: str) -> ActionRole:
    held = _pieces(name)
    verb = next((term for term in held[:1] + held[-1:] if term in _BY_TERM), None)
    if verb is None:
        return ActionRole()
    deed = _BY_TERM[verb]
    if deed == "get" and _PLURAL.search(name):
        deed = "list"
    return ActionRole(deed, frozenset(held) - {verb})


def _terms_of(steps: list[str]) -> frozenset[str]:
    return frozenset(_pieces(" ".join(steps)))


def _pieces(name: str) -> list[str]:
    """Its terms, without the one that `getUser` also is as a whole."""
    return terms(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))

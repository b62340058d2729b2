"""An action as a Python method: finding it by that name, and naming its arguments.

Whatever does not fit is answered with the nearest signature, so that the next try is right.
"""

import re
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from difflib import get_close_matches
from keyword import iskeyword
from typing import NamedTuple
from urllib.parse import urlencode

from string_runtime.actions.finding import UnknownAction, find_action
from string_runtime.actions.signature import python_name, signature
from string_runtime.calls.call import Call
from string_runtime.documents.page import Page, fetch
from string_runtime.errors import InvalidPayload, NotFound
from string_runtime.sfmd.action import Action
from string_runtime.sfmd.values import Value, as_text
from string_runtime.store.packages import Package
from string_runtime.text.terms import terms
from string_runtime.trust.origin import CALLER

_AS_IN_REQUESTS = ("json", "params", "headers")
_NEAREST = 3
_NAMESAKES = 5
_FLAG = re.compile(r"(?<![\w-])--(\w[\w-]*)")


def installed_apps(call: Call) -> dict[str, str]:
    """Each one's name, under its name in Python."""
    return {python_name(name): name for name, _ in call.packages.summaries()}


def package_named(call: Call, name: str) -> Package:
    packages = call.packages
    return packages.get(name) or packages.require(installed_apps(call).get(name, name))


async def find_method(call: Call, package: Package, name: str) -> tuple[Page, Action] | None:
    front = await fetch(call, package.uri, CALLER)
    try:
        return await find_action(call, front, name, in_topic=False)
    except UnknownAction:
        return None


async def no_such_method(call: Call, package: Package, name: str) -> NotFound:
    lines = [f"{python_name(package.name)} has no {name[:80]}. The nearest:"]
    async for action in _named_like(call, package, name, _NEAREST):
        lines.append(signature(package.name, action))
    return NotFound("\n".join(lines), f"/find {package.name} WORDS")


async def _named_like(call: Call, package: Package, name: str, most: int) -> AsyncIterator[Action]:
    known = call.packages.action_ids(package.name)
    wanted = set(terms(name))

    def shared_words(action_id: str) -> tuple[int, int]:
        words = set(terms(action_id))
        return -len(words & wanted), len(words - wanted)

    misspelt = get_close_matches(name, known, n=1, cutoff=0.85)
    for action_id in list(dict.fromkeys([*misspelt, *sorted(known, key=shared_words)]))[:most]:
        if found := await find_method(call, package, action_id):
            yield found[1]


def named_values(
    action: Action, positionals: Sequence[Value], keywords: Mapping[str, Value]
) -> dict[str, Value]:
    """By the parameters' own names. Positionals go in the signature's order: the required first."""
    names = _by_keyword(action)
    in_order = sorted(action.parameters, key=lambda each: not each.needed)
    last = positionals[-1] if positionals else None
    takes_it = any(each.takes_json for each in in_order[len(positionals) - 1 : len(positionals)])
    if isinstance(last, dict) and not takes_it:
        # `app.create({"title": …})` spells the keywords as one object.
        positionals, keywords = positionals[:-1], {**last, **keywords}
    if len(positionals) > len(in_order):
        raise InvalidPayload(f"It takes at most {len(in_order)} arguments.")
    values = {each.name: value for each, value in zip(in_order, positionals, strict=False)}
    for keyword, value in keywords.items():
        if keyword not in names:
            raise InvalidPayload(f"It takes no {keyword[:60]}.")
        if names[keyword] in values:
            raise InvalidPayload(f"{keyword} is given twice.")
        values[names[keyword]] = value
    return values


def _by_keyword(action: Action) -> dict[str, str]:
    """Each parameter's own name, under every keyword that it answers to."""
    names: dict[str, str] = {}
    for each in action.parameters:
        names |= dict.fromkeys((python_name(each.key), each.key), each.name)
    for each in action.parameters:
        names |= dict.fromkeys((python_name(each.name), each.name), each.name)
    return names


async def with_signature(
    call: Call, package: Package, action: Action, keywords: Collection[str], error: InvalidPayload
) -> InvalidPayload:
    """A complaint about flags, said of keywords. They may be those of a namesake."""
    cause = _FLAG.sub(lambda flag: python_name(flag[1]), error.message.partition("\n")[0])
    lines = [cause, signature(package.name, action, whole=True)]
    if not set(keywords) <= _by_keyword(action).keys():
        async for other in _named_like(call, package, action.id, _NAMESAKES):
            if other.verb == action.verb and set(keywords) <= _by_keyword(other).keys():
                lines.append(f"This one takes them: {signature(package.name, other)}")
                break
    return InvalidPayload("\n".join(lines))


class PathRequest(NamedTuple):
    """A call such as `shop.get(path, …)`, as `run_path` takes it."""

    path: str
    values: dict[str, Value]
    body: Value
    headers: dict[str, str]


def path_request(method: str, path: str, body: Value, values: dict[str, Value]) -> PathRequest:
    """`json=`, `params=` and `headers=` mean what they do in requests, if they are objects."""
    values = {
        _unescaped(name): value
        for name, value in values.items()
        if value is not None or name not in _AS_IN_REQUESTS
    }
    # These are taken first, since a body may have members of the same names.
    headers, query = _take_object(values, "headers"), _take_object(values, "params")
    is_json = isinstance(values.get("json"), dict | list)
    if is_json:
        body = values.pop("json")
    # Keywords of a GET or a DELETE are its query, so there `json=` has to stay the body.
    # So does an empty object, which has no members to stand for it.
    stays_whole = is_json and (method in ("GET", "DELETE") or not (body or values))
    if isinstance(body, dict) and not stays_whole:
        values = body | values
        body = None
    if query:
        pairs = [(name, as_text(each)) for name in query for each in _as_list(query[name])]
        path += ("&" if "?" in path else "?") + urlencode(pairs)
    texts = {name: as_text(value) for name, value in headers.items()}
    return PathRequest(path, values, body, texts)


def _unescaped(name: str) -> str:
    """`from_` is how Python must spell `from`."""
    return name[:-1] if name.endswith("_") and iskeyword(name[:-1]) else name


def _take_object(values: dict[str, Value], name: str) -> dict[str, Value]:
    taken = values.get(name)
    if not isinstance(taken, dict):
        return {}
    del values[name]
    return taken


def _as_list(value: Value) -> list[Value]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]

"""Taking URL fields and empty fields out of a value, and remembering their names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import TypeAlias

from string_runtime.sfmd.values import Number, Value, as_json

# A leaf is a string behind a `"`, or the JSON text of any other scalar. Equal nodes therefore
# compare equal and have one repr, and `1` is never `"1"`.
Node: TypeAlias = str | list["Node"] | dict[str, "Node"]
# The keys that lead to a field, whichever rows they pass through.
Field = tuple[str, ...]

_URL = re.compile(r"https?://\S+")
_URL_MARK = "(URL)"
_DEEPEST = 32
# A path is written again for each thing below it.
_LONGEST_PATH = 400


class TooDeep(ValueError):
    """Nested past what the notation makes readable."""


def is_url(value: Value) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, str) and is_url(item) for item in value)
    return isinstance(value, str) and _URL.fullmatch(value) is not None


class Members(dict[str, Node]):
    """What is left of an object. `order` has all its keys, so that columns keep their places."""

    __slots__ = ("order",)
    order: Iterable[str]


class Pruned:
    """`node` is what is left. Items of a list always stay, so that positions hold.

    A `marked` field leaves a mark in place of its URLs.
    """

    def __init__(self, value: Value, *, keep_urls: bool, marked: Collection[Field] = ()) -> None:
        self.urls: dict[Field, int] = {}
        self.empty: dict[Field, None] = {}
        self.shown: set[Field] = set()
        self.leaves = 0
        self._keep_urls = keep_urls
        self._marked = marked
        self._url_count = 0
        self._objects: Counter[Field] = Counter()
        self._only_urls: Counter[Field] = Counter()
        self.node = self._prune(value, (), 0)

    def uneven_urls(self) -> set[Field]:
        """The fields that hold only URLs in some rows, and nothing or something else in others."""
        counts = self._only_urls.items()
        return {field for field, count in counts if count < self._objects[field[:-1]]}

    def _prune(self, value: Value, field: Field, depth: int) -> Node:
        if depth > _DEEPEST:
            raise TooDeep
        if isinstance(value, dict | list) and sum(map(len, field)) > _LONGEST_PATH:
            raise TooDeep
        if isinstance(value, dict):
            return self._members(value, field, depth + 1)
        if isinstance(value, list):
            return [self._prune(item, field, depth + 1) for item in value]
        self.leaves += 1
        if isinstance(value, Number):
            return value
        return '"' + value if isinstance(value, str) else as_json(value)

    def _members(self, members: dict[str, Value], parent: Field, depth: int) -> Node:
        kept = Members()
        kept.order = members
        self._objects[parent] += 1
        for key, value in members.items():
            field, urls_before = (*parent, key), self._url_count
            if not value and value is not False:
                self.empty[field] = None
            elif not self._keep_urls and is_url(value):
                self.urls[field] = self.urls.get(field, 0) + 1
                self._url_count += 1
            elif node := self._prune(value, field, depth):
                kept[key] = node
                self.shown.add(field)
            if key not in kept and self._url_count > urls_before:
                self._only_urls[field] += 1
                if field in self._marked:
                    kept[key] = _URL_MARK
                    self.shown.add(field)
        return kept

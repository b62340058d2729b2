"""The ways in which APIs split a list into pages, recognised by names. Nothing here has effects.

`Controls` are the parameters of a request that choose a page. `Signs` are what a reply says of its
place in the list. Names are compared in lower case and without punctuation.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from string_runtime.sfmd.action import Action, Parameter

Keys = tuple[str, ...]

_SIZE = re.compile(
    r"(page|paging|pagination|query|sysparm)?(limit|size|count|top|take|first|rows|num|len|length)"
    r"|(results|items|records|hits|rows|count)?perpage|batchsize|resultlimit"
    r"|(max|maximum|num|numberof)(results?|items|records|rows|count|entries|keys|hits|pagesize)?"
)
_PAGE = re.compile(r"(current|start|paging|pagination)?page(number|num|no|nr|index)?")
_OFFSET = re.compile(
    r"(page|paging|pagination|start|result|sysparm)?(offset|skip)(count)?"
    r"|start(at|index|row|position|record)|first(result|record)"
)
# Often a time, so an offset only beside a size.
_LOOSE_OFFSET = re.compile(r"start|from")
_CURSOR = re.compile(
    r"(next)?(page|paging|pagination|continuation|skip|starting|start|next|scroll)"
    r"(token|cursor|marker|key|id)|(page|after)?(cursor|after)|marker|continue|continuation"
    r"|next(page)?|bookmark|exclusivestart\w+|start(ing)?after|(after|since|last|from|max)id"
)
_LAST_ID = re.compile(r"(page|start|starting)?after|(after|since|last|from)id|since|marker")

_ROWS = re.compile(
    r"items|data|results?|values?|records|rows|entries|entry|elements|hits|content|list|objects"
    r"|resources|nodes|edges|docs|documents|features"
)
_NOT_ROWS = re.compile(
    r"links?|errors?|warnings?|included|includes|facets|aggregations|schemas|unreachable|sort"
    r"|filters?|columns|meta|metadata|pagination|paging|sortby|orderby"
)
_ABOUT_PAGES = re.compile(
    r"links?|(response|result|list|search|page)?(meta|metadata|info|context|details)|pag\w+"
    r"|cursors?|next\w*|total|summary|navigation"
)
_NEXT = re.compile(
    r"(odata|pagination|ms)?next(page|records|results|continuation)?"
    r"(link|url|uri|href|path|token|cursor|marker|key|offset|id|start|startat|number|after)?"
    r"|(end|after)cursor|after(url)?|(ms)?continuation(token)?|continue|paginationtoken"
    r"|lastevaluated\w+|scrollid|skiptoken"
)
_HAS_MORE = re.compile(
    r"hasmore\w*|hasnext(page)?|more(results|items|records|available)?|moreitemsincollection"
    r"|(is)?truncated"
)
_IS_LAST = re.compile(r"islast(page)?|last(page)?|done|endofstream")
_TOTAL = re.compile(
    r"(wp|pagination|meta)?total(count|results?|items|records|entries|elements|size|hits|rows"
    r"|resultcount|recordcount|itemcount|value)?|odatacount|numfound|nbhits|numbermatched"
)
_PAGE_COUNT = re.compile(r"(wp|pagination)?(totalpages|pagecount)|(num|nb|numberof)?pages|lastpage")
_POSITIONS = ("page", "offset", "cursor")
_IDENTITY = ("id", "sha", "uuid")
_FAILURE = ("error", "errors", "errormessage", "message")
_MOST_OTHER_MEMBERS = 8
_DEEPEST = 3
_ADDRESS = re.compile(
    r"https?://|\?|/[^?]*\?|/[\w.-]+/|[\w./-]+\?[\w$%\[\].-]+=|/[\w-]+\.[a-z]+$", re.IGNORECASE
)
_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_REL_NEXT = re.compile(r"""\brel\s*=\s*(?:"[^"]*\bnext\b[^"]*"|'?next\b)""", re.IGNORECASE)
_RANGE_TOTAL = re.compile(r"(?:items |\w+s )?(?:\d+-\d+|\*)/(\d{1,15})")
_COUNT = re.compile(r"[0-9]{1,15}")


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def count_in(value: object) -> int | None:
    """A whole number, whether it came as one or as text."""
    if isinstance(value, int | str) and _COUNT.fullmatch(str(value)):
        return int(value)
    return None


class Controls(NamedTuple):
    """An action's parameters for the size of a page, and for where it starts."""

    size: Parameter | None = None
    page: Parameter | None = None
    offset: Parameter | None = None
    cursors: tuple[Parameter, ...] = ()

    @property
    def positions(self) -> list[Parameter]:
        return [each for each in (self.page, self.offset, *self.cursors) if each]


def controls_of(action: Action) -> Controls:
    """Those that the action's `paging:` line states, and otherwise those that their names show."""
    stated = dict(action.paging)
    if "none" in stated:
        return Controls()
    named = {each.name: each for each in action.parameters}
    in_path = action.target.partition("?")[0]
    free = [
        (plain_name(each.key), each)
        for each in action.parameters
        if each.type in ("string", "integer", "number", "json")
    ]

    def first(pattern: re.Pattern[str], types: Sequence[str] = ()) -> Parameter | None:
        for name, each in free:
            # `/wiki/{page}` names a page of another kind.
            is_a_name = f"{{{each.name}}}" in in_path and each.type == "string"
            if pattern.fullmatch(name) and not is_a_name and (not types or each.type in types):
                return each
        return None

    size = named.get(stated.get("size", "")) or first(_SIZE, ("integer", "number")) or first(_SIZE)
    if stated.keys() & _POSITIONS:
        page, offset, cursor = (named.get(stated.get(key, "")) for key in _POSITIONS)
        return Controls(size, page, offset, (cursor,) if cursor else ())
    offset = first(_OFFSET)
    if size and not offset:
        offset = first(_LOOSE_OFFSET, ("integer", "number"))
    cursors = [each for name, each in free if _CURSOR.fullmatch(name) and not each.needed]
    # A token comes before an id, and `after` may be a date.
    cursors.sort(key=lambda each: bool(_LAST_ID.fullmatch(plain_name(each.key))))
    cursors = [each for each in cursors if "date" not in each.shape]
    return Controls(size, first(_PAGE), offset, tuple(cursors))


def takes_last_id(parameter: Parameter) -> bool:
    return bool(_LAST_ID.fullmatch(plain_name(parameter.key)))


@dataclass(slots=True)
class Signs:
    """What a reply says of its place in a list.

    rows:      None when it holds no list.
    address:   That of the next page.
    token:     The next page's cursor or number, and `token_key` the name under which it came.
    more:      Whether a page follows, where the reply says so in any way.
    page, offset:  The reply's own position, each with the name under which it came.
    is_record: It looks like one thing that holds a list, such as an order with its lines.
    if_whole:  As in `Paging`.
    """

    rows_at: Keys = ()
    rows: list[Any] | None = None
    address: str = ""
    token: Any = None
    token_key: str = ""
    last_id: Any = None
    more: bool | None = None
    total: int | None = None
    pages: int | None = None
    page: tuple[str, int] | None = None
    offset: tuple[str, int] | None = None
    is_record: bool = False
    has_failed: bool = False
    if_whole: list[tuple[Keys, Any]] = field(default_factory=list)
    echoes: dict[str, Any] = field(default_factory=dict)


def read_signs(
    data: Any, headers: Iterable[tuple[str, str]], stated: dict[str, str], rows_at: Keys | None
) -> Signs:
    """`rows_at` is where the page before had its rows, if there was one."""
    signs = Signs()
    if "rows" in stated:
        rows_at = _keys(stated["rows"])
    if rows_at is not None and isinstance(dig(data, rows_at), list):
        signs.rows_at, signs.rows = rows_at, dig(data, rows_at)
    elif lists := [*_lists(data, ())]:
        signs.rows_at, signs.rows = max(lists, key=_likeness_to_rows)
    if isinstance(data, dict):
        _read_members(signs, data)
        signs.if_whole += _members_if_whole(data, (), signs.rows_at)
    for name, value in headers:
        _read_header(signs, name.lower(), value)
    if "total" in stated:
        signs.total = count_in(dig(data, _keys(stated["total"])))
    if "next" in stated:
        signs.address, signs.token, signs.more = "", None, None
        _note_next(signs, stated["next"], dig(data, _keys(stated["next"])))
        if signs.address or signs.token is not None:
            signs.if_whole.append((_keys(stated["next"]), None))
    if signs.more is None and (signs.address or signs.token is not None):
        signs.more = True
    elif signs.more is None and signs.token_key:
        signs.more = False
    return signs


def has_a_list(data: Any) -> bool:
    """Whether anything in it could be rows."""
    return next(_lists(data, ()), None) is not None


def dig(data: Any, keys: Keys) -> Any:
    for key in keys:
        if not isinstance(data, dict):
            return None
        data = data.get(key)
    return data


def _keys(path: str) -> Keys:
    return tuple(key for key in path.split(".") if key)


def _lists(data: Any, keys: Keys) -> Iterator[tuple[Keys, list[Any]]]:
    if isinstance(data, list):
        yield keys, data
    elif isinstance(data, dict) and len(keys) < _DEEPEST:
        for key, member in data.items():
            if isinstance(member, list | dict) and not _NOT_ROWS.fullmatch(plain_name(key)):
                yield from _lists(member, (*keys, key))


def _likeness_to_rows(candidate: tuple[Keys, list[Any]]) -> tuple[int, bool, bool, int]:
    keys, rows = candidate
    are_records = bool(rows) and isinstance(rows[0], dict)
    return -len(keys), has_usual_name(keys), are_records, len(rows)


def has_usual_name(rows_at: Keys) -> bool:
    """Whether the list is the whole body, or has a name such as `items`."""
    return not rows_at or bool(_ROWS.fullmatch(plain_name(rows_at[-1])))


def _members(data: dict[str, Any], rows_at: Keys, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The members beside the rows, and those of objects such as `meta` and `links`."""
    for key, value in data.items():
        name = plain_name(key)
        if isinstance(value, list):
            if name in ("link", "links"):
                yield from _listed_links(value)
        elif not isinstance(value, dict) or name.startswith("lastevaluated"):
            yield key, value
        elif rows_at[:1] == (key,):
            yield from _members(value, rows_at[1:], depth + 1)
        elif _ABOUT_PAGES.fullmatch(name) and depth < _DEEPEST:
            for inner, member in _members(value, (), depth + 1):
                yield _qualified(key, inner), member


def _qualified(outer: str, inner: str) -> str:
    """`next.href` is a next address, and `page.number` a page's number."""
    name = plain_name(outer)
    if name.startswith("next") and plain_name(inner) == "page":
        return "next_page"
    is_part = name == "page" and plain_name(inner) == "number"
    if name.startswith("next") or name == "total" or is_part:
        return f"{outer}_{inner}"
    return inner


def _listed_links(links: list[Any]) -> Iterator[tuple[str, Any]]:
    for link in links:
        if isinstance(link, dict) and "next" in (link.get("rel"), link.get("relation")):
            yield "next", link.get("href") or link.get("url") or link.get("uri")


def _members_if_whole(data: dict[str, Any], at: Keys, rows_at: Keys) -> Iterator[tuple[Keys, Any]]:
    """The members that tell of further pages, each with its value in a list of one page."""
    for key, value in data.items():
        name, keys = plain_name(key), (*at, key)
        if keys == rows_at:
            continue
        if isinstance(value, bool):
            if _IS_LAST.fullmatch(name):
                yield keys, True
            elif _HAS_MORE.fullmatch(name) or _NEXT.fullmatch(name):
                yield keys, False
        elif value and _NEXT.fullmatch(name):
            yield keys, None
        elif isinstance(value, int) and value > 1 and _PAGE_COUNT.fullmatch(name):
            yield keys, 1
        elif isinstance(value, list) and name in ("link", "links"):
            yield keys, []
        elif isinstance(value, dict) and len(keys) <= _DEEPEST:
            holds_rows = keys == rows_at[: len(keys)]
            if holds_rows or _ABOUT_PAGES.fullmatch(name):
                yield from _members_if_whole(value, keys, rows_at)


def _read_members(signs: Signs, data: dict[str, Any]) -> None:
    others = 0
    for key, value in _members(data, signs.rows_at):
        if not _note(signs, key, value) and key in data:
            others += 1
    holder = dig(data, signs.rows_at[:-1])
    has_identity = any(key in each for key in _IDENTITY for each in (data, holder))
    signs.is_record = has_identity or others > _MOST_OTHER_MEMBERS
    signs.has_failed = any(value and plain_name(key) in _FAILURE for key, value in data.items())
    # `count` is as often the size of this page as that of the list.
    count = count_in(signs.echoes.get("count"))
    if signs.total is None and count and signs.token_key and count > len(signs.rows or ()):
        signs.total = count


def _read_header(signs: Signs, name: str, value: str) -> None:
    if name == "link":
        for address, parameters in _LINK.findall(value):
            if _REL_NEXT.search(parameters):
                signs.address = address
            elif re.search(r"\brel\s*=\W*(prev|first|last)", parameters):
                signs.token_key = signs.token_key or "link"
    elif name == "content-range":
        if not value.startswith("bytes") and (found := _RANGE_TOTAL.fullmatch(value)):
            signs.total = int(found[1])
    elif name.startswith(("x-", "total", "next", "pagination")):
        truths = {"true": True, "false": False}
        _note(signs, name.removeprefix("x-"), truths.get(value, value))


def _note(signs: Signs, key: str, value: Any) -> bool:
    """Take in one member or header, and tell whether it was about paging."""
    name, count = plain_name(key), count_in(value)
    signs.echoes.setdefault(name, value)
    if isinstance(value, bool) and _HAS_MORE.fullmatch(name):
        signs.more = value
    elif isinstance(value, bool) and _IS_LAST.fullmatch(name):
        signs.more = not value
    elif _NEXT.fullmatch(name):
        _note_next(signs, key, value)
    elif name == "lastid":
        signs.last_id = value
    elif count is None:
        return False
    elif _TOTAL.fullmatch(name):
        signs.total = count
    elif _PAGE_COUNT.fullmatch(name):
        signs.pages = count
    elif _PAGE.fullmatch(name):
        signs.page = (key, count)
    elif _OFFSET.fullmatch(name) or name == "start":
        signs.offset = (key, count)
    else:
        return bool(_SIZE.fullmatch(name))
    return True


def _note_next(signs: Signs, key: str, value: Any) -> None:
    is_token = re.search("token|cursor|marker|key", plain_name(key))
    if value is True:
        signs.more = True
    elif not value or value in (-1, "0"):
        signs.token_key = signs.token_key or key
    elif isinstance(value, str) and _ADDRESS.match(value) and not is_token:
        signs.address = signs.address or value
        signs.token_key = signs.token_key or key
    elif signs.token is None:
        signs.token, signs.token_key = value, key

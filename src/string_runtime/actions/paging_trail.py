"""From one page of a list to the request for the next. Nothing here has effects.

What the server says of a next page comes first. Without that, pages are counted until one comes
short or empty, since a server may give fewer rows than were asked for. A guess is checked against
the rows that it brings, so a wrong one ends in an error, and never in a loop or an early end.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from string_runtime.actions.paging_styles import (
    Controls,
    Keys,
    Signs,
    controls_of,
    count_in,
    has_a_list,
    has_usual_name,
    plain_name,
    read_signs,
    takes_last_id,
)
from string_runtime.body import MIB, Body
from string_runtime.calls.result import Following, Paging, Result
from string_runtime.documents.page import Page
from string_runtime.effects.http.request import Headers, encode_url
from string_runtime.errors import LoadError
from string_runtime.sfmd.action import Action, Parameter
from string_runtime.sfmd.action_writer import parameter_name
from string_runtime.sfmd.values import Number, Value, as_json, as_text, parse_json
from string_runtime.trust.origin import CALLER, Origin
from string_runtime.workers import in_worker

_LARGEST_SIZE = 1000
_LARGE_REPLY = 2 * MIB
_REMEMBERED = 32
_ROUND = 10
_DEFAULT_IN_WORDS = re.compile(r"(?i)\bdefaults?(?: is| to|:)? `?(\d{1,6})\b")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
# A POST is sent again on a mere guess only if its name says that it reads.
_READING = frozenset(
    {"list", "search", "filter", "query", "find", "get", "read", "fetch", "describe", "paginate"}
    | {"history", "lookup", "browse", "scan", "retrieve", "select"}
)
_WRITING = frozenset({"create", "add", "update", "set", "delete", "remove", "send", "claim"})


class Progress(NamedTuple):
    """How far a list has been read.

    rows:      Those before the next page; None if the caller began at an unknown place.
    widest:    The most rows that a page has had.
    marks:     Fingerprints of the first and the latest pages, and of the requests for them.
    last_row:  The fingerprint of the row that the next page should follow.
    is_sure:   The server has said that more rows exist.
    is_led:    The server named the next page, so a reply that names none is the last.
    on_trial:  The parameter whose number is one too low if the server counts from 1.
    """

    pages: int = 0
    rows: int | None = 0
    widest: int = 0
    rows_at: Keys | None = None
    total: int | None = None
    marks: tuple[str, ...] = ()
    last_row: str = ""
    is_sure: bool = False
    is_led: bool = False
    on_trial: str = ""


@dataclass(frozen=True, slots=True)
class Trail(Following):
    """The call that gives a page: an action with `values`, sent to `address` if there is one.

    source:      The document that declares the action, or the origin of an opened address.
    stands_for:  As for the `Intent` of a path that no action describes.
    verb:        That of the first page. To the policy, each later one is fetched by it too.
    is_lost:     Rows remain, but no request is known to bring them.
    """

    source: Page | Origin
    action: Action
    values: Mapping[str, Value] = field(default_factory=dict)
    config: str | None = None
    stands_for: tuple[str, ...] = ()
    verb: str = "open"
    all_rows: bool = False
    chosen: bool = False
    address: str = ""
    is_lost: bool = False
    progress: Progress = field(default_factory=Progress)


class CountsFromOne(Exception):
    """The page on trial repeated rows. `trail` asks for the one after it."""

    def __init__(self, trail: Trail) -> None:
        self.trail = trail


def largest_size(action: Action) -> dict[str, Value]:
    """The argument that asks for as many rows as the action declares that it allows."""
    controls = controls_of(action)
    size = controls.size
    if not size or size.type not in ("integer", "number") or not _only_reads(action):
        return {}
    if not controls.positions and plain_name(size.key) not in ("limit", "perpage", "pagesize"):
        return {}
    allowed = [count_in(each) or 0 for each in (size.maximum, *size.choices)]
    most = max(allowed) if size.choices else min(max(allowed), _LARGEST_SIZE)
    return {size.name: Number(most)} if most else {}


def is_chosen(action: Action, given: set[str]) -> bool:
    """Whether the parameters that the caller gave pick out one page."""
    controls = controls_of(action)
    picking = (each for each in (controls.size, *controls.positions) if each)
    return any(each.name in given and not each.needed for each in picking)


def with_paging(trail: Trail, url: str, result: Result) -> Result:
    """`result`, which `trail` fetched from `url`, with its place in a list if it has one."""
    if result.body.size > _LARGE_REPLY:
        paging, is_array = _paging_in_worker(trail, url, result)
    else:
        paging, is_array = _paging_in(trail, url, result.body, result.headers)
    if paging and not paging.rows_at and not is_array:
        # Some servers leave the list out of an empty page.
        result = result._replace(body=Body.of("[]"))
    if paging and not paging.following and not paging.chosen:
        total, given = paging.total or 0, paging.through
        if given is not None and given < total:
            notice = f"The server counts {total:,} rows, but gave {given:,} and no next page."
            result = result._replace(notices=(*result.notices, notice))
    return result._replace(paging=paging)


def _paging_in(trail: Trail, url: str, body: Body, headers: Headers) -> tuple[Paging | None, bool]:
    """Also whether the body is a JSON array."""
    try:
        data = json.loads(body.text(), strict=False)
    except (ValueError, RecursionError):
        return None, False
    return paging_of(trail, url, data, headers), isinstance(data, list)


def _paging_in_worker(trail: Trail, url: str, result: Result) -> tuple[Paging | None, bool]:
    """The trail's source plays no part, and stays here."""
    arguments = replace(trail, source=CALLER), url, result.body, result.headers
    try:
        paging, is_array = in_worker(_paging_in, *arguments, when=True)
    except CountsFromOne as counted:
        raise CountsFromOne(replace(counted.trail, source=trail.source)) from None
    if paging and isinstance(paging.following, Trail):
        paging = replace(paging, following=replace(paging.following, source=trail.source))
    return paging, is_array


def paging_of(trail: Trail, url: str, data: Any, headers: Headers) -> Paging | None:
    """What the JSON `data`, which `trail` fetched from `url`, is a page of; None if of nothing."""
    action, before = trail.action, trail.progress
    stated, controls = dict(action.paging), controls_of(action)
    if "none" in stated or action.verb not in ("GET", "POST", "QUERY"):
        return None
    if not (before.pages or stated or controls.cursors or has_a_list(data)):
        return None  # Most replies are one record, whose members need not be read for signs.
    signs = read_signs(data, headers, stated, before.rows_at)
    _take_echoed_cursor(trail, controls, signs)
    if not before.pages and not _is_a_page(trail, controls, signs):
        return None
    if signs.rows is None and (signs.has_failed or signs.is_record or not isinstance(data, dict)):
        raise LoadError(f"Page {before.pages + 1} holds no rows: {json.dumps(data)[:200]}")
    return paging_by_signs(trail, url, signs)


def paging_by_signs(trail: Trail, url: str, signs: Signs) -> Paging:
    """For a reply that is known to be a page."""
    action, before = trail.action, trail.progress
    controls = controls_of(action)
    rows = signs.rows or []
    _refuse_repeats(trail, rows)
    progress = _advanced(trail, controls, signs, rows)
    following = _following(replace(trail, progress=progress), url, controls, signs, before.widest)
    if following and not rows and request_mark(following) == request_mark(trail):
        following = None  # A feed that has nothing new points to the place where it will go on.
    return Paging(
        signs.rows_at,
        progress.total,
        following,
        trail.chosen,
        len(rows),
        progress.rows,
        _only_reads(action),
        tuple(signs.if_whole),
    )


def _take_echoed_cursor(trail: Trail, controls: Controls, signs: Signs) -> None:
    """Some servers give the next cursor under the name of the parameter that takes it."""
    for parameter in controls.positions:
        value = signs.echoes.get(plain_name(parameter.key))
        is_number = parameter not in controls.cursors and count_in(value) is not None
        if signs.token_key or signs.address or is_number or not isinstance(value, str):
            continue
        if value and value != trail.values.get(parameter.name):
            signs.token, signs.token_key = value, parameter.key
            signs.more = signs.more is not False


def _is_a_page(trail: Trail, controls: Controls, signs: Signs) -> bool:
    is_led = bool(signs.more and (signs.address or signs.token is not None))
    if signs.rows is None:
        return is_led and bool(controls.cursors) and not signs.is_record and not signs.has_failed
    if trail.action.paging:
        return True
    is_counted = signs.total is not None or signs.pages is not None
    if signs.is_record:
        return bool(controls.positions) and bool(signs.more or (is_counted and signs.offset))
    if trail.action.verb == "POST" and not _only_reads(trail.action):
        return bool(controls.positions)
    if controls.positions or signs.more is not None:
        return True
    has_usual_total = signs.total is not None and count_in(signs.echoes.get("total")) is None
    is_placed = signs.page or signs.offset or controls.size or not signs.rows_at
    is_limited = controls.size and has_usual_name(signs.rows_at)
    return bool(has_usual_total or is_limited or (is_counted and is_placed))


def _only_reads(action: Action) -> bool:
    if action.verb in ("GET", "QUERY") or action.read_only or action.paging:
        return True
    if action.verb != "POST":
        return False
    last_segment = action.target.partition("?")[0].rstrip("/").rpartition("/")[2]
    words = {word.lower() for word in _WORD.findall(f"{action.id} {last_segment}")}
    return bool(words & _READING) and not words & _WRITING


def _usual_size(trail: Trail, controls: Controls) -> int | None:
    """The size that was asked for, or else the one that the server is said to use."""
    if not controls.size:
        return None
    if controls.size.name in trail.values:
        return count_in(trail.values[controls.size.name])
    return _default_of(controls.size)


def _default_of(parameter: Parameter) -> int | None:
    described = _DEFAULT_IN_WORDS.search(parameter.description)
    return count_in(parameter.default or (described and described[1]))


def _is_full(trail: Trail, controls: Controls, signs: Signs) -> bool:
    return bool(signs.rows) and len(signs.rows or ()) == _usual_size(trail, controls)


def _fingerprint(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(errors="replace"), digest_size=8).hexdigest()


def _identities(rows: list[Any]) -> list[Any]:
    """A row's other fields may change between two requests for it."""
    ids = [row.get("id") if isinstance(row, dict) else None for row in rows]
    are_distinct = None not in ids and len(set(map(repr, ids))) == len(ids) > 1
    return ids if are_distinct else rows


def _refuse_repeats(trail: Trail, rows: list[Any]) -> None:
    progress = trail.progress
    if not rows:
        return
    is_repeat = _fingerprint(_identities(rows)) in progress.marks
    if progress.on_trial and (is_repeat or _fingerprint(rows[0]) == progress.last_row):
        number = int(as_text(trail.values[progress.on_trial]))
        values = {**trail.values, progress.on_trial: Number(number + 1)}
        raise CountsFromOne(replace(trail, values=values, progress=progress._replace(on_trial="")))
    if is_repeat:
        raise LoadError(
            f"Page {progress.pages + 1} repeats earlier rows, so the list may be incomplete."
            " To take one page as it is, pass its size or number."
        )


def _advanced(trail: Trail, controls: Controls, signs: Signs, rows: list[Any]) -> Progress:
    before = trail.progress
    skipped = before.rows if before.pages else _rows_skipped(trail, controls)
    marks = (*before.marks, _fingerprint(_identities(rows)), request_mark(trail))
    if len(marks) > 2 * _REMEMBERED:
        marks = marks[:_REMEMBERED] + marks[-_REMEMBERED:]
    return Progress(
        pages=before.pages + 1,
        rows=None if skipped is None else skipped + len(rows),
        widest=max(before.widest, len(rows)),
        rows_at=before.rows_at if signs.rows is None else signs.rows_at,
        total=before.total if signs.total is None else signs.total,
        marks=marks,
        last_row=_fingerprint(rows[-1]) if rows else "",
        is_led=before.is_led,
    )


def request_mark(trail: Trail) -> str:
    return _fingerprint(trail.address + as_json(dict(trail.values)))


def _rows_skipped(trail: Trail, controls: Controls) -> int | None:
    if any(each.name in trail.values for each in controls.cursors):
        return None
    if controls.page and as_text(trail.values.get(controls.page.name)) not in ("", "0", "1"):
        return None
    if controls.offset and controls.offset.name in trail.values:
        return count_in(trail.values[controls.offset.name])
    return 0


def _following(
    trail: Trail, url: str, controls: Controls, signs: Signs, widest: int
) -> Trail | None:
    """`trail` has the progress made by this page, and `widest` is that of the pages before it."""
    progress, rows = trail.progress, signs.rows or []
    if signs.more is False:
        return None
    led = replace(trail, progress=progress._replace(is_sure=True, is_led=True))
    if signs.address:
        return replace(led, address=urljoin(url, encode_url(signs.address)))
    if signs.token is not None:
        return _with_value(led, _taker_of_token(controls, signs), signs.token)
    if progress.is_led and not signs.more:
        return None
    remain = signs.more or _rows_remain(progress, signs, _is_full(trail, controls, signs))
    if not rows and remain and progress.pages > 1:
        raise LoadError(f"Page {progress.pages} is empty, though the server counts more rows.")
    if not rows or remain is False:
        return None
    if remain is None and _is_short(trail, controls, len(rows), widest):
        return None
    trail = replace(trail, progress=progress._replace(is_sure=bool(remain)))
    counted = _counted_on(trail, controls, signs) if _only_reads(trail.action) else None
    if counted:
        return counted
    is_unasked_post = not _only_reads(trail.action) and not controls.cursors
    if remain or is_unasked_post or _is_full(trail, controls, signs):
        return replace(trail, is_lost=True)
    return None


def _rows_remain(progress: Progress, signs: Signs, is_full: bool) -> bool | None:
    """None where the reply's numbers do not tell. Some servers' `total` is that of the page."""
    is_size_of_page = progress.total == len(signs.rows or ()) and (is_full or progress.pages > 1)
    if progress.total is not None and progress.rows is not None and not is_size_of_page:
        return progress.rows < progress.total
    if signs.pages is not None and progress.rows is not None:
        return progress.pages < signs.pages
    return None


def _is_short(trail: Trail, controls: Controls, count: int, widest: int) -> bool:
    """A size that was asked for proves nothing, since the server may have a lower limit.

    Less than its default size ends the list, unless the number is round, as limits are, or the
    caller will walk all pages, and can as well ask for one more.
    """
    if count < widest:
        return True
    if trail.all_rows or count % _ROUND == 0:
        return False
    usual = controls.size and _default_of(controls.size)
    asked = _usual_size(trail, controls)
    return bool(usual and asked and count < min(usual, asked))


def _taker_of_token(controls: Controls, signs: Signs) -> Parameter:
    """`next_cursor` goes to `cursor`, and `nextPageToken` to `pageToken`."""
    stem = re.sub(r"(?i)^next[_.-]?(?=.)", "", signs.token_key)
    if signs.token_key[0].islower():
        stem = stem[0].lower() + stem[1:]
    for parameter in controls.positions:
        if plain_name(parameter.key) in (plain_name(stem), plain_name(signs.token_key)):
            return parameter
    if controls.positions:
        is_number = count_in(signs.token) is not None
        return controls.positions[0] if is_number else (*controls.cursors, *controls.positions)[0]
    if stem == "next":
        return Parameter("page" if count_in(signs.token) == 2 else "cursor")
    return Parameter(parameter_name(stem), wire_name=stem)


def _counted_on(trail: Trail, controls: Controls, signs: Signs) -> Trail | None:
    """The request that goes on by an offset, a page number or the last row's id."""
    rows, page, offset = signs.rows or [], controls.page, controls.offset
    if not controls.positions and signs.offset:
        offset = Parameter(parameter_name(signs.offset[0]), wire_name=signs.offset[0])
    elif not controls.positions and (signs.page or (trail.progress.is_sure and not signs.more)):
        page = Parameter("page")
    if offset and not (page and page.name in trail.values):
        start = count_in(trail.values.get(offset.name))
        if start is None and signs.offset:
            start = signs.offset[1]
        return _with_value(trail, offset, (start or 0) + len(rows), on_trial=start is None)
    if page:
        number = count_in(trail.values.get(page.name))
        if number is None and page.minimum == "1":
            number = 1
        return _with_value(trail, page, (number or 0) + 1, on_trial=number is None)
    last_id = signs.last_id or (isinstance(rows[-1], dict) and rows[-1].get("id"))
    after = next(filter(takes_last_id, controls.cursors), None)
    if not controls.positions and signs.more:
        after = Parameter("after" if signs.last_id else "starting_after")
    return _with_value(trail, after, last_id) if after and last_id else None


def _with_value(trail: Trail, parameter: Parameter, value: Any, *, on_trial: bool = False) -> Trail:
    """A parameter that the action does not declare is added to it. The server's own bounds apply
    to the value, and not the description's."""
    action = trail.action
    declared = next((each for each in action.parameters if each.name == parameter.name), None)
    typed = parse_json(json.dumps(value))
    if declared is None:
        declared = replace(parameter, type="json")
        action = replace(action, parameters=(*action.parameters, declared))
    elif declared.maximum or declared.minimum or isinstance(value, dict):
        unbounded = replace(declared, minimum=None, maximum=None)
        if isinstance(value, dict):
            unbounded = replace(unbounded, type="json")
        parameters = (unbounded if each is declared else each for each in action.parameters)
        action = replace(action, parameters=tuple(parameters))
    if declared.type == "string" and isinstance(typed, Number):
        typed = str(typed)
    progress = trail.progress._replace(on_trial=parameter.name if on_trial else "")
    values = {**trail.values, parameter.name: typed}
    return replace(trail, action=action, values=values, address="", progress=progress)


def has_same_path(first: str, second: str) -> bool:
    return urlsplit(first)[:3] == urlsplit(second)[:3]

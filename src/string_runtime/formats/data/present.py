"""A result that is data, as a model should see it.

A view says in few words what it leaves out. One that is too large to show also gets an outline of
the value, and a jq filter that reaches into it.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from string_runtime.body import MIB, Body, describe_size
from string_runtime.formats.data.binary import (
    IMAGES,
    SAMPLE,
    UTF16,
    binary_media,
    is_binary,
    signed_media,
)
from string_runtime.formats.data.layout import jq_key, jq_path, lay_out, name, runs, visible
from string_runtime.formats.data.prune import Field, Pruned, TooDeep, is_url
from string_runtime.formats.data.sample import Gap, Path, Sample, read_csv, read_json
from string_runtime.reply import Image
from string_runtime.sfmd.values import Value, as_json

# As base64 this is the 5 MB that model APIs take.
_LARGEST_IMAGE = 3 * MIB + MIB // 2
# What the status and `next:` lines may take of a budget.
_FRAME = 200
_SMALL_RECORD = 10

_FEW_VALUES = 3
_URL_NAMES = 32
_FOR_PEOPLE = ("html", "web", "link")

_TELLING = re.compile(r"(?i)id|number|key|(?:full_?|display_?|file)?name|title|login|state|status")
_LONG_TEXT = 1000
_PAGE = 20
_LONGEST_FILTER = 160


class DataView(NamedTuple):
    """text:    Uncut Markdown, or minified JSON where that is shorter. Empty when there are only
             `notices`, and the body is best shown as it is.
    omits:   The body holds something that `text` does not.
    partial: `text` has only the first rows, so a search must go to the body.
    jq:      A filter to suggest, free of single quotes; empty when all is shown.
    """

    text: str
    omits: bool = False
    partial: bool = False
    jq: str = ""
    image: Image | None = None
    binary: bool = False
    notices: tuple[str, ...] = ()


def present_data(
    body: Body, media: str, budget: int, *, keep_urls: bool = False
) -> DataView | None:
    """None for text. The content decides what it is; `media` only tips the scale for CSV."""
    media = media.partition(";")[0].strip().lower()
    head = body.read(0, SAMPLE)
    if is_binary(head):
        return _describe_binary(body, head, media)
    try:
        sample = read_json(body) or read_csv(body, media)
    except ValueError as error:
        return DataView("", notices=(f"Shown as text, since the CSV is malformed: {error}.",))
    if not sample:
        return None
    view = None
    if sample.value or not sample.streamed:
        with suppress(TooDeep):
            view = _present(sample, body.size, budget, keep_urls)
    if sample.notices:
        return (view or DataView(""))._replace(notices=sample.notices)
    return view


def _describe_binary(body: Body, head: bytes, declared: str) -> DataView:
    kind = binary_media(head, declared)
    image = None
    text = f"Binary data: {kind or 'unknown type'}"
    if kind == UTF16:
        text = "UTF-16 text, which /edit FILE shows"
    elif signed_media(head) in IMAGES and body.size <= _LARGEST_IMAGE:
        text, image = f"Image: {kind}", Image(kind, body.read())
    return DataView(f"{text}, {describe_size(body.size)}", omits=True, image=image, binary=True)


def _present(sample: Sample, size: int, budget: int, keep_urls: bool) -> DataView | None:
    pruned = Pruned(sample.value, keep_urls=True) if keep_urls else _prune(sample.value)
    rows = lay_out(pruned.node) if pruned.node else ""
    notes = _describe_omissions(pruned, budget, partial=bool(sample.gaps))
    if not sample.gaps:
        # A line right under a table would be one of its rows.
        gap = "\n\n" if rows.endswith("|") else "\n"
        text = f"{rows}{gap}{notes}".strip("\n")
        room = budget - _FRAME
        minified = _minified_within(sample, min(room, len(text) or room))
        if minified:
            # A few short rows are shorter still as they came.
            return None if sample.streamed else DataView(minified)
        if len(text) <= room:
            return DataView(text, bool(pruned.urls or pruned.empty), jq=_url_filter(sample, pruned))
    kind = f"{sample.kind}, {describe_size(size)}"
    if sample.streamed:
        kind += ", one jq input a row"
    lines = [f"({kind}: {_outline(sample, budget // 12)})", _describe_gaps(sample), notes, rows]
    return DataView("\n".join(filter(None, lines)), True, bool(sample.gaps), _jq_hint(sample))


def _minified_within(sample: Sample, length: int) -> str:
    if len(repr(sample.value)) > 8 * length + 16:
        return ""
    minified = visible(as_json(sample.value))
    return minified if len(minified) <= length else ""


def _prune(value: Value) -> Pruned:
    """URLs stay where they are the point: nearly alone, or one or two in a small record."""
    pruned = Pruned(value, keep_urls=False)
    count, fields = sum(pruned.urls.values()), len(pruned.urls)
    in_small_record = count == fields <= 2 and pruned.leaves <= _SMALL_RECORD
    alone = pruned.leaves <= _FEW_VALUES and fields <= _SMALL_RECORD
    if count and (in_small_record or alone):
        return Pruned(value, keep_urls=True)
    if uneven := pruned.uneven_urls():
        return Pruned(value, keep_urls=False, marked=uneven)
    return pruned


def _describe_omissions(pruned: Pruned, budget: int, *, partial: bool) -> str:
    shown = {field[-1] for field in pruned.shown}
    # A name alone will do unless a field of that name has a value somewhere else.
    empty = _names(f if f[-1] in shown else f[-1:] for f in pruned.empty if f not in pruned.shown)
    # A field that is empty in the first rows may be filled in those that were not read.
    notes = [f"empty: {_some(empty, budget // 10)}"] if empty and not partial else []
    listed: Iterable[list[str]] = ()
    if pruned.leaves <= _FEW_VALUES:
        # Where URLs are all that there is, their names are the content.
        listed = runs(_names(pruned.urls))
    elif urls := _names(field[-1:] for field in _by_use(pruned.urls)):
        notes.append(f"URLs omitted: {_some(urls, _URL_NAMES)}")
    lines = ["; ".join(notes), *(f"URLs omitted: {' '.join(run)}" for run in listed)]
    return "\n".join(f"({line})" for line in lines if line)


def _by_use(urls: Iterable[Field]) -> list[Field]:
    """Outer fields first, and among them those meant for people."""
    return sorted(urls, key=lambda f: (len(f), not any(word in f[-1] for word in _FOR_PEOPLE)))


def _names(fields: Iterable[Field]) -> list[str]:
    return list(dict.fromkeys(".".join(map(name, field)) for field in fields))


def _some(names: list[str], room: int) -> str:
    for count, text in enumerate(names):
        room -= len(text) + 1
        if room < 0:
            return " ".join([*names[:count], "…"])
    return " ".join(names)


def _url_filter(sample: Sample, pruned: Pruned) -> str:
    """A jq filter for the most useful of the URLs left out, if a plain one reaches it."""
    if not pruned.urls:
        return ""
    values: list[Value] = [sample.value]
    if sample.streamed and isinstance(sample.value, list):
        values = sample.value
    steps = ""
    for key in _by_use(pruned.urls)[0]:
        while values and all(isinstance(value, list) for value in values):
            steps = f"{steps or '.'}[]"
            values = [item for value in values if isinstance(value, list) for item in value]
        if not all(value is None or isinstance(value, dict) for value in values):
            return ""
        steps += f".{jq_key(key)}"
        values = [value.get(key) if isinstance(value, dict) else None for value in values]
    return steps if len(steps) < 100 else ""


def _describe_gaps(sample: Sample) -> str:
    parts = [
        f"{gap.kept:,} of {gap.count}" + (f" in {jq_path(gap.path)[:80]}" if gap.path else "")
        for gap in sample.gaps[:3]
    ]
    more = ", …" if len(sample.gaps) > len(parts) else ""
    return f"(only the first {', '.join(parts)}{more} follow; jq reads all)" if parts else ""


def _outline(sample: Sample, room: int) -> str:
    """As deep and as wide as fits in `room` characters."""
    gaps = {gap.path: gap for gap in sample.gaps}
    limits = ((4, 24), (3, 24), (3, 12), (2, 12), (2, 6), (1, 6), (1, 2), (0, 0))
    shapes = (_shape(sample.value, (), gaps, depth, width) for depth, width in limits)
    return next((text for text in shapes if len(text) <= room), "…")


def _shape(value: Value, path: Path, gaps: Mapping[Path, Gap], depth: int, width: int) -> str:
    if not value or not isinstance(value, list | dict | str):
        return ""
    gap = gaps.get(path)
    count = gap.count if gap else f"{len(value):,}"
    if isinstance(value, str):
        return f"{count} chars" if gap or len(value) > _LONG_TEXT else ""
    if isinstance(value, list):
        first = _shape(value[0], (*path, 0), gaps, depth - 1, width) if depth > 0 else ""
        return f"[{count} × {first}]" if first else f"[{count} items]"
    if depth <= 0:
        return "{…}"
    wanted = [key for key in value if not is_url(value[key])]
    parts = []
    for key in wanted[:width]:
        inner = _shape(value[key], (*path, key), gaps, depth - 1, width)
        parts.append(f"{name(key)}: {inner}" if inner else name(key))
    if gap or len(wanted) > width or not wanted:
        parts.append(f"… {count} keys")
    return "{" + ", ".join(parts) + "}"


def _jq_hint(sample: Sample) -> str:
    """Selects a few telling fields of the largest part."""
    if sample.streamed and isinstance(sample.value, list):
        hint = _selection(sample.value[0]) or "."
        return hint if len(hint) <= _LONGEST_FILTER else "."
    path, value = _largest(sample.value)
    place = jq_path(path)
    if isinstance(value, list):
        fields = _selection(value[0]) if all(isinstance(row, dict) for row in value) else ""
        hint = f"{place}[] | {fields}" if fields else f"{place}[:{_PAGE}]"
    elif isinstance(value, dict):
        hint = f"{place} | keys" if path else "keys"
    else:
        hint = place
    return hint if len(hint) <= _LONGEST_FILTER else "keys"


def _largest(value: Value) -> tuple[Path, Value]:
    """Follows whichever part holds most of the content, down to a list."""
    path: Path = ()
    while isinstance(value, dict | list) and value and len(path) < 6:
        if isinstance(value, list):
            if len(value) > 1 or not isinstance(value[0], dict | list):
                break
            path, value = (*path, 0), value[0]
            continue
        sizes = {key: len(repr(part)) for key, part in value.items()}
        key = max(sizes, key=sizes.__getitem__)
        if sizes[key] * 4 < sum(sizes.values()):
            break
        path, value = (*path, key), value[key]
    return path, value


def _selection(row: Value) -> str:
    if not isinstance(row, dict):
        return ""
    plain = (
        k for k, v in row.items() if v and isinstance(v, str) and len(v) < 200 and not is_url(v)
    )
    keys = sorted(islice(plain, 50), key=lambda key: not _TELLING.fullmatch(key))[:3]
    return "{" + ",".join(map(jq_key, keys)) + "}" if keys else ""

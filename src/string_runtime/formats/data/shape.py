"""The outline of a value that is too large to show, and a jq filter that reaches into it."""

import re
from collections.abc import Mapping
from itertools import islice

from string_runtime.formats.data.notation import jq_key, jq_path, name
from string_runtime.formats.data.prune import is_url
from string_runtime.formats.data.sample import Gap, Path, Sample
from string_runtime.sfmd.values import Value

_TELLING = re.compile(r"(?i)id|number|key|(?:full_?|display_?|file)?name|title|login|state|status")
_LONG_TEXT = 1000
_PAGE = 20
_LONGEST_FILTER = 160


def shape(sample: Sample, room: int) -> str:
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
    fields = wanted[:width]
    inner = (_shape(value[key], (*path, key), gaps, depth - 1, width) for key in fields)
    parts = [name(k) + (f": {text}" if text else "") for k, text in zip(fields, inner, strict=True)]
    more = [f"… {count} keys"] if gap or len(wanted) > width or not wanted else []
    return "{" + ", ".join(parts + more) + "}"


def jq_hint(sample: Sample) -> str:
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
